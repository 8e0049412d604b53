"""Finds the delimiter, header, time column and channels in the first lines of a table."""

import csv
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from statistics import mode

import numpy as np

from edge_osr.errors import EdgeOsrError
from edge_osr.sources.tables import cells
from edge_osr.sources.tables.cells import MISSING, SWITCHES, is_number, is_time_name, name_key
from edge_osr.sources.tables.dates import is_moment

MAX_LINE_CHARS = 65_536
NOT_CHANNELS = {"", "index", "idx", "#", "id", "row", "unnamed:_0", "label", "class", "seq", "sequence"}
_NOT_UTF8 = "is not UTF-8 text, so its names would be garbled. Save it as 'CSV UTF-8'."
_HEAD_LINES, _BODY_LINES = 100, 12
_COUNTERS = {"sample", "n", "no", "no.", "nr", "i", "count", "counter", "frame", "sample_index", "packet"}
_UNIT = re.compile(r"[(\[].*[)\]]|s|ms|us|g|mg|v|mv|a|%|°.?|.*/s.*|hz|pa|hpa|dps|-|", re.I)
_WITH_UNIT = re.compile(r"\(?[-+]?\d+[.,]\d+[^\d.,]{1,6}|[-+]?\d+(,\d+)+\.\d+")


@dataclass(frozen=True)
class Layout:
    delimiter: str | None
    """None stands for runs of spaces."""
    decimal: str
    first_line: int
    names: tuple[str, ...]
    has_header: bool
    time_columns: tuple[int, ...]
    """None, one, or a date and a time."""
    text_times: tuple[int, ...]
    """The same, unless they hold numbers."""
    channel_columns: tuple[int, ...]

    def columns_for(self, source: object, wanted: Sequence[str]) -> tuple[int, ...]:
        """Where the wanted channels are, or else all: by name, or by position where either side has no names."""
        keys, found = [name_key(name) for name in self.names], [self.names[at] for at in self.channel_columns]
        missing = [name for name in wanted if name_key(name) not in keys]
        if (missing or not wanted) and "\ufffd" in "".join(found):
            raise EdgeOsrError(f"{source}: {_NOT_UTF8}")
        if twice := [name for name in wanted or found if keys.count(name_key(name)) > 1]:
            raise EdgeOsrError(f"{source}: two columns are named '{twice[0]}'. Rename one of them.")
        if wanted and not missing:
            return tuple(keys.index(name_key(name)) for name in wanted)
        if not found:
            raise EdgeOsrError(f"{source}: has no column of readings. Give one channel a column, as numbers.")
        is_unnamed = not self.has_header or tuple(wanted) == position_names(len(wanted))
        if not wanted or (is_unnamed and len(wanted) == len(found)):
            return self.channel_columns
        has = ", ".join(found) if self.has_header else f"{len(found)} channels and no header"
        raise EdgeOsrError(
            f"{source}: lacks the channels {', '.join(missing)}; it has {has:.300}. "
            f"It must name {', '.join(wanted)}."
        )


def position_names(count: int) -> tuple[str, ...]:
    return tuple(f"ch{number}" for number in range(1, count + 1))


def split_line(line: str, delimiter: str | None) -> list[str]:
    row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) if delimiter else line.split()
    return [cell.strip() for cell in row]


def is_blank(line: str) -> bool:
    return not line.strip(' \t,;|"\xa0\x1a')


def is_remark(line: str) -> bool:
    """A spreadsheet's errors, such as #N/A, are not."""
    return line.startswith("#") and not re.match(r"#([A-Z/0]+[!?]|N/A|[,;\t])", line)


