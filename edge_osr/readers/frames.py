"""Whole frames: a picture, a window or a vector is one thing, of a known class or not."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from edge_osr.bundle.contents import Bundle
from edge_osr.bundle.embedder import Embedder
from edge_osr.events.findings import Finding, Reading
from edge_osr.events.levels import Thresholds
from edge_osr.frames import Frame, FrameSpec
from edge_osr.model import kernel_scores, named_class, null_space
from edge_osr.model.conditioner import Conditioner
from edge_osr.model.cover import Cover
from edge_osr.model.graph_search import Graph, GraphSearch
from edge_osr.model.k_osnn import RatioScorer
from edge_osr.model.kernels import Kernel
from edge_osr.model.knn import KthDistanceScorer
from edge_osr.model.openmax import OpenMaxScorer
from edge_osr.model.rbf_map import RbfMap
from edge_osr.model.shortlist_search import ShortlistSearch
from edge_osr.model.whitening import Whitening
from edge_osr.readers.gate import FOLLOWING_S, ChangeGate
from edge_osr.readers.reader import Reader, WatchRules
from edge_osr.readers.settling import CAMERA_SETTLES_S, Settling

_LARGEST_BATCH = 256


class FrameReader(Reader):
    job = "frames"
    stored_types = (
        *(Conditioner, Cover, Graph, GraphSearch, ShortlistSearch, Kernel),
        *(RatioScorer, KthDistanceScorer, OpenMaxScorer),
        *(named_class.NamedClassScorer, named_class.ClassSigns, named_class.KnownClass, named_class.SignSum),
        *(RbfMap, Whitening),
        *(null_space.NullSpaceScorer, null_space.KernelMap, null_space.Blend),
        *(kernel_scores.KernelScorer, kernel_scores.ClassDescriptions, kernel_scores.Description),
        *(kernel_scores.NullProjection, kernel_scores.NeighbourRatio),
    )

    def __init__(
        self, bundle: Bundle, embedder: Embedder, rules: WatchRules, memory_path: Path | None
    ) -> None:
        super().__init__(bundle, embedder, rules, memory_path)
        is_visual = embedder.medium.is_visual
        self.batch = 1 if is_visual else min(embedder.batch, _LARGEST_BATCH)
        self._gate = ChangeGate(is_visual and rules.gate)
        settle_after_s = (
            is_visual * CAMERA_SETTLES_S if rules.settle_after_s is None else rules.settle_after_s
        )
        self._settling = Settling(settle_after_s, rules.clear_after_s)
        self._stills = 0

    @classmethod
    def frame_spec(cls, bundle: Bundle, rules: WatchRules) -> FrameSpec:
        """A region that the owner sets takes the place of the bundle's, and masks add up."""
        spec = bundle.frames
        masks = (*spec.masks, *(mask for mask in rules.masks if mask not in spec.masks))
        return replace(spec, roi=rules.roi or spec.roi, masks=masks) if spec.kind == "picture" else spec

    def read(self, frames: Sequence[Frame]) -> list[Reading]:
        if self.batch == 1:
            return [self._read_picture(frame) for frame in frames]
        return [
            self._follow(frame, Reading((finding,)))
            for frame, finding in zip(frames, self._find(frames), strict=True)
        ]

    def set_thresholds(self, thresholds: Thresholds) -> None:
        super().set_thresholds(thresholds)
        self._gate.reset()

    def take_over(self, earlier: Reader) -> None:
        if isinstance(earlier, FrameReader):
            self._stills = earlier._stills

    def interrupt(self) -> None:
        self._settling.interrupt()
        self._gate.reset()

    def _read_picture(self, frame: Frame) -> Reading:
        is_followed = self._settling.spell.unbroken_s(frame.offset_s) > 1.4 * FOLLOWING_S
        reading = self._gate.repeat(frame, FOLLOWING_S * is_followed)
        if reading is None:
            reading = Reading(self._find([frame]))
            self._gate.keep(reading)
        if frame.still:  # Each is a thing of its own.
            reading.findings[0].thing = self._stills = self._stills + 1
            return reading
        return self._follow(frame, reading)

    def _find(self, frames: Sequence[Frame]) -> list[Finding]:
        bundle, vectors = self.bundle, self.embedder.embed([frame.data for frame in frames])
        scores, labels = bundle.score(vectors)
        columns = (labels.tolist(), scores.tolist(), bundle.tail.p_value(scores).tolist(), vectors)
        findings = [Finding(bundle.classes[label], *rest) for label, *rest in zip(*columns, strict=True)]
        for finding in findings:
            if finding.p_value < self.thresholds.alpha:
                nearest = f" It is most like {finding.label}." * (len(bundle.classes) > 1)
                finding.text = f"Something is unlike all the recordings.{nearest}"
        return findings

    def _follow(self, frame: Frame, reading: Reading) -> Reading:
        reading = self._settling.follow(frame.offset_s, reading, self.thresholds.reference_p)
        if reading.findings[0].settled:
            self._gate.reset()
        return reading
