"""A live sensor's lines and messages, to rows of numbers."""

import json
import math
import re
from collections.abc import Callable, Sequence
from statistics import mode
from typing import Any, NamedTuple

import numpy as np

from edge_osr.errors import EdgeOsrError
from edge_osr.sources.tables import cells
from edge_osr.sources.tables.cells import NO_NEWS, NO_VALUE, name_key, reading_of
from edge_osr.sources.tables.dates import AmbiguousDate, MomentParser
from edge_osr.sources.tables.fields import is_clock, is_housekeeping, readings_in
from edge_osr.sources.tables.layout import (
    MAX_LINE_CHARS,
    find_delimiter,
    find_layout,
    is_blank,
    is_remark,
    position_names,
    split_line,
)
from edge_osr.sources.tables.rows import RowParser

MAX_CHANNELS = 256
_LINES_FOR_LAYOUT = 8
_LABELLED = re.compile(r"([^\W\d][\w.]*) *[:=] *([^\s,;]+)")  # ax:0.1,ay:0.2, as for Arduino's plotter
_CELL = re.compile(r'[^\s,;|"]+')


class Message(NamedTuple):
    text: str
    topic: str = ""
    """The levels that wildcards matched, where several topics are joined."""


class Clock(NamedTuple):
    """The field that holds the readings' times."""

    name: str
    is_text: bool
    topic: str = ""


