"""CSV and TSV files of sensor readings."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from edge_osr.errors import EdgeOsrError
from edge_osr.frames import Frame, FrameSpec
from edge_osr.sources.formats import FileInfo
from edge_osr.sources.precision import require_precision
from edge_osr.sources.tables.dates import AmbiguousDate, MomentParser, epoch_s
from edge_osr.sources.tables.layout import MAX_LINE_CHARS, find_layout
from edge_osr.sources.tables.long_form import as_rows, read_reports, report_columns
from edge_osr.sources.tables.moments import Moments, WholeRows
from edge_osr.sources.tables.resampling import ReadingWindower
from edge_osr.sources.tables.rows import RowParser, time_unit_s
from edge_osr.sources.tables.timing import Timing, measure_timing

_BLOCK_CHARS = 1 << 18
_QUOTED_CELL = re.compile(r'(?<![^,;\t|\n])"(?:[^"]|""){0,2000}"(?![^,;\t|\n])')


def probe_table(path: Path, rate_hz: float | None, columns: Sequence[str]) -> FileInfo:
    table = _Table(path, columns, rate_hz, lambda: None, is_sparse=True)
    rate_hz = table.timing.rate_hz if table.timing else rate_hz or 0.0
    rows = len(table.head) * (
        path.stat().st_size / table.head_chars if table.head_chars >= _BLOCK_CHARS else 1
    )
    return FileInfo("table", rate_hz, table.channels, rows / rate_hz if rate_hz else None)


def read_table(
    path: Path, spec: FrameSpec, rate_hz: float | None, on_bad_row: Callable[[], None] | None
) -> Iterator[Frame]:
    rate_hz = rate_hz or spec.rate_hz
    table = _Table(path, spec.channels, rate_hz, on_bad_row, is_sparse=bool(spec.quiet_s))
    unit_s = table.unit_s or 1 / rate_hz
    if spec.quiet_s:
        yield from _read_moments(table, spec, unit_s)
        return
    require_precision(path, table.head[:, 1:])
    windower = ReadingWindower(path, spec, table.timing or Timing.steady(rate_hz))
    windower.clock = lambda seconds: table.clock_s(seconds + table.head[0, 0] * unit_s)
    for rows in map(WholeRows().join, table.blocks):
        yield from windower.push((rows[:, 0] - table.head[0, 0]) * unit_s, rows[:, 1:])
    yield from windower.finish()


def report_times(path: Path, spec: FrameSpec, rate_hz: float | None) -> np.ndarray:
    """In seconds, of each row of slow readings."""
    table = _Table(path, spec.channels, rate_hz or spec.rate_hz, lambda: None, is_sparse=True)
    return np.concatenate([rows[:, 0] for rows in table.blocks]) * (
        table.unit_s or 1 / (rate_hz or spec.rate_hz)
    )


def _read_moments(table: "_Table", spec: FrameSpec, unit_s: float) -> Iterator[Frame]:
    moments = Moments(spec)
    origin_s = before_s = table.head[0, 0] * unit_s
    had_clock = table.clock_s(before_s) is not None
    for rows in table.blocks:
        for time_s, values in zip((rows[:, 0] * unit_s).tolist(), rows[:, 1:], strict=True):
            clock_s = table.clock_s(time_s)
            if time_s < before_s or had_clock != (clock_s is not None):  # the clock was set
                origin_s += time_s - before_s - 1 / spec.rate_hz
            before_s, had_clock = time_s, clock_s is not None
            yield from moments.push(float(time_s - origin_s), values, clock_s)
    yield from moments.flush()


def _blocks_of_lines(path: Path) -> Iterator[list[str]]:
    count = 0
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        while text := file.read(_BLOCK_CHARS) + file.readline(MAX_LINE_CHARS + 1):
            lines = text.removesuffix("\n").split("\n")
            if '"' in text and any(line.count('"') % 2 for line in lines):  # a cell of several lines
                for _ in range(100):
                    text += file.readline(MAX_LINE_CHARS + 1) if text.count('"') % 2 else ""
                text = _QUOTED_CELL.sub(lambda cell: cell[0].replace("\n", " "), text)
                lines = text.removesuffix("\n").split("\n")
            if max(map(len, lines)) > MAX_LINE_CHARS:
                raise EdgeOsrError(
                    f"{path}, line {count + 1 + lines.index(max(lines, key=len))}: is over the limit of "
                    f"{MAX_LINE_CHARS} characters. Give one reading a row, one channel a column."
                )
            count += len(lines)
            yield lines


class _Table:
    """A table with its first block of rows read. If `is_sparse`, a row may lack some of its values."""

    def __init__(
        self,
        path: Path,
        wanted: Sequence[str],
        expected_hz: float | None,
        on_bad_row: Callable[[], None] | None,
        *,
        is_sparse: bool,
    ) -> None:
        blocks = _blocks_of_lines(path)
        lines = next(blocks, [])
        self.head_chars = sum(map(len, lines)) + len(lines)
        self.unit_s: float | None = None
        self.timing: Timing | None = None
        layout = find_layout(path, lines, wanted)
        body = lines[layout.first_line :]
        self._has_text_times = bool(layout.text_times)
        self._moment = MomentParser(body if self._has_text_times else ())
        if roles := report_columns(path, layout):
            every_line = chain(body, chain.from_iterable(blocks))
            try:
                layout, reports = read_reports(
                    layout, roles, every_line, self._moment, on_bad_row or (lambda: None)
                )
            except AmbiguousDate as error:
                raise EdgeOsrError(f"{path}: {error}") from None
        columns = layout.columns_for(path, wanted)
        self.channels = tuple(wanted) or tuple(layout.names[column] for column in columns)
        if roles:
            rest = as_rows(reports, columns)
            self.head, self.unit_s = next(rest), 1.0
            self.blocks = chain([self.head], rest)
            self.timing = measure_timing(np.unique(self.head[:, 0]))
            return
        parser = RowParser(path, layout, columns, self._moment, on_bad_row, is_sparse)
        self.head = parser.parse(body, layout.first_line + 1)
        if not len(self.head):
            RowParser(path, layout, columns, self._moment).parse(
                body, layout.first_line + 1
            )  # names the cause
            raise EdgeOsrError(f"{path}: holds no rows of numbers. Record it again, or remove it.")
        self.blocks = chain([self.head], self._parse_rest(parser, blocks, len(lines) + 1))
        if layout.time_columns:
            name = layout.names[layout.time_columns[0]]
            self._measure_times(path, name, expected_hz)

    def clock_s(self, seconds: float) -> float | None:
        return epoch_s(seconds, self._has_text_times and self._moment.is_local) if self.unit_s else None

    def _measure_times(self, path: Path, name: str, expected_hz: float | None) -> None:
        times = self.head[:, 0]
        if np.count_nonzero(np.diff(times) < 0) > max(1, 0.1 * len(times)):
            raise EdgeOsrError(f"{path}: the times are out of order. Sort the rows, oldest first.")
        self.unit_s = 1.0 if self._has_text_times else time_unit_s(path, name, times, expected_hz)
        self.timing = measure_timing(times * self.unit_s)
        if self.timing is None and len(times) > 1:
            raise EdgeOsrError(
                f"{path}: the times do not advance. Give finer times, or remove them and use --rate."
            )

    @staticmethod
    def _parse_rest(parser: RowParser, blocks: Iterator[list[str]], number: int) -> Iterator[np.ndarray]:
        for lines in blocks:
            yield parser.parse(lines, number)
            number += len(lines)
