"""A fixed camera: a finding for each thing that stands out from the view or, with none, for the view."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from edge_osr.bundle.contents import Bundle
from edge_osr.bundle.embedder import Embedder
from edge_osr.concealing import within
from edge_osr.events.findings import Reading
from edge_osr.events.levels import Thresholds
from edge_osr.frames import LOOK_S, Frame
from edge_osr.model.graph_search import Graph
from edge_osr.model.kinds import Kinds, Layer, Namer, Pace, Sight
from edge_osr.model.scene import CellMetric, SceneLimits, SceneScorer
from edge_osr.readers.gate import FOLLOWING_S, ChangeGate
from edge_osr.readers.likeness import Look
from edge_osr.readers.reader import Reader, WatchRules
from edge_osr.readers.scene.judging import Judge
from edge_osr.readers.scene.likeness import look_in_scene
from edge_osr.readers.scene.memory import SceneMemory
from edge_osr.readers.scene.spotter import Spotted, Spotter
from edge_osr.readers.scene.tracks import Tracks
from edge_osr.readers.scene.upkeep import Upkeep
from edge_osr.readers.scene.visits import Parties, Sightings
from edge_osr.readers.settling import CAMERA_SETTLES_S


class SceneReader(Reader):
    job = "scene"
    stored_types = (SceneScorer, CellMetric, SceneLimits, Graph, Sight, Kinds, Pace, Namer, Layer)

    def __init__(
        self, bundle: Bundle, embedder: Embedder, rules: WatchRules, memory_path: Path | None
    ) -> None:
        super().__init__(bundle, embedder, rules, memory_path)
        self._scene, own_roi = cast(SceneScorer, bundle.scorer), bundle.frames.roi
        self._sight = self._scene.sight
        # Cells are compared place by place, so the picture must be cut as it was for the bundle.
        roi = within(rules.roi, own_roi) if rules.roi and rules.roi != own_roi else None
        self._memory = SceneMemory(
            self._scene, roi, [within(each, own_roi) for each in rules.masks], memory_path
        )
        settle_after_s = CAMERA_SETTLES_S if rules.settle_after_s is None else rules.settle_after_s
        tracks = Tracks(rules.clear_after_s, settle_after_s, bool(self._sight and self._sight.is_crowded))
        self.spotter = Spotter(self._sight, self._memory, embedder, tracks)
        self._judge = Judge(bundle, self._memory)
        self._gate = ChangeGate(rules.gate)
        self._parties = Parties(rules.clear_after_s)
        self._sightings = Sightings({"normal", bundle.classes[self._scene.view_labels[0]]})
        self.spotted: Spotted | None = None
        """In the latest picture that was scored."""
        self.interrupt()
        self.set_thresholds(self.thresholds)

    @classmethod
    def look(cls, bundle: Bundle, vectors: np.ndarray) -> Look:
        return look_in_scene(cast(SceneScorer, bundle.scorer), vectors)

    @classmethod
    def needs_pictures(cls, bundle: Bundle) -> bool:
        sight = cast(SceneScorer, bundle.scorer).sight
        return bool(sight and sight.kinds)

    def read(self, frames: Sequence[Frame]) -> list[Reading]:
        return [self._gate.repeat(frame, self._step_s()) or self._read(frame) for frame in frames]

    def set_thresholds(self, thresholds: Thresholds) -> None:
        super().set_thresholds(thresholds)
        self._memory.level = math.exp(self.bundle.tail.score_at(thresholds.reference_p))
        self._gate.reset()

    def take_over(self, earlier: Reader) -> None:
        if isinstance(earlier, SceneReader):
            self._memory.carry_over(earlier._memory)
            self._parties = earlier._parties
            self._sightings.take_over(earlier._sightings)
            if bool(earlier._sight) == bool(self._sight):
                self.spotter.take_over(earlier.spotter)

    def interrupt(self) -> None:
        light_settles_s, is_crowded = (
            self._scene.metric.limits.light_settles_s,
            self.spotter.tracks.is_crowded,
        )
        self._upkeep = Upkeep(self._memory, self.rules.clear_after_s, light_settles_s, is_crowded)
        self.spotter.tracks.clear()
        self._parties.clear()
        self._gate.reset()

    def close(self) -> None:
        self._memory.save()

    def _step_s(self) -> float:
        """How long the last reading will do, whatever changes. Something new gets every frame."""
        tracks = self.spotted.tracks if self.spotted else []
        if self.spotter.motion or self.spotter.tracks.is_crowded or not tracks:
            return LOOK_S if self._sight else 0.0
        return 0.0 if min(each.age_s for each in tracks) < FOLLOWING_S else FOLLOWING_S

    def _read(self, frame: Frame) -> Reading:
        self.spotted = spotted = self.spotter.spot(frame)
        strange_p = self.thresholds.reference_p
        judged = {track: self._judge.thing(track, spotted, strange_p) for track in spotted.things}
        strange = {track: each for track, each in judged.items() if each.finding.p_value < strange_p}
        known = {track: each.finding for track, each in judged.items() if track not in strange}
        findings = [*self._parties.findings(spotted.tracks, strange, frame.offset_s), *known.values()]
        reading = Reading(
            findings or [self._judge.view(spotted, strange_p)],
            notes=self._sightings.notes(known, frame.offset_s, frame.still),
            fault=self._upkeep.fault(frame, spotted),
        )
        # Once a change of the whole view is taught, its skipped frames will be scored, and would alert again.
        teaches = reading.strangest.vector.shape == spotted.vector.shape
        self._gate.keep(reading, teaches)
        if not self.rules.adapts:
            self.spotter.forget_the_empty_view()
            return reading
        self.spotter.note_strange(list(strange))
        self._upkeep.follow_the_light(frame, spotted, bool(strange))
        if self._upkeep.settles_the_light(frame, spotted):
            self.interrupt()
            settled = {each.event for each in strange}
        elif track := self._upkeep.settled_thing(frame, spotted):
            self.spotter.tracks.forget(track)
            settled = {track.event} - {each.event for each in strange if each is not track}
        else:
            return reading
        self._parties.end(settled)
        self.spotter.forget_the_empty_view()
        self._gate.reset()
        return reading._replace(
            findings=[replace(each, settled=each.thing in settled) for each in reading.findings]
        )
