"""Fits how far each sign usually goes, and the margin past that which makes a score of 1.

The shares below were chosen on the sets that docs/detection.md names.
"""

import math
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_osr.model.readings.signs import JOINT, MANY_CHANNELS, UNSEEN, Sign
from edge_osr.model.readings.usual import Limits
from edge_osr.training.readings.channels import Survey, recurring_top

LEAST_MARGINS = {
    "level": 0.3,
    "jump": 0.35,
    "relation": 0.4,
    "time": 0.5,
    "noise": 0.1,
    "stir": 0.2,
    "lurch": 0.8,
}
"""In spreads. However steady a channel was, a smaller change is not worth an alert."""
_SMOOTH = 0.2
WIDER = {"time": 1.5, "noise": 2.0}
"""These vary more from one week to the next than within the recordings."""
_MARGIN_SHARE = 0.27
"""Of the way from a sign's middle to its top, and again from its usual peak to its top."""
_SEEN_ONCE = {"spike": 2.0, "lasting": 0.3}
"""How much further than its top a sign may have gone once, and still count as usual. A spike hides little."""
_STUCK_TIMES, _STUCK_ROWS = 1.5, 15
"""Past the longest that a channel ever stood still."""
_WIDER_AMONG_MANY = 2.5
"""Among dozens of channels, one is always changing its habits."""
_JOINT_A_DAY = np.array([0.3, 1.0, 0.1, 0.1])
"""How often each joint sign may pass its mark in a day: a stir of one row and of four, and the same of a lurch."""
_JOINT_MARGIN, _PEAK_ROWS, _PAST_THE_COMMON = 0.2, 64, 1.3


class Seen(NamedTuple):
    """The signs of some stretches of the recordings, in brief. NaN where one was unseen."""

    maxima: np.ndarray
    """(stretches, signs, channels)"""
    sample: np.ndarray
    """(some rows, signs, channels)"""
    joint: np.ndarray
    """(all rows, joint signs)"""


def fit_limits(names: Sequence[Sign], seen: Seen, survey: Survey, step_s: float) -> Limits:
    aspects, spans = (
        np.array([[sign.aspect] for sign in names]),
        np.array([[sign.span or 1] for sign in names]),
    )
    is_joint, width = np.isin(aspects[:, 0], JOINT), seen.maxima.shape[2]
    maxima = np.where(np.isnan(seen.maxima).all(axis=0), -UNSEEN, seen.maxima)
    with warnings.catch_warnings(action="ignore"):  # of signs that were never seen
        middle, common = _quantiles(seen.sample, [0.5, 0.9])
        residual_spread = np.nan_to_num(np.nanstd(seen.sample[:, aspects[:, 0] == "relation"][:, :1], axis=0))
    top, most = recurring_top(maxima), np.nanmax(maxima, axis=0)
    top = np.minimum(most, top + np.where(spans == 1, *_SEEN_ONCE.values()) * np.maximum(top - middle, 0))

    least = np.array([[LEAST_MARGINS.get(sign.aspect, 0.0)] * width for sign in names])
    least[aspects[:, 0] == "level"] /= math.sqrt(survey.doubt)  # which already raises the score that alerts
    least[aspects[:, 0] == "relation"] *= np.minimum(residual_spread + 0.2, 1)  # a tight one breaks sooner
    is_noise = aspects[:, 0] == "noise"  # In a smooth channel, less of it stands out.
    least[is_noise] = np.clip(top[is_noise], _SMOOTH * least[is_noise], least[is_noise])
    least = np.maximum(least, (aspects == "relation") * _MARGIN_SHARE * survey.rounding)
    least[~is_joint] = np.maximum(least, _MARGIN_SHARE * survey.resolution / np.sqrt(spans))[~is_joint]
    margin = np.maximum(
        _MARGIN_SHARE * (top - middle + np.maximum(top - np.nanmedian(maxima, axis=0), 0)), least
    )
    drifts = np.isin(aspects, ["level", "relation", "time"]) | ((aspects == "jump") & (spans > 4))
    margin *= np.where(drifts, survey.drift, 1) * [[WIDER.get(sign.aspect, 1.0)] for sign in names]
    margin *= 1 + math.log(width) / 2  # more channels are more chances to be wrong

    top[-1] = most[-1]
    margin[-1] = np.where(survey.resolution > 0, _STUCK_TIMES * top[-1] + _STUCK_ROWS * step_s, -UNSEEN)
    if width >= MANY_CHANNELS:
        margin *= _WIDER_AMONG_MANY
        reach = _joint_reach(seen.joint, step_s)[:, None] - middle[is_joint] + 0.01
        top[is_joint], margin[is_joint] = (
            middle[is_joint] + (1 - _JOINT_MARGIN) * reach,
            _JOINT_MARGIN * reach,
        )
    steepness = (survey.doubt + 1) / np.maximum(survey.doubt + (top - common) / margin, survey.doubt)
    return Limits(top, margin, survey.doubt, np.maximum(steepness, 1))


def _quantiles(sample: np.ndarray, shares: list[float]) -> np.ndarray:
    """Along the first axis, without NaN. NumPy's own takes a column at a time, which is slow."""
    places = (np.count_nonzero(~np.isnan(sample), axis=0) * np.reshape(shares, (-1, 1, 1))).astype(int)
    return np.nan_to_num(np.take_along_axis(np.sort(sample, axis=0), places, axis=0))


def _joint_reach(joint: np.ndarray, step_s: float) -> np.ndarray:
    """In a plant, a fault mostly moves many channels a little. So these signs get the day's false alert."""
    starts = np.arange(0, len(joint), min(_PEAK_ROWS, len(joint) // 16))
    peaks = -np.sort(-np.maximum.reduceat(joint, starts), axis=0)
    allowed = _JOINT_A_DAY * len(joint) * step_s / 86_400
    ranks = np.clip(allowed.astype(int), 1, len(peaks) // 4)
    middle, high = np.quantile(joint, [0.5, 0.98], axis=0)
    reach: np.ndarray = np.maximum(
        peaks[ranks, np.arange(len(ranks))], middle + _PAST_THE_COMMON * (high - middle)
    )
    return reach
