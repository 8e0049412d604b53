"""Numbers and column names, as people and loggers write them."""

import math
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from edge_osr.errors import EdgeOsrError

NO_NEWS, NO_VALUE = math.nan, math.inf
"""In a row of slow readings: a channel that did not report, and one that said that it has no value."""
LARGEST_VALUE = 1e30  # float32 holds it, with room for resampling
MISSING = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-", "--", "?", "unavailable", "unknown"}
SWITCHES = {"on": 1.0, "true": 1.0, "open": 1.0, "off": 0.0, "false": 0.0, "closed": 0.0}
_WORDS = dict.fromkeys(MISSING, NO_VALUE) | SWITCHES
UNITS_S = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["ms", "msec", "millis", "millisecond", "milliseconds"], 1e-3),
    **dict.fromkeys(["us", "μs", "usec", "micros", "microsecond", "microseconds"], 1e-6),
    **dict.fromkeys(["ns", "nsec", "nanos", "nanosecond", "nanoseconds"], 1e-9),
    **dict.fromkeys(["min", "minutes"], 60.0),
    **dict.fromkeys(["h", "hours"], 3600.0),
    "days": 86400.0,
}
_TIME_WORDS = {"time", "times", "timestamp", "datetime", "epoch", "unixtime", "elapsed", "uptime", "ts"}
_TIME_WORDS |= {"zeit", "zeitstempel", "temps", "tiempo", "seconds", "secs", "sec", "millis", "micros", "ms"}
_TIME_WORDS |= {"milliseconds", "microseconds", "nanoseconds"}
_TIME_FILLERS = {"stamp", "unix", "utc", "in", "since", "start", "rel", "relative", "date", "local", "offset"}
_TIME_FILLERS |= {"t", "sample", "sensor", "device", "system", "host"}
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([,' ]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([.' ]\d{3})+(,\d*)?"),
}


@lru_cache(maxsize=2048)
def name_key(name: str) -> str:
    """Equal for names that differ only in case, spacing or Unicode form."""
    return re.sub(r"[\s_/-]+", "_", unicodedata.normalize("NFKC", name).casefold().strip())


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name_key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


@lru_cache(maxsize=256)
def is_time_name(name: str) -> bool:
    words = set(_words(name))
    timely = words & _TIME_WORDS or (words & {"t", "offset"} and words & (UNITS_S.keys() - {"min", "h"}))
    return bool(timely) and words <= _TIME_WORDS | _TIME_FILLERS | UNITS_S.keys()


def named_unit_s(name: str) -> float | None:
    return next((UNITS_S[word] for word in _words(name) if word in UNITS_S), None)


def is_number(cell: str) -> bool:
    is_word = cell.lower() in _WORDS and cell.lower() != "nan"
    return not is_word and any(cell_reading(cell, decimal) is not None for decimal in ".,")


def decimal_mark(source: object, numbers: Sequence[str], delimiter: str | None) -> str:
    with_comma = [cell for cell in numbers if "," in cell]
    if any(not _GROUPED["."].fullmatch(cell) for cell in with_comma):
        return ","
    if not with_comma or any("." in cell and not _GROUPED[","].fullmatch(cell) for cell in numbers):
        return "."
    if delimiter == ";":
        return ","
    raise EdgeOsrError(
        f"{source}: the comma in '{with_comma[0]}' may mark decimals or thousands. "
        "Save the numbers with decimal points and without thousands separators."
    )


def cell_reading(cell: str, decimal: str) -> float | None:
    """As `reading_of`, with this decimal mark and any separator of thousands."""
    cell = unicodedata.normalize("NFKC", cell).replace("\u2212", "-")
    if _GROUPED[decimal].fullmatch(cell):
        if decimal == "," and "." in cell and "," not in cell:
            return None  # 1.234 among decimal commas
        cell = re.sub(rf"[^-\d{decimal}]", "", cell)
    return reading_of(cell.replace(decimal, "."))


def reading_of(value: object) -> float | None:
    """A number, or a switch as 1 or 0. NO_VALUE where a sensor says that it has none, and None for text."""
    if isinstance(value, str) and (word := value.strip().lower()) in _WORDS:
        return _WORDS[word]
    try:
        number = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return NO_VALUE if value is None else None
    return number if abs(number) <= LARGEST_VALUE else NO_VALUE
