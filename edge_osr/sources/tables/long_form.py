"""Tables with a row for each report of each sensor, as Home Assistant exports its history."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from edge_osr.errors import EdgeOsrError
from edge_osr.sources.tables.cells import NO_NEWS, NO_VALUE, cell_reading, name_key
from edge_osr.sources.tables.dates import MomentParser, epoch_unit_s
from edge_osr.sources.tables.layout import Layout, is_blank, split_line

_ROLES = (
    ("entity_id", "entity", "sensor", "topic", "channel", "metric", "_field"),
    ("state", "value", "_value"),
    ("last_changed", "last_updated", "time", "_time", "timestamp", "datetime", "date"),
)
_BLOCK_ROWS = 4096


def report_columns(source: object, layout: Layout) -> list[int] | None:
    """Those of the sensor, its value and the time, if it is such a table."""
    keys = [name_key(name) for name in layout.names]
    columns = [next((keys.index(name) for name in role if name in keys), -1) for role in _ROLES]
    if "entity_id" in keys and not layout.time_columns and columns[2] < 0:
        raise EdgeOsrError(f"{source}: its sensors' reports have no times. Keep the column last_changed.")
    return None if -1 in columns or columns[0] in layout.channel_columns else columns


def read_reports(
    layout: Layout,
    columns: list[int],
    lines: Iterable[str],
    moment: MomentParser,
    on_bad_row: Callable[[], None],
) -> tuple[Layout, np.ndarray]:
    """A layout with a column for each sensor, and rows of a time, a column and a value, in order of time."""
    sensors, flat = dict[str, int](), array("d")
    for row in (split_line(line, layout.delimiter) for line in lines if not is_blank(line)):
        try:
            name, value, time = (row[column] for column in columns)
            seconds = moment(time) if layout.text_times else float(time) * (epoch_unit_s(float(time)) or 1)
        except (IndexError, ValueError):
            on_bad_row()
            continue
        number = cell_reading(value.replace(",", "."), ".")
        flat.extend((seconds, sensors.setdefault(name, len(sensors)), NO_VALUE if number is None else number))
    reports = np.frombuffer(flat).reshape(-1, 3)
    numeric = np.unique(reports[np.isfinite(reports[:, 2]), 1]).astype(int).tolist()
    wide = replace(layout, names=tuple(sensors), channel_columns=tuple(numeric))
    return wide, reports[np.argsort(reports[:, 0], kind="stable")]


def as_rows(reports: np.ndarray, columns: Sequence[int]) -> Iterator[np.ndarray]:
    """Blocks of rows of a time and these columns, of which one has news."""
    reports = reports[np.isin(reports[:, 1], columns)]
    for block in np.split(reports, range(_BLOCK_ROWS, len(reports), _BLOCK_ROWS)):
        yield np.column_stack([block[:, 0], np.where(block[:, 1:2] == columns, block[:, 2:], NO_NEWS)])
