"""The one path from a source to events. `run`, `score`, `evaluate`, `doctor` and `build` all take it."""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from edge_osr.concealing import concealed
from edge_osr.detector import Detector
from edge_osr.errors import EdgeOsrError, describe_error
from edge_osr.events.drift import DriftMeter
from edge_osr.events.findings import Finding, Reading
from edge_osr.events.rule import EndReason, EventChange, EventRule
from edge_osr.faults import Fault
from edge_osr.frames import Frame
from edge_osr.readers.reader import WatchRules
from edge_osr.redact import redact
from edge_osr.sources.opening import EndOfSource, Source, SourceSettings, open_source

log = logging.getLogger(__name__)

EVERY_FRAME = WatchRules(gate=False, settle_after_s=0, adapts=False)
"""For judging frames rather than events."""
_READ_TIMEOUT_S = 0.4
_FAILURES_FOR_A_FAULT = 3
_LABEL_HOLDS_S = 0.5


class Observation(NamedTuple):
    frame: Frame
    """What the owner's region and masks leave out is grey in its `original`."""
    reading: Reading
    flagged: Sequence[Finding]


class Step(NamedTuple):
    seen: Observation | None
    """None between two reads of the source, which is when a bundle may be swapped."""
    changes: Sequence[EventChange]
    label: str | None
    """The known class that has held for a moment."""
    fault: Fault | None


