"""Keeps users' text mere text: on a terminal, in a spreadsheet, and as a folder's name."""

import hashlib
import unicodedata

from edge_osr.errors import EdgeOsrError

_MAX_NAME_BYTES = 200
_CLUTTER_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}


def printable(text: str) -> str:
    """Without the control characters that would steer a terminal."""
    return text if text.isprintable() else "".join(letter if letter.isprintable() else "?" for letter in text)


def spreadsheet_text(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def is_clutter(name: str) -> bool:
    """A file or folder that some system left, and that holds no data."""
    return name.startswith((".", "~$")) or name in _CLUTTER_FOLDERS


def folder_name(text: str, role: str = "label") -> str:
    """A class's or group's name, tidied. It must be able to name a folder of training data."""
    name = unicodedata.normalize("NFC", " ".join(text.split()))
    is_plain = name.isprintable() and not set(name) & set("/\\") and not is_clutter(name)
    if not is_plain or not 0 < len(name.encode()) <= _MAX_NAME_BYTES:
        raise EdgeOsrError(
            f"The {role} {text!r:.40} cannot name a folder. Use a short name, with no slash and no leading dot."
        )
    return name


def short_hash(*parts: object) -> str:
    """A file name for any text."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
