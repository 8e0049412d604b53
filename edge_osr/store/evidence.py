"""Gathers what is kept of an event, for its owner to look at and teach from."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

import numpy as np

from edge_osr.events.findings import Finding
from edge_osr.frames import Frame
from edge_osr.pipeline import Observation

MAX_VECTORS = 32
MAX_VECTOR_BYTES = 3_000_000
"""For one event. A fixed camera's vectors are large, and must not crowd out its pictures."""
MAX_CLIP_S = 10.0
_MAX_CLIP_WINDOWS = 64
_HALVED_ABOVE_BYTES = 64_000
_FLOAT16_RANGE = (1e-2, 6e4)
_LOOK_BACK_FRAMES = 32


class Sample(NamedTuple):
    offset_s: float
    p_value: float
    vector: np.ndarray

    @classmethod
    def of(cls, frame: Frame, finding: Finding) -> Sample:
        """A large vector is kept as float16: a lesson gains more from twice the frames than from more digits."""
        vector = finding.vector
        if vector.nbytes > _HALVED_ABOVE_BYTES:
            largest = np.abs(vector).max()
            if largest == 0 or _FLOAT16_RANGE[0] < largest < _FLOAT16_RANGE[1]:
                vector = vector.astype(np.float16)
        return cls(frame.offset_s, float(finding.p_value), vector)

    @property
    def most_kept(self) -> int:
        return min(MAX_VECTORS, max(MAX_VECTOR_BYTES // self.vector.nbytes, 3))


class Evidence(NamedTuple):
    strangest_frame: Frame
    windows: list[Frame]
    samples: list[Sample]
    skipped: list[Sample]
    """Frames that were not scored, each with its data for a vector."""


class _Spread:
    """Fewer than `most` of all the samples offered, evenly spread."""

    def __init__(self) -> None:
        self.samples: list[Sample] = []
        self._offered = 0
        self._stride = 1

    def offer(self, sample: Sample, most: int) -> None:
        if self._offered % self._stride == 0:
            self.samples.append(sample)
        self._offered += 1
        if len(self.samples) >= most:
            self.samples = self.samples[::2]
            self._stride *= 2


class Gathering:
    """A bounded, evenly spread sample of one open event."""

    def __init__(self, start_s: float) -> None:
        self._start_s = start_s
        self._windows: list[Frame] = []
        self._scored, self.skipped = _Spread(), _Spread()

    def offer_window(self, frame: Frame) -> None:
        first_s = self._windows[0].offset_s if self._windows else frame.offset_s
        is_inside = self._start_s <= frame.offset_s < first_s + MAX_CLIP_S
        is_row = len(frame.data) == 1  # Slow readings say most beside those that came before.
        if (is_inside or is_row) and len(self._windows) < _MAX_CLIP_WINDOWS:
            self._windows.append(frame)

    def offer_sample(self, sample: Sample) -> None:
        if sample.offset_s >= self._start_s:
            self._scored.offer(sample, sample.most_kept)

    def evidence(self, frame: Frame, finding: Finding, until_s: float) -> Evidence:
        """From any thread, with the event's strangest frame and finding."""
        strangest = Sample.of(frame, finding)
        others = [
            sample
            for sample in list(self._scored.samples)
            if strangest.offset_s != sample.offset_s <= until_s
            and sample.vector.shape == strangest.vector.shape  # A new bundle may bring a new extractor.
        ]
        skipped = [sample for sample in list(self.skipped.samples) if sample.offset_s <= until_s]
        room = min(len(skipped), strangest.most_kept - 1 - len(others))
        skipped = [skipped[index * len(skipped) // room] for index in range(room)]
        windows = [window for window in list(self._windows) if window.offset_s <= until_s]
        return Evidence(frame, windows, [strangest, *others], skipped)


class Gatherer:
    """Follows one source. It looks back a little, since an event is announced some frames after its first."""

    def __init__(self) -> None:
        self._recent_samples: deque[tuple[int, Sample]] = deque()
        self._recent_windows: deque[Frame] = deque(maxlen=_LOOK_BACK_FRAMES)
        self._open: dict[int, Gathering] = {}

    def see(self, seen: Observation) -> None:
        frame, recent = seen.frame, self._recent_samples
        if not frame.original and frame.data.ndim == 2:
            self._recent_windows.append(frame)
            for each in self._open.values():
                each.offer_window(frame)
        for finding in seen.flagged:
            gathering = self._open.get(finding.thing)
            if seen.reading.scored:
                recent.append((finding.thing, sample := Sample.of(frame, finding)))
                while len(recent) > sample.most_kept:
                    recent.popleft()
                if gathering:
                    gathering.offer_sample(sample)
            # The whole frame would teach any other things too.
            elif gathering and seen.reading.teaches and len(seen.flagged) == 1:
                gathering.skipped.offer(Sample(frame.offset_s, finding.p_value, frame.data), MAX_VECTORS)

    def start(self, thing: int, offset_s: float) -> Gathering:
        gathering = self._open[thing] = Gathering(offset_s)
        for frame in self._recent_windows:
            gathering.offer_window(frame)
        for owner, sample in self._recent_samples:
            if owner == thing:
                gathering.offer_sample(sample)
        return gathering

    def end(self, thing: int) -> Gathering | None:
        return self._open.pop(thing, None)
