"""An RBF kernel on landmarks, and a linear map of its values."""

from dataclasses import dataclass

import numpy as np

_LOWEST_EXPONENT = -30
"""Below this, products would be subnormal numbers, which are very slow."""


@dataclass(frozen=True)
class RbfMap:
    landmarks: np.ndarray
    """(m, d), divided by half the kernel's squared width."""
    landmark_offsets: np.ndarray
    squared_width: float
    readout: np.ndarray
    """(outputs, m)."""

    def kernel(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Kernel values (n, m) as shares of each row's largest, and that one's logarithm (n, 1).

        Kept apart, they still tell far from very far, where the values themselves would all be 0.
        """
        exponents = points @ self.landmarks.T
        exponents -= self.landmark_offsets
        largest = exponents.max(axis=1, keepdims=True)
        exponents -= largest
        shares = np.exp(np.maximum(exponents, _LOWEST_EXPONENT, out=exponents), out=exponents)
        return shares, largest - np.vecdot(points, points)[:, None] / self.squared_width

    def outputs(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(n, outputs), and the squared distance (n,) to the nearest landmark, in squared widths."""
        shares, log_largest = self.kernel(points)
        return shares @ self.readout.T * np.exp(np.maximum(log_largest, _LOWEST_EXPONENT)), -log_largest[:, 0]

    def log_energy(self, points: np.ndarray) -> np.ndarray:
        """The logarithm (n,) of the outputs' sum of squares."""
        shares, log_largest = self.kernel(points)
        mapped = shares @ self.readout.T
        log_energy: np.ndarray = np.log(np.vecdot(mapped, mapped)) + 2 * log_largest[:, 0]
        return log_energy


def variance_log_odds(log_explained: np.ndarray) -> np.ndarray:
    """Of a Gaussian process's variance, which is 1 minus what is explained. It keeps growing far from the data."""
    log_odds: np.ndarray = np.log(np.maximum(-np.expm1(log_explained), 0) + 1e-4) - log_explained
    return log_odds
