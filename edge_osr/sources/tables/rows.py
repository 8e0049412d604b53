"""Lines of a table, to times and values."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from edge_osr.errors import EdgeOsrError
from edge_osr.sources.tables import cells
from edge_osr.sources.tables.cells import LARGEST_VALUE, MISSING, NO_NEWS, NO_VALUE
from edge_osr.sources.tables.dates import AmbiguousDate, MomentParser, epoch_unit_s, is_moment
from edge_osr.sources.tables.layout import Layout, is_blank, is_remark, split_line

_FEW_LINES = 32


class RowParser:
    """Gives float64 rows: the time in the table's own unit, or else the row's number, then the channels.

    If `is_sparse`, an empty cell is NO_NEWS, and one that says that it is missing is NO_VALUE and is counted.
    """

    def __init__(
        self,
        source: object,
        layout: Layout,
        columns: Sequence[int],
        head: Sequence[str],
        on_bad_row: Callable[[], None] | None = None,
        *,
        is_sparse: bool = False,
    ) -> None:
        self._is_sparse = is_sparse
        self._source = source
        self._layout = layout
        self._columns = list(columns)
        self._on_bad_row = on_bad_row
        self._rows_seen = 0
        dated = head if layout.time_columns and layout.time_is_text else ()
        rows = (split_line(line, layout.delimiter) for line in dated[:: max(1, len(dated) // 200)])
        self.moment = MomentParser([cell for row in rows for cell in row if is_moment(cell)])

    def parse(self, lines: Sequence[str], first_number: int) -> np.ndarray:
        """`first_number` is the first line's number in the file, for messages."""
        rows = self._parse_at_once(lines)
        if rows is not None:
            return rows
        if len(lines) > _FEW_LINES:  # so that one odd line does not slow all
            step = -(-len(lines) // 8)
            parts = [
                self.parse(lines[at : at + step], first_number + at) for at in range(0, len(lines), step)
            ]
            return np.concatenate(parts)
        parsed = []
        for number, line in enumerate(lines, first_number):
            try:
                parsed += self._parse_line(line)
            except AmbiguousDate as error:
                raise EdgeOsrError(f"{self._source}, line {number}: {error}") from None
            except ValueError as error:
                if self._on_bad_row is None:
                    raise EdgeOsrError(f"{self._source}, line {number}: {error}") from None
                self._on_bad_row()
        return np.array(parsed, float).reshape(-1, len(self._columns) + 1)

    def _parse_at_once(self, lines: Sequence[str]) -> np.ndarray | None:
        layout = self._layout
        lines = list(filter(None, lines))
        text = "\n".join(lines)
        if len(layout.time_columns) > 1 or not text.strip() or "#" in text:
            return None
        if layout.delimiter and text.count(layout.delimiter) != len(lines) * (len(layout.names) - 1):
            return None
        if layout.delimiter is None and len(text.split()) != len(lines) * len(layout.names):
            return None
        text_times: dict[int | str, Callable[[str], float]]
        text_times = dict.fromkeys(layout.time_columns if layout.time_is_text else (), self.moment)
        if layout.decimal == "," and layout.delimiter != ",":
            if "." in text and not text_times:
                return None
            lines = text.replace(",", ".").split("\n")
        with suppress(ValueError, AmbiguousDate):
            used = [*layout.time_columns, *self._columns]
            rows = np.loadtxt(
                lines, float, None, layout.delimiter, text_times or None, usecols=used, ndmin=2, quotechar='"'
            )
            if np.abs(rows).max() <= LARGEST_VALUE:
                numbers = np.arange(self._rows_seen, self._rows_seen + len(rows))
                self._rows_seen += len(rows)
                return rows if layout.time_columns else np.column_stack([numbers, rows])
        return None

    def _parse_line(self, line: str) -> list[list[float]]:
        layout = self._layout
        if is_blank(line) or is_remark(line):
            return []
        row = split_line(line.lstrip("\ufeff"), layout.delimiter)
        width = len(layout.names)
        if layout.has_header and all(row[at : at + 1] == [layout.names[at]] for at in self._columns):
            return []  # the header again, as when files are joined or a logger restarts
        self._rows_seen += 1
        if len(row) <= max([*layout.time_columns, *self._columns]) or any(row[width:]):
            raise ValueError(
                f"has {len(row)} cells where other rows have {width}, so it is cut short or damaged. "
                "Mend or remove the line."
            )
        if not layout.time_columns:
            time = float(self._rows_seen - 1)
        elif layout.time_is_text:
            text = " ".join(row[at] for at in layout.time_columns)
            try:
                time = self.moment(text)
            except ValueError:
                raise ValueError(f"{text[:40]!r} is not a time. Write it as 2027-01-31T08:00:00.5.") from None
        else:
            time = self._number(row, layout.time_columns[0])
        lacking = {at for at in self._columns if self._is_sparse and row[at].lower() in MISSING}
        values = [
            (NO_VALUE if row[at] else NO_NEWS) if at in lacking else self._number(row, at)
            for at in self._columns
        ]
        if self._on_bad_row and NO_VALUE in values:
            self._on_bad_row()
        return [[time, *values]] if any(row[at] for at in self._columns) else []

    def _number(self, row: list[str], column: int) -> float:
        try:
            value = cells.parse_number(row[column], self._layout.decimal)
        except ValueError:
            value = math.nan
        if not abs(value) <= LARGEST_VALUE:
            held = f"holds {row[column][:40]!r}, which is not a finite number" if row[column] else "is empty"
            name = self._layout.names[column] or column + 1
            raise ValueError(f"column {name} {held}. Fill in the value or remove the line.")
        return value


def time_unit_s(source: object, name: str, times: np.ndarray, expected_hz: float | None) -> float:
    """Seconds in one unit of a column of numeric times: by its name, its size, or the rate expected."""
    if unit_s := cells.named_unit_s(name) or epoch_unit_s(float(times[0])):
        return unit_s
    steps = np.diff(times)
    if not (steps > 0).any():
        return 1.0
    step = float(np.median(steps)) or float(np.abs(steps).mean())
    whole = bool((times == np.rint(times)).all())
    if expected_hz:
        for unit_s in (1.0, 1e-3, 1e-6, 1e-9):
            if 1 / 8 < step * unit_s * expected_hz < 8:
                return unit_s
        if whole and step == 1:
            return 1 / expected_hz  # it counts rows
    in_days_s = step * 86400
    if (
        40_000 < times[0] < 55_000
        and in_days_s > 0.5
        and abs(in_days_s - round(in_days_s)) < 0.01 < abs(step * 1000 - round(step * 1000))
    ):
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
