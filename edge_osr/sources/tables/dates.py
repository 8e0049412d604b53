"""Dates and clock times as text. dateutil reads the date, once for all the rows of a day."""

import logging
import re
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache

from dateutil import parser

log = logging.getLogger(__name__)
_DATE = re.compile(r"\d([-/.])\d\d?\1\d|\d[-. /]*[a-z]{3,9}[-., /]+\d\d|\b[a-z]{3,9}\.? +\d\d?,? \d", re.I)
_CLOCK = re.compile(
    r"T?(?:(\d+):)?(\d\d?):(\d\d(?:[.,]\d+)?) ?([AaPp][Mm])? ?(Z|[A-Z]{3,4})? ?(?:([-+]\d\d):?(\d\d))?"
)
_NO_YEAR = datetime(1972, 1, 1, tzinfo=UTC)
_SET_CLOCK_S = (1e9, 4e9)  # 2001 to 2096. A clock that was never set starts at 1970 or 2000.


class AmbiguousDate(Exception):
    def __str__(self) -> str:
        return f"the date {self.args[0]} may have the day or the month first. Write dates as YYYY-MM-DD."


def is_moment(cell: str) -> bool:
    return bool(_CLOCK.fullmatch(cell) or (_DATE.search(cell) and _midnights_s(_CLOCK.sub(" ", cell, 1))))


def epoch_unit_s(value: float) -> float | None:
    """The unit in which a number is the time of a clock that has been set."""
    return next((unit for unit in (1.0, 1e-3, 1e-6, 1e-9) if epoch_s(value * unit, False)), None)


def epoch_s(seconds: float, is_local: bool) -> float | None:
    """None for a clock that is not set. A time without a zone is in this machine's."""
    if not _SET_CLOCK_S[0] <= seconds < _SET_CLOCK_S[1]:
        return None
    return time.mktime((*time.gmtime(seconds)[:8], -1)) + seconds % 1 if is_local else seconds


@lru_cache(maxsize=64)
def _midnights_s(date: str) -> tuple[float, ...]:
    """With the month first, and with the day first where that could be meant. Empty if it is no date."""
    orders = (False, False) if re.match(r" *\d{4}", date) else ("." in date, True)
    try:
        days = [parser.parse(date, default=_NO_YEAR, ignoretz=True, dayfirst=order) for order in orders]
    except (ValueError, OverflowError):
        return ()
    return tuple(day.replace(tzinfo=UTC).timestamp() for day in days)


class MomentParser:
    """Dates and clock times, to seconds. Those without a zone are counted as if in UTC."""

    def __init__(self, examples: Sequence[str] = ()) -> None:
        self.is_local = True
        """The latest one had no zone."""
        dates = [date for cell in examples if (date := re.match(r"(\d\d?)[-/](\d\d?)[-/]", cell))]
        self._day_first: bool | None = None
        if any(max(int(date[1]), int(date[2])) > 12 for date in dates):
            self._day_first = any(int(date[1]) > 12 for date in dates)
        self._first_date = ""

    def __call__(self, cell: str) -> float:
        try:
            moment = datetime.fromisoformat(cell)
        except ValueError:
            return self._parse_loosely(cell.strip())
        self.is_local = moment.tzinfo is None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

    def _parse_loosely(self, cell: str) -> float:
        if not is_moment(cell):
            raise ValueError(cell)
        date = _CLOCK.sub(" ", cell, 1).strip(" ,")
        seconds = self._midnight_s(date) if date else 0.0
        if not (clock := _CLOCK.search(cell)):
            return seconds
        hours, minutes, rest = int(clock[1] or 0), int(clock[2]), float(clock[3].replace(",", "."))
        if clock[1] is None and clock[3].isdigit():  # 08:15, as opposed to a spreadsheet's 08:15.2
            hours, minutes, rest = minutes, int(rest), 0
        if clock[4]:
            hours = hours % 12 + 12 * (clock[4].upper() == "PM")
        if clock[6]:
            hours, minutes = hours - int(clock[6]), minutes - int(clock[6][0] + clock[7])
        self.is_local = not clock[6] and clock[5] not in ("Z", "UTC", "GMT")
        return seconds + 3600 * hours + 60 * minutes + rest

    def _midnight_s(self, date: str) -> float:
        if not (readings := _midnights_s(date)):
            raise ValueError(date)
        if self._day_first is None:  # the order does not matter for as long as the date stays the same
            if not self._first_date and readings[0] != readings[1]:
                log.warning("The date %s is read with the month first. Write YYYY-MM-DD to be sure.", date)
            self._first_date = self._first_date or date
            if date != self._first_date and len({*readings, *_midnights_s(self._first_date)}) > 2:
                raise AmbiguousDate(date)
        return readings[bool(self._day_first)]
