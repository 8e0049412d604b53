"""Sets how far each known look reaches: as far as other visits of its kind lay from it, and no further."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edge_osr.bundle.contents import Samples
from edge_osr.model.blobs import place_centres
from edge_osr.model.graph_search import Graph
from edge_osr.model.kinds import BOX, PACE, Kinds, Pace, box_gaps, unit_looks
from edge_osr.model.tail import Tail
from edge_osr.readers.scene.glances import GLANCES_KEPT
from edge_osr.readers.scene.likeness import SAME_THING, UNRELATED
from edge_osr.training.calibration.folds import balanced_subset
from edge_osr.training.calibration.tail_fit import fit_tail
from edge_osr.training.scene.finding import Thing

ENOUGH_VISITS = 8
"""To fit a tail to, and to say where and how fast traffic goes."""
_FARTHEST = 0.66
"""Nine in ten things of other kinds lie further than this from a class. A look that reached them would be deaf."""
_LEAST_IN_A_CROWD = 0.48
"""Two strangers lie about this far apart, and a crowd keeps forming groups that no short recording showed."""
_SPREAD = 0.04
"""Of the tail, where there are too few visits to fit one: about what roads and yards gave."""
_WIDEST_SPREAD = 0.05
"""Distances end at 1. A few scraps of things would widen the tail until nothing could lie far out in it."""
_NEAR_COPY = 0.08
_MOST_RECORDED, _MOST_TAUGHT, _MOST_OF_A_VISIT = 800, 800, 16
_LANE_WEIGHT = 0.5
_VOTE_WIDTH = 0.1
_SLOWEST = -1.0
_LEAST_HURRY = 0.3
"""People differ by this log ratio in their pace, even if those in the recordings did not."""
_ASSUMED_TAIL = Tail(0.0, 0.5, 0.0, _SPREAD, np.linspace(-5 * _SPREAD, 0, 26), np.linspace(1, 0.5, 26))


def _distinct(looks: np.ndarray, visits: np.ndarray) -> np.ndarray:
    """The rows of each visit that add to those before them."""
    kept = []
    for visit in np.unique(visits):
        rows: list[int] = []
        for row in np.flatnonzero(visits == visit).tolist():
            if not rows or 1 - (looks[rows] @ looks[row]).max() > _NEAR_COPY:
                rows.append(row)
        kept += rows[:: 1 + (len(rows) - 1) // _MOST_OF_A_VISIT]
    return np.sort(kept)


def _reaches_of_few(looks: np.ndarray, labels: np.ndarray, visits: np.ndarray) -> np.ndarray:
    """One visit covers its own thing. With related visits of its class, it covers what lies as far as they do."""
    reaches, distances = np.full(len(looks), SAME_THING), 1 - looks @ looks.T
    members = [np.flatnonzero(visits == visit) for visit in np.unique(visits)]
    for own in members:
        to_others = distances[own]
        others = [each for each in members if each is not own and labels[each[0]] == labels[own[0]]]
        gaps = np.array([np.median(to_others[:, each].min(axis=1)) for each in others])
        if len(related := gaps[gaps < UNRELATED]):
            margin = _ASSUMED_TAIL.score_at(0.01) * len(related) / (len(related) + 1)
            reaches[own] = np.clip(related.min() + margin, SAME_THING, UNRELATED)
    return reaches


def _running(distances: np.ndarray, thing: Thing) -> np.ndarray:
    clarities, window = np.array([glance.clarity for glance in thing.glances]), np.ones(GLANCES_KEPT)
    means = np.convolve(distances * clarities, window) / np.convolve(clarities, window)
    return means[: len(distances)]


def _graph(looks: np.ndarray) -> Graph:
    graph = Graph.build(looks)
    graph.index.set_ef(64)
    return graph


def fit_kinds(things: Sequence[Thing], normal: int, is_crowded: bool, alpha: float) -> Kinds | None:
    if not things:
        return None
    of_things = [thing.vectors for thing in things]
    counts, vectors = [len(each) for each in of_things], np.concatenate(of_things)
    labels, visits = (
        np.repeat([getattr(each, name) for each in things], counts) for name in ("label", "visit")
    )
    looks, boxes = unit_looks(vectors), vectors[:, BOX]
    kept = _distinct(looks, visits)
    kept = kept[balanced_subset(labels[kept], _MOST_RECORDED)]
    is_many = np.array(
        [len(np.unique(visits[kept][labels[kept] == each])) for each in range(labels.max() + 1)]
    )
    is_many = (is_many >= ENOUGH_VISITS)[labels]
    is_traffic = is_many & (labels == normal)
    lanes = kept[is_traffic[kept]]

    held_out, medians = np.zeros(len(looks)), np.zeros(len(looks))
    for visit in np.unique(visits[is_many]):
        own = visits == visit
        others = kept[(visits[kept] != visit) & (labels[kept] == labels[own][0])]
        held_out[own] = 1 - (looks[own] @ looks[others].T).max(axis=1)
        if is_traffic[own][0]:
            held_out[own] += _LANE_WEIGHT * box_gaps(boxes[own], boxes[others]).min(axis=1)
    # As on the device, a thing is judged by its last few glances together.
    of_each = np.split(held_out, np.cumsum(counts)[:-1])
    held_out = np.concatenate([_running(*pair) for pair in zip(of_each, things, strict=True)])
    for label in np.unique(labels[is_many]):
        medians[labels == label] = np.median(held_out[labels == label])
    tail = (
        fit_tail((held_out - medians)[is_many], visits[is_many], alpha)[0] if is_many.any() else _ASSUMED_TAIL
    )
    tail = replace(tail, gamma=0.0, sigma=min(tail.sigma / (1 - tail.gamma), _WIDEST_SPREAD))
    limit = tail.score_at(alpha)
    reaches, few = (medians[kept] + limit).clip(SAME_THING, _FARTHEST), ~is_many[kept]
    reaches[few] = _reaches_of_few(looks[kept][few], labels[kept][few], visits[kept][few])
    reaches[is_traffic[kept] & is_crowded] = reaches[is_traffic[kept] & is_crowded].clip(_LEAST_IN_A_CROWD)
    # A few seconds of a busy road are meant as traffic, not as those very cars.
    reaches[few & (labels[kept] == normal) & is_crowded] = UNRELATED
    known = _graph(looks[kept]), labels[kept], visits[kept], reaches - limit, np.zeros(len(kept))
    return Kinds(*known, boxes[lanes], is_traffic[kept], tail, limit, _LANE_WEIGHT, _VOTE_WIDTH)


def with_taught(kinds: Kinds | None, pace: Pace | None, taught: Samples, alpha: float) -> Kinds:
    """Each of its recordings is a visit. Lessons were picked for being strange, so they never stretch the tail."""
    looks, labels = unit_looks(taught.vectors), taught.labels
    first = 0 if kinds is None else min(0, int(kinds.visits.min()))
    visits = first - 1 - np.unique(taught.recordings, return_inverse=True)[1]
    paces = np.zeros(len(looks))
    for visit in np.unique(visits) if pace else ():
        assert pace
        paces[visits == visit] = max(
            0.0, taught.vectors[visits == visit, PACE].max() - pace.tail.score_at(0.2)
        )
    columns = [looks, labels, visits, np.zeros(len(looks)), paces, np.zeros(len(looks), bool)]
    columns = [column[_distinct(looks, visits)] for column in columns]
    if kinds:
        earlier = [kinds.looks.index.get_items(np.arange(kinds.looks.size)), kinds.labels, kinds.visits]
        earlier += [kinds.usual, kinds.paces, kinds.is_traffic]
        columns = [np.concatenate(pair) for pair in zip(earlier, columns, strict=True)]
    # Fifty lessons on one van must not push out the one on a fox.
    lessons = np.flatnonzero(columns[2] < 0)
    rows = np.append(
        np.flatnonzero(columns[2] >= 0), lessons[_most_varied(columns[0][lessons], _MOST_TAUGHT)]
    )
    looks, labels, visits, usual, paces, is_traffic = (column[rows] for column in columns)
    tail, limit = (kinds.tail, kinds.limit) if kinds else (_ASSUMED_TAIL, _ASSUMED_TAIL.score_at(alpha))
    usual[visits < 0] = _reaches_of_few(looks[visits < 0], labels[visits < 0], visits[visits < 0]) - limit
    lanes = kinds.lane_boxes if kinds else np.zeros((0, 4), np.float32)
    return Kinds(
        _graph(looks), labels, visits, usual, paces, lanes, is_traffic, tail, limit, _LANE_WEIGHT, _VOTE_WIDTH
    )


def _most_varied(looks: np.ndarray, count: int) -> np.ndarray:
    """Rising rows, picked each as the furthest from those before."""
    if len(looks) <= count:
        return np.arange(len(looks))
    rows, likeness = [], np.full(len(looks), -1.0)
    for _ in range(count):
        rows.append(int(likeness.argmin()))
        likeness = np.maximum(likeness, looks @ looks[rows[-1]])
    return np.unique(rows)


def pace_scores(pace: Pace, thing: Thing) -> np.ndarray:
    """One for each picture of it."""
    scores: np.ndarray = pace.scores(np.transpose([each.speeds for each in thing.seen])).max(axis=0)
    return scores


def fit_pace(traffic: Sequence[Thing], alpha: float) -> Pace | None:
    moving = [thing for thing in traffic if any(each.speeds.any() for each in thing.seen)]
    if len({thing.visit for thing in moving}) < ENOUGH_VISITS:
        return None
    speeds = np.array([each.speeds for thing in moving for each in thing.seen if each.speeds.any()])
    heights, fastest = place_centres(speeds.shape[1])[speeds.argmax(axis=1)], np.log(speeds.max(axis=1))
    ends = np.quantile(heights, [0.02, 0.98])
    # Drawn towards no slope where the traffic keeps to a narrow band.
    slope = max(0.0, np.cov(heights, fastest)[0, 1] / (heights.var() + 0.1**2))
    log_speeds = np.median(fastest - slope * heights) + slope * ends
    pace = Pace(ends, log_speeds, _ASSUMED_TAIL, _SLOWEST)
    scores = np.concatenate([pace_scores(pace, thing) for thing in moving])
    visits = np.repeat([thing.visit for thing in moving], [len(thing.seen) for thing in moving])
    tail = fit_tail(scores[scores > _SLOWEST], visits[scores > _SLOWEST], alpha)[0]
    slack = max(0.0, _LEAST_HURRY - tail.score_at(alpha))
    return replace(pace, tail=replace(tail, threshold=tail.threshold + slack, steps=tail.steps + slack))
