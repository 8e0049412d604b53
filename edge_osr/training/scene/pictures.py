"""Samples a fixed camera's recordings, and turns them into cells of the empty view and of its altered copies."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations, islice, pairwise
from typing import NamedTuple

import numpy as np

from edge_osr.bundle.contents import ALTERED, LESSON, RECORDED, Samples
from edge_osr.bundle.embedder import Embedder
from edge_osr.errors import EdgeOsrError, TooLittleData
from edge_osr.frames import LOOK_S
from edge_osr.model.blobs import find_blobs, gap, widened
from edge_osr.model.changes import Change
from edge_osr.model.scene import SceneScorer
from edge_osr.sources.files.reading import is_video, probe, read_frames
from edge_osr.training.calibration.folds import FEWEST_HELD_OUT
from edge_osr.training.data.altered_copies import altered_copy
from edge_osr.training.data.dataset import STRETCHES, DataFile, assign_groups, read_each, stretches
from edge_osr.training.data.sampling import Sampled
from edge_osr.training.parallel import map_on_cores
from edge_osr.training.scene.emptying import empty
from edge_osr.training.scene.view import has_remnants

_MOST_PICTURES = 300
"""A picture and its cells take 240 kB, and a fixed view repeats itself."""
_OTHER_FILES, _OF_ANOTHER_FILE = 16, 6
"""Other classes' recordings are only searched for lights that `normal` lacks."""
_COPIES, _PILOT_COPIES = 200, 24
_MOST_ORIGINALS = 100
"""Pictures that are kept to make the copies from."""
_APART = 0.15
_RESTLESS_SHARE = 0.3
_SELDOM_EMPTY, _OFTEN_SEVERAL = 0.9, 0.2


class ViewPictures(NamedTuple):
    sampled: Sampled
    """Emptied. Those that could not be have the origin of a lesson, which keeps them out of the fit."""
    some_normal: list[np.ndarray]
    """As they were recorded."""


def _step_s(files: Sequence[DataFile]) -> float:
    seconds, slowest_s = 0.0, LOOK_S
    for file in (file for file in files if is_video(file.path)):
        with suppress(EdgeOsrError):
            info = probe(file.path)
            seconds, slowest_s = (
                seconds + (info.duration_s or 0.0),
                max(slowest_s, 1 / (info.rate_hz or np.inf)),
            )
    return slowest_s * max(1, int(np.ceil(seconds / slowest_s / _MOST_PICTURES)))


