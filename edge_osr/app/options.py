"""Every setting of a monitor, once: each is both a flag (`--max-outbox-mb`) and a TOML key (`max_outbox_mb`).

Defaults live in the settings objects that the values end up in.
"""

import math
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edge_osr.frames import Box

MAX_NAME_LENGTH = 100
MAX_LEARN_S = 60 * 86_400
_UNITS_S = {"": 1, "s": 1, "ms": 1e-3, "m": 60, "min": 60, "h": 3600, "d": 86_400}


@dataclass(frozen=True)
class ValueType:
    """Reads a flag's text or a TOML value, and raises ValueError or TypeError for a wrong one."""

    read: Callable[[Any], Any]
    wanted: str
    metavar: str


@dataclass(frozen=True)
class Option:
    name: str
    type: ValueType
    help: str

    @property
    def flag(self) -> str:
        return f"--{self.name.replace('_', '-')}"


def _require(condition: bool, value: Any) -> Any:
    if not condition:
        raise ValueError
    return value


def _text(value: Any) -> str:
    return str(_require(type(value) in (str, int) and value != "" and "\0" not in str(value), value))


def _name(value: Any) -> str:
    name = _text(value).encode(errors="replace").decode()
    return _require(len(name) <= MAX_NAME_LENGTH and bool(name.strip()), name)


def _float(value: Any) -> float:
    number = float(_require(not isinstance(value, bool), value))
    return _require(math.isfinite(number), number)


def _number(allowed: Callable[[float], bool], wanted: str, metavar: str = "N") -> ValueType:
    return ValueType(lambda value: _require(allowed(_float(value)), _float(value)), wanted, metavar)


def _items(value: Any) -> list[Any]:
    return [item.strip() for item in value.split(",")] if isinstance(value, str) else list(value)


def _box(value: Any) -> Box:
    left, top, right, bottom = map(_float, _items(value))
    return _require(0 <= left < right <= 1 and 0 <= top < bottom <= 1, (left, top, right, bottom))


def _boxes(value: Any) -> tuple[Box, ...]:
    one = isinstance(value, str) or (value and isinstance(value[0], int | float))
    return (_box(value),) if one else tuple(map(_box, value))


def seconds(value: Any) -> float:
    """From the like of 30, 30s, 5m, 1h or 7d."""
    match = re.fullmatch(r"(.*?\d\.?) ?(ms|s|m|min|h|d|)", str(value).strip().lower())
    number, unit = _require(bool(match), match).groups()
    return _require(_float(number) >= 0, _float(number) * _UNITS_S[unit])


def duration(value: Any) -> float:
    return _require(seconds(value) > 0, seconds(value))


def _duration_s(value: Any) -> float:
    return _require(duration(value) <= MAX_LEARN_S, duration(value))


def _address(value: Any) -> tuple[str, int]:
    host, _, port = _text(value).rpartition(":")
    return host.strip("[]") or "127.0.0.1", _require(0 <= int(port) <= 65535, int(port))


def _text_type(metavar: str) -> ValueType:
    return ValueType(_text, "text, which TOML wants in quotes", metavar)


_BOX_WORDS = "left, top, right and bottom as shares of the picture, such as 0.1, 0, 0.9, 0.5"
SWITCH = ValueType(lambda value: _require(isinstance(value, bool), value), "true or false", "")
PATH = ValueType(lambda value: Path(os.path.expanduser(_text(value))), "a path", "PATH")
BOXES = ValueType(_boxes, f"a list of boxes, each {_BOX_WORDS}", "L,T,R,B")
_BOX = ValueType(_box, _BOX_WORDS, "L,T,R,B")
_NAME = ValueType(_name, f"a name of up to {MAX_NAME_LENGTH} characters", "NAME")
_NAMES = ValueType(lambda value: tuple(map(_text, _items(value))), "a list of names", "A,B")
_COUNT = ValueType(lambda value: _require(int(_text(value)) > 0, int(value)), "a whole number above 0", "N")
_POSITIVE = _number(lambda number: number > 0, "a number above 0")
_ZERO_OR_MORE = _number(lambda number: number >= 0, "a number, 0 or more")
_ROTATION = ValueType(lambda value: _require(_text(value) in ("0", "180"), int(value)), "0 or 180", "0|180")
_SHARE = _number(lambda number: 0 < number < 1, "a share between 0 and 1, such as 0.01", "SHARE")
_DURATION = ValueType(_duration_s, "a time of up to 60 days, such as 90s, 5m, 2h or 7d", "TIME")
_TIME = ValueType(duration, "a time above 0, such as 30, 90s or 15m", "TIME")
_TIME_OR_ZERO = ValueType(seconds, "0 or a time, such as 30, 90s or 15m", "TIME")
_ADDRESS = ValueType(
    _address, "a port such as 8080, or an address and port such as 0.0.0.0:8080", "[HOST:]PORT"
)