class MessageParser:
    """Gives rows of a time (NaN without one) and the channels, which may hold NO_NEWS and NO_VALUE.

    Without `channels` it finds them, and its rows widen as it does. Bad readings go to `on_bad`.
    """

    def __init__(self, source: str, channels: Sequence[str], on_bad: Callable[[str], None]) -> None:
        self.channels = tuple(channels)
        self.clock: Clock | None = None
        self.moment = MomentParser()
        self.finds_channels = not channels
        self.is_sparse = False
        """A line of CSV may lack some of its values."""
        self.in_batches = False
        """A list is known to hold successive values."""
        self._source = source
        self._on_bad = on_bad
        self._columns = {name_key(name): at for at, name in enumerate(channels, 1)}
        self._topics: dict[int, str] = {}
        self._header: str | None = None
        self._first_lines: list[str] = []
        self._rows: RowParser | None = None

    @property
    def has_local_times(self) -> bool:
        return bool(self.clock and self.clock.is_text and self.moment.is_local)

    def restart(self) -> None:
        """The format is read again. The header is kept, since a device sends it only when it starts."""
        self._first_lines, self._rows, self.clock = [], None, None

    def parse(self, messages: Sequence[Message], *, at_end: bool = False, hurry: bool = False) -> np.ndarray:
        """With `hurry`, a few lines of CSV are enough to tell their layout, if their channels have names."""
        if not messages and not self._first_lines:
            return np.empty((0, 1 + len(self.channels)))
        rows: list[list[float]] = []
        lines: list[str] = []
        for text, topic in messages:
            text = text.strip("\ufeff\r\n \0")
            if text.startswith(("{", "[")) or _LABELLED.match(text):
                rows += self._parse_fields(text, topic)
            elif len(text) > MAX_LINE_CHARS:
                self._on_bad(f"a line is over the limit of {MAX_LINE_CHARS} characters. Send shorter ones.")
            elif topic and (
                reading_of(text) is not None or not any(map(cells.is_number, _CELL.findall(text)))
            ):
                rows += self._rows_of([{"": text}], topic)
            elif self._is_header(text):
                self._header, rows, lines = text, [], []  # what came before may have other columns
                self.restart()
            elif not is_blank(text):
                lines.append(text)
        from_lines = self._parse_lines(lines, at_end, hurry and bool(self.channels or self._header))
        width = 1 + len(self.channels)
        from_fields = np.reshape([row + [NO_NEWS] * (width - len(row)) for row in rows], (-1, width))
        return np.concatenate([from_fields, from_lines]) if from_lines.shape[1] == width else from_fields

    def _is_header(self, line: str) -> bool:
        if line[:1].isdigit() or line[:1] in "-+." or line == self._header:
            return False
        if self._names_channels(line):
            return True
        # Until the readings begin, the last line of words may name their columns.
        if self._rows or self._names_channels(self._header or "") or is_remark(line) or is_blank(line):
            return False
        if any(map(cells.is_number, _CELL.findall(line))):
            return False
        return not any(first[:1].isdigit() or first[:1] in "-+." for first in self._first_lines)

    def _names_channels(self, line: str) -> bool:
        names = {name_key(cell.strip('"# ')) for cell in (*re.split(r"[,;|\t]", line), *line.split())}
        return bool(self.channels) and all(name_key(channel) in names for channel in self.channels)

    def _parse_lines(self, lines: list[str], at_end: bool, hurry: bool) -> np.ndarray:
        if self._rows is None:
            self._first_lines += lines
            if len(self._first_lines) < (1 if at_end or hurry else _LINES_FOR_LAYOUT):
                return np.empty((0, 1))
            lines, self._first_lines = self._first_lines, []
            try:
                self._rows = self._learn_layout(lines)
            except EdgeOsrError as error:
                if len(lines) < _LINES_FOR_LAYOUT and not at_end:
                    self._first_lines, lines = lines, []
                for _ in lines:
                    self._on_bad(str(error))
                return np.empty((0, 1))
        rows = self._rows.parse(lines, 0) if lines else np.empty((0, 1))
        if not self.clock:
            rows[:, 0] = math.nan
        return rows

    def _learn_layout(self, lines: list[str]) -> RowParser:
        mark = find_delimiter(lines)
        width = mode(len(split_line(line, mark)) for line in lines)
        body = [line for line in lines if len(split_line(line, mark)) == width]
        header = self._header or ""
        # A greeting such as "sensor ready" is no header.
        is_parted = mark is not None and width > 1
        fits = len(split_line(header, mark)) == width and (is_parted or not self.channels)
        is_header = fits or self._names_channels(header)
        layout = find_layout(self._source, [header, *body] if is_header else body, self.channels)
        columns = layout.columns_for(self._source, self.channels)
        self.channels = self.channels or tuple(layout.names[column] for column in columns)
        self._columns = {name_key(name): at for at, name in enumerate(self.channels, 1)}
        if layout.time_columns:
            self.clock = Clock(layout.names[layout.time_columns[0]], bool(layout.text_times))
        detail = f"its lines are not {len(layout.names)} numbers each. Check the sensor and its format."
        self.moment = MomentParser(body)
        return RowParser(
            self._source, layout, columns, self.moment, lambda: self._on_bad(detail), self.is_sparse
        )

    def _parse_fields(self, message: str, topic: str) -> list[list[float]]:
        try:
            data = json.loads(message) if message[0] in "{[" else dict(_LABELLED.findall(message))
            is_batch = isinstance(data, list) and all(isinstance(item, dict | list) for item in data)
            items = data if is_batch else [data]
            return self._rows_of(
                [reading for item in items for reading in self._readings(item, topic)], topic
            )
        except (ValueError, RecursionError):
            self._on_bad('its messages are not JSON readings. Send one like {"x": 0.5, "y": 1.2}.')
            return []

    def _readings(self, item: Any, topic: str) -> list[dict[str, Any]]:
        if not isinstance(item, list):
            prefix = name_key(f"{topic}_")
            wanted = {key.removeprefix(prefix) for key in self._columns}
            return readings_in(item, () if self.finds_channels else wanted, self.in_batches)
        if len(self.channels) == 1 and len(item) > 1:
            return [{self.channels[0]: value} for value in item]
        is_whole = len(item) == len(self.channels) and not self.finds_channels
        return [dict(zip(self.channels if is_whole else position_names(len(item)), item, strict=True))]

    def _rows_of(self, readings: list[dict[str, Any]], topic: str) -> list[list[float]]:
        rows = []
        for reading in readings:
            try:
                rows += self._row(reading, topic)
            except (ValueError, OverflowError, AmbiguousDate) as error:
                self._on_bad(f"{error!s:.300}")
        return rows

    def _row(self, reading: dict[str, Any], topic: str) -> list[list[float]]:
        values = {}
        for name, value in reading.items():
            number = reading_of(value)
            if column := self._column_of(name, topic, number not in (None, NO_VALUE)):
                values[column] = NO_VALUE if number is None else number
        if not values:
            found = ", ".join("_".join(filter(None, (topic, name))) for name in reading)
            lacking = f"the fields {', '.join(self.channels):.100}" if self.channels else "a number"
            if not self._topics or topic in self._topics.values():  # other topics have other things to say
                raise ValueError(f"a reading lacks {lacking}; it has {found:.150}.")
            return []
        if bad := [self.channels[column - 1] for column, value in values.items() if value == NO_VALUE]:
            self._on_bad(f"the field {bad[0]} is not a finite number. Check the sensor.")
        news = (values.get(column, NO_NEWS) for column in range(1, len(self.channels) + 1))
        return [[self._time_of(reading, topic), *news]]

    def _column_of(self, name: str, topic: str, is_number: bool) -> int | None:
        full_name = "_".join(filter(None, (topic, name)))
        column = self._columns.get(name_key(full_name))
        if column is None and not self.finds_channels:
            is_only = not name and len(self.channels) == 1 and self.channels == position_names(1)
            column = 1 if is_only else self._columns.get(name_key(name))
            if column and self._topics.get(column, topic) != topic:
                raise ValueError(
                    f"both {self._topics[column]} and {topic} send {name or 'a value'}. Subscribe to one of "
                    f"them, or set columns to say which, such as {full_name}."
                )
        elif column is None and is_number and not is_housekeeping(name or topic):
            if len(self.channels) >= MAX_CHANNELS:
                raise ValueError(f"has over {MAX_CHANNELS} channels. Choose fewer topics, or set columns.")
            self.channels += (full_name,)
            column = self._columns[name_key(full_name)] = len(self.channels)
        if column:
            self._topics[column] = topic
        return column

    def _time_of(self, reading: dict[str, Any], topic: str) -> float:
        """Devices' clocks differ, so only the first topic that has one is believed."""
        name = next((name for name in reading if is_clock(name) and name not in self.channels), None)
        if name is None or (self.clock and self.clock.topic != topic):
            return math.nan
        time = reading_of(reading[name])
        self.clock = self.clock or Clock(name, time is None and isinstance(reading[name], str), topic)
        time = self.moment(str(reading[name])) if self.clock.is_text else time
        if time is None or time == NO_VALUE:
            raise ValueError(f"the field {name} is not a time.")
        return time
