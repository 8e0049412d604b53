"""Numbers and column names, as people and loggers write them."""

import math
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

NO_NEWS, NO_VALUE = math.nan, math.inf
"""In a row of slow readings: a channel that did not report, and one that said that it has no value."""
LARGEST_VALUE = 1e30  # float32 holds it, with room for resampling
MISSING = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-", "--", "?", "unavailable", "unknown"}
SWITCHES = {"on": 1.0, "true": 1.0, "open": 1.0, "off": 0.0, "false": 0.0, "closed": 0.0}
_WORDS = SWITCHES.keys() | MISSING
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
_NUMBER = re.compile(r"[-+\u2212]?(\d[\d.,' \xa0\u202f]*|[.,]\d+)([eE][-+]?\d+)?|[-+]?inf(inity)?", re.I)
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([,' \xa0\u202f]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([.' \xa0\u202f]\d{3})+(,\d*)?"),
}
_DOTTED_DATE = re.compile(r"\d{1,4}\.\d{1,2}\.\d{1,4}(?![\d.])")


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
    return bool(_NUMBER.fullmatch(cell)) and not _DOTTED_DATE.match(cell)


def decimal_mark(numbers: Sequence[str], delimiter: str | None) -> str:
    """Raises ValueError with a cell that reads both ways."""
    with_comma = [cell for cell in numbers if "," in cell]
    if not with_comma:
        return "."
    if any(not _GROUPED["."].fullmatch(cell) for cell in with_comma):
        return ","
    if any("." in cell and not _GROUPED[","].fullmatch(cell) for cell in numbers):
        return "."
    if delimiter == ";":
        return ","
    raise ValueError(with_comma[0])


def parse_number(cell: str, decimal: str) -> float:
    if cell.lower() in SWITCHES:
        return SWITCHES[cell.lower()]
    cell = cell.replace("\u2212", "-")
    if _GROUPED[decimal].fullmatch(cell) and (decimal == "." or "," in cell or "." not in cell):
        cell = re.sub(rf"[^-\d{decimal}]", "", cell)
    elif decimal == "," and _GROUPED[","].fullmatch(cell):
        raise ValueError(cell)  # 1.234 among decimal commas
    return float(cell.replace(decimal, "."))


def reading_of(value: object) -> float | None:
    """A number, or a switch as 1 or 0. NO_VALUE where a sensor says that it has none, and None for text."""
    if isinstance(value, str) and (word := value.strip().lower()) in _WORDS:
        return SWITCHES.get(word, NO_VALUE)
    try:
        number = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return NO_VALUE if value is None else None
    return number if abs(number) <= LARGEST_VALUE else NO_VALUE