WEB_OPTIONS = (
    Option("web", _ADDRESS, "serve the web page and /metrics; to this machine only, unless HOST is given"),
    Option("web_token_file", PATH, "holds the token that any other HOST needs; default: $EDGE_OSR_WEB_TOKEN"),
    Option("web_names", _NAMES, "further host names under which the page may be opened"),
)
BROKER_OPTIONS = (
    Option("mqtt", _text_type("URL"), "the broker: mqtt://HOST:PORT, or mqtts:// for TLS"),
    Option("mqtt_protocol", _text_type("VERSION"), "5 (default) or 3.1.1"),
    Option("mqtt_username", _text_type("NAME"), "default: $EDGE_OSR_MQTT_USERNAME"),
    Option("mqtt_password_file", PATH, "holds the password; default: $EDGE_OSR_MQTT_PASSWORD"),
    Option("mqtt_ca_file", PATH, "trust this certificate authority instead of the system's"),
    Option("mqtt_cert_file", PATH, "a client certificate"),
    Option("mqtt_key_file", PATH, "its key"),
)
DEVICE_OPTIONS = (
    Option("device", _NAME, "this device's name; default: the host's, with a random suffix"),
    Option("state_dir", PATH, "holds alerts, history and lessons; default: under ~/.local/state/edge-osr"),
    Option("home_assistant", SWITCH, "announce the device to Home Assistant; default: off"),
    Option("snapshots", SWITCH, "publish a JPEG of each camera event; default: off"),
    Option("commands", SWITCH, "take lessons and sensitivity from the MQTT cmd topic; default: off"),
    Option("providers", _NAMES, "ONNX execution providers; default: CPUExecutionProvider"),
    Option("threads", _COUNT, "CPU threads for each source's model; default: 1"),
    Option("health_interval_s", _TIME, "seconds between health reports; default: 30"),
    Option("max_outbox_mb", _POSITIVE, "cap on alerts that wait for the broker; default: 20"),
    Option("max_history_mb", _POSITIVE, "cap on the list of past events; default: 60"),
    Option("max_evidence_mb", _ZERO_OR_MORE, "cap on events' pictures and clips, 0 for none; default: 200"),
)
SOURCE_OPTIONS = (
    Option("source", _text_type("SRC"), "a file, folder, URL or device"),
    Option("bundle", PATH, "the .osr file that build wrote for it"),
    Option("learn", _DURATION, "with no bundle yet, take this much of the source as normal, such as 5m"),
    Option("name", _NAME, "its name in topics; default: after its file or host"),
    Option("fast", SWITCH, "play a file as fast as possible, not at its own pace"),
    Option("gate", SWITCH, "skip pictures in which nothing has changed; default: on"),
    Option("alpha", _SHARE, "the share of normal frames that may be flagged; default: the bundle's"),
    Option("false_alerts_per_day", _POSITIVE, "allow more to notice more; default: the bundle's"),
    Option("clear_after_s", _TIME_OR_ZERO, "seconds of normal that end an event; default: 2"),
    Option(
        "settle_after_s", _TIME_OR_ZERO, "seconds until a lasting change is accepted; cameras: 600, 0: never"
    ),
    Option("roi", _BOX, "the part of the picture to watch, from 0 to 1; default: the bundle's"),
    Option("masks", BOXES, "a part of the picture to ignore; may be repeated"),
    Option("fps", _POSITIVE, "the most pictures to take a second"),
    Option("trigger", _text_type("URL"), "judge one picture for each message on mqtt://HOST/TOPIC"),
    Option("size", _text_type("WxH"), "the picture size to ask of a USB or Pi camera"),
    Option("rotation", _ROTATION, "180 for a Pi camera that hangs upside down"),
    Option("focus_m", _POSITIVE, "metres at which a Pi camera is sharp; default: it focuses at the start"),
    Option("rate", _POSITIVE, "samples a second, of readings without times or of a microphone"),
    Option("columns", _NAMES, "the channels to take, by the source's names and in the bundle's order"),
    Option("baud", _COUNT, "the speed of a serial port; default: 115200"),
    Option("transport", _text_type("tcp|udp"), "for RTSP; default: tcp"),
    Option("allow_constant", SWITCH, "judge black, silent or unchanging input instead of calling it a fault"),
    Option("username", _text_type("NAME"), "for a source's URL"),
    Option("password_env", _text_type("VARIABLE"), "the environment variable that holds its password"),
    Option("password_file", PATH, "the file that holds its password"),
    Option("ca_file", PATH, "the certificate authority of a source's URL"),
    Option("verify_tls", SWITCH, "check the certificate of a source's URL; default: on"),
)
OPTIONS = {
    option.name: option for option in (*BROKER_OPTIONS, *DEVICE_OPTIONS, *WEB_OPTIONS, *SOURCE_OPTIONS)
}
