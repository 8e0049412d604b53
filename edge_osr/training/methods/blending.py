"""Weights the default method's signs, and evens out its classes, from held-out known frames."""

import numpy as np

from edge_osr.model.named_class import SignSum
from edge_osr.training.calibration.usual import usual_scores

_SHARES = np.array([1.0, 0.5, 0.5])
"""Of the signs, in units of their spreads. Fitting them to known classes that play the unknowns catches fewer."""
_KNEE, _FEWEST_FOR_A_KNEE = 0.9, 5
_TRUSTED_EXCESSES = 10
"""With this many, a class's own scale counts as much as the common one."""
_LEEWAY = np.log(2)
"""A class may have from half to twice its share of the false alarms. Most unknowns land near varied classes."""
_NORMAL_BEND = 0.1
"""Makes the highest tenth of a normal distribution exponential, which is the lightest tail that is fitted."""


def _within_class(values: np.ndarray, labels: np.ndarray, quantile: float) -> np.ndarray:
    deviations = values.copy()
    for label in np.unique(labels):
        deviations[labels == label] -= np.quantile(values[labels == label], quantile, axis=0)
    return deviations


def fit_sum(
    signs: np.ndarray, labels: np.ndarray, groups: np.ndarray, class_count: int, is_bounded: bool
) -> SignSum:
    """`labels` are the true classes. One that none of these frames has is judged like all together."""
    weights = _SHARES / np.maximum(np.quantile(_within_class(signs, labels, 0.5), _KNEE, axis=0), 1e-3)
    totals, usual = signs @ weights, np.empty(len(labels), bool)
    for label in np.unique(labels):
        own = labels == label
        totals[own], usual[own] = usual_scores(totals[own], groups[own])
    totals, labels = totals[usual], labels[usual]

    common_knee = np.quantile(totals, _KNEE)
    knees = np.full(class_count, common_knee)
    for label in np.flatnonzero(np.bincount(labels) >= _FEWEST_FOR_A_KNEE):
        knees[label] = np.quantile(totals[labels == label], _KNEE)
    excesses = np.maximum(totals - knees[labels], 0)
    sums, counts = (np.bincount(labels, each, class_count) for each in (excesses, excesses > 0))
    common_scale = max(float(sums.sum() / max(counts.sum(), 1)), 1e-3)
    scales = (sums + _TRUSTED_EXCESSES * common_scale) / (counts + _TRUSTED_EXCESSES)
    starts = np.clip((knees - common_knee) / common_scale, -_LEEWAY, _LEEWAY)
    # Vectors of free length give a heavy tail as they are.
    bend = _NORMAL_BEND * is_bounded
    return SignSum(weights, np.column_stack([knees, scales, starts]), common_scale, bend)
