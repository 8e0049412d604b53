"""Lines of a table, to times and values."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge_osr.errors import EdgeOsrError
from edge_osr.sources.tables.cells import LARGEST_VALUE, NO_NEWS, NO_VALUE, cell_reading, named_unit_s
from edge_osr.sources.tables.dates import AmbiguousDate, MomentParser, epoch_unit_s
from edge_osr.sources.tables.layout import Layout, is_blank, is_remark, split_line

_FEW_LINES = 32


@dataclass
class RowParser:
    """Gives float64 rows: the time in the table's own unit, or else the row's number, then the channels."""

    source: object
    layout: Layout
    columns: Sequence[int]
    moment: MomentParser
    on_bad_row: Callable[[], None] | None = None
    is_sparse: bool = False
    """An empty cell is NO_NEWS, and one that says that it is missing is NO_VALUE and is counted."""
    _rows_seen: int = 0

    def parse(self, lines: Sequence[str], first_number: int) -> np.ndarray:
        """`first_number` is the first line's number in the file, for messages."""
        with suppress(ValueError, AmbiguousDate):
            return self._parse_at_once(lines)
        if len(lines) > _FEW_LINES:  # so that one odd line does not slow all
            step = -(-len(lines) // 8)
            starts = range(0, len(lines), step)
            return np.concatenate([self.parse(lines[at : at + step], first_number + at) for at in starts])
        parsed = []
        for number, line in enumerate(lines, first_number):
            try:
                parsed += self._parse_line(line)
            except (ValueError, AmbiguousDate) as error:
                if self.on_bad_row is None or isinstance(error, AmbiguousDate):
                    raise EdgeOsrError(f"{self.source}, line {number}: {error}") from None
                self.on_bad_row()
        return np.array(parsed, float).reshape(-1, len(self.columns) + 1)

    def _parse_at_once(self, lines: Sequence[str]) -> np.ndarray:
        """Raises ValueError unless every line is plain."""
        layout, text = self.layout, "\n".join(lines)
        if (
            "#" in text
            or not text.strip()
            or (layout.decimal == "," and "." in text and not layout.text_times)
        ):
            raise ValueError
        if layout.decimal == "," != layout.delimiter:
            lines = text.replace(",", ".").split("\n")
        unused = set(range(len(layout.names))) - {*layout.time_columns, *self.columns}
        converters: dict[Any, Any] = dict.fromkeys(unused, len) | dict.fromkeys(
            layout.text_times, self.moment
        )
        rows = np.loadtxt(lines, float, None, layout.delimiter, converters or None, ndmin=2, quotechar='"')
        if rows.shape[1] != len(layout.names) or not np.abs(rows).max() <= LARGEST_VALUE:
            raise ValueError
        numbers, self._rows_seen = self._rows_seen + np.arange(len(rows)), self._rows_seen + len(rows)
        times = rows[:, layout.time_columns].sum(axis=1) if layout.time_columns else numbers
        return np.column_stack([times, rows[:, self.columns]])

    def _parse_line(self, line: str) -> list[list[float]]:
        layout, row = self.layout, split_line(line.lstrip("\ufeff"), self.layout.delimiter)
        is_header_again = all(row[at : at + 1] == [layout.names[at]] for at in self.columns)
        if is_blank(line) or is_remark(line) or (layout.has_header and is_header_again):
            return []
        self._rows_seen += 1
        if len(row) <= max([*layout.time_columns, *self.columns]) or any(row[len(layout.names) :]):
            raise ValueError(
                f"has {len(row)} cells where other rows have {len(layout.names)}, so it is cut short or damaged. "
                "Mend or remove the line."
            )
        times = [
            self.moment(row[at]) if layout.text_times else self._number(row, at) for at in layout.time_columns
        ]
        values = [self._number(row, at, self.is_sparse) for at in self.columns]
        if self.on_bad_row and NO_VALUE in values:
            self.on_bad_row()
        return [[sum(times or [self._rows_seen - 1]), *values]] if any(row[at] for at in self.columns) else []

    def _number(self, row: list[str], column: int, may_lack: bool = False) -> float:
        value = cell_reading(cell := row[column], self.layout.decimal)
        if value is None or (value == NO_VALUE and not may_lack):
            held = f"holds {cell[:40]!r}, which is not a finite number" if cell else "is empty"
            name = self.layout.names[column] or column + 1
            raise ValueError(f"column {name} {held}. Fill in the value or remove the line.")
        return value if cell else NO_NEWS


def time_unit_s(source: object, name: str, times: np.ndarray, expected_hz: float | None) -> float:
    """Seconds in one unit of a column of numeric times: by its name, its size, or the rate expected."""
    if unit_s := named_unit_s(name) or epoch_unit_s(float(times[0])):
        return unit_s
    if not ((steps := np.diff(times)) > 0).any():
        return 1.0
    step = float(np.median(steps)) or float(np.abs(steps).mean())
    for unit_s in (1.0, 1e-3, 1e-6, 1e-9):
        if expected_hz and 1 / 8 < step * unit_s * expected_hz < 8:
            return unit_s
    if expected_hz and step == 1 and (times == np.rint(times)).all():
        return 1 / expected_hz  # it counts rows
    fits_days = abs(step * 86400 - round(step * 86400)) < 0.01 < abs(step * 1000 - round(step * 1000))
    if 40_000 < times[0] < 55_000 and step * 86400 > 0.5 and fits_days:
        raise EdgeOsrError(
            f"{source}: the time {times[0]:g} may be in seconds, or a spreadsheet's date in days. "
            "Name the column time_s or time_days."
        )
    if step > 1:
        raise EdgeOsrError(
            f"{source}: the times rise by {step:g} a row, which may be seconds or milliseconds. "
            "Name the column time_s, time_ms or time_us, or give the rate with --rate."
        )
    return 1.0
