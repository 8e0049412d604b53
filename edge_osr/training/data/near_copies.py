"""Finds groups that show one and the same thing, such as several exposures of one part."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edge_osr.bundle.contents import Samples
from edge_osr.layout import Block
from edge_osr.model.conditioner import Conditioner

_NEIGHBOURS = 16
"""What has this many alike is a normal state that new data will show too, and not a thing with its copies."""
_FEWEST_NEIGHBOURS = 4
_BY_CHANCE = 0.5
"""Groups are joined where chance would bring fewer neighbours so near. Joining a few by mistake does no harm."""
_ROWS_AT_ONCE = 1024


def with_near_copies_joined(samples: Samples, blocks: Sequence[Block] = ()) -> Samples:
    """The samples, with one group for each set of groups that lie far closer together than chance brings any.

    A held-out picture whose copy stays behind looks familiar, and every new picture would then look strange.
    """
    from scipy.sparse import coo_array  # Not at the top: a camera's build has no use for them, and no room.
    from scipy.sparse.csgraph import connected_components

    blocks = blocks or [Block(samples.vectors.shape[1], standardise=True)]
    names, groups = np.unique(samples.groups, return_inverse=True)
    links = [np.empty((2, 0), int)]
    for label in np.unique(samples.labels):
        rows = np.flatnonzero(samples.labels == label)
        own, index, sizes = np.unique(groups[rows], return_inverse=True, return_counts=True)
        if len(own) > 2 * _FEWEST_NEIGHBOURS:
            means = coo_array((1 / sizes[index], (index, np.arange(len(rows))))).astype(np.float32)
            points = means @ samples.vectors[rows]
            links.append(own[_close_pairs(Conditioner.fit(points, blocks, one_class=True)(points))])
    first, second = np.hstack(links)
    _, sets = connected_components(coo_array((np.ones(len(first)), (first, second)), (len(names),) * 2))
    # A long chain of likenesses is a slow change, and holding it out whole would leave little to learn from.
    is_chain = np.bincount(sets)[sets] > min(2 * _NEIGHBOURS, len(names) / 3)
    joined = np.where(is_chain, names, names[np.unique(sets, return_index=True)[1]][sets])
    return replace(samples, groups=joined[groups])


def _close_pairs(points: np.ndarray) -> np.ndarray:
    """Row numbers (2, pairs).

    Where points spread in d dimensions and the k-th neighbour lies at r, chance puts k (s / r)^d within s.
    The distance to twice as many neighbours gives d.
    """
    k = min(_NEIGHBOURS, (len(points) - 1) // 2)
    neighbours, distances = _nearest(points, 2 * k)
    radius = distances[:, k - 1]
    doubling = np.median(distances[radius > 0, -1] / radius[radius > 0]) if radius.any() else 1.0
    reach = radius * (_BY_CHANCE / k) ** np.log2(doubling)
    rows, ranks = np.nonzero(distances < np.minimum(reach[:, None], reach[neighbours]))
    return np.stack([rows, neighbours[rows, ranks]])


def _nearest(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest others (n, count), and the rising distances to them."""
    lengths, neighbours, distances = np.vecdot(points, points), [], []
    for start in range(0, len(points), _ROWS_AT_ONCE):
        rows = np.arange(start, min(start + _ROWS_AT_ONCE, len(points)))
        squared = lengths[rows, None] + lengths - 2 * points[rows] @ points.T
        squared[rows - start, rows] = np.inf
        nearest = np.argpartition(squared, count - 1, axis=1)[:, :count]
        nearest = np.take_along_axis(nearest, np.take_along_axis(squared, nearest, 1).argsort(axis=1), 1)
        neighbours.append(nearest)
        distances.append(np.sqrt(np.maximum(np.take_along_axis(squared, nearest, 1), 0)))
    return np.concatenate(neighbours), np.concatenate(distances)
