"""The thread that takes one source through its pipeline."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from edge_osr.backoff import Backoff
from edge_osr.errors import describe_error
from edge_osr.faults import Fault
from edge_osr.monitor.bundle_keeper import BundleKeeper
from edge_osr.monitor.reporter import ENDED, STOPPED, Reporter
from edge_osr.monitor.sensitivity import Dial
from edge_osr.monitor.settings import WatchSettings
from edge_osr.pipeline import Pipeline, Step
from edge_osr.sources.opening import Source, open_source

log = logging.getLogger(__name__)

_LONGEST_RETRY_S = 8.0


class Worker:
    """Whatever goes wrong becomes a fault of this source alone. A live source is then opened again."""

    def __init__(
        self,
        watch: WatchSettings,
        keeper: BundleKeeper,
        reporter: Reporter,
        dial: Dial,
        memory_path: Path | None,
        on_done: Callable[[], None],
    ) -> None:
        self._watch = watch
        self._keeper = keeper
        self._reporter = reporter
        self._dial = dial
        self._memory_path = memory_path
        self._on_done = on_done
        self._stop = threading.Event()
        self._abandoned = False
        self.thread = threading.Thread(target=self._run, name=f"source {watch.name}", daemon=True)
        self.pipeline: Pipeline | None = None
        self.source: Source | None = None
        self.turns = 0
        """Rises for as long as the thread is not stuck."""
        self.done = False
        self.error: str | None = None
        """Why it gave up."""

    @property
    def skipped(self) -> int:
        source, pipeline = self.source, self.pipeline
        return source.skipped + pipeline.unscorable if source and pipeline else 0

    def open(self) -> None:
        """The thread does this itself if need be. Call it first to get mistakes as exceptions."""
        detector = self._keeper.detector or self._keeper.first_load()
        self.pipeline = Pipeline(detector, self._watch.rules, self._memory_path)
        self.source = open_source(
            replace(self._watch.source, masks=self._watch.rules.masks), self.pipeline.spec
        )

    def stop(self) -> None:
        self._stop.set()

    def abandon(self) -> None:
        """A stuck thread cannot be killed. Should it ever wake, it reports nothing more."""
        self._abandoned = True
        self._stop.set()
        if source := self.source:
            threading.Thread(target=source.close, daemon=True).start()

    def _run(self) -> None:
        backoff = Backoff(longest_s=_LONGEST_RETRY_S)
        while True:
            self.turns += 1
            frames = self._reporter.frames
            try:
                if self.source is None:
                    self.open()
                if self._follow():
                    break
            except Exception as error:
                log.debug("%s failed.", self._watch.name, exc_info=True)
                if not self._keeper.can_reopen:
                    self.error = describe_error(error)
                self._interrupt(Fault("failed", describe_error(error)))
            finally:
                self._close()
            self.turns += 1
            if self._reporter.frames > frames:
                backoff.reset()
            if self.error or self._stop.wait(backoff.next_wait_s()):
                break
        self.done = True
        self._on_done()

    def _follow(self) -> bool:
        """False if the source is to be opened again: it repeats, or a new bundle cuts frames otherwise."""
        source, pipeline, watch = self.source, self.pipeline, self._watch
        assert source and pipeline
        steps = pipeline.follow(
            source, fast=watch.source.fast, skip_s=watch.skip_s, shift_s=self._reporter.offset_s
        )
        sensitivity, is_between_reads = self._dial.configured, True
        while True:
            if is_between_reads:
                if sensitivity != self._dial.value:
                    sensitivity = self._dial.value
                    pipeline.set_sensitivity(*sensitivity)
                if self._stop.is_set() or not pipeline.swap(self._keeper.detector or pipeline.detector):
                    fault = STOPPED if self._stop.is_set() else None
                    break
            if (step := next(steps, None)) is None:
                fault = None if watch.repeats else ENDED
                break
            self._tell(step)
            self.turns += 1
            is_between_reads = step.seen is None
        self._tell(pipeline.interrupt("stopped")._replace(fault=fault))
        return fault is not None

    def _interrupt(self, fault: Fault) -> None:
        if self.pipeline:
            self._tell(self.pipeline.interrupt("source_fault")._replace(fault=fault))
        elif not self._abandoned:
            self._reporter.state(None, fault)

    def _tell(self, step: Step) -> None:
        if self.pipeline and not self._abandoned:
            self._reporter.tell(step, self.pipeline)

    def _close(self) -> None:
        skipped, source, self.source = self.skipped, self.source, None
        if source and not self._abandoned:
            self._reporter.dropped_earlier += source.dropped
            self._reporter.skipped_earlier += skipped
        for part in (None if self._abandoned else self.pipeline, source):
            try:
                if part:
                    part.close()
            except Exception as error:
                log.warning("%s: could not close cleanly. %s", self._watch.name, describe_error(error))
