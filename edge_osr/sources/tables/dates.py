"""Dates and clock times as text. dateutil reads them, once for all the rows of an hour."""

import logging
import re
import time
from collections.abc import Sequence
from datetime import UTC, date, datetime
from functools import lru_cache, partial

from dateutil import parser

log = logging.getLogger(__name__)
_DATE = re.compile(r"\d([-/.])\d\d?\1\d|\d[-. /]*[a-z]{3,9}[-., /]+\d\d|\b[a-z]{3,9}\.? +\d\d?,? \d", re.I)
# The GMT of GMT+0100 goes with the clock, or dateutil would turn the sign round.
_CLOCK = re.compile(r"(?:(\d{1,4}):)?(\d\d?):(\d\d(?:[.,]\d+)?)(?: ?[A-Z]{3,4}(?=[-+]))?")
_DAY_AND_MONTH = re.compile(r"(?<![\w./-])(\d\d?)[-/](\d\d?)[-/]\d{2,4}(?![\d/-])")
_SET_CLOCK_S = (1e9, 4e9)  # 2001 to 2096. A clock that was never set starts at 1970 or 2000.


class AmbiguousDate(Exception):
    """Unlike a bad row, it is never skipped."""


def is_moment(cell: str) -> bool:
    return bool((_CLOCK.match(cell) or _DATE.search(cell)) and _split(cell)[0])


def epoch_unit_s(value: float) -> float | None:
    """The unit in which a number is the time of a clock that has been set."""
    return next((unit for unit in (1.0, 1e-3, 1e-6, 1e-9) if epoch_s(value * unit, False)), None)


def epoch_s(seconds: float, is_local: bool) -> float | None:
    """None for a clock that is not set. A time without a zone is in this machine's."""
    if not _SET_CLOCK_S[0] <= seconds < _SET_CLOCK_S[1]:
        return None
    return time.mktime((*time.gmtime(seconds)[:8], -1)) + seconds % 1 if is_local else seconds


def _split(cell: str) -> tuple[tuple[datetime, ...], float]:
    """The readings of its full hour, and the seconds past that."""
    if not (clock := _CLOCK.search(cell)):
        return (_readings(cell) if _DATE.search(cell) else ()), 0.0
    hours, minutes, seconds = int(clock[1] or 0), int(clock[2]), float(clock[3].replace(",", "."))
    if clock[1] is None and clock[3].isdigit():  # 08:15, as opposed to a spreadsheet's 08:15.2
        hours, minutes, seconds = minutes, int(seconds), 0
    full_hour = f"{cell[: clock.start()]}{hours % 24:02}:00{cell[clock.end() :]}"
    return _readings(full_hour), 86_400 * (hours // 24) + 60 * minutes + seconds


@lru_cache(maxsize=256)
def _readings(text: str) -> tuple[datetime, ...]:
    """With the month first, and with the day first where that could be meant. Empty if it is no time."""
    orders = (False, False) if re.match(r"\d{4}", text) else ("." in text, True)
    default = datetime(1972 if _DATE.search(text) else 1970, 1, 1)  # a date without a year may be a leap day
    parse = partial(
        parser.parse, text.replace("_", " "), default=default, tzinfos=lambda _name, offset_s: offset_s
    )
    try:
        return tuple(parse(dayfirst=order) for order in orders)
    except (ValueError, OverflowError):
        return ()


class MomentParser:
    """Dates and clock times, to seconds. Those without a zone are counted as if in UTC."""

    def __init__(self, lines: Sequence[str] = ()) -> None:
        self.is_local = True
        """The latest one had no zone."""
        pairs = [(int(first), int(second)) for first, second in set(_DAY_AND_MONTH.findall("\n".join(lines)))]
        self._knows_order = any(max(pair) > 12 for pair in pairs)
        self._day_first = any(first > 12 for first, _ in pairs)
        self._first_days: set[date] = set()

    def __call__(self, cell: str) -> float:
        try:
            moment, past_s = datetime.fromisoformat(cell), 0.0
        except ValueError:
            moment, past_s = self._parse_loosely(cell.strip())
        self.is_local = moment.tzinfo is None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() + past_s

    def _parse_loosely(self, cell: str) -> tuple[datetime, float]:
        readings, past_s = _split(cell)
        if not readings:
            raise ValueError(f"{cell[:40]!r} is not a time. Write it as 2027-01-31T08:00:00.5.")
        # The order does not matter for as long as the date stays the same.
        days = set() if self._knows_order or _CLOCK.match(cell) else {each.date() for each in readings}
        if len(days) > 1 and not self._first_days:
            log.warning("The date in %s is read with the month first. Write YYYY-MM-DD to be sure.", cell)
        self._first_days = self._first_days or days
        if len(days | self._first_days) > 2:
            raise AmbiguousDate(f"{cell} may have the day or the month first. Write dates as YYYY-MM-DD.")
        return readings[self._day_first], past_s
