"""Where a source is, and how to open it."""

from __future__ import annotations

import math
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from edge_osr.errors import EdgeOsrError
from edge_osr.frames import Box
from edge_osr.redact import redact
from edge_osr.urls import Url, parse_url, read_password

if TYPE_CHECKING:
    from edge_osr.broker import BrokerSettings

SourceType = Literal["file", "stream", "v4l2", "rpicam", "mic", "serial", "mqtt", "stdin", "watch"]
_PREFIXES: tuple[SourceType, ...] = ("v4l2", "rpicam", "mic", "serial", "watch")


@dataclass(frozen=True)
class SourceSettings:
    location: str = field(repr=False)
    rate_hz: float | None = None
    """Of readings that carry no times, or to ask of a microphone."""
    columns: tuple[str, ...] = ()
    """The source's names for the bundle's channels, in the bundle's order."""
    fps: float | None = None
    """The most pictures to take a second. A folder of pictures plays as a video at this rate."""
    fast: bool = False
    baud: int = 115_200
    transport: str = "tcp"
    size: str | None = None
    """WIDTHxHEIGHT to ask of a USB or Pi camera."""
    rotation: int = 0
    """Of a Pi camera: 0 or 180 degrees."""
    focus_m: float | None = None
    """How far from a Pi camera things are sharp. Without it, the lens focuses once, at the start."""
    trigger: str | None = field(default=None, repr=False)
    """mqtt://HOST/TOPIC. A camera then gives one picture for each message there."""
    username: str | None = None
    password_env: str | None = None
    password_file: Path | None = None
    ca_file: Path | None = None
    verify_tls: bool = True
    allow_constant: bool = False
    """Input that is black, silent or never changes is scored, not taken for a fault."""
    masks: tuple[Box, ...] = ()
    """Parts of a camera's picture that are no sign of life, such as its clock."""
    broker: BrokerSettings | None = None
    """The alerts' broker. An MQTT source on the same one shares its credentials."""

    def __post_init__(self) -> None:
        for name in ("rate_hz", "fps", "baud", "focus_m"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise EdgeOsrError(f"A source's {name} is {value}. Give a number above 0.")
        if self.transport not in ("tcp", "udp"):
            raise EdgeOsrError(f"A source's transport is '{self.transport}'. Use tcp or udp.")
        if self.size and not re.fullmatch(r"[1-9]\d{1,3}x[1-9]\d{1,3}", self.size):
            raise EdgeOsrError(
                f"A source's size is '{self.size}'. Write it as WIDTHxHEIGHT, such as 640x480."
            )
        if self.trigger and split_location(self.trigger)[0] != "mqtt":
            raise EdgeOsrError("A source's trigger is no MQTT topic. Write mqtt://HOST/TOPIC.")
        split_location(self.location)

    def password(self) -> str | None:
        """From the environment or a file, where one is set."""
        if self.password_env:
            if self.password_env not in os.environ:
                raise EdgeOsrError(
                    f"The variable that password_env names for {describe(self.location)} is not set. Set it."
                )
            return os.environ[self.password_env]
        return read_password(self.password_file, "password_file")


def split_url(location: str) -> Url:
    url = parse_url(location)
    if url is None:
        shown = re.sub(r"://.*", "://...", location, flags=re.S)
        raise EdgeOsrError(
            f"The source '{shown}' is not a URL that edge-osr can open. "
            "Write rtsp://HOST/PATH, http://HOST/PATH or mqtt://HOST/TOPIC."
        )
    return url


def split_location(location: str) -> tuple[SourceType, str]:
    """The type of a source, and the path or name that goes with it."""
    if "://" in location:
        return "mqtt" if split_url(location).scheme.startswith("mqtt") else "stream", location.strip()
    if location in ("-", "stdin", "/dev/stdin"):
        return "stdin", ""
    if not location:
        raise EdgeOsrError("A source is empty. Give a file, a folder, a URL or a device.")
    if os.path.isfile(location) or os.path.isdir(location):
        return "file", location
    prefix, _, rest = location.partition(":")
    for source_type in _PREFIXES:
        if prefix == source_type and (rest or prefix in ("mic", "rpicam")):
            return source_type, rest
    if re.match(r"/dev/(video|v4l/)", os.path.realpath(location)):
        return "v4l2", location
    if re.match(r"/dev/(?!shm/|fd/)|COM\d+$", location) or os.path.realpath(location).startswith("/dev/"):
        return ("file" if location.startswith("/dev/shm/") else "serial"), location
    if re.match(r"[^/]*:.*@|(rtsp|http|mqtt)s?[:/]", location, re.I):
        raise EdgeOsrError("A source looks like a URL without its start. Begin it with rtsp:// or http://.")
    return "file", location


def is_live(location: str) -> bool:
    return split_location(location)[0] != "file"


def describe(location: str) -> str:
    """The source, for messages. A camera's path and query are left out, since some hold a password."""
    source_type, _ = split_location(location)
    if source_type in ("stream", "mqtt"):
        url = split_url(location)
        return f"{url.scheme}://{url.host}{url.port}{url.path if source_type == 'mqtt' else ''}"
    return "standard input" if source_type == "stdin" else redact(location)


def default_name(location: str) -> str:
    source_type, target = split_location(location)
    if source_type in ("stream", "mqtt"):
        url = split_url(location)
        levels = [level for level in url.path.split("/") if level not in ("", "+", "#")]
        return levels[-1] if source_type == "mqtt" and levels else url.host.strip("[]")
    if source_type in ("file", "watch", "serial", "v4l2"):
        path = Path(os.path.abspath(target))
        return (path.stem if source_type == "file" and not path.is_dir() else path.name) or source_type
    return f"rpicam{target}" if source_type == "rpicam" else target or source_type
