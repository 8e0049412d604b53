"""Wires a monitor to its history and broker, and runs it to its end."""

from __future__ import annotations

import logging
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_limits

from edge_osr import detector
from edge_osr.app import chores
from edge_osr.app.page_sources import PageSources
from edge_osr.errors import EdgeOsrError
from edge_osr.messages import Alert, Noted
from edge_osr.monitor.controls import Controls
from edge_osr.monitor.monitor import Monitor
from edge_osr.monitor.settings import MonitorSettings, WatchSettings
from edge_osr.monitor.teacher import Teacher
from edge_osr.mqtt import payloads
from edge_osr.store.films import Films
from edge_osr.store.history import History
from edge_osr.store.state_folder import StateFolder, default_path
from edge_osr.teaching.inbox import Inbox
from edge_osr.text import printable

if TYPE_CHECKING:
    from edge_osr.mqtt.publisher import Publisher

log = logging.getLogger(__name__)
BROKER_PATIENCE_S = 10.0
STOP_WITHIN_S = 2.7
_LAST_DELIVERY_S = 0.6


@dataclass
class Service:
    monitor: Monitor
    history: History
    publisher: Publisher | None
    controls: Controls
    attendants: list[AbstractContextManager[object]]
    """What takes the owner's commands, for as long as the monitor runs."""

    def run(self) -> None:
        """Monitor until the sources end or it is stopped, then deliver what is left."""
        with self.history, self.publisher or nullcontext():
            with ExitStack() as stack:
                for attendant in (self.controls.teacher, *self.attendants):
                    stack.enter_context(attendant)
                self.monitor.run()
            self._finish()

    def _finish(self) -> None:
        monitor, publisher = self.monitor, self.publisher
        if not monitor.stopping:
            self.history.flush(lambda: monitor.stopping)
        problems = [f"The source {name} failed, as said above." for name in monitor.errors]
        if publisher:
            delivered = publisher.flush(BROKER_PATIENCE_S, lambda: monitor.stopping)
            if monitor.stopping:
                publisher.flush_briefly(_LAST_DELIVERY_S)
                if publisher.outbox.depth:
                    log.warning("%s", _what_is_kept(publisher))
            elif not delivered:
                cause = publisher.fault.detail if publisher.fault else "The broker does not answer."
                problems.append(f"{cause} {_what_is_kept(publisher)}")
        monitor.send_health()
        if problems:
            raise EdgeOsrError("\n".join(problems))


@contextmanager
def open_service(settings: MonitorSettings) -> Iterator[Service]:
    """Further listeners may subscribe to `service.monitor.bus` before `service.run()`."""
    with ExitStack() as stack:
        stack.enter_context(single_threaded_algebra())
        folder = stack.enter_context(StateFolder(settings.state_dir or default_path(settings.device)))
        page_sources = PageSources(settings, folder.path)
        settings = replace(settings, watches=page_sources.watches())
        load = partial(detector.load, threads=settings.threads, providers=settings.providers)
        monitor = Monitor(settings, settings.device or folder.device_name(), folder.path, load, chores.build)
        monitor.add_health("disk", folder.report)
        publisher = _publisher(
            settings, monitor, folder, stack
        )  # First on the bus, so alerts wait for nothing.
        history = History(
            folder.path, max_history_mb=settings.max_history_mb, max_evidence_mb=settings.max_evidence_mb
        )
        history.listen_to(monitor.bus)
        monitor.add_health("history", history.report)
        inbox = Inbox(folder.path, history)
        page_sources.detector_of = history.base_of = lambda source: getattr(
            monitor.keepers().get(source), "base", None
        )
        teacher = Teacher(folder.path, inbox.lessons, monitor.keepers, chores.rebuild)
        monitor.add_health("lessons", teacher.report)
        controls = Controls(monitor, inbox, teacher)
        attendants: list[AbstractContextManager[object]] = []
        if settings.web:
            from edge_osr.web.server import PageServer

            attendants.append(stack.enter_context(closing(PageServer(settings, controls, page_sources))))
            page_sources.apply = partial(_set_source, settings, monitor, publisher)
            if settings.max_evidence_mb:
                Films(monitor.bus, history.keep_file)
        if publisher and settings.commands:
            from edge_osr.mqtt.commands import Commands

            attendants.append(Commands(publisher, controls, folder.path))
        monitor.open()
        if publisher and settings.home_assistant:
            _announce_to_home_assistant(publisher, monitor, settings.snapshots)
        yield Service(monitor, history, publisher, controls, attendants)


def _set_source(
    settings: MonitorSettings,
    monitor: Monitor,
    publisher: Publisher | None,
    name: str,
    watch: WatchSettings | None,
) -> None:
    monitor.set_source(name, watch)
    if publisher and not watch:
        publisher.retain(publisher.topics.of_source(name, "state"), "")
    if publisher and settings.home_assistant:
        _announce_to_home_assistant(publisher, monitor, settings.snapshots)


