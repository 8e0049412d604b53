"""The default method, with everything fitted again for each held-out part."""

from dataclasses import replace

import numpy as np

from edge_osr.bundle.contents import LESSON, Samples
from edge_osr.layout import Block
from edge_osr.model.conditioner import Conditioner
from edge_osr.model.named_class import SIGNS, ClassSigns, NamedClassScorer
from edge_osr.training.calibration.folds import balanced_subset, scale_setting_parts
from edge_osr.training.calibration.tail_fit import calibrate, gather
from edge_osr.training.calibration.usual import sets_the_scale, usual_vectors
from edge_osr.training.fitting import Fitted, HeldOut, Task
from edge_osr.training.methods.blending import fit_sum
from edge_osr.training.methods.kernel_ridge import fit_classes, fit_second_opinion
from edge_osr.training.methods.whitening import fit_whitening
from edge_osr.training.parallel import map_on_cores

_K = 8
"""From 2 to 25, it hardly matters."""
_FAR_GAIN = 6.0
"""With less, a gross change of one or two frames, such as a change of posture, raises no alert."""
_MOST_FITTED = 12_000
_VALUES_AT_ONCE = 20_000_000
"""Fits run side by side while they have no more than this together. Each value takes about 12 bytes."""
_VALUES_FOR_A_SCALE, _FEWEST_FOR_A_SCALE = 2_000_000, 400
_TOO_FAR = 10.0
"""A frame this many times further out than any usual one is not remembered: single precision cannot place it."""
_TOO_FAR_TAUGHT = 100.0
"""Further out, a lesson would blunt the kernels. Its cover still makes it known."""
_GROUPS_FOR_A_TREND = 10
"""With fewer, the next group may differ by more than more data mends."""
_LARGEST_FALL = np.log(2)
"""Making up for it at most doubles the false alarms."""


def _is_bounded(blocks: tuple[Block, ...]) -> bool:
    """Vectors that are compared by direction cannot lie far out."""
    return bool(blocks) and all(block.by_direction for block in blocks)


