"""Finds the delimiter, header, time column and channels in the first lines of a table."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, pairwise

from edge_osr.errors import EdgeOsrError
from edge_osr.sources.tables import cells
from edge_osr.sources.tables.cells import MISSING, SWITCHES, is_number, name_key
from edge_osr.sources.tables.dates import is_moment

MAX_LINE_CHARS = 65_536
_NOT_UTF8 = "is not UTF-8 text, so its names would be garbled. Save it as 'CSV UTF-8'."
_HEAD_LINES = 100
_BODY_LINES = 12
NOT_CHANNELS = {"", "index", "idx", "#", "id", "row", "unnamed:_0", "label", "class", "seq", "sequence"}
_COUNTERS = {"sample", "n", "no", "no.", "nr", "i", "count", "counter", "frame", "sample_index", "packet"}
_UNIT = re.compile(r"[(\[].*[)\]]|s|ms|us|g|mg|v|mv|a|%|°.?|.*/s.*|hz|pa|hpa|dps|-|", re.I)


@dataclass(frozen=True)
class Layout:
    delimiter: str | None
    """None stands for runs of spaces."""
    decimal: str
    first_line: int
    """Index of the first line of readings."""
    names: tuple[str, ...]
    has_header: bool
    time_columns: tuple[int, ...]
    """None, one, or a date and a time."""
    time_is_text: bool
    channel_columns: tuple[int, ...]

    def columns_for(self, source: object, wanted: Sequence[str]) -> tuple[int, ...]:
        """Where the wanted channels are: by name, or by position where either side has no names."""
        keys = [name_key(name) for name in self.names]
        missing = [name for name in wanted if name_key(name) not in keys]
        if (missing or not wanted) and any("\ufffd" in self.names[at] for at in self.channel_columns):
            raise EdgeOsrError(f"{source}: {_NOT_UTF8}")
        if not wanted:
            return self.channel_columns
        if not missing:
            for name in wanted:
                if keys.count(name_key(name)) > 1:
                    raise EdgeOsrError(f"{source}: two columns are named '{name}'. Rename one of them.")
            return tuple(keys.index(name_key(name)) for name in wanted)
        unnamed = not self.has_header or tuple(wanted) == position_names(len(wanted))
        if unnamed and len(wanted) == len(self.channel_columns):
            return self.channel_columns
        found = ", ".join(self.names[column] for column in self.channel_columns)
        if not self.has_header:
            found = f"{len(self.channel_columns)} channels and no header"
        raise EdgeOsrError(
            f"{source}: lacks the channels {', '.join(missing)}; it has {found:.300}. "
            f"Give it a header that names the columns {', '.join(wanted)}."
        )


def position_names(count: int) -> tuple[str, ...]:
    return tuple(f"ch{number}" for number in range(1, count + 1))


def split_line(line: str, delimiter: str | None) -> list[str]:
    if delimiter is None:
        return line.split()
    if '"' in line:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    return [cell.strip() for cell in line.split(delimiter)]


def is_blank(line: str) -> bool:
    return not line.strip(' \t,;|"\xa0\x1a')


def is_remark(line: str) -> bool:
    """A spreadsheet's errors, such as #N/A, are not."""
    return line.startswith("#") and not re.match(r"#([A-Z/0]+[!?]|N/A|[,;\t])", line)