def sample_view(files: Sequence[DataFile], normal: str, label: int, embedder: Embedder) -> ViewPictures:
    """`label` is the index of the class `normal`, which need have no files."""
    own = [file for file in files if file.label == normal] or files
    others = [file for file in files if file.label != normal and own is not files]
    own, others = own[:: 1 + len(own) // _MOST_PICTURES], others[:: 1 + len(others) // _OTHER_FILES]
    step_s = _step_s(own)

    def read(file: DataFile) -> list[np.ndarray]:
        frames = read_frames(file.path, embedder.spec, every_s=step_s)
        found = [each.data for each in islice(frames, _OF_ANOTHER_FILE if file in others else None)]
        if not found:
            raise EdgeOsrError(f"{file.path}: holds no whole frame. Record it again, or remove it.")
        return found

    of_files = read_each([*own, *others], read, "Reading files")
    used, counts = list(of_files), [len(each) for each in of_files.values()]
    pictures = [picture for file in used for picture in of_files.pop(file)]
    if len(pictures) < FEWEST_HELD_OUT:
        raise TooLittleData(
            f"{files[0].path.parent}: too few samples: {len(pictures)}, where a bundle needs at least "
            f"{FEWEST_HELD_OUT}. Record more.",
            2 * FEWEST_HELD_OUT * step_s,
        )
    is_own = np.repeat([file not in others for file in used], counts)
    some_normal = [pictures[row] for row in np.flatnonzero(is_own)[:: 1 + is_own.sum() // 40]]
    rows = empty(pictures, is_own)
    stills = {file.label for file in used} - {file.label for file in used if is_video(file.path)}
    # Filled in place and never copied, since these and the pictures are most of a build's memory.
    vectors = np.zeros((len(pictures) + _COPIES, embedder.embed(pictures[:1]).shape[1]), np.float16)

    waiting = {row: pictures[row] for row in rows.tolist()}
    originals = {row: waiting[row] for row in rows[:: math.ceil(len(rows) / _MOST_ORIGINALS)].tolist()}
    count, pictures = len(pictures), []

    def embed(row: int) -> None:
        vectors[row] = embedder.embed([waiting.pop(row)])

    map_on_cores(embed, rows.tolist(), "Reading the view")
    samples = Samples(
        vectors=vectors[:count],
        labels=np.full(count, label),
        groups=assign_groups(used, counts, stills),
        recordings=np.repeat(np.arange(len(used)), counts),
        origins=np.full(count, LESSON, np.int8),
    )
    samples.origins[rows] = RECORDED
    channels = embedder.extractor.spec.cell_channels if embedder.extractor else 0
    pilot = _with_copies(samples, vectors[: len(samples) + _PILOT_COPIES], originals.copy(), embedder)
    samples.origins[rows[has_remnants(pilot, channels)]] = LESSON
    frame_step_s = step_s * any(is_video(file.path) for file in used)
    return ViewPictures(
        Sampled(_with_copies(samples, vectors, originals, embedder), used, frame_step_s), some_normal
    )


def without_vectors(samples: Samples) -> Samples:
    return replace(samples, vectors=np.zeros((len(samples), 0), np.float32))


def _with_copies(
    samples: Samples, vectors: np.ndarray, originals: dict[int, np.ndarray], embedder: Embedder
) -> Samples:
    """`vectors` begin with the samples' own. Copies of recorded ones fill the rest, each in its original's group.

    It uses up `originals`, so that the copies' cells can take their memory.
    """
    count = len(vectors) - len(samples)
    recorded = np.array([row for row in originals if samples.origins[row] == RECORDED] or [*originals])
    rows = recorded[np.arange(count) * len(recorded) // count]
    waiting = {index: originals[row] for index, row in enumerate(rows)}
    originals.clear()

    def embed_copy(index: int) -> None:
        copy = altered_copy(waiting.pop(index), np.random.default_rng([index, 0]))
        vectors[len(samples) + index] = embedder.embed([copy])

    map_on_cores(embed_copy, range(count), "Altering copies")
    groups = samples.groups[rows]
    if len(np.unique(groups)) < STRETCHES:
        groups = stretches(count, "altered")  # A picture or two: only the alterations can be held out.
    origins = np.full(count, ALTERED, np.int8)
    copies = Samples(np.zeros((count, 0)), samples.labels[rows], groups, np.arange(count), origins)
    return replace(without_vectors(samples).followed_by(copies), vectors=vectors)


def is_crowded(pictures: Sequence[np.ndarray], scene: SceneScorer, level: float, embedder: Embedder) -> bool:
    """Whether the view is hardly ever empty, or often shows several things at once."""
    scene_cells = (scene.metric.cells(embedder.embed([picture])[0]) for picture in pictures)
    blobs = [find_blobs(scene.compare(cells).contrast, level, is_crowded=True) for cells in scene_cells]
    several = [
        any(gap(one.box, other.box) > _APART for one, other in combinations(each, 2)) for each in blobs
    ]
    return bool(
        np.mean([bool(each) for each in blobs]) >= _SELDOM_EMPTY or np.mean(several) >= _OFTEN_SEVERAL
    )


def calm_places(pictures: Sequence[np.ndarray], scene: SceneScorer) -> np.ndarray:
    side = math.isqrt(len(scene.metric.restlessness)) - 1
    stirring = [Change(*pair, side).is_stirring() for pair in pairwise([*pictures, pictures[0]])]
    return ~widened(np.mean(stirring, axis=0) > _RESTLESS_SHARE, 2)
