"""How far each sign usually goes, and the score: by how many margins the furthest one is past that."""

from dataclasses import dataclass, replace

import numpy as np

from edge_osr.model.readings.memory import PEAK, ROWS
from edge_osr.model.readings.signs import JOINT, Signs

_TAUGHT_SLACK = 0.25
"""The next time may go further than the example did, by this share of the way to it."""


@dataclass(frozen=True)
class Limits:
    """Arrays of (signs, channels)."""

    top: np.ndarray
    margin: np.ndarray
    knee: float
    steepness: np.ndarray
    """Below the knee an excess falls this much faster, so that nine rows in ten are under -1. Otherwise a sign
    that rests at its top, as a lamp's does at 0, would hide all lower scores from the tail."""

    def excess(self, signs: np.ndarray) -> np.ndarray:
        past_knee = (signs - self.top) / self.margin - self.knee
        excess: np.ndarray = np.minimum(past_knee, past_knee * self.steepness) + self.knee
        return excess


@dataclass(frozen=True)
class KnownState:
    """Something past the usual that is known all the same: it was taught, or recorded once."""

    label: int
    limits: Limits
    least_peak: np.ndarray
    """(channels,). It excuses only what goes this far, or one wild hour would excuse every smaller change."""


@dataclass(frozen=True)
class Usual:
    signs: Signs
    limits: Limits
    known: tuple[KnownState, ...] = ()

    def judge(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For (n, ROWS, channels): each sign's excess (n, signs, channels), and the nearest classes' indices."""
        signs = self.signs(states)
        excess, labels = self.limits.excess(signs), np.zeros(len(states), np.intp)
        # A known state gives its name to what it accounts for most of, if that is well past the usual.
        unexcused = excess.max(axis=(1, 2)) if self.known else labels
        to_beat = (unexcused - 1) / 2
        for known in self.known:
            rows = np.flatnonzero((unexcused > 0) & (states[:, PEAK] >= known.least_peak).all(axis=1))
            if len(rows):
                past, before = known.limits.excess(signs[rows]), excess[rows]
                is_nearer = past.max(axis=1, keepdims=True) < before.max(axis=1, keepdims=True)
                excess[rows] = np.where(is_nearer, past, before)
                worst = np.maximum(past.max(axis=(1, 2)), 0)
                labels[rows[worst < to_beat[rows]]] = known.label
                to_beat[rows] = np.minimum(to_beat[rows], worst)
        return excess, labels

    def score(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The vectors are flattened states."""
        excess, labels = self.judge(vectors.reshape(len(vectors), ROWS, -1))
        return excess.max(axis=(1, 2)), labels

    def knowing(self, states: np.ndarray, label: int, least_peak: np.ndarray | None = None) -> "Usual":
        """With these states of one event as known."""
        highest = self.signs(states).max(axis=0)
        is_joint = [sign.aspect in JOINT for sign in self.signs.names]
        highest[is_joint] = highest[is_joint].max(axis=1, keepdims=True)
        raised = np.maximum(highest - self.limits.top, 0)
        top, margin = self.limits.top + raised, self.limits.margin + _TAUGHT_SLACK * raised
        limits = replace(self.limits, top=top + _TAUGHT_SLACK * raised, margin=margin)
        least_peak = np.zeros(states.shape[2]) if least_peak is None else least_peak
        return replace(self, known=(*self.known, KnownState(label, limits, least_peak)))
