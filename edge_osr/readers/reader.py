"""What every job's reader offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from edge_osr.bundle.contents import Bundle
from edge_osr.bundle.embedder import Embedder
from edge_osr.events.findings import Reading
from edge_osr.events.levels import Thresholds
from edge_osr.events.rule import CLEAR_AFTER_S
from edge_osr.features.extractor import Extractor
from edge_osr.frames import Box, Frame, FrameSpec
from edge_osr.readers.likeness import Look, look_of


@dataclass(frozen=True)
class WatchRules:
    """How the owner wants one source watched. None leaves a choice to the bundle or its reader."""

    gate: bool = True
    alpha: float | None = None
    false_alerts_per_day: float | None = None
    clear_after_s: float = CLEAR_AFTER_S
    settle_after_s: float | None = None
    """600 for a camera, never for sound and sensors. 0 means never."""
    roi: Box | None = None
    masks: tuple[Box, ...] = ()
    adapts: bool = True
    """Whether a camera's light is followed, and faint sound adds up. If not, frames are judged by the bundle alone."""


class Reader(ABC):
    """Knows one job, and holds one stream's state. It never sees events, so its findings can be replayed."""

    job: ClassVar[str]
    stored_types: ClassVar[tuple[type, ...]]
    """The dataclasses that its bundles hold."""
    batch = 1
    """How many frames `read` is fastest on."""

    def __init__(
        self, bundle: Bundle, embedder: Embedder, rules: WatchRules, memory_path: Path | None
    ) -> None:
        """What it learns of a live source may be kept at `memory_path`."""
        self.bundle = bundle
        self.embedder = embedder
        self.rules = rules
        self.thresholds: Thresholds = bundle.events.thresholds(bundle.recipe.alpha)

    @classmethod
    def embedder_for(cls, bundle: Bundle, extractor: Extractor | None) -> Embedder:
        return Embedder(bundle.frames, extractor)

    @classmethod
    def frame_spec(cls, bundle: Bundle, rules: WatchRules) -> FrameSpec:
        """How the source must cut its frames."""
        return bundle.frames

    @classmethod
    def look(cls, bundle: Bundle, vectors: np.ndarray) -> Look:
        """An event in brief, from the vectors of its findings."""
        return look_of(bundle, vectors)

    @classmethod
    def needs_pictures(cls, bundle: Bundle) -> bool:
        """Whether the extractor's vector of a lone picture is too little to score it by."""
        return False

    @abstractmethod
    def read(self, frames: Sequence[Frame]) -> Sequence[Reading]:
        """One for each. If it raises, the frames are tried again one by one, so it must not have taken any."""

    def set_thresholds(self, thresholds: Thresholds) -> None:
        """Called before the first frame, and whenever the owner changes the sensitivity."""
        self.thresholds = thresholds

    def take_over(self, earlier: "Reader") -> None:  # noqa: B027
        """Keep what is still of use from the reader of the bundle before, which may be of another job."""

    def interrupt(self) -> None:  # noqa: B027
        """The source had a fault, and its events were ended."""

    def close(self) -> None:  # noqa: B027
        """Save what should outlast this run."""