def find_layout(source: object, lines: Sequence[str], wanted: Sequence[str] = ()) -> Layout:
    filled = list(islice(((at, line) for at, line in enumerate(lines) if not is_blank(line)), _HEAD_LINES))
    if any("\0" in line for _, line in filled[:2]):
        raise EdgeOsrError(f"{source}: {_NOT_UTF8}")
    texts = [line for _, line in filled if not is_remark(line)]
    delimiter = _find_delimiter(texts)
    body = [split_line(line, delimiter) for line in texts[-_BODY_LINES:]]
    body = [row for row in body[len(body) > 1 and len(texts) <= _BODY_LINES :] if any(map(_is_level, row))]
    if not body:
        raise EdgeOsrError(
            f"{source}: holds no rows of numbers. Give one reading a row, one channel a column."
        )
    width = Counter(map(len, body)).most_common(1)[0][0]
    body = [row for row in body if len(row) == width]
    by_column = _by_column(body, width)
    numeric = [at for at, seen in enumerate(by_column) if 2 * sum(map(_is_value, seen)) > len(seen)]
    moments = [at for at, seen in enumerate(by_column) if 2 * sum(map(is_moment, seen)) > len(seen)]

    above, first_line = _find_start(filled, delimiter, numeric, body)
    header = _pick_header(above, width, numeric)
    by_column = _by_column([split_line(line, delimiter) for at, line in filled if at >= first_line], width)
    if header and len(header) > width and any(header[width:]):
        raise EdgeOsrError(
            f"{source}: the header has {len(header)} columns but the rows have {width}. Make them agree."
        )
    if header and not any(by_column[-1]) and len(header) < width:
        header.append("")
    if header and len(header) == width - 1 and 0 in numeric and _counts_rows(by_column[0]):
        header.insert(0, "")  # R leaves the row numbers out of the header
    if header and len(header) < width:
        raise EdgeOsrError(
            f"{source}: the header has {len(header)} columns but the rows have {width}. "
            "Name every column, and use decimal points if commas part the columns."
        )

    sample = [cell for _, line in filled if "," in line for cell in split_line(line, delimiter)]
    if delimiter == "," and not any('"' in line for line in texts):
        sample = []
    try:
        decimal = cells.decimal_mark([cell for cell in sample if is_number(cell)], delimiter)
    except ValueError as error:
        raise EdgeOsrError(
            f"{source}: the comma in '{error}' may mark decimals or thousands. "
            "Save the numbers with decimal points and without thousands separators."
        ) from None

    if header:
        names = header[:width]
        keys = {name_key(name) for name in wanted}
        times = [
            at for at in numeric if _is_time(names[at], by_column[at]) and name_key(names[at]) not in keys
        ]
        # Times that cannot be read are refused, since the rate would be wrong without them.
        moments = moments or [at for at in range(width) if by_column[at] and cells.is_time_name(names[at])]
        # A sensor that reports on change may have nothing to say in the first rows.
        rows = [split_line(line, delimiter) for line in (*texts[-1:], *lines[_HEAD_LINES::10])]
        late = [[row[at] for row in rows if len(row) == width and row[at]] for at in range(width)]
        named = [at for at in range(width) if any(map(_is_level, (by_column[at] or late[at])[:1]))]
        named = sorted({*named, *numeric})
        channels = [at for at in named if at not in times and not _is_bookkeeping(names[at], by_column[at])]
    else:
        leads = 0 in numeric and len(numeric) > 1 and not moments and len(numeric) != len(wanted)
        leads = leads and _rises(by_column[0], evenly=not wanted)
        times = [0] if leads and not _counts_rows(by_column[0]) else []
        channels = numeric[leads:]
        names = [""] * width
        for at, name in zip(channels, position_names(len(channels)), strict=True):
            names[at] = name
    if not channels:
        raise EdgeOsrError(f"{source}: has no column of readings. Give one channel a column, as numbers.")
    time_columns = tuple(times[:1]) or _moment_columns(moments, by_column)
    return Layout(
        delimiter, decimal, first_line, tuple(names), bool(header), time_columns, not times, tuple(channels)
    )


def _find_delimiter(lines: Sequence[str]) -> str | None:
    body = lines[-_BODY_LINES:]
    for delimiter in "\t;|,":
        if 2 * sum(delimiter in line and len(split_line(line, delimiter)) > 1 for line in body) < len(body):
            continue
        if delimiter == "," and all(re.fullmatch(r"\s*-?\d+(,\d+)?\s*", line) for line in body[1:]):
            words = [line for line in lines if not is_number(line.strip())]
            if words and "," not in words[-1]:
                return ";"  # one name above one column with decimal commas
        return delimiter
    spaced = sum(sum(map(is_number, line.split())) > 1 for line in body)
    return None if body and 2 * spaced >= len(body) else ";"


def _find_start(
    filled: list[tuple[int, str]], delimiter: str | None, numeric: list[int], body: list[list[str]]
) -> tuple[list[list[str]], int]:
    """The rows above the readings, and the index of the first line of readings."""
    width = len(body[0])
    above: list[tuple[int, list[str]]] = []
    first_line = filled[-1][0] + 1
    for at, line in filled:
        is_comment = is_remark(line)
        row = split_line(line.lstrip("# ") if is_comment else line, delimiter)
        if not is_comment and _is_reading(row, numeric, body, is_first=not above):
            first_line = at
            break
        if not is_comment or (len(row) == width and (delimiter or width == 1)):
            above.append((at, row))
    while (
        len(above) > 1
        and _is_spoilt_reading(above[-1][1], width)
        and sum(map(bool, above[-2][1])) >= width - 1 > 0
    ):
        first_line = above.pop()[0]
    return [row for _, row in above], first_line


