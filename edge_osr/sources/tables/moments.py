"""Slow sensors' reports, to one frame for each moment. Files and live sources both come this way."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from edge_osr.frames import Frame, FrameSpec
from edge_osr.sources.tables.cells import NO_NEWS, NO_VALUE

FASTEST_HZ = 10.5
"""Up to this rate, readings count as slow."""
_TOGETHER_S = 1.0
"""A device that sends each value on a topic of its own has sent them all by then."""
_LATE_STEPS = 1.5
_QUIET_S, _QUIET_STEPS = 900.0, (5, 20)
"""The silence that any sensor is allowed, within so many of its steps."""
_QUIET_PAUSES = 3
_MOST_HELD = 20


def measure_pace(recordings: Sequence[np.ndarray]) -> tuple[float, float] | None:
    """From the times of each recording's reports: the usual step, and a silence far beyond the usual."""
    steps = np.concatenate([np.diff(times) for times in recordings])
    if not (steps > 0).any():
        return None
    mean_s = float(np.minimum(steps, np.quantile(steps[steps > 0], 0.99)).mean())
    apart = np.sort(steps[steps > min(_TOGETHER_S, mean_s / 4)])
    # A sensor that chatters and then rests for hours is not worth a frame for each chatter's step.
    step_s = max(float(np.median(apart)), mean_s / _MOST_HELD)
    # The two longest pauses may be outages. One that comes a third time is the sensor's habit.
    fewest_s, most_s = (steps * step_s for steps in _QUIET_STEPS)
    return step_s, max(fewest_s, min(most_s, _QUIET_S), _QUIET_PAUSES * float(apart[-min(3, len(apart))]))


class Moments:
    """Joins reports that come together, and holds the last values while a sensor has nothing to say.

    With `quiet_s` infinite, as for a recording, it gives only what was reported.
    """

    def __init__(self, spec: FrameSpec) -> None:
        self._step_s = 1 / spec.rate_hz
        self._quiet_s = spec.quiet_s
        self._holds = math.isfinite(spec.quiet_s)
        self._values = np.full(len(spec.channels), NO_VALUE)
        self._fresh = np.zeros(len(spec.channels), bool)
        self._due_s: float | None = None  # of the frame for the reports that wait
        self._heard_s = self._frame_s = -math.inf
        self._clock_ahead_s: float | None = None
        self._after_gap = False

    def push(self, offset_s: float, values: np.ndarray, clock_s: float | None) -> Iterator[Frame]:
        """`values` may hold NO_NEWS and NO_VALUE, and more channels than before."""
        values, news = self._widened(values)
        yield from self.until(offset_s)
        if self._due_s is not None and (self._fresh & news).any():
            yield from self.flush()  # or a short peak would never be seen
        self._after_gap |= self._quiet_s < offset_s - self._heard_s < math.inf
        self._heard_s = offset_s
        self._clock_ahead_s = None if clock_s is None else clock_s - offset_s
        np.copyto(self._values, values, where=news)
        self._fresh |= news
        if self._due_s is None:
            # Many sensors, each with its own moment, still make about one frame a step.
            paced_s = self._frame_s + 0.9 * self._step_s if self._holds else offset_s
            self._due_s = max(offset_s + min(_TOGETHER_S, self._step_s / 4), paced_s)
        # On so few values, counting takes a third of the time of `all` or `any`.
        if self._holds and np.count_nonzero(self._fresh) == len(self._fresh):
            yield from self.flush()

    def remember(self, values: np.ndarray) -> None:
        """Values of unknown age stand in for channels that have none yet."""
        values, news = self._widened(values)
        np.copyto(self._values, values, where=news & (self._values == NO_VALUE))

    def until(self, offset_s: float) -> Iterator[Frame]:
        """The frames that are due by this time, if nothing comes before it."""
        if self._due_s is not None and offset_s >= self._due_s:
            yield from self.flush()
        last_s = min(offset_s, self._heard_s + self._quiet_s) - _LATE_STEPS * self._step_s
        while self._holds and self._due_s is None and -math.inf < self._frame_s < last_s:
            yield from self._frame(self._frame_s + self._step_s, held=True)

    def flush(self) -> Iterator[Frame]:
        if self._due_s is not None:
            self._due_s = None
            self._fresh[:] = False
            yield from self._frame(max(self._heard_s, self._frame_s))

    def gap(self) -> None:
        """Nothing is held across this point."""
        self._after_gap = self._after_gap or self._frame_s > -math.inf
        self._frame_s = -math.inf

    def _widened(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values for every channel that is known by now, and which of them are news."""
        if more := len(values) - len(self._values):
            values = np.append(values, [NO_NEWS] * -more)
            self._values = np.append(self._values, [NO_VALUE] * more)
            self._fresh = np.append(self._fresh, [False] * more).astype(bool)
        return values, ~np.isnan(values)

    def _frame(self, offset_s: float, held: bool = False) -> Iterator[Frame]:
        self._frame_s = offset_s
        values = self._values[None].copy()
        if lacking := np.count_nonzero(is_lacking := values == NO_VALUE):
            values[is_lacking] = NO_NEWS
        if lacking < values.size:
            frame = Frame(values, round(offset_s, 6), held=held)
            frame.clock_s = None if self._clock_ahead_s is None else offset_s + self._clock_ahead_s
            frame.after_gap, self._after_gap = self._after_gap, False
            yield frame


class WholeRows:
    """For windows, which need every channel in every row: joins partial reports, and leaves out bad ones."""

    def __init__(self) -> None:
        self._row = np.empty(0)
        self._fresh = np.empty(0, bool)

    def join(self, rows: np.ndarray) -> np.ndarray:
        """Each row is a time and the channels."""
        if np.isfinite(rows[:, 1:]).all() and not self._fresh.any():
            self._row = rows[-1].copy() if len(rows) else self._row
            return rows
        if len(self._row) != rows.shape[1]:
            self._row = np.full(rows.shape[1], NO_VALUE)
        if len(self._fresh) != rows.shape[1] - 1:
            self._fresh = np.zeros(rows.shape[1] - 1, bool)
        whole = []
        for row in rows:
            news = ~np.isnan(row[1:])
            if (self._fresh & news).any():
                whole.append(self._take())
            self._row[0], self._row[1:][news] = row[0], row[1:][news]
            self._fresh |= news
            if self._fresh.all():
                whole.append(self._take())
        joined = np.reshape(whole, (-1, rows.shape[1]))
        return joined[np.isfinite(joined[:, 1:]).all(axis=1)]

    def _take(self) -> np.ndarray:
        self._fresh[:] = False
        return self._row.copy()
