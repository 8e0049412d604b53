"""What each channel is like: a counter or not, its centre, its spread and how much it wanders."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_osr.model.readings.memory import Channels

STRETCHES = 24
"""The recordings are cut into this many, to tell what recurs from what was seen once."""
_ONE_OCCASION = 2
"""Stretches on each side of the most extreme one that may be the same occasion."""
FAR = 0.5
"""A value this many ranges outside the usual range is far."""
_COUNTER_NAME = re.compile(r"total|energy|kwh|count|today|consum|meter|pulse", re.I)
_RISES_OF_A_COUNTER = 20
_CONSTANT_SHARE = 0.02
"""The spread of a channel that never moved, as a share of its value: about what a cheap sensor is good to."""
_LEAST_SPREAD = 1e-3
_ROUNDING = 1e-3
"""Of a value: about what writing it with three digits changes."""
_HELD_SHARE = 0.2
"""A sensor that is silent for more of the time reports on change. Less may be lost messages."""
_DOUBT = 0.42
"""What the score that alerts rises by, for recordings e times shorter, below a day."""
_WANDERING = 6
"""Recordings of a channel whose variance lies between their sixths show only a small part of where it goes."""


class Survey(NamedTuple):
    channels: Channels
    resolution: np.ndarray
    """The step between two neighbouring values, in spreads. 0 for a channel that never moved."""
    rounding: np.ndarray
    """In spreads. Live messages may have fewer digits than the recordings, so no relation relies on finer ones."""
    drift: np.ndarray
    """1 or more: how much further than the recordings show a channel may wander in time."""
    doubt: float
    """1 or more: the score that alerts. Recordings shorter than a day must leave room for what a day brings."""
    is_far: np.ndarray
    """(rows, channels)"""


def stretch_edges(count: int) -> np.ndarray:
    return np.arange(STRETCHES + 1) * count // STRETCHES


def recurring_top(maxima: np.ndarray) -> np.ndarray:
    """The highest of the stretches' maxima, outside the one occasion on which they are highest."""
    maxima = np.where(np.isnan(maxima), -np.inf, maxima)
    places = np.arange(len(maxima)).reshape(-1, *[1] * (maxima.ndim - 1))
    top = np.where(np.abs(places - maxima.argmax(axis=0)) > _ONE_OCCASION, maxima, -np.inf).max(axis=0)
    return np.where(np.isfinite(top), top, maxima.max(axis=0))


def find_counters(recordings: Sequence[np.ndarray], names: Sequence[str]) -> np.ndarray:
    """A counter rises, and falls only when it is reset to near nothing."""
    found = []
    for channel, name in enumerate(names):
        series = [column[~np.isnan(column)] for column in (values[:, channel] for values in recordings)]
        before, after = (np.concatenate([each[part] for each in series]) for part in (np.s_[:-1], np.s_[1:]))
        rises, falls = np.count_nonzero(after > before), after < before
        only_resets = (after[falls] < before[falls] / 2).all() and falls.sum() <= rises / 10
        found.append(only_resets and (rises >= _RISES_OF_A_COUNTER or bool(_COUNTER_NAME.search(name))))
    return np.array(found, bool)


def survey(values: np.ndarray, is_counter: np.ndarray, duration_s: float, held_share: float) -> Survey:
    """`values` is (rows, channels), with NaN for no value and with counters as rates."""
    centre = np.nanmedian(values, axis=0)
    starts = stretch_edges(len(values))[:-1]
    low = np.minimum(-recurring_top(np.fmax.reduceat(-values, starts)), centre)
    high = np.maximum(recurring_top(np.fmax.reduceat(values, starts)), centre)
    is_far = np.abs(values - (low + high) / 2) > (0.5 + FAR) * (high - low)
    near = np.where(is_far | np.isnan(values), centre, values)
    spread = np.where(
        high > low, near.std(axis=0), np.maximum(_CONSTANT_SHARE * np.abs(centre), _LEAST_SPREAD)
    )
    steps = [np.diff(np.unique(column)) for column in near.T]
    resolution = np.array([step.min() if len(step) else 0.0 for step in steps]) / spread
    sixths = np.array([part.mean(axis=0) for part in np.array_split(near, 6)])
    doubt = 1 + _DOUBT * max(0.0, math.log(86_400 / duration_s))
    drift = 1 + _WANDERING * doubt * (sixths.var(axis=0) / spread**2) ** 2
    reach = FAR * np.where(high > low, high - low, spread / _CONSTANT_SHARE) * drift
    channels = Channels(
        is_counter,
        centre,
        spread,
        np.array([low, high]),
        np.array([low - reach, high + reach]),
        _spans(len(values)),
        held_share > _HELD_SHARE,
    )
    return Survey(channels, resolution, _ROUNDING * np.abs(centre) / spread, drift, doubt, is_far)


def _spans(count: int) -> np.ndarray:
    """Each four times the last, or further apart where the longest that is judged still fits 100 times."""
    ratio = max(4.0, (count / 400) ** 0.5)
    return np.rint([1, 4, 4 * ratio, 4 * ratio**2, 16 * ratio**2, 64 * ratio**2]).astype(int)
