"""From held-out scores to a tail that keeps the false-alarm promise on new groups, and still hears."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from edge_osr.bundle.contents import Samples
from edge_osr.model.gpd import gpd_quantile
from edge_osr.model.scorer import Scorer
from edge_osr.model.tail import Tail
from edge_osr.training.calibration.algorithm1 import Grid, Split, select
from edge_osr.training.calibration.folds import scale_setting_parts
from edge_osr.training.calibration.usual import RARE, doubt, independent_count, usual_scores
from edge_osr.training.fitting import Fitted, HeldOut, Task
from edge_osr.training.parallel import with_progress

_QUANTILES = (0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98)
"""Candidates for t: high enough that a tail with no end still fits one that has an end."""
_PLENTY_OF_EXCESSES = 250
_HEAVIEST = 0.25
"""The largest gamma. With it, p still falls as the fourth power of the score, so what is far out gets a tiny p."""
_PARTS = 5


def gather(parts: Sequence[tuple[np.ndarray, ...]]) -> tuple[np.ndarray, ...]:
    """Rows, folds and each further array, in the order of the samples. A part starts with its row numbers."""
    rows, *columns = (np.concatenate(column) for column in zip(*parts, strict=True))
    folds = np.repeat(np.arange(len(parts)), [len(part[0]) for part in parts])
    order = np.argsort(rows)
    return tuple(column[order] for column in (rows, folds, *columns))


def fit_tail(scores: np.ndarray, groups: np.ndarray, alpha: float) -> tuple[Tail, Grid]:
    """The tail for any scores of known frames, each from a model that had not seen its group, in order of time."""
    folds = np.unique(groups, return_inverse=True)[1] % _PARTS
    return _usual_tail(0, scores, groups, folds, np.ones(len(scores), bool), alpha)


def calibrate(candidates: Mapping[int, HeldOut], samples: Samples, alpha: float) -> tuple[Tail, Grid]:
    """`fit_tail` for a method's one k, with the parts and the classes that Algorithm 1 asks for."""
    ((k, held),) = candidates.items()
    correct = held.labels == samples.labels[held.rows]
    return _usual_tail(k, held.scores, samples.groups[held.rows], held.folds, correct, alpha)


def _usual_tail(
    k: int, scores: np.ndarray, groups: np.ndarray, folds: np.ndarray, correct: np.ndarray, alpha: float
) -> tuple[Tail, Grid]:
    scores, kept = usual_scores(scores, groups, min(alpha, RARE))
    scores = scores[kept]
    above_middle = np.maximum(scores - np.median(scores), 0)
    scores = scores + above_middle * (doubt(independent_count(scores, groups[kept])) - 1)
    grid = choose_threshold({k: (scores, folds[kept], correct[kept])}, alpha)
    tail, excesses = Tail.fit(scores, grid.threshold), scores[scores > grid.threshold] - grid.threshold
    if len(excesses):
        # Scores often seem to end where they merely ran out, and a few as often seem to go on for ever.
        gamma = float(np.clip(tail.gamma, 0, _HEAVIEST))
        tail = replace(tail, gamma=gamma, sigma=float(excesses.mean()) * (1 - gamma))
    return tail, grid


def choose_threshold(
    candidates: Mapping[int, tuple[np.ndarray, np.ndarray, np.ndarray]], alpha: float
) -> Grid:
    """Algorithm 1 on each k's held-out scores, their parts, and where their nearest class is right."""

    def splits(scores: np.ndarray, folds: np.ndarray, correct: np.ndarray) -> list[Split]:
        parts = [folds == fold for fold in np.unique(folds)]
        return [Split(scores if part.all() else scores[~part], scores[part], correct[part]) for part in parts]

    count = min(len(scores) for scores, _, _ in candidates.values())
    quantiles = [q for q in _QUANTILES[:-2] if count * (1 - q) <= _PLENTY_OF_EXCESSES] + [*_QUANTILES[-2:]]
    return select({k: (held[0], splits(*held)) for k, held in candidates.items()}, alpha, quantiles)


def fit_with_groups_held_out(task: Task, fit: Callable[[Samples], Scorer], k: int | None = None) -> Fitted:
    """The whole of a method that has nothing to choose: `fit` runs on each part's rest, and then on all."""
    samples = task.samples

    def refit(rows: np.ndarray) -> Scorer:
        return fit(samples.take(rows))

    parts = [
        (held, *refit(training).score(samples.vectors[held]))
        for training, held in with_progress(scale_setting_parts(samples, task.overlap), "Calibrating")
    ]
    held_out = HeldOut(*gather(parts))
    tail, grid = calibrate({k or 0: held_out}, samples, task.recipe.alpha)
    return Fitted(fit(samples), tail, k, held_out, grid, samples, refit=refit)


def rate_interval(flagged: np.ndarray, groups: np.ndarray, count: float | None = None) -> list[float]:
    """Wilson's 95% interval, on as many independent frames as the groups are worth, or on `count`."""
    rate = float(flagged.mean())
    count = count or independent_count(flagged.astype(float), groups)
    z = float(scipy.special.stdtrit(max(len(np.unique(groups)) - 1, 1), 0.975))
    middle = (rate + z**2 / (2 * count)) / (1 + z**2 / count)
    half = z * (rate * (1 - rate) / count + (z / (2 * count)) ** 2) ** 0.5 / (1 + z**2 / count)
    return [max(0.0, middle - half), min(1.0, middle + half)]


def held_out_record(fitted: Fitted, classes: Sequence[str], alpha: float) -> dict[str, Any]:
    """What the bundle says of its own calibration."""
    held, samples = fitted.held_out, fitted.samples
    groups, truth = samples.groups[held.rows], samples.labels[held.rows]
    flagged = fitted.tail.p_value(held.scores) < alpha
    count = independent_count((held.scores > np.quantile(held.scores, 0.9)).astype(float), groups)
    return {
        "how": fitted.how,
        "held_out_frames": len(flagged),
        "held_out_groups": len(np.unique(groups)),
        "independent_frames": round(count),
        "accuracy": float(np.mean(held.labels == truth)),
        "false_alarm_rate": float(flagged.mean()),
        "false_alarm_interval": rate_interval(flagged, groups, None if flagged.any() else count),
        "false_alarm_rate_by_class": {
            classes[label]: float(flagged[truth == label].mean()) for label in np.unique(truth)
        },
        "diagnostics": _diagnostics(fitted),
        **fitted.details,
    }


def _diagnostics(fitted: Fitted) -> dict[str, Any]:
    """What a report draws: Algorithm 1's grid, and up to 100 points of the QQ plot."""
    tail, grid, scores = fitted.tail, fitted.grid, fitted.held_out.scores
    excesses = -np.sort(grid.threshold - scores[scores > grid.threshold])
    ranks = np.unique(np.geomspace(1, len(excesses) + 1, 100).astype(int))[:-1]
    return {
        "ks": grid.ks,
        "quantiles": grid.quantiles,
        "objective": grid.objective.round(6).tolist(),
        "observed_excesses": excesses[ranks - 1].tolist(),
        "fitted_excesses": gpd_quantile(ranks / (len(excesses) + 1), tail.gamma, tail.sigma).tolist(),
    }
