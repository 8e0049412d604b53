"""Fits the whitening: the main axes of all frames, and how much frames of one class vary along them."""

import numpy as np

from edge_osr.model.whitening import Whitening

_MOST_AXES = 256
"""Half as many catch fewer unknowns, and all of them no more."""
_ROUNDING = 1e-10
"""Directions with less than this share of the largest one's squared length are left out."""
_LONGEST = 3.0
"""A point counts as no more than this many times a long one, or one loud lesson would drown the other axes."""
_LEFT_ALONE = 0.05
"""Variances well under this share of the typical one are not shrunk: they are too small to be measured well."""
_SOFTENING, _SOFTENING_OF_FREE_LENGTHS = 0.1, 1.5
"""Of the squared distance from a frame to its class's mean. Where a vector's length says much, more is kept."""
_LENGTH_WEIGHT = 0.3


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    """A basis of their span, from their products with each other. That is faster than QR."""
    doubled = columns.astype(np.float64)
    doubled /= np.linalg.norm(doubled, axis=0) + 1e-30
    squares, turn = np.linalg.eigh(doubled.T @ doubled)
    spanned = squares > _ROUNDING * squares[-1]
    basis: np.ndarray = doubled @ (turn[:, spanned] / np.sqrt(squares[spanned]))
    return basis.astype(np.float32)


def _main_axes(points: np.ndarray, means: np.ndarray) -> np.ndarray:
    """(d, p) by a step of subspace iteration (Halko et al. 2011). They also span the `means` of the classes."""
    count, size = points.shape
    if size <= _MOST_AXES + len(means):
        return np.eye(size, dtype=np.float32)
    if count <= _MOST_AXES:
        return _orthonormal(points.T)
    lengths = np.sqrt(np.vecdot(points, points))[:, None] + 1e-30
    weights = np.minimum(_LONGEST * np.quantile(lengths, 0.9) / lengths, 1, dtype=np.float32)
    some = points[np.arange(_MOST_AXES) * count // _MOST_AXES]
    axes = points.T @ (weights * _orthonormal(weights * (points @ some.T)))
    return _orthonormal(np.hstack([axes, means.T]))


def _class_means(points: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The means, and each point's row among them."""
    classes, index = np.unique(labels, return_inverse=True)
    return np.stack([points[labels == label].mean(axis=0) for label in classes]), index


def fit_whitening(
    points: np.ndarray, labels: np.ndarray, usual: np.ndarray, usual_labels: np.ndarray, is_bounded: bool
) -> Whitening:
    """The axes span `points`. Only the `usual` ones say how a class varies."""
    axes = _main_axes(points, _class_means(points, labels)[0])
    means, index = _class_means(usual, usual_labels)
    deviations = usual - means[index]
    along = (deviations @ axes).astype(np.float64)
    variances, turn = np.linalg.eigh(along.T @ along / len(along))
    variances = np.maximum(variances, 0)
    total = float(np.vecdot(deviations, deviations).mean())
    # Each variance is weighed by itself, so that axes with nothing on them do not count.
    typical = variances @ variances / (total + 1e-12) + 1e-6
    squared_gains = 1 / (1 + variances / (_LEFT_ALONE * typical))
    softening = max(total - variances @ (1 - squared_gains), 1e-6)
    softening *= _SOFTENING if is_bounded else _SOFTENING_OF_FREE_LENGTHS
    centre, gains = means.mean(axis=0), np.sqrt(squared_gains, dtype=np.float32)
    longest = float(np.linalg.norm(usual - centre, axis=1).max()) + 1e-6
    return Whitening(centre, axes @ turn.astype(np.float32), gains, float(softening), _LENGTH_WEIGHT, longest)
