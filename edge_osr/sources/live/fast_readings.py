"""Cuts a live sensor's fast readings into windows, at the rate that their times or their pace show."""

import logging
import math
import time
from collections.abc import Callable

import numpy as np

from edge_osr.errors import EdgeOsrError
from edge_osr.sources.live.source import LiveSource
from edge_osr.sources.source import with_own_rate
from edge_osr.sources.tables.dates import epoch_s
from edge_osr.sources.tables.messages import MessageParser
from edge_osr.sources.tables.moments import WholeRows
from edge_osr.sources.tables.resampling import ReadingWindower
from edge_osr.sources.tables.rows import time_unit_s
from edge_osr.sources.tables.timing import Timing, measure_timing, roundest_rate

log = logging.getLogger(__name__)

FROZEN_S = 10.0
COUNTING_S = 3.0
_FROZEN_READINGS = 50
_TIMING_ROWS = 128
_MAX_HELD_ROWS = 200_000
_RATE_CHECK_S = 20.0
_CLOCK_SLACK_S = 120.0
_NO_TIMES = "its readings carry no times. Give their rate with --rate."


class FastReadings:
    """Delivers its frames and its faults to the source."""

    def __init__(
        self,
        source: LiveSource,
        parser: MessageParser,
        may_be_recording: bool,
        is_patient: Callable[[float], bool],
    ) -> None:
        self._source, self._parser = source, parser
        self._may_be_recording, self._is_patient = may_be_recording, is_patient
        self._whole = WholeRows()
        self._end_s = 0.0
        self._last_values = np.empty(0)
        self._changed_at = time.monotonic()
        self._repeats = 0
        self._rate_checked = False

    def restart(self) -> None:
        self._source.note_gap()
        self._held: list[np.ndarray] = []
        self._windower: ReadingWindower | None = None
        self._rows = self._rows_since_frame = 0
        self._first_at = self._last_at = time.monotonic()
        self._first_time = self._unit_s = 0.0
        self._was_timed = False

    def take(self, rows: np.ndarray, at_end: bool) -> None:
        """Each row is a time and the channels, as the parser gives them."""
        if len(rows := self._whole.join(rows)) or at_end:
            self._take_rows(rows[np.isfinite(rows[:, 0])] if self._parser.clock else rows, at_end)
        if at_end and self._parser.channels and not self._source.spec.rate_hz:
            raise EdgeOsrError(f"{self._source.name}: {_NO_TIMES}")

    def _take_rows(self, rows: np.ndarray, at_end: bool) -> None:
        is_timed = self._parser.clock is not None
        if self._rows and (is_timed != self._was_timed or (not is_timed and self._paused(len(rows)))):
            self.restart()
        if not self._rows:
            self._first_at, self._was_timed = time.monotonic(), is_timed
        if not is_timed:
            rows[:, 0] = np.arange(self._rows, self._rows + len(rows))
        self._rows += len(rows)
        # A sensor's clock cannot have moved on by much more than ours.
        longest_gap_s = (
            math.inf if self._may_be_recording else time.monotonic() - self._last_at + _CLOCK_SLACK_S
        )
        self._last_at = time.monotonic()
        is_frozen = len(rows) > 0 and self._is_frozen(rows[:, 1:])
        if self._windower is None:
            self._held += [rows] if len(rows) else []
            self._windower = self._make_windower(at_end) if self._held else None
            if self._windower is None:
                return
            rows, self._held = np.concatenate(self._held), []
        times_s = (rows[:, 0] - self._first_time) * self._unit_s
        frames = self._windower.push(times_s, rows[:, 1:], longest_gap_s)
        frames += self._windower.finish() if at_end else []
        self._rows_since_frame = 0 if frames else self._rows_since_frame + len(rows)
        for frame in frames:
            self._end_s = frame.offset_s + self._source.spec.window / self._source.spec.rate_hz
            if not is_frozen:
                age_s = max(self._windower.latest_s - frame.offset_s, 0.0)
                self._source.deliver_frame(frame, age_s, patient=self._is_patient(self._end_s))
        self._last_at = time.monotonic()
        if not is_timed:
            self._check_rate()
        elif self._rows_since_frame > 20 * max(self._windower.rows_a_window, _TIMING_ROWS):
            self.restart()  # every step looks like a gap, so the sensor's rate has changed

    def _paused(self, rows: int) -> bool:
        """Without times, a pause that the rows just received do not fill is a gap."""
        rate_hz = self._source.settings.rate_hz or self._source.spec.rate_hz
        return bool(rate_hz) and time.monotonic() - self._last_at > 1 + (rows + 5) / rate_hz

    def _is_frozen(self, values: np.ndarray) -> bool:
        if self._last_values.shape == values.shape[1:] and (values == self._last_values).all():
            self._repeats += len(values)
        else:
            self._last_values, self._changed_at, self._repeats = values[-1], time.monotonic(), 0
        lasted = self._repeats >= _FROZEN_READINGS and time.monotonic() - self._changed_at > FROZEN_S
        if lasted and not self._source.settings.allow_constant:
            detail = "sends one reading over and over. Check the sensor, or set allow_constant."
            self._source.note_dead("frozen", detail)
            return True
        self._source.note_good()
        return False

    def _make_windower(self, at_end: bool) -> ReadingWindower | None:
        """None while more readings are needed to tell their rate."""
        clock, waited_s = self._parser.clock, time.monotonic() - self._first_at
        rate_hz = self._source.settings.rate_hz or self._source.spec.rate_hz
        timing = Timing.steady(rate_hz) if rate_hz else None
        if clock:
            needed = max(8, min(self._source.spec.window or _TIMING_ROWS, _TIMING_ROWS))
            if self._rows < needed and not at_end and not (self._rows >= 8 and not rate_hz and waited_s > 3):
                return None
            times = np.concatenate(self._held)[:, 0]
            unit_s = 1.0 if clock.is_text else time_unit_s(self._source.name, clock.name, times, rate_hz)
            # A clock that ticks less often than readings come has to be watched for some ticks.
            ticks = np.count_nonzero(np.diff(times) > 0)
            if ticks < 3 and not at_end:
                if self._rows < _MAX_HELD_ROWS and waited_s < self._source.quiet_limit_s:
                    return None
                raise EdgeOsrError(
                    f"{self._source.name}: the times do not advance. Mend them, or leave them out."
                )
            timing = measure_timing(times * unit_s) or timing
            self._first_time = times[0]
        elif not rate_hz and waited_s >= COUNTING_S and self._rows >= 8:
            timing = Timing.steady(roundest_rate((self._rows - len(self._held[0])) / waited_s, 0.03))
        elif not rate_hz and not at_end and self._rows < _MAX_HELD_ROWS:
            return None
        if timing is None:
            raise EdgeOsrError(f"{self._source.name}: {_NO_TIMES}")
        self._unit_s = unit_s if clock else 1 / timing.rate_hz
        self._source.spec = with_own_rate(self._source.spec, timing.rate_hz, self._parser.channels)
        start_s = 0.0 if not self._end_s and self._may_be_recording else self._source.elapsed_s() - waited_s
        windower = ReadingWindower(self._source.name, self._source.spec, timing, max(self._end_s, start_s))
        if clock:
            windower.clock = lambda at_s: epoch_s(
                at_s + self._first_time * unit_s, self._parser.has_local_times
            )
        return windower

    def _check_rate(self) -> None:
        waited_s = time.monotonic() - self._first_at
        if self._rate_checked or waited_s < _RATE_CHECK_S or self._rows < 100 or self._may_be_recording:
            return
        self._rate_checked = True
        if not 0.8 < self._rows * self._unit_s / waited_s < 1.25:
            log.warning(
                "%s: sends about %.3g readings a second, but they are taken to be %.3g. Set its rate.",
                *(self._source.name, self._rows / waited_s, 1 / self._unit_s),
            )
