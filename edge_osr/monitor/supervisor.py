"""Looks after one source: notices a worker that hangs, replaces it, and reports health."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edge_osr.events.rule import EndReason
from edge_osr.faults import Fault, fault_fields
from edge_osr.messages import Bus
from edge_osr.monitor.bundle_keeper import BundleKeeper
from edge_osr.monitor.learning import Build, Learning
from edge_osr.monitor.patience import aside
from edge_osr.monitor.reporter import ENDED, STOPPED, Reporter
from edge_osr.monitor.sensitivity import Dial
from edge_osr.monitor.settings import WatchSettings
from edge_osr.monitor.worker import Worker
from edge_osr.sources.settings import describe, split_location
from edge_osr.text import short_hash

if TYPE_CHECKING:
    from edge_osr.detector import Detector

# Counted in the monitor's ticks, not by the clock, so that a paused machine does not look like a hang.
TICKS_UNTIL_HUNG = 10
TICKS_UNTIL_REPLACED = 30
MAX_STUCK_WORKERS = 3
_HUNG = Fault("hung", "Reading or scoring a frame does not return. Check the device and the provider.")
_HELD_UP = Fault(
    "hung", "An alert cannot be passed on. Check the disk, and whatever reads the monitor's output."
)


class Supervisor:
    def __init__(
        self,
        watch: WatchSettings,
        state_folder: Path,
        bus: Bus,
        load: Callable[[Path], Detector],
        build: Build,
        on_done: Callable[[], None],
    ) -> None:
        self.name = watch.name
        self.watch = watch
        location = watch.source.location
        key = short_hash(watch.name, describe(location), str(watch.bundle.absolute()))
        spare_folder = None if watch.source.fast else state_folder / "bundles" / key
        # A recording must give the same events each time it is played.
        remembers = split_location(location)[0] not in ("file", "stdin")
        memory_path = state_folder / f"looks-{key}.npz" if remembers else None
        self.keeper = BundleKeeper(watch, spare_folder, load)
        self.reporter = Reporter(watch.name, bus, watch.repeats)
        self.dial = Dial(watch, state_folder)
        self._worker_for = partial(
            Worker,
            keeper=self.keeper,
            reporter=self.reporter,
            dial=self.dial,
            memory_path=memory_path,
            on_done=on_done,
        )
        self.worker = self._worker_for(watch)
        self.learning = (
            Learning(watch, state_folder, build) if watch.learn_s and not watch.bundle.exists() else None
        )
        """While it lasts, the worker has not started."""
        self._stuck: list[Worker] = []
        self._turns = self._idle_ticks = 0
        self._hang: Fault | None = None
        self._rates_from = (time.monotonic(), 0, 0)

    @property
    def beyond_repair(self) -> bool:
        """Only a new process can help."""
        return self._idle_ticks > TICKS_UNTIL_REPLACED and not self.worker.done

    def start(self) -> None:
        if self.learning:
            self.reporter.state(None, self.learning.fault)
        (self.learning or self.worker).thread.start()

    def stop(self) -> None:
        (self.learning or self.worker).stop()

    def tick(self) -> None:
        if self.learning:
            self._follow_learning(self.learning)
            return
        stuck = self.worker.turns == self._turns and not self.worker.done
        self._turns, self._idle_ticks = self.worker.turns, self._idle_ticks + 1 if stuck else 0
        if self._idle_ticks < TICKS_UNTIL_HUNG:
            self._hang = None
        elif self._idle_ticks == TICKS_UNTIL_HUNG:
            self._hang = _HELD_UP if self.reporter.is_in_a_listener else _HUNG
            aside(self.reporter.state, None, self._hang)
        # A new thread would only queue up behind a listener that is stuck.
        elif self._idle_ticks >= TICKS_UNTIL_REPLACED and self._hang is _HUNG:
            self._replace_worker()

    def finish(self, deadline: float) -> None:
        """After `stop`: wait until that monotonic time, then end its events for it."""
        (self.learning or self.worker).thread.join(max(deadline - time.monotonic(), 0))
        if not self.worker.done:
            self._abandon("stopped", STOPPED)

    @property
    def has_threads(self) -> bool:
        return any(worker.thread.is_alive() for worker in (self.worker, *self._stuck))

    def report(self) -> dict[str, Any]:
        reporter, source, pipeline = self.reporter, self.worker.source, self.worker.pipeline
        fault = self._hang or reporter.fault
        since, frames, scored = self._rates_from
        elapsed_s = max(time.monotonic() - since, 1e-3)
        return {
            "frames": reporter.frames,
            "scored": reporter.scored,
            "events": reporter.events,
            "frames_per_s": round((reporter.frames - frames) / elapsed_s, 2),
            "scored_per_s": round((reporter.scored - scored) / elapsed_s, 2),
            "lag_s": None if reporter.lag_s is None or fault else round(reporter.lag_s, 3),
            "dropped": reporter.dropped_earlier + (source.dropped if source else 0),
            "skipped": reporter.skipped_earlier + self.worker.skipped,
            "alpha": float(pipeline.alpha) if pipeline else None,
            "flagged_share": round(pipeline.drift.share, 4) if pipeline else None,
            "drifting": bool(pipeline and pipeline.drift.is_drifting(pipeline.alpha)),
            **self.keeper.report(),
            **fault_fields(self._gravest(fault) or (source.notice if source else None)),
        }

    def _gravest(self, fault: Fault | None) -> Fault | None:
        """What is wrong with the bundle still matters once the source is over."""
        return (self.keeper.fault or fault) if fault in (None, ENDED, STOPPED) else fault

    def restart_rates(self) -> None:
        self._rates_from = (time.monotonic(), self.reporter.frames, self.reporter.scored)

    def _follow_learning(self, learning: Learning) -> None:
        is_over = not learning.thread.is_alive()
        aside(self.reporter.state, None, learning.fault)
        if is_over and learning.learned_s is None:
            self.worker.error, self.worker.done = learning.fault.detail, True
        elif is_over:
            skip_s = 0.0 if self.keeper.can_reopen else learning.learned_s or 0.0
            self.worker = self._worker_for(replace(self.watch, skip_s=skip_s))
            self.learning = None
            self.start()

    def _replace_worker(self) -> None:
        self._stuck = [worker for worker in self._stuck if worker.thread.is_alive()]
        if len(self._stuck) >= MAX_STUCK_WORKERS:
            return
        self._abandon("source_fault", _HUNG)
        if self.keeper.can_reopen:
            self._stuck.append(self.worker)
            self.worker = self._worker_for(self.watch)
            self._turns = self._idle_ticks = 0
            self.worker.thread.start()
        else:
            self.worker.error, self.worker.done = _HUNG.detail, True

    def _abandon(self, reason: EndReason, fault: Fault) -> None:
        self.worker.abandon()
        aside(self.reporter.end_events, reason, fault)