def find_delimiter(lines: Sequence[str]) -> str | None:
    """The first by which the csv module parts half of the last lines. Its Sniffer gives up on one damaged row."""
    body = lines[-_BODY_LINES:]
    parted = {mark: sum(len(split_line(line, mark)) > 1 for line in body) for mark in "\t;|,"}
    delimiter = next((mark for mark, count in parted.items() if 2 * count >= len(body)), None)
    is_spaced = 2 * sum(sum(map(is_number, line.split())) > 1 for line in body) >= len(body)
    if delimiter == "," and all(re.fullmatch(r"(\s*-?\d+(,\d+)?(?!\S))+\s*", line) for line in body[1:]):
        words = [line for line in lines if not is_number(line.strip())]
        if is_spaced or (words and "," not in words[-1]):  # the commas are decimal ones
            delimiter = None
    return delimiter or (None if is_spaced else ";")


def find_layout(source: object, lines: Sequence[str], wanted: Sequence[str] = ()) -> Layout:
    filled = list(islice((at for at, line in enumerate(lines) if not is_blank(line)), _HEAD_LINES))
    if any("\0" in lines[at] for at in filled[:2]):
        raise EdgeOsrError(f"{source}: {_NOT_UTF8}")
    texts = [lines[at] for at in filled if not is_remark(lines[at])]
    delimiter = find_delimiter(texts)
    last_rows = (split_line(line, delimiter) for line in (texts[1:] or texts)[-_BODY_LINES:])
    if not (body := [row for row in last_rows if any(map(_is_value, row))]):
        raise EdgeOsrError(f"{source}: holds no rows of numbers. Give a reading a row, a channel a column.")
    width = mode(map(len, body))
    header, first_line = _find_header(lines[: filled[-1] + 1], delimiter, _by_column(body, width))
    # A sensor that reports on change may have nothing to say in the first rows.
    early, late = lines[first_line : first_line + _HEAD_LINES], lines[: first_line + _HEAD_LINES : -10]
    both = (_by_column([split_line(line, delimiter) for line in some], width) for some in (early, late))
    columns = [first or later for first, later in zip(*both, strict=True)]

    if header and len(header) == width - 1 and _counts_rows(columns[0]):
        header.insert(0, "")  # R leaves the row numbers out of the header
    if header and (any(columns[len(header) :]) or any(header[width:])):
        raise EdgeOsrError(
            f"{source}: the header has {len(header)} columns but the rows have {width}. "
            "Name every column, and use decimal points if commas part the columns."
        )
    names, moments = (header + [""] * width)[:width], _columns_of(is_moment, columns)
    valued = {*_columns_of(_is_value, columns), *_columns_of(_is_value, [seen[:1] for seen in columns])}
    numeric = sorted(valued - set(moments))
    if header:
        unasked = [at for at in numeric if name_key(names[at]) not in map(name_key, wanted)]
        times = [at for at in unasked if _is_time(names[at], columns[at])]
        channels = [at for at in numeric if at not in times and not _is_bookkeeping(names[at], columns[at])]
        # Times that cannot be read are refused, since the rate would be wrong without them.
        moments = moments or [at for at in range(width) if columns[at] and is_time_name(names[at])]
    else:
        numeric = [at for at in numeric if columns[at][0].lower() not in SWITCHES]
        leads = 0 in numeric and len(numeric) not in (1, len(wanted)) and not moments
        leads = leads and _rises(columns[0], evenly=not wanted)
        times, channels = [0] if leads and not _counts_rows(columns[0]) else [], numeric[leads:]
        names = [f"ch{channels.index(at) + 1}" if at in channels else "" for at in range(width)]
    dated = () if times else _moment_columns(moments, columns)
    decimal = cells.decimal_mark(source, list(filter(is_number, chain(*columns))), delimiter)
    roles = tuple(times[:1]) or dated, dated, tuple(channels)
    return Layout(delimiter, decimal, first_line, tuple(names), bool(header), *roles)


