"""The one path from frames to vectors, which build, score and run all take."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from edge_osr.bundle.short_windows import whole_window
from edge_osr.errors import EdgeOsrError
from edge_osr.features.extractor import Extractor
from edge_osr.frames import Frame, FrameSpec
from edge_osr.kinds import medium_of
from edge_osr.sources.files.reading import read_frames, read_vector_blocks

_LARGEST_VALUE = 1e15  # squared distances must fit in float32
_VECTORS_AT_ONCE = 2048


class Embedder:
    def __init__(self, spec: FrameSpec, extractor: Extractor | None) -> None:
        self.spec = spec
        self.medium = medium_of(spec)
        self.extractor = extractor
        self.batch = max(extractor.spec.batch, 8) if extractor else _VECTORS_AT_ONCE

    def embed(self, frames: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """Finite float32 (n, d) from the data of frames that were read with this spec."""
        if self.spec.window:
            shortest = (self.extractor and self.extractor.spec.shortest) or self.spec.window
            frames = [whole_window(window, max(len(window), shortest)) for window in frames]
        if not isinstance(frames, np.ndarray) and any(frame.shape != frames[0].shape for frame in frames):
            return np.concatenate([self.embed([frame]) for frame in frames])
        stacked = frames[0][None] if len(frames) == 1 else np.asarray(frames)
        vectors = self.extractor(stacked) if self.extractor else stacked
        if not np.abs(vectors).max() <= _LARGEST_VALUE:
            raise EdgeOsrError(
                "a frame holds NaN or values too large to compare, or the extractor gave such. "
                "Remove those frames, or scale the data."
            )
        return vectors

    def embed_arrays(self, batch: Any) -> np.ndarray:
        """From a caller's own pictures of any size, windows or vectors."""
        return self.embed(self.medium.from_arrays(batch))

    def embed_frames(self, frames: Iterable[Frame]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Offsets and vectors, a batch at a time."""
        frames = iter(frames)
        while batch := [(frame.offset_s, frame.data) for frame in islice(frames, self.batch)]:
            offsets, data = zip(*batch, strict=True)
            yield np.array(offsets), self.embed(data)

    def embed_file(
        self, path: Path, rate_hz: float | None = None, every_s: float = 0.0
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        try:
            if not self.spec.dimensions:
                batches = self.embed_frames(read_frames(path, self.spec, rate_hz=rate_hz, every_s=every_s))
                if (first := next(batches, None)) is None:
                    raise EdgeOsrError("holds no whole frame. Record it again, or remove it.")
                yield first
                yield from batches
                return
            for first_row, rows in read_vector_blocks(path, self.spec):
                for start in range(0, len(rows), _VECTORS_AT_ONCE):
                    vectors = self.embed(rows[start : start + _VECTORS_AT_ONCE])
                    yield first_row + start + np.arange(len(vectors), dtype=float), vectors
        except EdgeOsrError as error:
            if str(path) in str(error):
                raise
            raise EdgeOsrError(f"{path}: {error}") from error
