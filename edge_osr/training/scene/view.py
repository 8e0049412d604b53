"""Fits the cell-by-cell score to pictures of the empty view, and calibrates it on altered copies."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from edge_osr.bundle.contents import ALTERED, RECORDED, Recipe, Samples
from edge_osr.model.scene import (
    CellMetric,
    SceneLimits,
    SceneScorer,
    cell_residuals,
    cell_texture,
    offset_energy,
)
from edge_osr.training.calibration.folds import training_and_held_out
from edge_osr.training.calibration.tail_fit import calibrate, fit_tail, gather
from edge_osr.training.fitting import Fitted, HeldOut
from edge_osr.training.parallel import map_on_cores

_MOST_VIEWS = 8
_NEW_LIGHT = 1.5
"""The overall change at which a frame needs a view of its own."""
_THING_ENERGY = 4.0
_PASSING = 30.0
_SHRINKAGE = 0.05
_REMNANT_SCORE, _REMNANT_EXCESS = 1.0, 0.4
"""A picture above both, the second counted from the median, still shows a part of something."""
_WILD_SCORE, _WILD_EXCESS = 2.5, 1.7
_FEWEST_FRAMES_OF_A_LIGHT = 4
_UNSEEN_CHANGE = 0.7
"""Added to the copies' scores. A real scene also changes in small ways that no copy shows: a sheet of paper
shifts, a faint shadow passes."""
Frames = Sequence[np.ndarray]
"""Each (cells, channels). They are worked on one at a time, since all together would fill a small device."""


def _widened(frames: Frames) -> Iterator[np.ndarray]:
    return (frame.astype(np.float32) for frame in frames)


def _fit_metric(copies: Frames, originals: Frames) -> CellMetric:
    """From copies, and the view that each is to be compared with."""
    covariance = np.zeros((copies[0].shape[1],) * 2)
    for residuals in map(cell_residuals, _widened(copies), originals):
        covariance += residuals.T @ residuals / (len(residuals) * len(copies))
    covariance += np.diag(_SHRINKAGE * np.diag(covariance) + 1e-6 * np.trace(covariance) + 1e-12)
    whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T.astype(np.float32)
    offset, of_copies = 0.0, []
    for copy, view in zip(_widened(copies), originals, strict=True):
        whitened = cell_residuals(copy, view) @ whitening
        of_copies.append(np.vecdot(whitened, whitened))
        offset = max(offset, offset_energy(copy, view, whitening))
    energies = np.array(of_copies)
    # Something that passes through is not restlessness, and must not blind the cells on its way.
    passing = energies > _PASSING * np.median(energies, axis=0)
    energies = np.where(passing, np.median(energies, axis=0), energies)
    energy, worst = energies.mean(axis=0), np.quantile(energies, 0.97, axis=0)
    # A cell that is mostly calm but jumps under some alterations is judged by its jumps.
    energy = np.maximum(energy, worst / np.median(worst / (energy + 1e-12)).clip(1))
    texture = cell_texture(originals[0] @ whitening)
    slope = max(0.0, float(np.cov(texture, energy)[0, 1] / (texture.var() + 1e-12)))
    level = max(float(energy.mean() - slope * texture.mean()), 0.2 * float(energy.mean()), 1e-6)
    return CellMetric(
        whitening,
        level,
        slope,
        offset + 1e-6,
        np.maximum(energy / (level + slope * texture), 1).astype(np.float32),
        SceneLimits(),
    )


def _typical(frames: Frames) -> np.ndarray:
    """The median, which drops whatever only passes through."""
    view: np.ndarray = np.median(
        np.array(frames[:: 1 + len(frames) // 16], np.float32), axis=0, overwrite_input=True
    )
    return view


def _views(frames: Frames, metric: CellMetric) -> np.ndarray:
    """One for each light that the frames show."""
    views = [_typical(frames)]
    changes = []
    while True:
        view = metric.view(views[-1])
        changes.append([metric.overall_change(frame, view) for frame in _widened(frames)])
        least = np.min(changes, axis=0)
        if least.max() < _NEW_LIGHT or len(views) == _MOST_VIEWS:
            break
        views.append(frames[int(least.argmax())].astype(np.float32))
    # A frame or two in another light are more likely something large going by.
    is_common = np.bincount(np.argmin(changes, axis=0), minlength=len(views)) >= _FEWEST_FRAMES_OF_A_LIGHT
    nearest = np.argmin(np.array(changes)[is_common | ~is_common.any()], axis=0)
    lights = [np.flatnonzero(nearest == index) for index in np.unique(nearest)]
    return np.stack([_typical([frames[row] for row in light.tolist()]) for light in lights])


def background(samples: Samples, rows: np.ndarray, channels: int) -> SceneScorer:
    """From these rows of the samples."""
    recorded, copies = (
        [samples.vectors[row].reshape(-1, channels) for row in rows[samples.origins[rows] == origin]]
        for origin in (RECORDED, ALTERED)
    )
    recorded = recorded or copies
    metric = _fit_metric(copies, [_typical(recorded)] * len(copies))
    views = _views(recorded, metric)
    if len(views) > 1:
        fitted = [metric.view(view) for view in views]
        nearest = [min(fitted, key=partial(metric.overall_change, copy)).cells for copy in _widened(copies)]
        metric = _fit_metric(copies, nearest)
    view_labels = np.full(len(views), samples.labels[samples.origins == ALTERED][0])
    return SceneScorer(
        metric, views, view_labels, None, np.empty(0, int), np.empty(0, np.float32), _THING_ENERGY
    )


def _scored(scene: SceneScorer, samples: Samples, rows: np.ndarray) -> tuple[np.ndarray, ...]:
    """Scores and labels."""
    return tuple(
        map(np.concatenate, zip(*(scene.score(samples.vectors[[row]]) for row in rows), strict=True))
    )


def has_remnants(samples: Samples, channels: int) -> np.ndarray:
    """Which recorded pictures show more than the empty view. It takes a few altered copies to tell."""
    scene = background(samples, np.arange(len(samples)), channels)
    scores, _ = _scored(scene, samples, np.flatnonzero(samples.origins == RECORDED))
    remains: np.ndarray = scores > max(_REMNANT_SCORE, np.median(scores) + _REMNANT_EXCESS)
    return remains


def fit_view(samples: Samples, recipe: Recipe, channels: int) -> Fitted:
    def held_out_part(split: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, ...]:
        training, held = split
        return held, *_scored(background(samples, training, channels), samples, held)

    splits = list(training_and_held_out(samples, most_folds=5))
    rows, folds, scores, labels = gather(map_on_cores(held_out_part, splits, "Calibrating"))
    altered = samples.origins[rows] == ALTERED
    # What is left of a passer-by, or one wild copy, must not lift the threshold above all that could ever come.
    kept = scores < max(_WILD_SCORE, np.median(scores) + _WILD_EXCESS)
    held_out = HeldOut(rows[kept], folds[kept], (scores + _UNSEEN_CHANGE * altered)[kept], labels[kept])
    tail, grid = calibrate({0: held_out}, samples, recipe.alpha)
    refit = partial(background, samples, channels=channels)
    return Fitted(refit(np.arange(len(samples))), tail, None, held_out, grid, samples, refit=refit)


def without_doubt(fitted: Fitted, alpha: float) -> Fitted:
    """With a tail that is not widened where stretches of the recording differ, as slow traffic makes them.

    In a crowd the cells only propose things, and their looks decide. A wide tail would hide the crowd itself.
    """
    scores = fitted.held_out.scores
    tail, grid = fit_tail(scores, np.arange(len(scores)), alpha)
    return replace(fitted, tail=tail, grid=grid)
