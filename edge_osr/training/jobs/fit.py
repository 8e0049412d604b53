"""What every job offers to `build` and to teaching."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from edge_osr.bundle.contents import Bundle, Recipe, Samples
from edge_osr.detector import Detector
from edge_osr.features.extractor import Extractor
from edge_osr.frames import LOOK_S
from edge_osr.readers.reader import Reader
from edge_osr.training.data.dataset import DataFile
from edge_osr.training.data.preparation import Prepared, prepare
from edge_osr.training.data.sampling import Sampled
from edge_osr.training.fitting import Fitted
from edge_osr.training.parallel import CORES
from edge_osr.training.reach.sites import Trial

Answer = tuple[str, Sequence[Callable[[], np.ndarray]]]
"""A label that an owner gave, and what loads the vectors of each event that it was given to."""


@dataclass(frozen=True)
class Request:
    data: Path
    files: Sequence[DataFile]
    recipe: Recipe
    reading: Mapping[str, Any]
    """The options of `prepare`, as the owner gave them."""
    job: str | None = None
    """Where the owner has chosen one. No other is then asked."""

    def prepare(self, **instead: Any) -> Prepared:
        return prepare(self.data, self.recipe.method, self.files, **{**self.reading, **instead})


class Built(NamedTuple):
    bundle: Bundle
    model: bytes | None
    kept: Samples
    """What teaching will need."""
    fitted: Fitted
    sampled: Sampled
    trials: Callable[[], Sequence[Trial]] | None = None
    """For measuring the reach. Without it, they are made with `fitted.refit`."""

    def extractor(self) -> Extractor | None:
        spec = self.bundle.extractor
        return Extractor(self.model, spec, CORES) if self.model and spec else None


@dataclass(frozen=True)
class Lesson:
    """Recordings that show one class, new or known."""

    label: str
    recordings: Sequence[np.ndarray]
    """Each one's vectors, in order."""
    groups: Sequence[str] = ()
    """A name for each recording's group. With none, or too few, the lesson joins the references but not the tail."""


class Fit(ABC):
    reader: ClassVar[type[Reader]]

    @abstractmethod
    def build(self, request: Request) -> Built | None:
        """None if this job does not suit the data."""

    @abstractmethod
    def teach(self, bundle: Bundle, kept: Samples, taught: Samples) -> tuple[Bundle, Samples]:
        """The bundle, which already lists any new class, with these examples added. And what it now keeps."""

    def vectors_of(self, detector: Detector, path: Path, rate_hz: float | None) -> list[np.ndarray]:
        """What a file teaches: the vectors of each thing that it shows."""
        return [np.concatenate([each for _, each in detector.embedder.embed_file(path, rate_hz, LOOK_S)])]

    def vector_sizes(self, bundle: Bundle, kept: Samples) -> tuple[int, ...]:
        """Those that its lessons may have. `teach` is called for each."""
        return (kept.vectors.shape[1],)

    def lessons_from(self, bundle: Bundle, answers: Sequence[Answer]) -> list[Lesson]:
        """No groups, so none joins the tail: these frames were picked for being strange, and would stretch it."""
        return [Lesson(label, [load() for load in events]) for label, events in answers]
