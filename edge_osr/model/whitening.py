"""Shrinks the ways in which frames of one class differ, and then compares by direction.

This is how speakers are told apart: within-class covariance normalisation (Hatch et al. 2006), and then
length normalisation (Garcia-Romero and Espy-Wilson 2011).
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Whitening:
    centre: np.ndarray
    axes: np.ndarray
    """(d, p), orthonormal."""
    gains: np.ndarray
    """(p,), up to 1. What lies off the axes keeps its size."""
    softening: float
    """Added to a squared length, since a direction close to the centre is only noise."""
    length_weight: float
    longest: float
    """Of known points before whitening. Past it, the log length gains a part that grows like the length."""

    def __call__(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The points along the axes (n, p + 1), and their whitened direction and log length (n, p + 2).

        Both end with the length of their part off the axes.
        """
        points, count = points - self.centre, len(self.gains)
        plain, whitened = (np.zeros((len(points), count + more), np.float32) for more in (1, 2))
        along = plain[:, :count] = points @ self.axes
        squared = np.vecdot(points, points)
        if count < len(self.centre):
            plain[:, -1] = np.sqrt(np.maximum(squared - np.vecdot(along, along), 0))
        whitened[:, :count], whitened[:, -1] = along * self.gains, plain[:, -1]
        length = np.sqrt(np.vecdot(whitened, whitened) + self.softening)
        whitened /= length[:, None]
        overshoot = np.maximum(np.sqrt(squared) / self.longest - 1, 0)
        whitened[:, count] = self.length_weight * np.log(length / self.softening**0.5) + 2 * overshoot
        return plain, whitened
