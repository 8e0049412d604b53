"""Follows one stream of slow readings."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from edge_osr.bundle.contents import Bundle
from edge_osr.bundle.embedder import Embedder
from edge_osr.events.findings import Finding, Reading
from edge_osr.events.levels import Thresholds
from edge_osr.features.extractor import Extractor
from edge_osr.frames import Frame
from edge_osr.model.readings.memory import ROWS, Channels
from edge_osr.model.readings.signs import Signs
from edge_osr.model.readings.stream import Rows
from edge_osr.model.readings.usual import KnownState, Limits, Usual
from edge_osr.readers.likeness import Look
from edge_osr.readers.reader import Reader, WatchRules
from edge_osr.readers.readings.changes import Change, Marks
from edge_osr.readers.readings.embedder import MomentEmbedder
from edge_osr.readers.readings.explaining import Explainer, Moment

_REMEMBERED_ROWS = 192
_MOST_SETTLED = 8
_ALIKE = 0.5
_JUST_UNDER = 0.99


class ReadingsReader(Reader):
    job = "readings"
    stored_types = (Usual, Signs, Channels, Limits, KnownState)
    batch = 128

    def __init__(
        self, bundle: Bundle, embedder: Embedder, rules: WatchRules, memory_path: Path | None
    ) -> None:
        super().__init__(bundle, embedder, rules, memory_path)
        self._usual, width = cast(Usual, bundle.scorer), len(bundle.frames.channels)
        self._stream = cast(MomentEmbedder, embedder).stream()
        self._explainer = Explainer(self._usual, bundle.frames.channels)
        self._recent = np.empty((0, 1 + width))  # offsets and values
        self._changes = [Change(0, np.ones(width, bool))]
        self.batch = 1 if rules.settle_after_s else self.batch
        self.set_thresholds(self.thresholds)

    @classmethod
    def embedder_for(cls, bundle: Bundle, extractor: Extractor | None) -> Embedder:
        return MomentEmbedder(bundle.frames, cast(Usual, bundle.scorer).signs.channels)

    @classmethod
    def look(cls, bundle: Bundle, vectors: np.ndarray) -> Look:
        """Events are alike if the same signs of the same channels stand out, about as far."""
        excess = cast(Usual, bundle.scorer).judge(vectors.reshape(len(vectors), ROWS, -1))[0]
        centre = np.log1p(np.maximum(excess, 0)).max(axis=0).ravel()
        return Look(centre, _ALIKE * float(np.linalg.norm(centre)))

    def set_thresholds(self, thresholds: Thresholds) -> None:
        super().set_thresholds(thresholds)
        alpha, reference_p, level = thresholds
        levels, tail = self.bundle.events, self.bundle.tail
        alert_p = min(alpha, reference_p * math.exp(-level))
        strange_p = reference_p * math.exp(-level * levels.go_on_share)
        clear_s = max(self.rules.clear_after_s, levels.clear_s)
        self._marks = Marks(alert_p, tail.score_at(alert_p), strange_p, tail.score_at(strange_p), clear_s)

    def take_over(self, earlier: Reader) -> None:
        if isinstance(earlier, ReadingsReader):
            self._changes = earlier._changes
            if np.array_equal(earlier._usual.signs.channels.far, self._usual.signs.channels.far):
                self._stream, self._recent = earlier._stream, earlier._recent

    def interrupt(self) -> None:
        self._changes = [Change(self._changes[-1].thing, np.ones(len(self.bundle.frames.channels), bool))]

    def read(self, frames: Sequence[Frame]) -> list[Reading]:
        rows = Rows.of(frames)
        states = self._stream.states(rows)
        excess, labels = self._usual.judge(states)
        scores = excess.max(axis=(1, 2))
        latest = np.concatenate([rows.offsets_s[:, None], states[:, 0]], axis=1)
        recent = self._recent = np.concatenate([self._recent[-_REMEMBERED_ROWS:], latest])
        columns = (labels.tolist(), scores.tolist(), self.bundle.tail.p_value(scores).tolist(), states)
        readings, marks = [], self._marks
        for at, (label, score, p_value, state) in enumerate(zip(*columns, strict=True)):
            findings, changes, offset_s = [], tuple(self._changes), frames[at].offset_s
            vector = state.astype(np.float32).ravel()
            for change in changes:
                finding = Finding(self.bundle.classes[label], score, p_value, vector, change.thing)
                past = excess[at]
                if change is not changes[0]:
                    past = change.as_its_own(past, self._usual.signs, marks)
                if len(changes) > 1:
                    finding.score = float(past[:, change.channels].max())
                    finding.p_value = self.bundle.tail.p_value_of(finding.score)
                is_held = self.rules.adapts and finding.p_value >= marks.strange_p
                if is_held and change.lasts(state, past, offset_s, marks):
                    finding.score, finding.p_value = marks.strange_score, _JUST_UNDER * marks.strange_p
                if finding.p_value < marks.strange_p:
                    so_far = recent[: len(recent) - len(states) + at + 1]
                    self._follow(change, finding, Moment(state, past, so_far[:, 0], so_far[:, 1:]))
                elif change.stirred_s is not None and change.is_over(offset_s, marks):
                    self._end(change)
                findings.append(finding)
            readings.append(Reading(findings))
        return readings

    def _follow(self, change: Change, finding: Finding, moment: Moment) -> None:
        change.note(finding, moment, self._marks, self._explainer)
        if change.began_s is None:
            return
        if moment.offset_s - change.began_s >= (self.rules.settle_after_s or math.inf):
            built = len(cast(Usual, self.bundle.scorer).known)
            states = np.array([*change.states] * 2)
            states[len(change.states) :, 2:4] = states[
                len(change.states) :, 1:2
            ]  # the long means will follow
            usual = self._usual.knowing(states, 0)
            self._usual = replace(usual, known=(*usual.known[:built], *usual.known[built:][-_MOST_SETTLED:]))
            finding.settled = True
            self._end(change)
        elif (idle := change.release_idle(moment)).any():
            newest = self._changes[-1]
            if change is newest:
                self._changes.append(Change(change.thing + 1, idle))
            else:
                newest.channels, newest.has_seen_calm = newest.channels | idle, newest.began_s is not None

    def _end(self, change: Change) -> None:
        """Its channels go back to those that are watched for anything new."""
        newest = self._changes[-1]
        not_before_s = max(
            newest.not_before_s, change.not_before_s if change.began_s is None else change.strange_s
        )
        if change is newest:
            self._changes[-1] = Change(change.thing, change.channels, not_before_s)
        else:
            self._changes = [each for each in self._changes if each is not change]
            newest.channels, newest.not_before_s = newest.channels | change.channels, not_before_s
