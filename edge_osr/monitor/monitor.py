"""A running monitor: its sources, its health, and how it starts and stops."""

from __future__ import annotations

import logging
import queue
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from edge_osr.errors import EdgeOsrError
from edge_osr.messages import Bus, Health, SourceReplaced
from edge_osr.monitor import systemd
from edge_osr.monitor.bundle_keeper import BundleKeeper
from edge_osr.monitor.child import give_back_free_memory
from edge_osr.monitor.learning import Build
from edge_osr.monitor.patience import HealthPart, Report
from edge_osr.monitor.reporter import ENDED, STOPPED
from edge_osr.monitor.settings import MonitorSettings, WatchSettings
from edge_osr.monitor.supervisor import Supervisor

if TYPE_CHECKING:
    from edge_osr.detector import Detector

log = logging.getLogger(__name__)
_STOP_WORKERS_S = 1.2


class Monitor:
    """Subscribe listeners to `bus`, `add_health` for other parts, then `open()` and `run()`."""

    def __init__(
        self,
        settings: MonitorSettings,
        device: str,
        state_folder: Path,
        load: Callable[[Path], Detector],
        build: Build,
        tick_s: float = 1.0,
    ) -> None:
        self.device = device
        self.bus = Bus()
        self.health_parts: dict[str, HealthPart] = {}
        self._state_folder = state_folder
        self._interval_s = settings.health_interval_s
        self._tick_s = min(tick_s, 1.0)
        # Unlike an Event, a SimpleQueue is safe to use from a signal handler.
        self._wake_ups: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._is_running, self._workers_ended = threading.Event(), threading.Event()
        self._started_at = time.monotonic()
        self._health_due_at = 0.0
        self._last_news: object = None
        self.stopping = False
        wake = partial(self._wake_ups.put, None)
        self._supervise = partial(
            Supervisor, state_folder=state_folder, bus=self.bus, load=load, build=build, on_done=wake
        )
        self.supervisors = {watch.name: self._supervise(watch) for watch in settings.watches}
        """Never changed, only replaced, so that any thread may go through it."""
        self._outlasts_its_sources = not self.supervisors
        self._bundle_thread = threading.Thread(target=self._follow_bundles, name="bundles", daemon=True)

    def add_health(self, name: str, report: Callable[[], Report]) -> None:
        """`report` gives that section of the health report, with a `fault` that is None while all is well."""
        self.health_parts[name] = HealthPart(report)

    def open(self) -> None:
        """Load the bundles and open the sources. If only some fail, those become faults once it runs."""
        errors = []
        for supervisor in self.supervisors.values():
            try:
                if not supervisor.learning:
                    supervisor.worker.open()
            except (EdgeOsrError, OSError) as error:
                errors.append(error)
        if errors and len(errors) == len(self.supervisors):
            raise errors[0]

    def run(self) -> None:
        """Returns once every source has ended, or soon after `stop`. Open events are ended first."""
        self._start_sources()
        self._bundle_thread.start()
        systemd.notify("READY=1")
        try:
            tick_at = time.monotonic() + self._tick_s
            while not self.stopping and not self._is_over:
                with suppress(queue.Empty):
                    self._wake_ups.get(timeout=max(tick_at - time.monotonic(), 0))
                if time.monotonic() >= tick_at:
                    tick_at = time.monotonic() + self._tick_s
                    self._tick()
        finally:
            systemd.notify("STOPPING=1")
            self._workers_ended.set()
            supervisors = self.supervisors.values()
            for supervisor in supervisors:
                supervisor.stop()
            deadline = time.monotonic() + _STOP_WORKERS_S
            for supervisor in supervisors:
                supervisor.finish(deadline)
            self._bundle_thread.join(max(deadline - time.monotonic(), 0))

    def _start_sources(self) -> None:
        """Not in `run`, where the loop's variable would keep a replaced source's networks in memory."""
        for supervisor in self.supervisors.values():
            supervisor.start()
        self._is_running.set()

    def set_source(self, name: str, watch: WatchSettings | None) -> None:
        """While it runs: add a source, start one afresh with other settings, or remove one. One call at a time."""
        self._outlasts_its_sources = True
        self._is_running.wait()
        if old := self.supervisors.get(name):
            old.stop()
            old.finish(time.monotonic() + _STOP_WORKERS_S)
            self.bus.send(SourceReplaced(name))
            if old.keeper.folder and not watch:
                shutil.rmtree(old.keeper.folder, ignore_errors=True)
        if watch and not self.stopping:
            new = self._supervise(watch)
            new.start()
            self.supervisors = self.supervisors | {name: new}
        else:
            self.supervisors = {
                each: supervisor for each, supervisor in self.supervisors.items() if each != name
            }

    def keepers(self) -> dict[str, BundleKeeper]:
        return {name: supervisor.keeper for name, supervisor in self.supervisors.items()}

    @property
    def _is_over(self) -> bool:
        return all(each.worker.done for each in self.supervisors.values()) and not self._outlasts_its_sources

    def stop(self) -> None:
        """From any thread, or a signal handler."""
        self.stopping = True
        self._wake_ups.put(None)

    @property
    def errors(self) -> dict[str, str]:
        """The sources that gave up, and why."""
        return {name: each.worker.error for name, each in self.supervisors.items() if each.worker.error}

    @property
    def has_threads(self) -> bool:
        return self._bundle_thread.is_alive() or any(each.has_threads for each in self.supervisors.values())

    def health(self) -> Report:
        sources = {name: supervisor.report() for name, supervisor in self.supervisors.items()}
        parts = {name: report() for name, report in self.health_parts.items()}
        sections = (*sources.items(), *parts.items())
        # Once the whole run is over, the end of a source is no problem.
        harmless = (None, ENDED.name, STOPPED.name) if self._workers_ended.is_set() else (None,)
        return {
            "device": self.device,
            "time": time.time(),
            "uptime_s": round(time.monotonic() - self._started_at),
            "faults": [
                f"{name}: {section['fault']}"
                for name, section in sections
                if section["fault"] not in harmless
            ],
            "sources": sources,
            **parts,
        }

    def send_health(self, *, only_news: bool = False) -> None:
        report = self.health()
        watched = ("bundle", "bundle_update", "drifting")
        news = report["faults"], [[each[key] for key in watched] for each in report["sources"].values()]
        if only_news and news == self._last_news:
            return
        self._last_news = news
        self._health_due_at = time.monotonic() + self._interval_s - self._tick_s / 2
        for supervisor in self.supervisors.values():
            supervisor.restart_rates()
        self.bus.send(Health(report))
        systemd.notify(f"STATUS={' '.join(', '.join(report['faults']).split()) or 'Watching'}")

    def _tick(self) -> None:
        for supervisor in self.supervisors.values():
            supervisor.tick()
        if is_due := time.monotonic() >= self._health_due_at:
            give_back_free_memory()  # Events leave holes in the heap, of tens of MB in all.
        self.send_health(only_news=not is_due)
        if not any(supervisor.beyond_repair for supervisor in self.supervisors.values()):
            systemd.notify("WATCHDOG=1")

    def _follow_bundles(self) -> None:
        if in_use := {keeper.folder for keeper in self.keepers().values() if keeper.folder}:
            for unused in set(self._state_folder.glob("bundles/" + "[0-9a-f]" * 16)) - in_use:
                shutil.rmtree(unused, ignore_errors=True)
        while True:
            for keeper in self.keepers().values():
                keeper.poll()
            if self._workers_ended.wait(self._tick_s):
                return
