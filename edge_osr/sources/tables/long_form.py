"""Tables with a row for each report of each sensor, as Home Assistant exports its history."""

import csv
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from edge_osr.errors import EdgeOsrError
from edge_osr.sources.tables import cells
from edge_osr.sources.tables.cells import NO_NEWS, NO_VALUE, name_key
from edge_osr.sources.tables.dates import AmbiguousDate, MomentParser, epoch_unit_s

_ROLES = (
    ("entity_id", "entity", "sensor", "topic", "channel", "metric", "_field"),
    ("state", "value", "_value"),
    ("last_changed", "last_updated", "time", "_time", "timestamp", "datetime", "date"),
)
_HEAD_LINES = 20
_BLOCK_ROWS = 4096


def find_long_header(lines: Sequence[str]) -> tuple[int, str, list[int]] | None:
    """The header's index, the delimiter, and the columns of the sensor, its value and the time."""
    for at, line in enumerate(lines[:_HEAD_LINES]):
        if delimiter := re.search(r"[,;\t|]", line):
            keys = [name_key(name.strip(' "')) for name in line.split(delimiter[0])]
            columns = [next((keys.index(name) for name in role if name in keys), -1) for role in _ROLES]
            first = "".join(lines[at + 1 : at + 2]).split(delimiter[0])[columns[0] : columns[0] + 1]
            if min(columns) >= 0 and first and not cells.is_number(first[0].strip(' "')):
                return at, delimiter[0], columns
    return None


class LongTable:
    """Read whole, since its rows come sensor by sensor. A sensor that never gives a number is left out."""

    def __init__(
        self, path: Path, blocks: Iterable[list[str]], wanted: Sequence[str], on_bad_row: Callable[[], None]
    ) -> None:
        self._reports = array("d")  # time, sensor and value, one report after the other
        names = self._read(path, iter(blocks), on_bad_row)
        reports = np.frombuffer(self._reports).reshape(-1, 3)
        found = [names[int(sensor)] for sensor in np.unique(reports[np.isfinite(reports[:, 2]), 1])]
        self.channels = tuple(wanted or found)
        keys = [name_key(name) for name in self.channels]
        if missing := [name for name in self.channels if name_key(name) not in map(name_key, names)]:
            raise EdgeOsrError(
                f"{path}: lacks the channels {', '.join(missing)}; it has {', '.join(found):.300}. "
                "Export those too."
            )
        columns = np.array([keys.index(key) if (key := name_key(name)) in keys else -1 for name in names])
        if not found:
            raise EdgeOsrError(f"{path}: none of its sensors gives numbers, or on and off. Export others.")
        reports[:, 1] = columns[reports[:, 1].astype(int)]
        reports = reports[reports[:, 1] >= 0]
        self._sorted = reports[np.argsort(reports[:, 0], kind="stable")]

    def blocks(self) -> Iterator[np.ndarray]:
        """Rows of a time and the channels, of which one has news."""
        for at in range(0, len(self._sorted), _BLOCK_ROWS):
            times, columns, values = self._sorted[at : at + _BLOCK_ROWS].T
            rows = np.full((len(times), 1 + len(self.channels)), NO_NEWS)
            rows[:, 0], rows[np.arange(len(times)), 1 + columns.astype(int)] = times, values
            yield rows

    def _read(self, path: Path, blocks: Iterator[list[str]], on_bad_row: Callable[[], None]) -> list[str]:
        head = next(blocks)
        at, delimiter, columns = find_long_header(head) or (0, ",", [])
        some = chain.from_iterable(csv.reader(head[at + 1 :: 10], delimiter=delimiter))
        self.moment = MomentParser(list(some))
        sensors: dict[str, int] = {}
        for row in csv.reader(chain(head[at + 1 :], chain.from_iterable(blocks)), delimiter=delimiter):
            if not any(row):
                continue
            try:
                name, value, time = (row[column].strip() for column in columns)
                seconds = self._seconds(time)
            except AmbiguousDate as error:
                raise EdgeOsrError(f"{path}: {error}") from None
            except (IndexError, ValueError):
                on_bad_row()
                continue
            number = cells.reading_of(value.replace(",", "."))
            sensor = sensors.setdefault(name, len(sensors))
            self._reports.extend((seconds, sensor, NO_VALUE if number is None else number))
        return list(sensors)

    def _seconds(self, time: str) -> float:
        if not cells.is_number(time):
            return self.moment(time)
        self.moment.is_local = False
        return float(time) * (epoch_unit_s(float(time)) or 1.0)
