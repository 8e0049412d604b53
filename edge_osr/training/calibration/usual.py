"""Tells what recurs from what was seen once. Only what recurs may set a scale.

A door that stood open once, one wild reading or one odd recording would otherwise widen a spread, the tail or
the level of events, and hide all that comes later.
"""

import numpy as np
import scipy

from edge_osr.bundle.contents import ALTERED, LESSON, Samples

RARE = 0.01
"""A size that fewer frames reach is no part of the usual range."""
FAR = 2.0
"""A score is odd at this many times the usual range, and doubt widens a tail by no more."""
_GLITCH_FRAMES = 4
"""In little data, this many frames are rare too: overlapping windows show one glitch more than once."""
_AMONG_FEW = 0.19
"""An occasion with more of the frames is one of five or fewer, and may well stand apart from the others."""
_WIDER = 1.25
"""An entry's odd values are left out where they would widen its spread by more."""
_STILL = 0.1
"""Recordings are as good as one picture where they vary by less than this share of what their copies do."""
_FEWEST_PICTURES = 50


def usual_range(sizes: np.ndarray, groups: np.ndarray, rare: float = RARE) -> tuple[np.ndarray, np.ndarray]:
    """For sizes (n, d) of 0 or more: how far each column usually goes (d,), and its worst occasion (n, d).

    The range leaves out that occasion, and then the `rare` largest of the rest. An occasion is any run of rows
    as long as the largest group, so it may straddle two stretches of time, and at most a third of all.
    """
    count = len(sizes)
    _, first, index, lengths = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    order, length = np.argsort(first[index], kind="stable"), min(lengths.max(), count // 3)
    skipped = max(int(rare * count), min(_GLITCH_FRAMES, count // 10))
    # Clipped, so that a glitch does not draw the choice away from a long odd stretch.
    weights = np.minimum(sizes[order], np.sort(sizes, axis=0)[-1 - skipped], dtype=np.float64) ** 2
    totals = np.cumsum(np.vstack([np.zeros(sizes.shape[1]), weights]), axis=0)
    start = (totals[length:] - totals[: count + 1 - length]).argmax(axis=0)
    place = np.argsort(order)[:, None]
    is_worst = (start <= place) & (place < start + length)
    return np.sort(np.where(is_worst, 0, sizes), axis=0)[-1 - skipped], is_worst


def usual_scores(scores: np.ndarray, groups: np.ndarray, rare: float = RARE) -> tuple[np.ndarray, np.ndarray]:
    """The scores, with odd ones lowered to where odd begins, and which of them to keep.

    Odd scores count as false alarms, but their size does not. Where the worst occasion has more than is rare,
    they are a state that was seen once, and go. So does an occasion that lies mostly beyond what the rest foresee.
    """
    middle = np.median(scores)
    reach, is_worst = usual_range(np.maximum(scores - middle, 0)[:, None], groups, rare)
    rest = ~is_worst[:, 0]
    count = independent_count(np.minimum(scores, middle + reach[0])[rest], groups[rest])
    foreseen = doubt(count) * reach[0]
    limit, is_beyond = middle + FAR * foreseen, ~rest & (scores > middle + foreseen)
    stands_apart = is_beyond.sum() > np.sum(~rest) / 2 and np.mean(~rest) < _AMONG_FEW
    once = is_beyond if stands_apart else ~rest & (scores > limit)
    return np.minimum(scores, limit), ~once | (once.mean() <= rare)


def usual_vectors(samples: Samples) -> np.ndarray:
    """The vectors to fit a scale on: an entry's odd values are replaced by their class's median."""
    vectors, without = samples.vectors, samples.vectors.copy()
    is_usual = np.empty(vectors.shape, bool)
    for label in np.unique(samples.labels):
        rows = samples.labels == label
        middle = np.median(vectors[rows], axis=0)
        sizes = np.abs(vectors[rows] - middle)
        is_usual[rows] = sizes <= usual_range(sizes, samples.groups[rows])[0]
        without[rows] = np.where(is_usual[rows], vectors[rows], middle)
    spreads = vectors.std(axis=0, dtype=np.float64, where=is_usual)
    # An entry that is otherwise constant has no other scale.
    is_widened = (vectors.std(axis=0, dtype=np.float64) > _WIDER * spreads) & (spreads > 0)
    return np.where(is_widened, without, vectors)


def sets_the_scale(samples: Samples) -> np.ndarray:
    """Which samples may. The others are only remembered.

    Lessons lie far out. Altered copies stand in for other moments only where the recordings show none.
    """
    counts: np.ndarray = samples.origins != LESSON
    for label in np.unique(samples.labels[samples.origins == ALTERED]):
        own = counts & (samples.labels == label)
        copies, recorded = own & (samples.origins == ALTERED), own & (samples.origins != ALTERED)
        if recorded.sum() >= _FEWEST_PICTURES:
            varies = samples.vectors[recorded].var(axis=0) > _STILL * samples.vectors[copies].var(axis=0)
            counts[copies] = varies.mean() < 0.5
    return counts


def independent_count(values: np.ndarray, groups: np.ndarray) -> float:
    """How many independent values these are worth, when a group's move together (Kish's design effect)."""
    deviations = values - values.mean()
    totals = np.bincount(np.unique(groups, return_inverse=True)[1], deviations)
    if len(totals) < 2 or not totals.any():
        return len(values)
    effect = totals @ totals / (deviations @ deviations) * len(totals) / (len(totals) - 1)
    return float(np.clip(len(values) / effect, len(totals), len(values)))


def doubt(count: float) -> float:
    """How much further a new value may lie than `count` independent ones suggest: Student's prediction limit."""
    widening = scipy.special.stdtrit(max(count - 1, 1), RARE) / scipy.special.ndtri(RARE)
    return float(min(FAR, widening * np.sqrt(1 + 1 / count)))
