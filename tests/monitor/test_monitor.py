"""A monitor in this process, with quick ticks: extractors that fail or hang, and bundles that change."""

import shutil
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import edge_osr
from edge_osr.app.chores import build
from edge_osr.app.config import load_settings
from edge_osr.messages import Alert, FrameSeen, Health, SourceState
from edge_osr.monitor import supervisor, systemd
from edge_osr.monitor.monitor import Monitor
from edge_osr.readers.frames import FrameReader
from tests.rigs.devices import MjpegCamera, jpeg_of
from tests.rigs.monitoring import Sensor, pump_bundle
from tests.rigs.mosquitto import wait_until


class Watched:
    def __init__(self, monitor):
        self.monitor, self.alerts, self.reports = monitor, [], []
        monitor.bus.subscribe(Alert, lambda _: 1 / 0)  # A broken listener must not matter.
        monitor.bus.subscribe(Alert, self.alerts.append)
        monitor.bus.subscribe(Health, lambda health: self.reports.append(health.report))

    def health(self, source="sensor"):
        return self.reports[-1]["sources"][source] if self.reports else {}

    def knows(self, sensor, bundle):
        """Whether an event now comes from that bundle."""
        sensor.send_until(
            lambda: getattr(self.monitor.supervisors["sensor"].reporter.latest_state, "label", None)
        )
        before = len(self.alerts)
        sensor.send_until(lambda: len(self.alerts) > before, strange=True)
        return self.alerts[-1].bundle == edge_osr.load(bundle).id


@contextmanager
def watching(folder, *sensors):
    tables = "".join(f'[[source]]\nsource = "{sensor.location}"\n' for sensor in sensors)
    (folder / "site.toml").write_text(f'bundle = "site.osr"\nhealth_interval_s = 0.05\n{tables}')
    monitor = Monitor(
        load_settings(folder / "site.toml"), "barn", folder / "state", edge_osr.load, build, tick_s=0.05
    )
    watched = Watched(monitor)
    monitor.open()
    thread = threading.Thread(target=monitor.run)
    thread.start()
    try:
        yield watched
    finally:
        monitor.stop()
        thread.join()


@pytest.fixture(autouse=True)
def bundle(tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor, "TICKS_UNTIL_HUNG", 40)
    monkeypatch.setattr(supervisor, "TICKS_UNTIL_REPLACED", 50)
    return shutil.copyfile(pump_bundle(), tmp_path / "site.osr")


def test_a_camera_in_other_proportions_shows_in_health_and_is_still_scored(tmp_path, bundle):
    shutil.copyfile(Path(__file__).parents[1] / "released" / "1" / "yard.osr", bundle)
    random, shape = np.random.default_rng(0), [120, 160, 3]
    with MjpegCamera(lambda: jpeg_of(random.integers(100, 140, shape, np.uint8))) as camera:
        camera.location = camera.url
        with watching(tmp_path, camera) as watched:

            def health():
                return next(iter(watched.monitor.health()["sources"].values()))

            wait_until(lambda: health()["scored"] and not health()["fault"])
            shape[0] = 90
            wait_until(lambda: health()["fault"] == "other_proportions")
            assert "were 160 x 120 and are now 160 x 90" in health()["fault_detail"]
            scored = health()["scored"]
            wait_until(lambda: health()["scored"] > scored)
            shape[:2] = 240, 320
            wait_until(lambda: not health()["fault"])


