"""Live sensors that send lines or messages. Slow ones give a frame a moment, and fast ones windows."""

import logging
import math
import re
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from edge_osr.errors import EdgeOsrError
from edge_osr.frames import Frame, FrameSpec
from edge_osr.sources.live.fast_readings import COUNTING_S, FastReadings
from edge_osr.sources.live.source import LiveSource
from edge_osr.sources.live.timeline import Timeline
from edge_osr.sources.settings import SourceSettings
from edge_osr.sources.source import with_own_rate
from edge_osr.sources.tables.cells import NO_NEWS, named_unit_s
from edge_osr.sources.tables.dates import epoch_unit_s
from edge_osr.sources.tables.layout import MAX_LINE_CHARS, position_names
from edge_osr.sources.tables.messages import MAX_CHANNELS, Message, MessageParser
from edge_osr.sources.tables.moments import FASTEST_HZ, Moments
from edge_osr.sources.tables.rows import time_unit_s
from edge_osr.sources.tables.timing import measure_timing, roundest_rate

log = logging.getLogger(__name__)

_HURRY_AFTER_S = 1.0
_LOGGED_CAUSES = 10
_WITH_TOPIC = re.compile(r"([^\W\d][^\s,;]*/[^\s,;]+) ([{\[].*|[^\s,;]+)")  # as from mosquitto_sub -v


