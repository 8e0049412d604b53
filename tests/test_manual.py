"""Runs the commands that the README and the jobs' pages open with.

Only addresses are swapped. A file that stands in for a device is played with --fast, which gives the same events.
The belt's commands are in jobs/test_parts.py, whose other tests share their slow build.
"""

import re
from pathlib import Path

import numpy as np
import pytest

from edge_osr.app.demo.clip import VISITS
from tests.rigs.manual import ROOT, opening_commands, run
from tests.rigs.media import ffmpeg
from tests.rigs.mosquitto import Subscriber, strict_json
from tests.synthetic import grainy, hum, save_pictures, save_sound, scenery, with_object


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.delenv("STATE_DIRECTORY", raising=False)


@pytest.fixture
def hub(mosquitto):
    with Subscriber(mosquitto.url, "edge-osr/#") as subscriber:
        yield subscriber


def film(path, empty_s, visit_s=0):
    """Two pictures a second of an empty view, and then of something at its top left."""
    random = np.random.default_rng(visit_s)
    views = [scenery(0)] * 2 * empty_s + [with_object(scenery(0), 20, 20, 32)] * 2 * visit_s
    folder = save_pictures(Path(f"{path.stem}-{visit_s}"), [grainy(view, random) for view in views])
    ffmpeg("-r 2 -i", folder / "%d.png", "-crf 10 -preset ultrafast", path)


def test_the_readme():
    camera = Path("camera.mp4")
    demo, own_camera = opening_commands("README.md", {"/dev/video0": camera, "8080": 0})
    alerts = [strict_json(line) for line in run(demo, "--fast").splitlines()]
    visits_s = [time_s for visit in VISITS for time_s in (visit.start_s, visit.end_s)]
    assert [alert["offset_s"] for alert in alerts] == pytest.approx(visits_s, abs=1)
    shown = strict_json(re.search(r"```json(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1])
    assert shown.keys() == alerts[0].keys()
    assert (shown["text"], shown["why"]) == (alerts[0]["text"], alerts[0]["why"])

    film(camera, 31, 2)
    start, _ = map(strict_json, run(own_camera, "--fast").splitlines())
    assert start["text"].startswith("Something new is at the top left")


def test_a_yard(mosquitto, hub):
    camera = Path("camera.mp4")
    addresses = {"rtsp://camera.local/stream": camera, "mqtt://hub.local": mosquitto.url}
    record, build, watch = opening_commands("docs/camera.md", addresses)
    film(camera, 8)
    run(record)
    assert run(build).startswith("Verdict: good.")
    film(camera, 1, 2)
    run(watch, "--fast")
    start, _ = hub.alerts(2)
    assert start["text"].startswith("Something new is at the top left")


def test_a_machines_sound(mosquitto, hub):
    microphone = Path("microphone.wav")
    record, build, listen = opening_commands(
        "docs/sound.md", {"mic": microphone, "mqtt://hub.local": mosquitto.url}
    )
    save_sound(microphone, hum(0, 60))
    run(record)
    run(build)
    save_sound(microphone, np.append(hum(1, 1), hum(2, 2) + hum(3, 2, hz=3000)))
    run(listen, "--fast")
    start, _ = hub.alerts(2)
    assert re.match(r"The sound is \d+ dB louder than usual", start["text"])


def save_log(path, temperatures):
    path.parent.mkdir(parents=True, exist_ok=True)
    times = np.datetime64("2027-01-04T00:00:00") + 1800 * np.arange(len(temperatures))
    rows = (f"{time},{value:.1f}\n" for time, value in zip(times, temperatures, strict=True))
    path.write_text("time,Temperature\n" + "".join(rows))


def test_a_homes_sensors(mosquitto, hub):
    """A log stands in for the hub's topics, on which a week would take a week."""
    sensors, week = Path("sensors.csv"), np.random.default_rng(0).normal(21, 0.3, 7 * 48)
    addresses = {"mqtt://hub.local/zigbee2mqtt/+": sensors, "mqtt://hub.local": mosquitto.url}
    learn, build, score = opening_commands("docs/sensors.md", addresses)
    save_log(sensors, [*week, 21, 30.6])
    run(learn, "--fast")
    start, _ = hub.alerts(2)
    assert start["text"].startswith("Temperature is 30.6, usually 20.")

    save_log(Path("data/normal/week.csv"), week)
    save_log(Path("today.csv"), [*week[:16], 30.6, *week[17:48]])
    run(build)
    _, event = run(score).splitlines()
    assert "2027-01-04T08:00:00" in event and "Temperature is 30.6, usually 20." in event
