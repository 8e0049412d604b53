"""Gaussian processes on landmarks (Nystroem): one that names the classes, and one for each class's variance."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import blas, cholesky, lapack

from edge_osr.model.named_class import KnownClass
from edge_osr.model.rbf_map import RbfMap
from edge_osr.training.calibration.folds import balanced_subset

_RIDGE, _JITTER = 0.1, 1e-4
_LANDMARKS, _LANDMARKS_TO_NAME_A_CLASS = 500, 3
_LARGEST_WEIGHT = 10.0
_SKETCH_SIZE = 32
_SURELY_WRONG, _MOST_WRONG = 0.5, 0.15


def _squared_distances(points: np.ndarray) -> np.ndarray:
    doubled = points.astype(np.float64)
    products = doubled @ doubled.T
    squared: np.ndarray = np.diag(products)[:, None] + np.diag(products) - 2 * products
    return squared


def _inverse_factor(matrix: np.ndarray) -> np.ndarray:
    """Lower triangular F with F' F = the inverse of `matrix`."""
    inverse: np.ndarray = lapack.dtrtri(cholesky(matrix, lower=True, check_finite=False), lower=1)[0]
    return inverse


@dataclass(frozen=True)
class _Kernel:
    squared_width: float
    ridge: float
    ends_off_axes: bool
    """A point's last entry is the length of a part that no other point shares."""

    @classmethod
    def fit(cls, points: np.ndarray, labels: np.ndarray, share: float, ends_off_axes: bool) -> "_Kernel":
        """Its sigma is the median distance between different points.

        A fit on a `share` of the data has that share of the ridge. Its variance is then the whole fit's where
        points lie dense, and would otherwise make a tight class's held-out frames look stranger than new ones will.
        """
        probes = points[balanced_subset(labels, _LANDMARKS)]
        squared = _squared_distances(probes)
        apart = (squared + 2 * np.outer(probes[:, -1], probes[:, -1]) * ends_off_axes)[squared > 1e-9]
        median = max(float(np.median(apart[::7])), 1e-3 * float(apart.mean())) if len(apart) else 1.0
        return cls(2 * median, _RIDGE * share, ends_off_axes)


class _Process:
    """A point of weight w counts as w points."""

    def __init__(self, kernel: _Kernel, points: np.ndarray, weights: np.ndarray, chosen: np.ndarray) -> None:
        landmarks, width, self._ridge = points[chosen], kernel.squared_width, kernel.ridge
        if kernel.ends_off_axes:
            landmarks[:, -1] = 0
            # What no other point shares is noise to them.
            weights = weights / (1 - np.expm1(-2 * points[:, -1] ** 2 / width) * weights / self._ridge)
        self._roots, self._unit = np.sqrt(weights, dtype=np.float32), np.eye(len(landmarks))
        self._map = RbfMap(
            landmarks * np.float32(2 / width), np.vecdot(landmarks, landmarks) / width, width, self._unit
        )
        self._to_features = _inverse_factor(
            np.exp(-_squared_distances(landmarks) / width) + _JITTER * self._unit
        )
        shares, log_largest = self._map.kernel(points)
        values = shares.T * (self._roots * np.exp(log_largest[:, 0]))
        # What grows with the data is done in single precision. The ridge dwarfs its rounding.
        self._features = blas.strmm(1.0, self._to_features, values, lower=1, overwrite_b=1)
        # Not this product: the variance is a small difference that needs it to be positive definite.
        self._to_posterior = _inverse_factor(
            blas.dsyrk(1.0, self._features, lower=1) + self._ridge * self._unit
        )

    def regress(self, targets: np.ndarray) -> tuple[RbfMap, np.ndarray]:
        """The map that predicts `targets` (n, outputs), and what it gives each point when that is left out."""
        whitened, roots = blas.strmm(1.0, self._to_posterior, self._features, lower=1), self._roots[:, None]
        leverage = np.einsum("ij,ij->j", whitened, whitened)[:, None]
        moments = whitened @ (targets * roots)
        readout = (moments.T @ self._to_posterior @ self._to_features).astype(np.float32)
        left_out = (whitened.T @ moments / roots - leverage * targets) / (1 - leverage)
        return replace(self._map, readout=readout), left_out

    def explaining(self) -> RbfMap:
        explained = blas.dsyrk(-self._ridge, self._to_posterior, beta=1 + 1e-8, c=self._unit, trans=1)
        readout = blas.dtrmm(1.0, self._to_features, cholesky(explained, check_finite=False), side=1, lower=1)
        return replace(self._map, readout=np.ascontiguousarray(readout, np.float32))


def _null_space(
    kernel: _Kernel, points: np.ndarray, labels: np.ndarray, taught: np.ndarray
) -> tuple[RbfMap, np.ndarray, np.ndarray]:
    """The map to the null space, the left-out places, and the labels with the surely wrong ones mended."""
    sizes = np.bincount(labels)
    # A rare class would otherwise be absorbed by its neighbours.
    weights = np.clip(np.median(sizes) / (2 * sizes[labels]), 1, _LARGEST_WEIGHT)
    weights[taught] = _LARGEST_WEIGHT
    most = max(_LANDMARKS, _LANDMARKS_TO_NAME_A_CLASS * len(sizes))
    process = _Process(kernel, points, weights, balanced_subset(labels, most, taught))
    targets = np.eye(len(sizes), dtype=np.float32)
    naming, places = process.regress(targets[labels])
    wrong = (places.max(axis=1) - places[np.arange(len(labels)), labels] > _SURELY_WRONG) & (weights == 1)
    # Many such points in one class mean that classes overlap, not that labels are wrong.
    wrong &= (np.bincount(labels, wrong) < _MOST_WRONG * sizes)[labels]
    if wrong.any():
        labels = np.where(wrong, places.argmax(axis=1), labels)
        naming, places = process.regress(targets[labels])
    return naming, places, labels


def fit_second_opinion(points: np.ndarray, labels: np.ndarray, taught: np.ndarray, share: float) -> RbfMap:
    return _null_space(_Kernel.fit(points, labels, share, True), points, labels, taught)[0]


def fit_classes(
    points: np.ndarray, labels: np.ndarray, taught: np.ndarray, share: float = 1.0, *, whitened: bool = False
) -> tuple[RbfMap | np.ndarray, list[KnownClass]]:
    """What places a point, and a class for each of the `labels`, which count from 0 with no gap.

    `taught` points are an owner's own answers: they are always landmarks, weigh more, and are never doubted.
    """
    kernel = _Kernel.fit(points, labels, share, whitened)
    placing: RbfMap | np.ndarray
    if labels.any():
        placing, places, labels = _null_space(kernel, points, labels, taught)
    else:
        size = points.shape[1]
        random = np.random.default_rng(0).standard_normal((size, min(size, _SKETCH_SIZE)))
        placing = np.linalg.qr(random)[0].astype(np.float32)
        places = points @ placing

    def known_class(rows: np.ndarray) -> KnownClass:
        chosen = balanced_subset(labels[rows], _LANDMARKS, taught[rows])
        process = _Process(kernel, points[rows], np.where(taught[rows], _LARGEST_WEIGHT, 1.0), chosen)
        middle = np.median(places[rows], axis=0)
        return KnownClass(process.explaining(), middle, places[rows] - middle)

    return placing, [known_class(labels == label) for label in range(labels.max() + 1)]
