"""`edge-osr evaluate` on labelled time spans: were they caught, how soon, and at what price?"""

import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from edge_osr.app.options import seconds
from edge_osr.detector import Detector
from edge_osr.errors import EdgeOsrError
from edge_osr.events.rule import EventChange
from edge_osr.pipeline import play
from edge_osr.readers.reader import WatchRules
from edge_osr.sources.tables.cells import name_key
from edge_osr.sources.tables.dates import AmbiguousDate, MomentParser, epoch_s, is_moment
from edge_osr.sources.tables.layout import find_delimiter, split_line

log = logging.getLogger(__name__)
_COLUMNS = (("file", "input"), ("start_s", "start", "start_time"), ("end_s", "end", "end_time"))


class Moment(NamedTuple):
    seconds: float
    is_date: bool


Span = tuple[Moment, Moment]


def read_spans(path: Path, files: Sequence[Path]) -> dict[Path, list[Span]]:
    """A row for a file that is not among `files` is passed over."""
    lines = path.read_text("utf-8-sig", errors="replace").strip().splitlines() or [""]
    delimiter = find_delimiter(lines[:1])
    header, *rows = (split_line(line, delimiter) for line in lines)
    keys = [name_key(name) for name in header]
    file, start, end = (
        next((keys.index(name) for name in names if name in keys), None) for names in _COLUMNS
    )
    if start is None or end is None or (file is None and len(files) > 1):
        raise EdgeOsrError(f"{path}: its first line must name the columns, as in file,start_s,end_s.")
    spans, parser = defaultdict(list), MomentParser(lines)
    for number, row in enumerate(rows, 2):
        if not any(row):
            continue
        try:
            span = _moment(row[start], parser), _moment(row[end], parser)
            name = Path("" if file is None else row[file]).parts
            if span[0].seconds > span[1].seconds or span[0].is_date != span[1].is_date:
                raise ValueError
        except (ValueError, IndexError, AmbiguousDate):
            raise EdgeOsrError(
                f"{path}, line {number}: is not a start and a later end. "
                "Write both like 90 or 15m from the file's start, or like 2027-01-31 08:00."
            ) from None
        for each in (each for each in files if not name or each.resolve().parts[-len(name) :] == name):
            spans[each].append(span)
    if rows and not spans:
        log.warning("%s: none of its rows is for these files, so all their time counts as normal.", path)
    return spans


def _moment(cell: str, parser: MomentParser) -> Moment:
    if not is_moment(cell):
        return Moment(seconds(cell.replace(",", ".")), False)
    date_s = epoch_s(time_s := parser(cell), parser.is_local)
    return Moment(time_s if date_s is None else date_s, date_s is not None)


def measure_spans(
    detector: Detector, spans: dict[Path, list[Span]], files: Sequence[Path], rate_hz: float | None
) -> dict[str, Any]:
    delays_s: list[float] = []
    count = false_events = 0
    times_s = np.zeros((2, 2))  # by whether it is labelled, and whether it is in alert
    for path in files:
        offsets_s, clocks_s, alerts = _played(detector, path, rate_hz)
        labelled = np.reshape(
            [_offset_s(path, each, offsets_s, clocks_s) for span in spans.get(path, ()) for each in span],
            (-1, 2),
        )
        touches = (alerts[:, :1] <= labelled[:, 1]) & (alerts[:, 1:2] >= labelled[:, 0])
        count, false_events = count + len(labelled), false_events + int((~touches.any(axis=1)).sum())
        for (start_s, _), touching in zip(labelled, touches.T, strict=True):
            delays_s += [max(0.0, float(alerts[touching, 2].min() - start_s))] if touching.any() else []
        steps_s = np.diff(offsets_s, append=offsets_s[-1])
        steps_s = np.minimum(
            steps_s, max(detector.spec.quiet_s, 5 * float(np.median(steps_s)))
        )  # not the gaps
        np.add.at(times_s, (_is_within(offsets_s, labelled), _is_within(offsets_s, alerts)), steps_s)
    (quiet_s, false_s), (missed_s, caught_s) = times_s.tolist()
    normal_s = quiet_s + false_s
    return {
        "events": count,
        "caught": len(delays_s),
        "median_delay_s": median(delays_s) if delays_s else None,
        "false_events": false_events,
        "false_events_per_day": false_events * 86_400 / normal_s if normal_s else None,
        "normal_share_in_alert": false_s / normal_s if normal_s else None,
        "f1_by_time": 2 * caught_s / (2 * caught_s + false_s + missed_s) if caught_s + missed_s else None,
    }


def _played(
    detector: Detector, path: Path, rate_hz: float | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each frame's offset and date, and each event's start, its end and when it was raised."""
    frames: list[tuple[float, float]] = []
    starts: dict[int, tuple[EventChange, float]] = {}
    alerts, lasts_s = [], 0.0 if detector.spec.quiet_s else detector.spec.window_s
    for step in play(detector, path, WatchRules(), rate_hz):
        if step.seen:
            frames.append((step.seen.frame.offset_s, step.seen.frame.clock_s or np.nan))
        for change in step.changes:
            if change.reason:
                start, raised_s = starts.pop(change.strangest.thing)
                alerts.append((start.offset_s, max(change.offset_s, raised_s), raised_s))
            else:
                starts[change.strangest.thing] = change, frames[-1][0] + lasts_s
    return *np.transpose(frames), np.reshape(alerts, (-1, 3))  # type: ignore[return-value]


def _offset_s(path: Path, moment: Moment, offsets_s: np.ndarray, clocks_s: np.ndarray) -> float:
    if not moment.is_date:
        return moment.seconds
    if np.isnan(clocks_s).all():
        raise EdgeOsrError(f"{path}: has no dates. Give its spans in seconds from its start.")
    nearest = np.nanargmin(np.abs(clocks_s - moment.seconds))
    return float(offsets_s[nearest] + moment.seconds - clocks_s[nearest])


def _is_within(offsets_s: np.ndarray, spans: np.ndarray) -> np.ndarray:
    is_within = np.zeros(len(offsets_s), int)
    for start_s, end_s in spans[:, :2]:
        is_within[offsets_s.searchsorted(start_s) : offsets_s.searchsorted(end_s, "right")] = 1
    return is_within