class Pipeline:
    """For one stream, and one thread."""

    def __init__(self, detector: Detector, rules: WatchRules, memory_path: Path | None = None) -> None:
        self._rules, self._memory_path = rules, memory_path
        self.detector = detector
        self.spec = detector.reader.frame_spec(detector.bundle, rules)
        """How the source must cut its frames."""
        self._reader = detector.reader(detector.bundle, detector.embedder, rules, memory_path)
        self._rule = EventRule(detector.bundle.events, self._reader.thresholds, rules.clear_after_s)
        self._label: str | None = None
        self._label_confirmed_s = 0.0
        self._failures_in_a_row = 0
        self._source_fault: Fault | None = None
        self._own_fault: Fault | None = None
        self.drift = DriftMeter()
        self.frames = self.unscorable = 0
        self.reading_s = 0.0
        """What the reader took for the latest frames."""
        self.set_sensitivity(rules.alpha, rules.false_alerts_per_day)

    @property
    def alpha(self) -> float:
        return self._rule.thresholds.alpha

    @property
    def batch(self) -> int:
        """How many frames `see` is fastest on."""
        return self._reader.batch

    @property
    def fault(self) -> Fault | None:
        return self._source_fault or self._own_fault

    def swap(self, detector: Detector) -> bool:
        """Go on with another bundle, and leave events open. False if it needs frames that are cut otherwise."""
        if detector is self.detector:
            return True
        if detector.reader.frame_spec(detector.bundle, self._rules) != self.spec:
            return False
        reader = detector.reader(detector.bundle, detector.embedder, self._rules, self._memory_path)
        reader.take_over(self._reader)
        self.detector, self._reader, self._rule.levels = detector, reader, detector.bundle.events
        self.drift = DriftMeter()
        self.set_sensitivity(self._rules.alpha, self._rules.false_alerts_per_day)
        return True

    def set_sensitivity(self, alpha: float | None = None, false_alerts_per_day: float | None = None) -> None:
        """None returns to the bundle's own."""
        self._rules = replace(self._rules, alpha=alpha, false_alerts_per_day=false_alerts_per_day)
        levels = self._rule.levels
        if false_alerts_per_day and levels.for_budget(false_alerts_per_day) is None:
            log.warning("The bundle has too little data for false-alerts-per-day, so its own level holds.")
        elif false_alerts_per_day and levels.extrapolates(false_alerts_per_day):
            log.info("false-alerts-per-day is extrapolated from %.1f hours of data.", 24 * levels.days)
        self._rule.thresholds = levels.thresholds(self.detector.alpha, alpha, false_alerts_per_day)
        self._reader.set_thresholds(self._rule.thresholds)

    def follow(
        self, source: Source, *, fast: bool = False, skip_s: float = 0.0, shift_s: float = 0.0
    ) -> Iterator[Step]:
        """To the source's end, where the caller should `interrupt`. Steps come at least twice a second.

        Frames before `skip_s` are passed over, and `shift_s` is added to the offsets of the others.
        """
        source.wanted_from_s = skip_s
        while True:
            frames: list[Frame] = []
            try:
                for _ in range(self.batch if fast and not source.live else 1):
                    if (frame := source.read(_READ_TIMEOUT_S)) is None:
                        break
                    if frame.offset_s >= skip_s:
                        frame.offset_s += shift_s
                        frames.append(frame)
            except Exception as error:
                yield from self.see(frames)  # What came before the end, or the damage, still counts.
                if not isinstance(error, EndOfSource):
                    raise
                if self._failures_in_a_row and self._own_fault:
                    raise EdgeOsrError(self._own_fault.detail) from None
                return
            yield from self.see(frames)
            was_well, name = not self._source_fault, source.fault
            self._source_fault = Fault(name, redact(source.fault_detail)) if name else None
            is_cut_off = name and (was_well or self._rule.is_open)
            yield self.interrupt("source_fault") if is_cut_off else self._step(None, ())

    def see(self, frames: Sequence[Frame]) -> Iterator[Step]:
        """A frame that cannot be scored is skipped and counted. A few in a row are a fault."""
        began_s = time.perf_counter()
        try:
            readings = self._reader.read(frames) if frames else ()
        except Exception as error:
            if len(frames) > 1:
                for frame in frames:
                    yield from self.see([frame])
                return
            self.unscorable += 1
            self._failures_in_a_row += 1
            if self._failures_in_a_row >= _FAILURES_FOR_A_FAULT or not self.frames:
                self._own_fault = Fault("scoring_failed", describe_error(error))
                yield self.interrupt("source_fault")
            return
        self.reading_s = time.perf_counter() - began_s
        for frame, reading in zip(frames, readings, strict=True):
            yield self._observe(frame, reading)

    def interrupt(self, reason: EndReason) -> Step:
        """End the open events."""
        self._reader.interrupt()
        self._label = None
        return self._step(None, self._rule.end(reason))

    def close(self) -> None:
        self._reader.close()

    def _observe(self, frame: Frame, reading: Reading) -> Step:
        self.frames += 1
        self._failures_in_a_row, self._own_fault = 0, reading.fault
        frame, alpha = concealed(frame, self.spec, self._rules.roi, self._rules.masks), self.alpha
        flagged = [finding for finding in reading.findings if finding.p_value < alpha]
        changes = self._rule.end("source_fault") if reading.fault else self._rule.add(frame, reading.findings)
        self.drift.add(frame.offset_s, bool(flagged))
        if not flagged:
            label, is_overdue = (
                reading.strangest.label,
                frame.offset_s - self._label_confirmed_s > _LABEL_HOLDS_S,
            )
            if self._label in (None, label) or is_overdue or frame.still:
                self._label, self._label_confirmed_s = label, frame.offset_s
        return self._step(Observation(frame, reading, flagged), changes)

    def _step(self, seen: Observation | None, changes: Sequence[EventChange]) -> Step:
        return Step(seen, changes, self._label, self.fault)


def play(detector: Detector, path: Path, rules: WatchRules, rate_hz: float | None = None) -> Iterator[Step]:
    """A file, as `run --fast` plays it."""
    pipeline, unjudged = Pipeline(detector, rules), None
    with open_source(SourceSettings(str(path), rate_hz=rate_hz, fast=True), pipeline.spec) as source:
        try:
            for step in pipeline.follow(source, fast=True):
                unjudged = unjudged or (step.seen and step.seen.reading.fault)
                yield step
        except (EdgeOsrError, OSError) as error:
            yield pipeline.interrupt("source_fault")
            raise EdgeOsrError(str(error) if str(path) in str(error) else f"{path}: {error}") from error
    yield pipeline.interrupt("stopped")
    if not pipeline.frames:
        raise EdgeOsrError(f"{path}: holds no whole frame. Record it again, or remove it.")
    if unjudged:
        log.warning("%s: could not be judged (%s). %s", path, *unjudged)
    if skipped := source.skipped + pipeline.unscorable:
        log.warning("%s: %d bad rows or frames were skipped.", path, skipped)


def observations(steps: Iterable[Step]) -> Iterator[Observation]:
    return (step.seen for step in steps if step.seen)