class LiveReadings(LiveSource):
    may_be_recording = False

    def __init__(self, settings: SourceSettings, spec: FrameSpec) -> None:
        super().__init__(settings, spec)
        channels = position_names(spec.dimensions) if spec.kind == "vector" else spec.channels
        self._parser = MessageParser(self.name, channels, self.note_bad)
        self._parser.is_sparse = bool(spec.quiet_s or not spec.rate_hz)
        self._parser.in_batches = (settings.rate_hz or 0) > FASTEST_HZ
        self._logged: set[str] = set()
        self._undecided: list[tuple[float, np.ndarray]] = []
        self._kept: list[Message] = []
        self._fast = FastReadings(self, self._parser, self.may_be_recording, self.is_patient)
        self._slow: tuple[Moments, Timeline] | None = None
        self._slow_unit_s: float | None = None
        self._line_at = time.monotonic()
        if spec.quiet_s:
            self._begin_slow()
        self.restart()

    def is_patient(self, offset_s: float) -> bool:
        """Whether the frame at this offset waits for the reader."""
        return False

    def restart(self) -> None:
        """Read the format and rate again."""
        self._parser.restart()
        self._partial_line = b""
        self._fast.restart()
        if self._slow:
            self._slow[0].gap()

    def note_bad(self, detail: str) -> None:
        super().note_bad(detail)
        if len(self._logged) < _LOGGED_CAUSES and detail not in self._logged:
            self._logged.add(detail)
            log.warning("Skipped a reading of %s", self._named(detail))

    def take_bytes(self, data: bytes) -> None:
        *lines, partial = (self._partial_line + data).replace(b"\r", b"\n").split(b"\n")
        self._partial_line = partial[: MAX_LINE_CHARS + 1]
        if len(partial) > MAX_LINE_CHARS:
            lines.append(partial)
            self._partial_line = b"?"  # so that its rest is no reading either
        for _ in (line for line in lines if len(line) > MAX_LINE_CHARS):
            self.note_bad(f"a line is over the limit of {MAX_LINE_CHARS} characters. Check the baud rate.")
        texts = [line.decode(errors="replace") for line in lines if 0 < len(line) <= MAX_LINE_CHARS]
        self.take([_as_message(text) for text in texts])

    def take(self, messages: Sequence[Message], *, at_end: bool = False) -> None:
        """Call it without messages now and then, so that time passes for a sensor that has nothing to say."""
        is_sluggish = time.monotonic() - self._line_at > _HURRY_AFTER_S
        self._line_at = time.monotonic() if messages else self._line_at
        rows = self._parser.parse(messages, at_end=at_end, hurry=is_sluggish and self._parser.is_sparse)
        arrivals = [(self.elapsed_s(), rows)]
        if self.spec.kind == "vector":
            for row in rows[np.isfinite(rows[:, 1:]).all(axis=1)]:
                self.note_good()
                frame = Frame(row[1:].astype(np.float32), self.elapsed_s())
                self.deliver_frame(frame, patient=self.is_patient(math.inf))
            return
        if not self._slow and not self.spec.rate_hz and self._parser.is_sparse:
            arrivals = self._tell_slow_from_fast(rows, at_end)
        for elapsed_s, rows in arrivals:
            if self._slow:
                self._take_reports(elapsed_s, rows)
            else:
                self._fast.take(rows, at_end)
        if self._slow and (at_end or not self.may_be_recording):
            moments, timeline = self._slow
            self._give(moments.flush() if at_end else moments.until(timeline.now_s(self.elapsed_s())))

    def remember(self, messages: Sequence[Message]) -> None:
        """Takes the last values that a broker has kept. Their age is unknown, so they make no frame."""
        if self._slow:
            for row in self._parser.parse(messages):
                self._slow[0].remember(row[1:])
        elif self._parser.is_sparse:
            self._kept = [*self._kept, *messages][-MAX_CHANNELS:]

    def _tell_slow_from_fast(self, rows: np.ndarray, at_end: bool) -> list[tuple[float, np.ndarray]]:
        """For a recording. Holds the rows back until their rate is plain, and then gives them all."""
        if len(rows):
            self._undecided.append((self.elapsed_s(), rows))
            self.note_good()
        if not self._undecided:
            return []
        width = 1 + len(self._parser.channels)
        arrivals = [
            (at_s, np.pad(some, ((0, 0), (0, max(0, width - some.shape[1]))), constant_values=NO_NEWS))
            for at_s, some in self._undecided
        ]
        held = np.concatenate([some for _, some in arrivals])
        times_s = self._sensor_times_s(held)
        times_s = times_s[np.isfinite(times_s)]
        waited_s = self.elapsed_s() - arrivals[0][0]
        count = int((~np.isnan(held[:, 1:])).sum(axis=0).max())
        if np.count_nonzero(np.diff(times_s) > 0) >= (1 if at_end else 3):
            rate_hz = (timing := measure_timing(times_s)) and timing.rate_hz
        elif self.settings.rate_hz:
            rate_hz = self.settings.rate_hz
        elif waited_s >= COUNTING_S:
            rate_hz = count / waited_s
        elif count > 2 * FASTEST_HZ * COUNTING_S:
            rate_hz = math.inf
        elif at_end:  # A few messages that each hold only some channels are a hub's.
            rate_hz = 1.0 if np.isnan(held[:, 1:]).any() else math.inf
        else:
            return []
        self._undecided = []
        if rate_hz and rate_hz <= FASTEST_HZ:
            self.spec = with_own_rate(self.spec, rate_hz, self._parser.channels)
            self._begin_slow()
            self.remember(self._kept)
            return arrivals
        self._parser.is_sparse = self._parser.finds_channels = False
        if waited_s >= COUNTING_S and len(arrivals) > 2 and not len(times_s):
            counted_hz = (count - len(arrivals[0][1])) / (arrivals[-1][0] - arrivals[0][0])
            self.settings = replace(self.settings, rate_hz=roundest_rate(counted_hz, 0.03))
        return [(self.elapsed_s(), held)]

    def _begin_slow(self) -> None:
        counted = self._parser.finds_channels and not self.settings.rate_hz
        step_s = 0.0 if counted else 1 / (self.settings.rate_hz or self.spec.rate_hz)
        self._slow = Moments(self.spec), Timeline(step_s, self.may_be_recording)
        self.quiet_limit_s = max(self.quiet_limit_s, self.spec.quiet_s)

    def _sensor_times_s(self, rows: np.ndarray) -> np.ndarray:
        """NaN where a row has no time, or none in a unit that can be told."""
        clock, times = self._parser.clock, rows[np.isfinite(rows[:, 0]), 0]
        if clock and len(times) and not self._slow_unit_s:
            self._slow_unit_s = 1.0 if clock.is_text else named_unit_s(clock.name) or epoch_unit_s(times[0])
            if not self._slow_unit_s and len(times) > 1:
                with suppress(EdgeOsrError):
                    rate_hz = self.settings.rate_hz or self.spec.rate_hz
                    self._slow_unit_s = time_unit_s(self.name, clock.name, times, rate_hz)
        return rows[:, 0] * (self._slow_unit_s or math.nan)

    def _take_reports(self, elapsed_s: float, rows: np.ndarray) -> None:
        assert self._slow
        moments, timeline = self._slow
        if self._parser.finds_channels:
            self.spec = replace(self.spec, channels=self._parser.channels)
        for sensor_s, values in zip(self._sensor_times_s(rows).tolist(), rows[:, 1:], strict=True):
            if np.isfinite(values).any():
                self.note_good()
            offset_s, clock_s = timeline.place(elapsed_s, sensor_s, self._parser.has_local_times)
            self._give(moments.push(offset_s, values, clock_s))

    def _give(self, frames: Iterable[Frame]) -> None:
        # They are few and cheap to score, and each may be the only one to show a change: none is dropped.
        for frame in frames:
            self.deliver_frame(frame, patient=True)


def _as_message(line: str) -> Message:
    with_topic = "/" in line and _WITH_TOPIC.fullmatch(line)
    return Message(with_topic[2], with_topic[1].replace("/", "_")) if with_topic else Message(line)
