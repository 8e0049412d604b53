"""What is remembered of a stream of readings: a few running means for each channel."""

import time
from dataclasses import dataclass

import numpy as np

MEANS, NOISES = slice(0, 6), slice(6, 9)
PEAK, STILL_S, AGE, HOUR = range(9, 13)
ROWS = 13
"""A state is (ROWS, channels):

MEANS    over each of the spans, the first being the latest value itself
NOISES   the mean step from row to row, over the second to fourth span
PEAK     how far from the centre it has lately been
STILL_S  since the value last changed
AGE      rows seen; negative while the channel has no value
HOUR     of the week, or NO_HOUR
"""
NO_HOUR = -1


def hour_of_week(clock_s: float | None) -> int:
    """From Monday, in this machine's time zone."""
    if clock_s is None:
        return NO_HOUR
    moment = time.localtime(clock_s)
    return 24 * moment.tm_wday + moment.tm_hour


@dataclass(frozen=True)
class Channels:
    """Arrays of (channels,). Those of a counter are about its rise in an hour."""

    is_counter: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    usual_range: np.ndarray
    """(2, channels): the lowest and the highest value that it reached more than once."""
    far: np.ndarray
    """(2, channels). A value is cut off here before it enters a mean, so that a wild one is soon forgotten."""
    spans: np.ndarray
    """(6,): the rows that each mean spans. The last two serve only as what came before."""
    reports_on_change: bool
    """Whether silence says that the values are still the same. Otherwise it says nothing."""


class Memory:
    def __init__(self, channels: Channels) -> None:
        self._channels = channels
        self._state = np.zeros((ROWS, len(channels.centre)))
        self._state[MEANS] = channels.centre
        spans = np.r_[channels.spans, channels.spans[1:4]][:, None]
        self._shares = 2 / (spans + 1)
        # Until a mean has seen its span it is that of what it has seen. Only the longest starts from the centre.
        self._starts_afresh = spans < channels.spans[-1]
        self._peak_kept = 1 - 1 / channels.spans[3]

    def add(self, rows: np.ndarray, steps_s: np.ndarray, hours: np.ndarray, held: np.ndarray) -> np.ndarray:
        """From (n, channels), with NaN for no value, to the state after each: (n, ROWS, channels)."""
        state, (low, high) = self._state, self._channels.far
        is_there = rows == rows
        values = np.concatenate([state[:1], rows])
        if not is_there.all():
            latest = np.maximum.accumulate(np.arange(len(values))[:, None] * (values == values))
            values = np.take_along_axis(values, latest, axis=0)
        states = np.empty((len(rows), *state.shape))
        is_news = ~held | self._channels.reports_on_change
        counts = is_there & is_news[:, None]
        ages = np.abs(state[AGE]) + counts.cumsum(axis=0)
        cut = np.minimum(np.maximum(values, low), high)
        states[:, MEANS] = cut[1:, None]
        states[:, NOISES] = (np.abs(cut[1:] - cut[:-1]) * (ages > 1))[:, None]
        states[:, PEAK] = np.abs(values[1:] - self._channels.centre)
        shares = (
            np.maximum(self._shares, self._starts_afresh / np.maximum(ages, 1)[:, None]) * counts[:, None]
        )
        states[:, :PEAK] *= shares
        running, peak = state[:PEAK], state[PEAK]
        for now, peak_now, kept in zip(states[:, :PEAK], states[:, PEAK], 1 - shares, strict=True):
            running = np.add(now, kept * running, out=now)
            peak = np.maximum(peak_now, self._peak_kept * peak, out=peak_now)
        elapsed_s = (steps_s * is_news).cumsum()[:, None]
        changed_s = np.where(values[1:] != values[:-1], elapsed_s, -state[STILL_S])
        states[:, STILL_S] = elapsed_s - np.maximum.accumulate(changed_s)
        states[:, 0], states[:, AGE], states[:, HOUR] = (
            values[1:],
            np.where(is_there, ages, -ages),
            hours[:, None],
        )
        self._state = states[-1].copy()
        return states

    def forget(self) -> None:
        """After a long gap, what came before says nothing of what is a jump."""
        self._state[[AGE, STILL_S]] = 0
