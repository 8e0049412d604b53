"""Weights the default method's signs, and evens out its classes, from held-out known frames."""

import numpy as np

from edge_osr.model.named_class import SignSum
from edge_osr.training.calibration.usual import usual_scores

_SHARES = np.array([1.0, 0.5, 0.5])
"""Of the signs, in units of their spreads. Fitting them to known classes that play the unknowns catches fewer."""
_KNEE = 0.9
"""The upper tail starts at this quantile."""
_TRUSTED_FRAMES = 15
"""With this many, a class's own knee counts as much as the common one. Fewer would set it by chance."""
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

    knees, counts = np.zeros(class_count), np.bincount(labels, minlength=class_count)
    for label in np.flatnonzero(counts):
        knees[label] = np.quantile(totals[labels == label], _KNEE)
    # A class that is rarer than the others truly scores higher, so it is trusted as much as they are.
    trust = np.maximum(counts, np.median(counts[counts > 0])) * (counts > 0)
    knees = (trust * knees + _TRUSTED_FRAMES * knees[counts > 0].mean()) / (trust + _TRUSTED_FRAMES)
    excesses = totals - knees[labels]
    scale = max(float(excesses[excesses > 0].sum() / max(np.sum(excesses > 0), 1)), 1e-3)
    allowed = np.clip((knees - np.quantile(totals, _KNEE)) / scale, -_LEEWAY, _LEEWAY)
    # Vectors of free length give a heavy tail as they are.
    return SignSum(weights / scale, knees / scale - allowed, _NORMAL_BEND * is_bounded)