def single_threaded_algebra() -> threadpool_limits:
    """One frame is too little work to share, and NumPy's idle helper threads spin on every core."""
    return threadpool_limits(1, user_api="blas")


def _publisher(
    settings: MonitorSettings, monitor: Monitor, folder: StateFolder, stack: ExitStack
) -> Publisher | None:
    if settings.broker is None:
        return None
    from edge_osr.mqtt.outbox import Outbox
    from edge_osr.mqtt.publisher import Publisher

    outbox = stack.enter_context(closing(Outbox(folder.path / "outbox.sqlite", settings.max_outbox_mb)))
    publisher = Publisher(settings.broker, monitor.device, outbox)
    publisher.listen_to(monitor.bus, snapshots=settings.snapshots)
    monitor.bus.subscribe(Noted, partial(_publish_note, publisher))
    monitor.add_health("broker", publisher.report)
    monitor.add_health("outbox", outbox.report)
    return publisher


def _publish_note(publisher: Publisher, noted: Noted) -> None:
    publisher.send(publisher.topics.of_source(noted.source, noted.note.name), payloads.note_payload(noted))


def _announce_to_home_assistant(publisher: Publisher, monitor: Monitor, snapshots: bool) -> None:
    from edge_osr.mqtt.home_assistant import announce

    detectors = {name: supervisor.keeper.detector for name, supervisor in monitor.supervisors.items()}
    cameras = {name: not each or each.embedder.medium.is_visual for name, each in detectors.items()}
    with_snapshots = {name: snapshots and is_camera for name, is_camera in cameras.items()}
    announce(publisher, with_snapshots, set(filter(cameras.get, cameras)))


def _what_is_kept(publisher: Publisher) -> str:
    outbox = publisher.outbox
    kept = outbox.depth - outbox.unsaved
    if outbox.unsaved:
        return f"The disk is full: {outbox.unsaved} alerts are lost, and {kept} kept in {outbox.path}."
    if not kept:
        return "No alerts were waiting; any would have been kept."
    return (
        f"The alerts are kept ({kept}, in {outbox.path}), and the next run with this state folder sends them."
    )


def _print_alerts(monitor: Monitor) -> None:
    """One JSON line an alert. The monitor stops if nobody reads them any more."""
    lock = threading.Lock()

    def show(alert: Alert) -> None:
        try:
            with lock:
                print(payloads.alert_payload(monitor.device, alert), flush=True)
        except BrokenPipeError:
            monitor.stop()

    monitor.bus.subscribe(Alert, show)


@contextmanager
def stop_on_signals(monitor: Monitor) -> Iterator[None]:
    """SIGTERM and Ctrl-C stop the monitor cleanly. Whatever hangs, the process is gone within 3 s."""

    def stop(*_: object) -> None:
        if not monitor.stopping:
            # All that matters is on disk already, so cutting the goodbye short loses nothing.
            signal.signal(signal.SIGALRM, lambda *_: os._exit(0))
            signal.setitimer(signal.ITIMER_REAL, STOP_WITHIN_S)
        monitor.stop()

    before = {number: signal.signal(number, stop) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        for number, handler in before.items():
            signal.signal(number, handler)


def run_monitor(settings: MonitorSettings) -> int:
    """Until its sources end or a signal comes. Gives the exit status."""
    with open_service(settings) as service, stop_on_signals(service.monitor):
        monitor, status = service.monitor, 0
        if settings.broker:
            monitor.bus.subscribe(Alert, _log_alert)
        else:
            _print_alerts(monitor)
            monitor.bus.subscribe(Noted, _log_note)
        destination = f"the broker {settings.broker.address}" if settings.broker else "standard output"
        log.info(
            "%s is watching %s. Alerts go to %s.",
            monitor.device,
            ", ".join(monitor.supervisors) or "nothing yet",
            destination,
        )
        try:
            service.run()
        except EdgeOsrError as error:
            log.error("edge-osr: %s", error)
            status = 1
    if (
        monitor.has_threads
    ):  # One that is still inside native code could crash or hang the interpreter's own exit.
        os._exit(status)
    return status


def _log_note(noted: Noted) -> None:
    """Not on standard output, where each line is an alert."""
    log.info("%s: %s %s", noted.source, noted.note.name, payloads.note_payload(noted))


def _log_alert(alert: Alert) -> None:
    what = "starts" if alert.event_type == "start" else f"ends ({alert.reason})"
    why = printable(alert.text) or f"It is most like {printable(alert.nearest_label)}."
    log.info("%s: event %s %s at %.1f s. %s", alert.source, alert.id, what, alert.offset_s, why)