class _Fitter:
    """Fits the signs on any rows. What is usual is decided once, on all of them, so that every fit agrees on it."""

    def __init__(self, task: Task) -> None:
        self._samples = samples = task.samples
        self._class_count, self.k = task.class_count, task.recipe.k or _K
        rows = np.flatnonzero(sets_the_scale(samples))
        most = max(_FEWEST_FOR_A_SCALE, _VALUES_FOR_A_SCALE // samples.vectors.shape[1])
        self._scale_rows = rows[balanced_subset(samples.labels[rows], most)]
        some = samples.take(self._scale_rows)
        is_bounded = task.class_count > 1 and _is_bounded(task.blocks)
        self._usual = some.vectors if is_bounded else usual_vectors(some)
        self.blocks = task.blocks or self._blocks_for_ready_vectors()

    def fit(self, rows: np.ndarray, blocks: tuple[Block, ...] = (), most: int = _MOST_FITTED) -> ClassSigns:
        samples, blocks = self._samples, blocks or self.blocks
        is_own = np.isin(self._scale_rows, rows)
        usual, usual_labels = self._usual[is_own], samples.labels[self._scale_rows[is_own]]
        if len(usual) < 2:
            usual, usual_labels = samples.vectors[rows], samples.labels[rows]
        is_one_class = len(np.unique(usual_labels)) == 1
        conditioner = Conditioner.fit(usual, blocks, is_one_class)
        usual = conditioner(usual)

        rows = rows[balanced_subset(samples.labels[rows], most, samples.origins[rows] == LESSON)]
        share = len(rows) / min(len(samples), most)
        points, taught = conditioner(samples.vectors[rows]), samples.origins[rows] == LESSON
        limits = np.where(taught, _TOO_FAR_TAUGHT, _TOO_FAR) ** 2 * (np.vecdot(usual, usual).max() or np.inf)
        kept = np.vecdot(points, points) <= limits
        if not kept.all():
            points, rows, taught = points[kept], rows[kept], taught[kept]
        labels, index = np.unique(samples.labels[rows], return_inverse=True)
        whitening = second_opinion = None
        if not is_one_class:
            whitening = fit_whitening(points, index, usual, usual_labels, _is_bounded(blocks))
            plain, points = whitening(points)
            second_opinion = fit_second_opinion(plain, index, taught, share)
        placing, classes = fit_classes(points, index, taught, share, whitened=not is_one_class)
        return ClassSigns(conditioner, whitening, placing, second_opinion, _FAR_GAIN, classes, labels, self.k)

    def _blocks_for_ready_vectors(self) -> tuple[Block, ...]:
        """Columns in different units need standardising. Pixels and embeddings are better left as they are."""
        size, is_one_class = self._usual.shape[1], self._class_count == 1
        lengths = np.linalg.norm(self._samples.vectors[self._scale_rows], axis=1)
        is_embedding = size >= 128 and (self._usual.min() >= 0 or lengths.max() < 1.01 * lengths.min())
        plain = (Block(size, by_direction=bool(is_embedding and not is_one_class)),)
        standard = (Block(size, standardise=True),)
        if is_one_class:
            spreads = self._usual.std(axis=0)
            return standard if size < 128 or spreads.max() > 10 * np.median(spreads) > 0 else plain

        def left_out_error(blocks: tuple[Block, ...]) -> float:
            classes = self.fit(np.arange(len(self._samples)), blocks, most=600).classes
            targets = zip(classes, np.eye(len(classes)), strict=True)
            return float(
                np.mean(np.vstack([own.places + own.middle - target for own, target in targets]) ** 2)
            )

        return standard if left_out_error(standard) < 0.95 * left_out_error(plain) else plain


def _without_two_parts(samples: Samples, splits: list[tuple[np.ndarray, np.ndarray]]) -> list[np.ndarray]:
    """The rows of one more fit, where they can show how scores depend on the amount of data."""
    if len(splits) < 2 or len(np.unique(samples.groups)) < _GROUPS_FOR_A_TREND:
        return []
    rows = np.intersect1d(splits[0][0], splits[1][0])
    is_like_the_others = np.isin(samples.labels, samples.labels[rows]).all() and len(rows) > len(samples) / 2
    return [rows] if is_like_the_others and len(rows) < len(splits[0][0]) else []


def _fall_with_more_data(falls: np.ndarray, fewest: int, fewer: int, count: int) -> float:
    """How much lower scores are with all `count` samples, given their `falls` from `fewest` samples to `fewer`.

    They fall evenly with the logarithm of the count. Left alone, the final fit would flag less than was asked.
    """
    fall = np.median(falls) * np.log(count / fewer) / np.log(fewer / fewest)
    return float(np.clip(fall, 0, _LARGEST_FALL))


def fit(task: Task) -> Fitted:
    samples = task.samples
    splits, fitter = scale_setting_parts(samples, task.overlap), _Fitter(task)
    smaller = _without_two_parts(samples, splits)
    trainings = [np.arange(len(samples)), *(training for training, _ in splits), *smaller]
    at_once = max(1, _VALUES_AT_ONCE // samples.vectors[:_MOST_FITTED].size)
    final, *others = map_on_cores(fitter.fit, trainings, "Calibrating", at_once)
    parts = [(held, *other(samples.vectors[held])) for other, (_, held) in zip(others, splits, strict=False)]
    rows, folds, signs, labels = gather(parts)
    truth = samples.labels[rows]
    is_bounded = truth.min() < truth.max() and _is_bounded(fitter.blocks)
    total = fit_sum(signs, truth, samples.groups[rows], task.class_count, is_bounded)
    held_out = HeldOut(rows, folds, total(signs, labels), labels)
    tail, grid = calibrate({fitter.k: held_out}, samples, task.recipe.alpha)

    def refit(training: np.ndarray) -> NamedClassScorer:
        done = (fit for fit, own in zip(others, trainings[1:], strict=True) if np.array_equal(own, training))
        return NamedClassScorer(next(done, None) or fitter.fit(training), total)

    fall = 0.0
    if smaller:
        falls = (others[-1](samples.vectors[rows[folds < 2]])[0] - signs[folds < 2]) @ total.weights
        fall = _fall_with_more_data(falls, len(smaller[0]), len(splits[0][0]), len(samples))
    scorer = NamedClassScorer(final, replace(total, offsets=total.offsets - fall))
    details = {"weights": dict(zip(SIGNS, total.weights.tolist(), strict=True))}
    return Fitted(scorer, tail, fitter.k, held_out, grid, samples, details=details, refit=refit)