@pytest.mark.parametrize("fault", ["hung", "scoring_failed"])
def test_a_bad_extractor_is_named_spares_the_others_and_recovers(tmp_path, monkeypatch, fault):
    broken, release, see = threading.Event(), threading.Event(), FrameReader.read

    def unreliable(reader, frames):
        if broken.is_set() and threading.current_thread().name == "source sensor":
            if fault == "scoring_failed":
                raise RuntimeError("the accelerator is gone")
            broken.clear()
            release.wait()
        return see(reader, frames)

    monkeypatch.setattr(FrameReader, "read", unreliable)
    with (
        Sensor(tmp_path) as sensor,
        Sensor(tmp_path, "other") as other,
        watching(tmp_path, sensor, other) as seen,
    ):
        try:
            sensor.send_until(lambda: seen.alerts, strange=True)
            broken.set()
            sensor.send_until(lambda: seen.health().get("fault") == fault, strange=True)
            other.send_until(lambda: any(alert.source == "other" for alert in seen.alerts), strange=True)
            wait_until(lambda: any(alert.reason == "source_fault" for alert in seen.alerts))
            broken.clear()
            frames = seen.health()["frames"]
            sensor.send_until(lambda: seen.health()["frames"] > frames and not seen.health()["fault"])
        finally:
            release.set()
    own = [alert for alert in seen.alerts if alert.source == "sensor"]
    assert [alert.event_type for alert in own] == ["start", "end"] * (len(own) // 2)


def test_the_watchdog_is_left_to_act_when_new_threads_do_not_help(tmp_path, monkeypatch):
    release, notices = threading.Event(), []
    monkeypatch.setattr(supervisor, "MAX_STUCK_WORKERS", 0)
    monkeypatch.setattr(systemd, "notify", notices.append)
    monkeypatch.setattr(FrameReader, "read", lambda *_: release.wait())
    with Sensor(tmp_path) as sensor, watching(tmp_path, sensor) as seen:
        try:
            sensor.send_until(lambda: seen.monitor.supervisors["sensor"].beyond_repair)
            assert "WATCHDOG=1" in notices
            wait_until(lambda: notices[-5:] == ["STATUS=sensor: hung"] * 5)
        finally:
            seen.monitor.supervisors["sensor"].worker.abandon()
            release.set()


@pytest.mark.parametrize("message", [Alert, FrameSeen, SourceState])
def test_a_listener_that_blocks_is_a_hang_for_the_watchdog_and_loses_nothing(tmp_path, monkeypatch, message):
    release, notices = threading.Event(), []
    monkeypatch.setattr(systemd, "notify", notices.append)
    with Sensor(tmp_path) as sensor, watching(tmp_path, sensor) as seen:
        seen.monitor.bus.subscribe(message, lambda _: release.wait())
        try:
            sensor.send_until(lambda: notices[-5:] == ["STATUS=sensor: hung"] * 5, strange=True)
            assert seen.health()["fault"] == "hung"
        finally:
            release.set()
        sensor.send_until(lambda: notices[-1] == "WATCHDOG=1" and not seen.health()["fault"], strange=True)
        sensor.send_until(lambda: seen.alerts, strange=True)
        sensor.send_until(lambda: seen.alerts[-1].reason)
    assert [alert.reason for alert in seen.alerts[:2]] == [None, "cleared"]


def test_a_part_that_does_not_answer_does_not_stop_health(tmp_path):
    release = threading.Event()
    with Sensor(tmp_path) as sensor, watching(tmp_path, sensor) as seen:
        seen.monitor.add_health("outbox", lambda: release.wait() and {"fault": None})
        wait_until(lambda: seen.reports and "outbox: hung" in seen.reports[-1]["faults"])
        release.set()
        wait_until(lambda: "outbox: hung" not in seen.reports[-1]["faults"])


@pytest.mark.parametrize("jump_s", [3e7, -3e7])
def test_a_clock_that_jumps_by_a_year_changes_only_the_time(tmp_path, monkeypatch, jump_s):
    with Sensor(tmp_path) as sensor, watching(tmp_path, sensor) as seen:
        sensor.send_until(lambda: seen.alerts, strange=True)
        monkeypatch.setattr(time, "time", lambda real=time.time: real() + jump_s)
        reports = len(seen.reports)
        sensor.send_until(lambda: len(seen.reports) > reports + 3, strange=True)
        sensor.send_until(lambda: seen.alerts[-1].reason)
    start, end = seen.alerts[0], seen.alerts[-1]
    assert end.reason == "cleared" and 0 < end.offset_s - start.offset_s < 1e4
    assert end.time - start.time == pytest.approx(jump_s, rel=0.01) and not seen.reports[-1]["faults"]


@pytest.mark.parametrize("window_s", [0.64, 1.0])
def test_a_replaced_bundle_is_swapped_in_and_the_previous_kept(tmp_path, bundle, window_s):
    new = pump_bundle("purr", window_s=window_s)
    with Sensor(tmp_path) as sensor, watching(tmp_path, sensor) as seen:
        assert seen.knows(sensor, pump_bundle())
        wait_until(lambda: list(tmp_path.glob("state/bundles/*/current.osr")))
        shutil.copyfile(new, bundle)
        sensor.send_until(lambda: seen.health().get("bundle_update") == "swapped")
        sensor.send_until(lambda: seen.monitor.supervisors["sensor"].reporter.latest_state.label == "purr")
        assert seen.knows(sensor, new)
        assert seen.health()["previous_bundle"] == edge_osr.load(pump_bundle()).id
        (previous,) = wait_until(lambda: list(tmp_path.glob("state/bundles/*/previous.osr")))
    assert previous.read_bytes() == pump_bundle().read_bytes()


def flipped(content):
    return content[:-3000] + bytes(byte ^ 1 for byte in content[-3000:-2000]) + content[-2000:]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_bytes(path.read_bytes()[:5000]),
        lambda path: path.write_bytes(flipped(path.read_bytes())),
        lambda path: path.unlink(),
        lambda path: shutil.copyfile(pump_bundle(header="a,b,c"), path),
    ],
    ids=["half-copied", "damaged", "deleted", "mismatched"],
)
def test_a_bad_bundle_leaves_the_old_running_even_over_a_restart(tmp_path, bundle, spoil):
    with Sensor(tmp_path) as sensor:
        with watching(tmp_path, sensor) as seen:
            wait_until(lambda: list(tmp_path.glob("state/bundles/*/current.osr")))
            spoil(bundle)
            sensor.send_until(lambda: seen.health().get("fault") == "bundle_refused")
            assert seen.knows(sensor, pump_bundle())
        with watching(tmp_path, sensor) as seen:
            assert seen.knows(sensor, pump_bundle())
            sensor.send_until(lambda: seen.health().get("fault") == "bundle_refused")
            shutil.copyfile(pump_bundle("purr"), bundle)
            sensor.send_until(
                lambda: (seen.health()["bundle_update"], seen.health()["fault"]) == ("swapped", None)
            )