def _is_level(cell: str) -> bool:
    return is_number(cell) or cell.lower() in SWITCHES or cell == "unavailable"


def _is_value(cell: str) -> bool:
    """Also 21.5C or (0.25): such a column is refused with a message, not passed over as text."""
    return is_number(cell) or bool(re.fullmatch(r"\(?[-+]?\d+[.,]\d+[^\d.,]{1,6}", cell))


def _is_spoilt_reading(row: list[str], width: int) -> bool:
    has_values = any(is_number(cell) or is_moment(cell) for cell in row)
    return len(row) == width and has_values and not any(map(cells.is_time_name, row))


def _is_reading(row: list[str], numeric: list[int], body: list[list[str]], is_first: bool) -> bool:
    values = [row[at] for at in numeric if at < len(row)]
    numbers = sum(map(is_number, values))
    words = sum(not is_number(cell) and cell.lower() not in MISSING for cell in values)
    if len(row) < len(body[0]) and not all(is_number(cell) or is_moment(cell) for cell in row):
        return False
    if is_first and len(row) > 1:  # pandas numbers the columns that have no names
        names = row[1:] if not row[0] else row
        if names == [str(at) for at in range(len(names))] and not body[-1][-1].lstrip("-").isdigit():
            return False
    if any(map(cells.is_time_name, row)):
        return False
    if not numbers:
        return not words and any(cell.lower() == "nan" or is_moment(cell) for cell in row)
    return words == 0 or (numbers > words and is_number(row[numeric[0]]))


def _pick_header(above: list[list[str]], width: int, numeric: list[int]) -> list[str] | None:
    """The last row of names above the readings. Titles and a row of units are passed over."""
    rows = [row for row in above if sum(map(bool, row)) >= min(2, len(numeric), width)]
    if len(rows) > 1 and len(rows[-2]) == len(rows[-1]) and all(map(_UNIT.fullmatch, rows[-1])):
        names, units = rows[-2:]
        return [f"{n} {u}" if cells.is_time_name(n) else n for n, u in zip(names, units, strict=True)]
    return rows[-1] if rows else None


def _by_column(rows: list[list[str]], width: int) -> list[list[str]]:
    rows = [row for row in rows if len(row) == width]
    return [[row[at] for row in rows if row[at].lower() not in MISSING] for at in range(width)]


def _is_time(name: str, seen: list[str]) -> bool:
    if name_key(name) == "t":  # or a temperature
        return _rises(seen, evenly=False)
    return cells.is_time_name(name)


def _is_bookkeeping(name: str, seen: list[str]) -> bool:
    return name_key(name) in NOT_CHANNELS or (name_key(name) in _COUNTERS and _counts_rows(seen))


def _counts_rows(seen: list[str]) -> bool:
    whole = all(cell.isdecimal() and len(cell) < 9 for cell in seen)
    return whole and all(int(after) - int(before) == 1 for before, after in pairwise(seen))


def _rises(seen: list[str], *, evenly: bool) -> bool:
    """Whether a column climbs as time does."""
    numbers = []
    for cell in seen:
        with suppress(ValueError):
            numbers.append(float(cell.replace(",", ".")))
    steps = sorted(after - before for before, after in pairwise(numbers))
    if not steps or steps[0] < 0 or steps[-1] == 0:
        return False
    spread = 2.5 if len(steps) >= 64 else 1.15  # a short stretch of any smooth signal climbs too
    low, high = steps[len(steps) // 20], steps[-1 - len(steps) // 20]
    return not evenly or (len(steps) >= 6 and 0 < high <= spread * low)


def _moment_columns(moments: list[int], by_column: list[list[str]]) -> tuple[int, ...]:
    clocks = [at for at in moments if any(":" in cell for cell in by_column[at])]
    dates = [at for at in moments if at not in clocks]
    if dates and clocks and all(":" in cell[:3] for cell in by_column[clocks[0]][-1:]):
        return dates[0], clocks[0]
    return tuple((clocks or dates)[:1])