def _find_header(lines: Sequence[str], delimiter: str | None, body: list[list[str]]) -> tuple[list[str], int]:
    """The last row of names above the readings, and the index of their first line. `body` is by column."""
    width, valued = len(body), _columns_of(_is_value, body)
    rows = [split_line(line.lstrip("# ") if is_remark(line) else line, delimiter) for line in lines]
    readings = (
        at for at, row in enumerate(rows) if not is_remark(lines[at]) and _is_reading(row, valued, body)
    )
    first_line, counts = next(readings, len(rows)), [sum(map(bool, row)) for row in rows]
    above = [at for at in range(first_line) if counts[at] >= (2 if len(valued) > 1 else 1)]
    above = [at for at in above if not is_remark(lines[at]) or (len(rows[at]) == width and delimiter)]
    while (
        len(above) > 1 and _is_spoilt_reading(rows[above[-1]], width) and counts[above[-2]] >= width - 1 > 0
    ):
        first_line = above.pop()
    names, last = rows[above[-2]] if len(above) > 1 else [], rows[above[-1]] if above else []
    if len(names) == len(last) and all(map(_UNIT.fullmatch, last)):
        last = [
            f"{name} {unit}" if is_time_name(name) else name for name, unit in zip(names, last, strict=True)
        ]
    return last, first_line


def _is_value(cell: str) -> bool:
    """Also 21.5C or (0.25): such a column is refused with a message, not passed over as text."""
    return is_number(cell) or cell.lower() in SWITCHES or bool(_WITH_UNIT.fullmatch(cell)) or is_moment(cell)


def _is_reading(row: list[str], valued: list[int], body: list[list[str]]) -> bool:
    numbering = list(map(str, range(len(row))))  # pandas numbers the columns that have no names
    if len(row) > 1 and row in (numbering, ["", *numbering[:-1]]) and re.search("[.,]", "".join(body[-1])):
        return False
    said = [row[at] for at in valued if at < len(row) and row[at].lower() not in MISSING - {"nan"}]
    is_whole = not any(map(is_time_name, row)) and (len(row) >= len(body) or all(map(_is_value, row)))
    return is_whole and 2 * sum(map(_is_value, said)) > len(said) and _is_value(said[0])


def _is_spoilt_reading(row: list[str], width: int) -> bool:
    has_values = any(is_number(cell) or is_moment(cell) for cell in row)
    return len(row) == width and has_values and not any(map(is_time_name, row))


def _by_column(rows: list[list[str]], width: int) -> list[list[str]]:
    rows = [row for row in rows if len(row) == width and not is_remark(row[0])]
    return [[row[at] for row in rows if row[at].lower() not in MISSING] for at in range(width)]


def _columns_of(is_kind: Callable[[str], bool], columns: list[list[str]]) -> list[int]:
    return [at for at, seen in enumerate(columns) if 2 * sum(map(is_kind, seen)) > len(seen)]


def _is_time(name: str, seen: list[str]) -> bool:
    is_doubtful = name_key(name) in ("t", "date")  # a temperature, or a day that all rows share
    return _rises(seen, evenly=False) if is_doubtful else is_time_name(name)


def _is_bookkeeping(name: str, seen: list[str]) -> bool:
    return name_key(name) in NOT_CHANNELS or (name_key(name) in _COUNTERS and _counts_rows(seen))


def _counts_rows(seen: list[str]) -> bool:
    is_whole = all(cell.isdecimal() and len(cell) < 9 for cell in seen)
    return is_whole and bool((np.diff(list(map(int, seen))) == 1).all())


def _rises(seen: list[str], *, evenly: bool) -> bool:
    """Whether a column climbs as time does."""
    steps = np.diff([cells.reading_of(cell.replace(",", ".")) or 0 for cell in seen if is_number(cell)])
    if not len(steps) or steps.min() < 0 or steps.max() == 0:
        return False
    low, high = np.quantile(steps, [0.05, 0.95], method="nearest")
    spread = 2.5 if len(steps) >= 64 else 1.15  # a short stretch of any smooth signal climbs too
    return not evenly or (len(steps) >= 6 and bool(0 < high <= spread * low))


def _moment_columns(moments: list[int], columns: list[list[str]]) -> tuple[int, ...]:
    clocks = [at for at in moments if ":" in columns[at][-1]]
    dates = [at for at in moments if at not in clocks]
    if dates and clocks and ":" in columns[clocks[0]][-1][:3]:
        return dates[0], clocks[0]
    return tuple((clocks or dates)[:1])
