"""Fits what is usual to all the recordings, and again without each of their parts."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from edge_osr.model.readings.memory import HOUR
from edge_osr.model.readings.signs import JOINT, UNSEEN, Signs
from edge_osr.model.readings.usual import Usual
from edge_osr.training.readings.channels import STRETCHES, Survey, stretch_edges
from edge_osr.training.readings.limits import Seen, fit_limits
from edge_osr.training.readings.signs import fit_signs

PARTS = 6
_FITTED_ROWS, _SAMPLED_ROWS, _ROWS_AT_ONCE = 12_000, 2000, 512
_MOST_RARE_STATES = 16
_DAYS_FOR_OWN_LIMITS = 10
"""From here on a day's false alert lies below the tops. How often it comes then depends on where the final tops
happen to lie, so parts are scored against those, and only the signs are fitted without them."""


class Part(NamedTuple):
    rows: slice
    usual: Usual
    """Fitted without them."""
    scores: np.ndarray


def fit_usual(states: np.ndarray, survey: Survey, step_s: float) -> tuple[Usual, list[Part]]:
    """The limits come from signs that were fitted without the rows that they are taken on, as in use."""
    count, channels = len(states), survey.channels
    scales = int(np.clip(np.count_nonzero(channels.spans * PARTS <= count), 2, 4))
    clocked_days = np.count_nonzero(states[:, HOUR, 0] >= 0) * step_s / 86_400
    is_plain = ~survey.is_far.any(axis=1)
    is_plain |= is_plain.mean() < 0.5
    edges, each = stretch_edges(count), STRETCHES // PARTS
    parts = [slice(*pair) for pair in pairwise(edges[::each])]

    def signs_without(part: slice) -> Signs:
        rows = np.flatnonzero(is_plain)
        rows = rows[(rows < part.start) | (rows >= part.stop)][:: 1 + count // _FITTED_ROWS]
        return fit_signs(states[rows], survey, scales, clocked_days)

    part_signs = [signs_without(part) for part in parts]
    stretches = [
        _seen(part_signs[stretch // each], states[start:end], 1 + count // _SAMPLED_ROWS)
        for stretch, (start, end) in enumerate(pairwise(edges))
    ]

    def usual_without(part: int | None, signs: Signs) -> Usual:
        kept = [seen for stretch, seen in enumerate(stretches) if stretch // each != part]
        seen = Seen(*map(np.concatenate, zip(*kept, strict=True)))
        usual = Usual(signs, fit_limits(signs.names, seen, survey, step_s))
        return _with_rare_states(usual, states, survey, slice(0, 0) if part is None else parts[part])

    whole, held = usual_without(None, signs_without(slice(0, 0))), []
    for number, (rows, signs) in enumerate(zip(parts, part_signs, strict=True)):
        usual = usual_without(number, signs)
        if count * step_s >= _DAYS_FOR_OWN_LIMITS * 86_400:
            usual = replace(usual, limits=whole.limits)
        scores = np.concatenate([usual.score(some)[0] for some in _pieces(states[rows])])
        held.append(Part(rows, usual, scores))
    return whole, held


def _pieces(states: np.ndarray) -> list[np.ndarray]:
    return np.split(states, range(_ROWS_AT_ONCE, len(states), _ROWS_AT_ONCE))


def _seen(signs: Signs, states: np.ndarray, stride: int) -> Seen:
    is_joint, maxima, sample, joint = [sign.aspect in JOINT for sign in signs.names], [], [], []
    for some in _pieces(states):
        seen = signs(some).astype(np.float32)
        seen[:, is_joint] = seen[:, is_joint].max(axis=2, keepdims=True)
        joint.append(np.maximum(seen[:, is_joint, 0], 0))
        seen[seen < UNSEEN / 2] = np.nan
        maxima.append(np.fmax.reduce(seen))
        sample.append(seen[::stride].copy())
    return Seen(np.fmax.reduce(maxima)[None], np.concatenate(sample), np.concatenate(joint))


def rare_occasions(survey: Survey) -> list[slice]:
    """Rows in which a channel is far from all that recurs, with those in which that lingers. The longest first."""
    rows, lingering = np.flatnonzero(survey.is_far.any(axis=1)), int(survey.channels.spans[3])
    lingering = min(lingering, len(survey.is_far) // STRETCHES * 2)
    runs = np.split(rows, np.flatnonzero(np.diff(rows) > lingering) + 1) if len(rows) else []
    return [
        slice(run[0], run[-1] + lingering) for run in sorted(runs, key=len, reverse=True)[:_MOST_RARE_STATES]
    ]


def _with_rare_states(usual: Usual, states: np.ndarray, survey: Survey, without: slice) -> Usual:
    """What was recorded only once sets no limit, but is known when it comes again."""
    for rows in rare_occasions(survey):
        if rows.stop <= without.start or rows.start >= without.stop:
            sizes = np.abs(states[rows, 0] - survey.channels.centre)
            least_peak = np.ma.median(np.ma.array(sizes, mask=~survey.is_far[rows]), axis=0).filled(0) / 2
            usual = usual.knowing(states[rows][:: 1 + len(sizes) // _SAMPLED_ROWS], 0, least_peak)
    return usual
