"""Slow sensors, through the command."""

import json
import random
import re
import time
from pathlib import Path

import numpy as np
import pytest

import edge_osr
from edge_osr.app.config import load_settings
from tests.rigs.monitoring import Running, edge_osr_command
from tests.rigs.mosquitto import Subscriber, wait_until

CONFIGS = Path(__file__).parents[2] / "firmware_configs"


def zigbee2mqtt(value):
    fields = {"battery": 87, "linkquality": random.randrange(255), "temperature": value, "voltage": 3000}
    return {
        "zigbee2mqtt/freezer": fields,
        "zigbee2mqtt/hall": {"contact": True},
        "zigbee2mqtt/bridge": {"n": 1},
    }


def tasmota(value):
    energy = {"TotalStartTime": "2027-01-01T00:00:00", "Yesterday": 0.4, "Power": [value, 0], "Voltage": 231}
    return {"tele/plug/SENSOR": {"Time": time.strftime("%Y-%m-%dT%H:%M:%S"), "ENERGY": energy}}


def esphome(value):
    return {
        "shed/sensor/temperature/state": value,
        "shed/binary_sensor/door/state": "OFF",
        "shed/debug": "[D] hi",
    }


@pytest.mark.parametrize(
    ("hub", "channel"),
    [(zigbee2mqtt, "freezer_temperature"), (tasmota, "ENERGY_Power_1"), (esphome, "sensor_temperature")],
)
def test_a_copied_configuration_learns_and_alerts(tmp_path, mosquitto, hub, channel):
    text = (
        (CONFIGS / f"{hub.__name__}.toml")
        .read_text()
        .replace("localhost:1883", f"127.0.0.1:{mosquitto.port}")
    )
    (tmp_path / "copy.toml").write_text(re.sub(r'(?m)^learn = "7d"', 'learn = "10s"', text))
    values = random.Random(0)
    with (
        Subscriber(mosquitto.url, "edge-osr/#") as home,
        Running("run", tmp_path / "copy.toml", "--state-dir", tmp_path / "state") as monitor,
    ):

        def send_until(condition, level):
            def sent_enough():
                for topic, payload in hub(round(level + values.gauss(0, 0.2), 1)).items():
                    home.publish(topic, payload if isinstance(payload, str) else json.dumps(payload))
                time.sleep(0.15)
                return condition()

            wait_until(sent_enough, 120)

        send_until(lambda: any("learned as" in line for line in monitor.log), 20)
        send_until(home.alerts, 35)
        why = home.alerts()[0]["why"][0]
        assert (why["channel"], why["change"], round(why["value"] / 5)) == (channel, "high", 7)
        assert monitor.stop() == 0 and not any("Skipped" in line for line in monitor.log)


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    """A bundle, and a day in which it is hot from 08:00 to 09:00 and from 20:00 to 20:30."""
    folder, rows = tmp_path_factory.mktemp("room"), np.arange(288)

    def write(path, values):
        path.parent.mkdir(parents=True)
        stamps = np.datetime64("2027-01-04T00:00:00") + 300 * np.arange(len(values))
        path.write_text(
            "date,heat\n" + "".join(f"{at},{value:.2f}\n" for at, value in zip(stamps, values, strict=True))
        )

    noise = np.random.default_rng(0).normal(20, 0.2, 1000)
    write(folder / "data" / "normal" / "log.csv", noise[288:])
    write(folder / "watch" / "day.csv", noise[:288] + 9 * ((rows // 12 == 8) | (rows // 6 == 40)))
    edge_osr.build(folder / "data", folder / "room.osr")
    return folder


def test_events_carry_the_logs_own_times_and_a_sentence(room):
    header, first, _ = edge_osr_command(
        "score", room / "room.osr", room / "watch", "--events"
    ).stdout.splitlines()
    assert header.endswith("reason,start_time,end_time,text")
    assert re.search(
        r',2027-01-04T08:00:00[^,]*,2027-01-04T(09|10):[^,]*,"heat is 2[89]\.\d+, usually 19', first
    )


@pytest.mark.parametrize(
    "spans",
    [
        "file,start_s,end_s\nday.csv,28800,9h\nday.csv,14h,15h\nother.csv,0,1\n",
        "Start;End\n04.01.2027 08:00;04.01.2027 09:00\n04.01.2027 14:00;04.01.2027 15:00\n",
    ],
)
def test_evaluate_takes_labelled_spans(room, tmp_path, spans):
    (tmp_path / "spans.csv").write_text(spans)
    result = edge_osr_command(
        "evaluate", room / "room.osr", room / "watch", "--events", tmp_path / "spans.csv", "--json"
    )
    found = json.loads(result.stdout)
    assert [found[key] for key in ("events", "caught", "median_delay_s", "false_events")] == [2, 1, 0, 1]
    assert 0.5 / 22 < found["normal_share_in_alert"] < 4 / 22 and 0.25 < found["f1_by_time"] < 0.6


def test_a_span_that_cannot_be_read_is_named(room, tmp_path):
    (tmp_path / "spans.csv").write_text("start,end\n9h,8h\n")
    result = edge_osr_command(
        "evaluate", room / "room.osr", room / "watch", "--events", tmp_path / "spans.csv"
    )
    assert result.returncode == 1 and "line 2" in result.stderr


def test_every_time_takes_a_unit():
    flags = {"clear_after_s": "15m", "settle_after_s": "0", "health_interval_s": "500ms"}
    settings = load_settings(None, {"source": "mic", "learn": 5} | flags)
    rules = settings.watches[0].rules
    assert (rules.clear_after_s, rules.settle_after_s, settings.health_interval_s) == (900, 0, 0.5)


def test_an_event_is_taught_as_normal_on_the_device(room, tmp_path):
    state = ("--state-dir", tmp_path / "state")

    def starts():
        result = edge_osr_command("run", room / "room.osr", "--source", room / "watch", "--fast", *state)
        assert result.returncode == 0, result.stderr
        return [json.loads(line) for line in result.stdout.splitlines()][::2]

    first, _ = starts()
    assert first["text"].startswith("heat is")
    listed = json.loads(edge_osr_command("teach", "--list", "--json", *state).stdout)
    assert len(listed["groups"]) == 1
    rows = np.loadtxt(tmp_path / "state" / "evidence" / f"{first['id']}.csv", delimiter=",", skiprows=1)
    assert rows[:20, 1].max() < 21 and rows[:, 1].max() > 28
    assert edge_osr_command("teach", "--event", first["id"], "--label", "normal", *state).returncode == 0
    assert starts() == []


def test_record_takes_a_hubs_messages_from_a_pipe(tmp_path):
    def record(times):
        messages = (
            'hall/heat 21.4\nhall/door ON\nplug/tele {"Power": [4, 9, 2]}\nhall/heat unavailable\n' * times
        )
        return edge_osr_command(
            "record", "-", "--kind", "table", "--label", "normal", "-o", tmp_path, input=messages
        )

    assert record(1).returncode == 0
    header, first, *_ = next(tmp_path.rglob("*.csv")).read_text().splitlines()
    assert header.split(",")[1:4] == ["hall_heat", "hall_door", "plug_tele_Power_1"]
    assert list(map(float, first.split(",")[1:])) == [21.4, 1, 4, 9, 2]
    assert "--rate" in record(100).stderr
