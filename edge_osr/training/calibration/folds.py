"""Splits samples into parts that keep groups whole."""

from collections.abc import Iterator

import numpy as np

from edge_osr.bundle.contents import LESSON, TRAINED, Samples
from edge_osr.errors import EdgeOsrError
from edge_osr.training.calibration.usual import sets_the_scale

FEWEST_HELD_OUT = 8
_MOST_COPIES = 6
_SMALL_SET = 700


def assign_folds(samples: Samples, most_folds: int = 10) -> np.ndarray:
    """Each sample's part, balanced by class. Lessons, and groups that the extractor trained on, are in none: -1."""
    trained_groups = samples.groups[samples.origins == TRAINED]
    eligible = (samples.origins != LESSON) & ~np.isin(samples.groups, trained_groups)
    _, groups = np.unique(samples.groups[eligible], return_inverse=True)
    # On little data, a model that lacks a fifth of it is notably worse than the final one.
    count = min(most_folds, 10 if len(samples) < _SMALL_SET else 5, groups.max(initial=0) + 1)
    sizes = np.zeros((groups.max(initial=0) + 1, samples.labels.max() + 1))
    np.add.at(sizes, (groups, samples.labels[eligible]), 1)
    shares = sizes / np.maximum(sizes.sum(axis=0), 1)
    filled = np.zeros((count, shares.shape[1]))
    fold_of_group = np.empty(len(sizes), int)
    for group in np.argsort(-shares.sum(axis=1), kind="stable"):
        fold = fold_of_group[group] = np.argmin(filled @ shares[group] + 1e-9 * filled.sum(axis=1))
        filled[fold] += shares[group]
    folds = np.full(len(samples), -1)
    folds[eligible] = fold_of_group[groups]
    return folds


def training_and_held_out(
    samples: Samples, overlap: int = 0, most_folds: int = 10
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Row numbers for each part.

    Copies of a held-out frame, and windows that overlap one, leave the training side. A class that is missing
    there is not held out: it would be scored as an unknown, and no known frame is.
    """
    folds = assign_folds(samples, most_folds)
    _, twins, counts = np.unique(_fingerprints(samples.vectors), return_inverse=True, return_counts=True)
    # A value that recurs more often, such as silence, is one that new data will show too.
    is_copy = ((counts > 1) & (counts <= _MOST_COPIES))[twins]
    total = 0
    for fold in range(folds.max() + 1):
        held = folds == fold
        seen = held | (is_copy & np.isin(twins, twins[held & is_copy]))
        touched = seen.copy()
        for shift in range(1, min(overlap, len(held) - 1) + 1):
            same = samples.recordings[shift:] == samples.recordings[:-shift]
            touched[shift:] |= same & seen[:-shift]
            touched[:-shift] |= same & seen[shift:]
        held &= np.isin(samples.labels, samples.labels[~touched])
        if held.any():
            total += held.sum()
            yield np.flatnonzero(~touched), np.flatnonzero(held)
    if total < FEWEST_HELD_OUT:
        raise EdgeOsrError(
            f"Too few samples: {total} of {len(samples)} can be set aside to measure false alarms on, and a "
            f"bundle needs {FEWEST_HELD_OUT}. Record more, or use a shorter --window."
        )


def scale_setting_parts(samples: Samples, overlap: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """`training_and_held_out`, without the held-out samples that are only there to be remembered."""
    counts = sets_the_scale(samples)
    parts = training_and_held_out(samples, overlap)
    return [(training, held[counts[held]]) for training, held in parts if counts[held].any()]


def _fingerprints(vectors: np.ndarray) -> np.ndarray:
    return np.array([hash(vector.tobytes()) for vector in vectors])


def balanced_subset(labels: np.ndarray, most: int, first: np.ndarray | None = None) -> np.ndarray:
    """Up to `most` rising row numbers that favour small classes. Rows marked `first` come before all others."""
    if len(labels) <= most:
        return np.arange(len(labels))
    keys = np.random.default_rng(0).random(len(labels)) * np.sqrt(np.bincount(labels))[labels]
    if first is not None:
        keys[first] -= keys.max()
    return np.sort(np.argpartition(keys, most)[:most])
