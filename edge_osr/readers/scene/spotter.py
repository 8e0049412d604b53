"""Finds the things in a fixed camera's pictures, follows them, and describes each a few times a visit."""

import math
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from edge_osr.bundle.embedder import Embedder
from edge_osr.features.extractor import PiecedNetwork
from edge_osr.frames import Frame
from edge_osr.model.blobs import find_blobs, widened
from edge_osr.model.changes import Change
from edge_osr.model.kinds import Sight
from edge_osr.model.motion import Motion
from edge_osr.model.outline import block_means
from edge_osr.model.scene import Comparison
from edge_osr.readers.scene.glances import add_glance, cut_out, wants_glance
from edge_osr.readers.scene.memory import SceneMemory
from edge_osr.readers.scene.tracks import Glance, Track, Tracks, places_of

_SOLID_LOOKS = 3
_PASSING_LIGHT_S = 5.0
"""Headlights are gone by then, and a new light over the whole view has been learned."""
_ENTERING_S = 2.0
_QUIET_S = 1.0
_TRACE_CONTRAST = 3.0
"""In levels: what a trace counts as."""
_networks: WeakKeyDictionary[Embedder, PiecedNetwork] = WeakKeyDictionary()


class Spotted(NamedTuple):
    vector: np.ndarray
    compared: Comparison
    tracks: list[Track]
    """All that stands out."""
    things: list[Track]
    """Those that can be judged: not rain, not a beam of light, and not still coming into view."""
    speeds: np.ndarray | None


@dataclass
class _Empty:
    """The latest picture with nothing in it."""

    picture: np.ndarray | None = None
    quiet_since_s: float = math.inf
    trail: np.ndarray | None = None
    """Where strange things have been since."""
    has_traces: bool = False


class Spotter:
    def __init__(self, sight: Sight | None, memory: SceneMemory, embedder: Embedder, tracks: Tracks) -> None:
        self._sight, self._memory, self._embedder, self.tracks = sight, memory, embedder, tracks
        self.motion = Motion() if sight and sight.pace else None
        self.waits_for_whole = bool(sight and sight.kinds)
        """A part of a known thing looks unknown."""
        self._empty = _Empty()
        self._previous: np.ndarray | None = None

    def learns(self, motion: Motion | None) -> None:
        """Cut things out as it will once it knows them."""
        self.motion, self.waits_for_whole = motion, True

    def take_over(self, other: "Spotter") -> None:
        other.tracks.is_crowded = self.tracks.is_crowded
        self.tracks, self._empty = other.tracks, other._empty

    def forget_the_empty_view(self) -> None:
        self._empty = _Empty()

    def spot(self, frame: Frame) -> Spotted:
        vector = self._embedder.embed([frame.data])[0]
        compared = self._memory.compare(vector)
        compares_pixels = self._sight and not frame.still and not self.tracks.is_crowded
        empty, change = self._empty.picture if compares_pixels else None, None
        contrast, level = compared.contrast, self._memory.level
        if empty is not None and (contrast.max() > level or self._empty.trail is not None):
            change = Change(frame.data, empty, len(contrast))
            contrast = self._with_traces(contrast, change)
        tracks = self.tracks.follow(find_blobs(contrast, level, self.tracks.is_crowded), frame.offset_s)
        things = [each for each in tracks if self._is_solid(each, change, frame)]
        things = [each for each in things if not self._is_entering(each, frame)]
        self._glance(frame, things)
        self._note_empty(frame, tracks)
        speeds = None
        if self.motion:
            places = places_of(tracks) if tracks and not frame.still else np.zeros(contrast.shape, bool)
            speeds = self.motion.speeds(frame.data, frame.offset_s, places)
        self._previous = frame.data
        return Spotted(vector, compared, tracks, things, speeds)

    def note_strange(self, tracks: list[Track]) -> None:
        if tracks:
            trail = self._empty.trail
            self._empty.trail = places_of(tracks) | (False if trail is None else trail)

    def _with_traces(self, contrast: np.ndarray, change: Change) -> np.ndarray:
        """Where a stranger has just been, a faint change is no chance: glass on a pale shelf has been taken."""
        assert self._sight
        empty, level = self._empty, self._memory.level
        if empty.trail is None or (not empty.has_traces and (contrast[empty.trail] > level).any()):
            return contrast
        traces = change.traces(widened(empty.trail, 2) & (contrast > 0) & self._sight.is_calm)
        empty.has_traces = bool((traces & (contrast <= level)).any())
        empty.trail = empty.trail | traces
        return np.maximum(contrast, _TRACE_CONTRAST * level * traces)

    def _note_empty(self, frame: Frame, tracks: list[Track]) -> None:
        empty = self._empty
        empty.quiet_since_s = math.inf if tracks else min(empty.quiet_since_s, frame.offset_s)
        if not tracks and (empty.picture is None or frame.offset_s - empty.quiet_since_s >= _QUIET_S):
            # The one before, since something may be about to stand out in this one.
            is_led = frame.offset_s > empty.quiet_since_s and self._previous is not None
            empty.picture, empty.trail = self._previous if is_led else frame.data, None

    def _is_solid(self, track: Track, change: Change | None, frame: Frame) -> bool:
        if change is None or track.solid_looks >= _SOLID_LOOKS:
            return True
        if not change.is_only_light(track.blob.places):
            track.solid_looks += 1
            return True
        track.solid_looks = 0
        if change.is_rain(track.blob.places) and self._has_stirred(frame.data):
            track.stirred_s = frame.offset_s
        if frame.offset_s - (track.stirred_s or track.born_s) > _PASSING_LIGHT_S:
            track.solid_looks = _SOLID_LOOKS
        return track.solid_looks > 0

    def _has_stirred(self, picture: np.ndarray) -> bool:
        """Whether it differs from the last picture half as much as from the empty one. A stick does not."""
        assert self._previous is not None
        assert self._empty.picture is not None
        now = block_means(picture)
        recent, lasting = (
            np.abs(now - block_means(each)).max() for each in (self._previous, self._empty.picture)
        )
        return bool(2 * recent > lasting)

    def _is_entering(self, track: Track, frame: Frame) -> bool:
        is_new = self.waits_for_whole and not frame.still and not track.glances and track.age_s < _ENTERING_S
        return is_new and track.blob.is_cut_off and track.is_growing

    def _glance(self, frame: Frame, things: list[Track]) -> None:
        is_crowded, things = self.tracks.is_crowded, [each for each in things if not each.blob.is_view]
        due = [each for each in things if frame.still or wants_glance(each, is_crowded)]
        if not due or not self._sight or not self._embedder.extractor:
            return
        if (network := _networks.get(self._embedder)) is None:  # A view that stays quiet never loads it.
            first = self._embedder.extractor
            network = PiecedNetwork(self._sight.network, first.threads, first.providers)
            _networks[self._embedder] = network
        pixels = frame.original() if frame.original else frame.data
        for track in due:
            look = self._sight.look(network(cut_out(pixels, track.blob.box, self._sight.side)[None])[0])
            vector = np.concatenate([look, track.blob.box, [0]], dtype=np.float32)
            if frame.still:
                track.glances = []
            add_glance(track, Glance(vector, frame.offset_s, track.clarity), is_crowded)
