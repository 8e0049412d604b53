"""The signs of a change: numbers that rise when a channel does something, at each of several time scales."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from edge_osr.model.readings.memory import AGE, HOUR, MEANS, NOISES, PEAK, STILL_S, Channels

Aspect = Literal["level", "jump", "relation", "time", "noise", "stir", "lurch", "stuck"]
JOINT: tuple[Aspect, ...] = ("stir", "lurch")
"""Of all channels together. Such a sign shows in each channel that has a part in it."""
MANY_CHANNELS = 12
"""Among so many, one alone makes little stir."""
UNSEEN = -1e9
"""A sign that cannot be told yet."""
_FOLLOWED = np.array([[0], [0], [0.5], [0.5]])
"""The share of slow drift that a level forgives, at each scale. Never all, or a freezer could thaw unseen."""
_PART_IN_A_LURCH = 0.25


class Sign(NamedTuple):
    aspect: Aspect
    span: int
    way: int
    """1 for upwards, -1 for downwards."""


@dataclass(frozen=True)
class Signs:
    """All in units of each channel's spread, about its centre."""

    channels: Channels
    scales: int
    """How many of the spans the recordings were long enough for: 2 to 4."""
    usual_moves: np.ndarray
    """(2, channels). One row in a hundred has larger `moves`."""
    move_precision: np.ndarray
    """(channels, channels): the inverse of their covariance."""
    residuals: np.ndarray | None
    """(channels + 1, channels). A row with a 1 appended, times this, is what the other channels do not explain."""
    hours: np.ndarray | None
    """(2, 168, channels): the middle of what is usual in each hour of the week, and half its range."""
    hour_slack: float
    """Added to each half range, since some hours hardly vary."""

    @cached_property
    def names(self) -> list[Sign]:
        spans = self.channels.spans[: self.scales].tolist()
        both_ways: list[Aspect] = ["level", "jump"]
        both_ways += ["relation"] if self.residuals is not None else []
        both_ways += ["time"] if self.hours is not None else []
        names = [Sign(aspect, span, way) for aspect in both_ways for way in (1, -1) for span in spans]
        names += [Sign("noise", span, 1) for span in spans[2:]]
        names += [Sign(aspect, span, 1) for aspect in JOINT for span in spans[:2]]
        return [*names, Sign("stuck", 0, 1)]

    @cached_property
    def is_own(self) -> np.ndarray:
        """For each sign, whether it shows only what its own channel does."""
        return np.array([sign.aspect not in ("relation", *JOINT) for sign in self.names])

    @cached_property
    def is_crowd(self) -> np.ndarray:
        """For each sign, whether it takes more than a few channels to raise it."""
        is_many = len(self.channels.centre) >= MANY_CHANNELS
        return np.array([is_many and sign.aspect == "stir" for sign in self.names])

    @cached_property
    def _usual_peak(self) -> np.ndarray:
        furthest: np.ndarray = np.abs(self.channels.usual_range - self.channels.centre).max(axis=0)
        return furthest

    @cached_property
    def _spans(self) -> np.ndarray:
        """The rows that each must have seen. A move needs enough of what came before."""
        before = self.channels.spans[2]
        return np.array([[before if sign.aspect in JOINT else sign.span] for sign in self.names[:-1]])

    def __call__(self, states: np.ndarray) -> np.ndarray:
        """From (n, ROWS, channels) to (n, signs, channels)."""
        means, ages = scaled_means(states, self.channels), states[:, AGE, None]
        cut = cut_off(means, self.channels)
        ladders = np.stack(self._ladders(means, cut, ages, states[:, HOUR, :1].astype(np.intp)), axis=1)
        # A mean counts only as far as the next shorter one agrees, so that an alert ends when its cause does.
        ladders[:, :, 1:] = np.minimum(ladders[:, :, 1:], ladders[:, :, :-1])
        noises = states[:, NOISES][:, : self.scales - 1] / self.channels.spread
        moved = moves(cut) * (ages > 0)
        # The way back from outside the usual range is the end of a change, not a new one.
        off_centre = np.abs(states[:, :1] - self.channels.centre)
        is_news = states[:, PEAK, None] <= np.maximum(self._usual_peak, 2 * off_centre)
        # A stir is many channels on the move, however little. A lurch is the Mahalanobis length of their moves.
        stirs = np.square(moved * is_news / self.usual_moves)
        parts = moved @ self.move_precision * moved
        is_stirring = stirs >= np.minimum(stirs.max(axis=2, keepdims=True), 1)
        has_part = parts >= _PART_IN_A_LURCH * parts.max(axis=2, keepdims=True)
        signs = np.concatenate(
            [
                ladders.reshape(len(states), -1, states.shape[2]),
                np.minimum(noises[:, 1:], noises[:, :-1]),
                np.log1p(stirs).mean(axis=2, keepdims=True) * is_stirring,
                np.sqrt(np.abs(parts.sum(axis=2, keepdims=True))) * (has_part & is_news),
                states[:, STILL_S, None],
            ],
            axis=1,
        )
        np.copyto(signs[:, :-1], UNSEEN, where=ages < self._spans)
        return signs

    def unexplained(self, scaled: np.ndarray) -> np.ndarray:
        assert self.residuals is not None
        residuals: np.ndarray = scaled @ self.residuals[:-1] + self.residuals[-1]
        return residuals

    def _ladders(
        self, means: np.ndarray, cut: np.ndarray, ages: np.ndarray, hour: np.ndarray
    ) -> list[np.ndarray]:
        """Each is (n, scales, channels)."""
        scales = self.scales
        recent, earlier = means[:, :scales], means[:, :1:-1]
        # A jump leads away from the centre and from all that came before, so the way back from one is none.
        highest = np.maximum(np.maximum.accumulate(earlier, axis=1)[:, : -scales - 1 : -1], 0)
        lowest = np.minimum(np.minimum.accumulate(earlier, axis=1)[:, : -scales - 1 : -1], 0)
        follows = _FOLLOWED[:scales] * means[:, -1:]
        ladders = [
            recent - np.maximum(follows, 0),
            np.minimum(follows, 0) - recent,
            cut[:, :scales] - highest,
            lowest - cut[:, :scales],
        ]
        if self.residuals is not None:
            unexplained = self.unexplained(means)
            unexplained, drift = unexplained[:, :scales], unexplained[:, -1:]
            lacking = UNSEEN * (ages.min(axis=2, keepdims=True) < self._spans[:scales])
            ladders += [
                lacking + unexplained - np.maximum(drift, 0),
                lacking - unexplained + np.minimum(drift, 0),
            ]
        if self.hours is not None:
            untimely = (recent - self.hours[0, hour]) / (self.hours[1, hour] + self.hour_slack)
            lacking = UNSEEN * (hour < 0)[..., None]
            ladders += [lacking + untimely, lacking - untimely]
        return ladders


def scaled_means(states: np.ndarray, channels: Channels) -> np.ndarray:
    scaled: np.ndarray = (states[:, MEANS] - channels.centre) / channels.spread
    return scaled


def cut_off(means: np.ndarray, channels: Channels) -> np.ndarray:
    """With the latest value cut off as the means are. Else one that has drifted far would leap with every row."""
    low, high = (channels.far - channels.centre) / channels.spread
    cut: np.ndarray = np.minimum(np.maximum(means, low), high)
    return cut


def moves(means: np.ndarray) -> np.ndarray:
    """(n, 2, channels): the two shortest means, each against the one that is two spans longer."""
    moved: np.ndarray = means[:, :2] - means[:, 2:4]
    return moved
