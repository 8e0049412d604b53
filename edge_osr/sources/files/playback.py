"""Files and folders as sources."""

import logging
import math
import threading
import time
from collections.abc import Generator, Iterator
from pathlib import Path

from edge_osr.errors import EdgeOsrError
from edge_osr.frames import Frame, FrameSpec
from edge_osr.sources.files.reading import find_files, probe, read_frames
from edge_osr.sources.formats import KIND_WORDS, holds, is_video
from edge_osr.sources.settings import SourceSettings
from edge_osr.sources.source import EndOfSource, Source, with_own_rate

log = logging.getLogger(__name__)
_LONGEST_GAP_S = 10.0
"""A longer hole in a recording is not waited out."""


class Playlist:
    """Puts one file after another on a rising timeline."""

    def __init__(self, source: Source, settings: SourceSettings) -> None:
        self._source = source
        self._settings = settings
        self._end_s = 0.0
        self._was_picture: bool | None = None

    def play(self, path: Path, not_before_s: float = 0.0) -> Iterator[Frame]:
        fps, rate_hz = self._settings.fps, self._settings.rate_hz
        spec = self._spec_for(path)
        start_s = max(self._end_s, not_before_s)
        every_s = 1 / fps if fps else 0.0
        before_s = None
        for frame in read_frames(path, spec, rate_hz=rate_hz, every_s=every_s, on_bad_row=self._skip_row):
            is_picture = frame.still
            if before_s is None and self._was_picture is not None:
                frame.after_gap = not (fps and is_picture and self._was_picture)
            if spec.rate_hz:
                length_s = len(frame.data) / spec.rate_hz
            else:
                length_s = (every_s or 1.0) if before_s is None else frame.offset_s - before_s
            before_s, self._was_picture = frame.offset_s, is_picture
            frame.offset_s = round(start_s + frame.offset_s, 6)
            frame.still = is_picture and not fps
            frame.input = path.name if frame.still else None
            self._end_s = start_s + before_s + length_s
            yield frame

    def stand_ins(self, path: Path, problem: object, not_before_s: float = 0.0) -> list[Frame]:
        """For a file that could not be played."""
        if self._settings.fps or not holds(path, "picture") or is_video(path):
            return []
        cause = problem.strerror if isinstance(problem, OSError) else str(problem).removeprefix(f"{path}: ")
        return self._source.stand_ins(path.name, f"The file: {cause}", max(self._end_s, not_before_s))

    def _spec_for(self, path: Path) -> FrameSpec:
        spec = self._source.spec
        if spec.kind in ("audio", "table") and not spec.rate_hz:
            info = probe(path, rate_hz=self._settings.rate_hz, columns=spec.channels, kind=spec.kind)
            if not info.rate_hz:
                raise EdgeOsrError(f"{path}: has no time column. Give its rate with --rate.")
            self._source.spec = with_own_rate(spec, info.rate_hz, info.channels)
        return self._source.spec

    def _skip_row(self) -> None:
        self._source.skipped += 1


class FileSource(Source):
    """Plays at the recording's own pace unless `fast`, and never drops a frame."""

    def __init__(self, settings: SourceSettings, spec: FrameSpec) -> None:
        super().__init__(spec)
        self._fast = settings.fast
        self._playlist = Playlist(self, settings)
        self._closed = threading.Event()
        self._reading = threading.Lock()
        self._started_at: float | None = None
        self._next: Frame | None = None
        path = Path(settings.location)
        files = find_files(path)
        if path.is_dir() and not any(holds(file, spec.kind) for file in files):
            raise EdgeOsrError(f"{path}: holds no files with {KIND_WORDS[spec.kind]}. Check the folder.")
        self._frames = self._play(path, files)

    def read(self, timeout_s: float) -> Frame | None:
        with self._reading:
            if self._closed.is_set():
                raise EndOfSource
            frame = self._next = self._next or next(self._frames, None)
        if frame is None:
            raise EndOfSource
        if not self._fast and frame.offset_s >= self.wanted_from_s:
            wait_s = (
                math.inf if self._started_at is None else self._started_at + frame.offset_s - time.monotonic()
            )
            if wait_s == math.inf or (frame.after_gap and wait_s > _LONGEST_GAP_S):
                self._started_at, wait_s = time.monotonic() - frame.offset_s, 0.0
            if wait_s > 0 and (self._closed.wait(min(wait_s, timeout_s)) or wait_s > timeout_s):
                return None
        self._next = None
        return frame

    def close(self) -> None:
        self._closed.set()
        if self._reading.acquire(timeout=0.5):
            self._frames.close()
            self._reading.release()

    def _play(self, location: Path, files: list[Path]) -> Generator[Frame]:
        failures = 0
        for path in files:
            try:
                yield from self._playlist.play(path)
            except (EdgeOsrError, OSError) as error:
                yield from self._playlist.stand_ins(path, error)
                if path == location:
                    raise
                log.warning("Skipped %s", error)
                self.skipped += 1
                failures += 1
        if failures == len(files):
            raise EdgeOsrError(f"{location}: none of its files could be read. Mend those named above.")
