"""Finds places in the recordings that a bundle like the final one has not seen."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from edge_osr.bundle.contents import RECORDED, Bundle
from edge_osr.frames import LOOK_S, Frame, FrameSpec
from edge_osr.sources.files.reading import read_frames
from edge_osr.training.calibration.folds import training_and_held_out
from edge_osr.training.data.sampling import Sampled
from edge_osr.training.fitting import Fitted

_ENOUGH_GROUPS, _MOST_TRIALS = 10, 5
_FEWEST_FRAMES = 4
_LONGEST_SIDE = 960


class Stretch(NamedTuple):
    path: Path
    from_s: float
    to_s: float
    """The offset of its last frame."""


class Trial(NamedTuple):
    bundle: Bundle
    """With the final tail and levels, but fitted without the stretches."""
    unseen: Sequence[Stretch]
    lead_s: float = 0.0
    """How much its reader must have read before a change begins."""


class Place(NamedTuple):
    trial: int
    path: Path
    from_s: float
    to_s: float


def held_out_trials(bundle: Bundle, fitted: Fitted, sampled: Sampled) -> list[Trial]:
    """A part after another, until they hold enough groups."""
    samples, spec = fitted.samples, bundle.frames
    trials: list[Trial] = []
    groups = 0
    for training, held in training_and_held_out(samples, (spec.window - 1) // spec.hop if spec.window else 0):
        if len(held := held[samples.origins[held] == RECORDED]):
            scorer = fitted.refit(training) if fitted.refit else bundle.scorer
            trials.append(Trial(replace(bundle, scorer=scorer), stretches_of(held, sampled)))
            groups += len(np.unique(samples.groups[held]))
        if groups >= _ENOUGH_GROUPS or len(trials) == _MOST_TRIALS:
            break
    return trials


def stretches_of(rows: np.ndarray, sampled: Sampled) -> list[Stretch]:
    """Of rising rows of recorded samples."""
    recordings, step_s = sampled.samples.recordings, sampled.frame_step_s or 1.0
    numbers = rows - np.searchsorted(recordings, recordings[rows])
    offsets_s = numbers * step_s
    for index, file in enumerate(sampled.files if sampled.offsets_s else ()):
        own = recordings[rows] == index
        offsets_s[own] = sampled.offsets_s[file][numbers[own]]
    is_break = (np.diff(rows) > 1) | (np.diff(recordings[rows]) != 0) | (np.diff(offsets_s) > 1.5 * step_s)
    breaks = np.flatnonzero(is_break) + 1
    return [
        Stretch(sampled.files[recordings[rows[run[0]]]].path, offsets_s[run[0]], offsets_s[run[-1]])
        for run in np.split(np.arange(len(rows)), breaks)
    ]


def spread_places(trials: Sequence[Trial], count: int, lasts_s: float) -> list[Place]:
    """Evenly over the unseen time, in which a lone picture counts as a moment."""
    stretches = [(index, each) for index, trial in enumerate(trials) for each in trial.unseen]
    lengths_s = np.array([each.to_s - each.from_s + LOOK_S for _, each in stretches])
    ends_s, places = np.cumsum(lengths_s), []
    for at_s in (np.arange(count) + 0.5) / count * ends_s[-1]:
        which = int(np.searchsorted(ends_s, at_s))
        index, (path, from_s, to_s) = stretches[which]
        spare_s = max(to_s - from_s - trials[index].lead_s - lasts_s, 0)
        places.append(
            Place(index, path, from_s + spare_s * (1 - (ends_s[which] - at_s) / lengths_s[which]), to_s)
        )
    return sorted(set(places), key=lambda place: (place.path, place.from_s))


def read_places(
    places: Sequence[Place], spec: FrameSpec, span_s: float, rate_hz: float | None
) -> Iterator[tuple[Place, list[Frame]]]:
    """Each file is read once, and only as far as is needed. Even a slow source gives a few frames."""
    for path, of_file in groupby(places, key=lambda place: place.path):
        found: dict[Place, list[Frame]] = {place: [] for place in of_file}
        waiting = list(found)
        for frame in read_frames(path, spec, rate_hz=rate_hz, every_s=LOOK_S, on_bad_row=lambda: None):
            at_s = frame.offset_s
            waiting = [
                place
                for place in waiting
                if not found[place]
                or (
                    at_s <= place.to_s + 1e-6
                    and (at_s <= place.from_s + span_s or len(found[place]) < _FEWEST_FRAMES)
                )
            ]
            if not waiting:
                break
            if at_s >= waiting[0].from_s - 1e-6:
                frame = _light(frame, spec)
                for place in (place for place in waiting if at_s >= place.from_s - 1e-6):
                    found[place].append(frame)
        for place, frames in found.items():
            if frames:
                yield place, _held(frames) if frames[0].original and not frames[0].still else frames


def _held(frames: list[Frame]) -> list[Frame]:
    """The last picture stays, where a short clip has too few for anything to outlast a glitch."""
    last, missing = frames[-1], range(1, _FEWEST_FRAMES - len(frames) + 1)
    return [*frames, *(replace(last, offset_s=last.offset_s + step * LOOK_S) for step in missing)]


def _light(frame: Frame, spec: FrameSpec) -> Frame:
    """With its picture no larger than evidence is, since a few dozen are held at once."""
    if not frame.original:
        return frame
    picture = Image.fromarray(frame.original())
    if max(picture.size) <= _LONGEST_SIDE and not spec.roi:
        return frame  # As it was decoded, it takes half as much.
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    pixels = np.asarray(picture)
    return replace(frame, original=lambda: pixels)
