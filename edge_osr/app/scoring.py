"""The rows of `edge-osr score`: files go through the pipeline as they would in `run --fast`."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from edge_osr import marking
from edge_osr.atomic import PathText, atomic_write
from edge_osr.detector import Detector, load
from edge_osr.errors import EdgeOsrError
from edge_osr.events.findings import Finding
from edge_osr.events.rule import EventChange
from edge_osr.frames import Frame
from edge_osr.mqtt.payloads import explanation
from edge_osr.pipeline import EVERY_FRAME, observations, play
from edge_osr.readers.reader import WatchRules
from edge_osr.sources.formats import find_files
from edge_osr.training.parallel import with_progress

log = logging.getLogger(__name__)

Row = dict[str, Any]


class MarkedFolder:
    """Marked pictures, in the same subfolders as their inputs."""

    def __init__(self, folder: Path, detector: Detector, inputs: Sequence[Path]) -> None:
        if not detector.embedder.medium.is_visual:
            raise EdgeOsrError("--marked: is for pictures, and this bundle takes none. Leave it out.")
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._detector = folder, detector
        self._root = os.path.commonpath([os.path.abspath(path.parent) for path in inputs])

    def add(self, path: Path, frame: Frame, findings: Sequence[Finding]) -> None:
        moment = "" if frame.still else f".{frame.offset_s:.2f}s"
        target = self._folder / f"{os.path.relpath(path, self._root)}{moment}.marked.jpg"
        if clip := self._detector.embedder.medium.clip(
            marking.marked(frame, findings, self._detector.spec.roi)
        ):
            target.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(target) as file:
                file.write(clip.content)


def data_files(inputs: Sequence[Path]) -> list[Path]:
    if paths := [path for given in inputs for path in find_files(given)]:
        return paths
    raise EdgeOsrError(f"{inputs[0]}: the folder is empty of data files. Check the path.")


def score(
    bundle: Detector | PathText,
    inputs: PathText | Sequence[PathText],
    *,
    events: bool = False,
    marked: PathText | None = None,
    rate: float | None = None,
    progress: bool = False,
) -> Iterator[Row]:
    """The twin of `edge-osr score --json`, for files and folders. The rows come as the files are read."""
    given = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    if not given or not all(isinstance(each, str | os.PathLike) for each in given):
        raise EdgeOsrError("inputs: give the paths of files or folders. For arrays, use `detector.score`.")
    detector = bundle if isinstance(bundle, Detector) else load(bundle)
    paths = data_files([*map(Path, given)])
    marks = MarkedFolder(Path(marked), detector, paths) if marked else None
    rows_of = partial(event_rows if events else frame_rows, detector, rate, marks)
    return _rows_of_each(with_progress(paths, "Scoring files") if progress else paths, len(paths), rows_of)


def _rows_of_each(
    paths: Iterable[Path], count: int, rows_of: Callable[[Path], Iterator[Row]]
) -> Iterator[Row]:
    """A bad file is named and skipped, unless all `count` of them are bad."""
    for path in paths:
        try:
            yield from rows_of(path)
        except EdgeOsrError as error:
            if not (count := count - 1):
                raise
            log.warning("Skipped %s", error)


def frame_rows(
    detector: Detector, rate_hz: float | None, marks: MarkedFolder | None, path: Path
) -> Iterator[Row]:
    name = str(path)
    for frame, reading, flagged in observations(play(detector, path, EVERY_FRAME, rate_hz)):
        finding = reading.strangest
        if marks and flagged:
            marks.add(path, frame, flagged)
        yield {
            "input": name,
            "time_s": frame.offset_s,
            "label": None if flagged else finding.label,
            "unknown": bool(flagged),
            "nearest_label": finding.label,
            "score": finding.score,
            "p_value": finding.p_value,
            **(explanation(finding) if flagged and finding.region else {}),
        }


def event_rows(
    detector: Detector, rate_hz: float | None, marks: MarkedFolder | None, path: Path
) -> Iterator[Row]:
    """In the order of their ends."""
    starts: dict[int, tuple[EventChange, float]] = {}
    now_s = 0.0
    for step in play(detector, path, WatchRules(), rate_hz):
        if step.seen:
            now_s = step.seen.frame.offset_s + (0 if detector.spec.quiet_s else detector.spec.window_s)
        for change in step.changes:
            finding = change.strangest
            if not change.reason:
                starts[finding.thing] = change, now_s
                continue
            start, raised_s = starts.pop(finding.thing)
            if marks:
                marks.add(path, change.strangest_frame, [finding])
            yield {
                "input": str(path),
                "start_s": round(start.offset_s, 3),
                "end_s": round(change.offset_s, 3),
                "p_value": finding.p_value,
                "nearest_label": finding.label,
                "reason": change.reason,
                "raised_s": round(raised_s, 3),
                **_dated("start_time", start),
                **_dated("end_time", change),
                **explanation(finding),
            }


def _dated(key: str, change: EventChange) -> Row:
    """By the log's own clock, where it has one, in this machine's time zone."""
    if change.frame.clock_s is None:
        return {}
    moment = datetime.fromtimestamp(round(change.frame.clock_s + change.offset_s - change.frame.offset_s, 3))
    return {key: moment.astimezone().isoformat(timespec="milliseconds" if moment.microsecond else "seconds")}
