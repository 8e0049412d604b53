import itertools
import json
import subprocess
import time
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_osr.frames import FrameSpec
from edge_osr.sources.opening import SourceSettings, open_source
from edge_osr.sources.tables.messages import Message, MessageParser
from edge_osr.sources.tables.moments import WholeRows
from tests.rigs.devices import SerialSensor
from tests.rigs.media import next_frame, wait_for_fault
from tests.rigs.mosquitto import Mosquitto, wait_until

pytestmark = pytest.mark.usefixtures("quick_faults")
SPEC = FrameSpec("table", rate_hz=100, window=16, hop=8, channels=("acc_x", "acc_y"))
FORMATS = {
    "bare": "{x},{y}\r\n",
    "spaces": "{x} {y}\n",
    "millis": "{ms},{x},{y}\n",
    "plotter": "acc_y:{y}\tacc_x:{x}\n",
    "json": '{{"ACC_Y": {y}, "acc_x": {x}, "unit": "g"}}\n',
    "nested": '{{"time_ms": {ms}, "acc": {{"x": {x}, "y": {y}}}}}\n',
    "list": "[{x}, {y}]\n",
}


def sender(send, line, batch=10):
    """Each call sends the next readings of a sawtooth, with y = -x."""
    numbers = itertools.count()

    def send_more():
        batch_numbers = itertools.islice(numbers, batch)
        send("".join(line.format(ms=10 * n, x=n % 7 + 0.5, y=-(n % 7) - 0.5) for n in batch_numbers))

    return send_more


def is_sawtooth(frame):
    x, y = frame.data.T
    return len(x) == 16 and np.array_equal(x, -y) and set(np.diff(x)) == {1, -6} and x.min() == 0.5


@pytest.fixture
def sensor(tmp_path):
    sensor = SerialSensor(tmp_path)
    sensor.plug_in()
    yield sensor
    sensor.unplug()


@pytest.mark.parametrize("name", FORMATS)
def test_serial_formats(sensor, name):
    with open_source(SourceSettings(sensor.location), SPEC) as source:
        send = sender(sensor.send, FORMATS[name])
        assert all(is_sawtooth(next_frame(source, meanwhile=send)) for _ in range(3))


def test_a_board_that_restarts_with_another_header_is_followed(sensor):
    with open_source(SourceSettings(sensor.location), SPEC) as source:
        next_frame(source, meanwhile=sender(sensor.send, "{x},{y}\n"))
        sensor.send("ets Jun 8 2016\nrst:0x1 (POWERON_RESET),boot:0x13\nready\nacc_y,time_ms,acc_x\n")
        send = sender(sensor.send, "{y},{ms},{x}\n")
        assert is_sawtooth(next_frame(source, lambda frame: frame.after_gap, meanwhile=send))


def test_a_sensor_is_unplugged_and_returns_at_another_rate(sensor):
    with open_source(SourceSettings(sensor.location), SPEC) as source:
        before = next_frame(
            source, meanwhile=sender(sensor.send, '{{"time_ms":{ms},"acc_x":{x},"acc_y":0}}\n')
        )
        sensor.unplug()
        wait_for_fault(source, "absent")
        sensor.plug_in()
        send = sender(sensor.send, '{{"time_us":{ms}00,"acc_x":{ms},"acc_y":0}}\n', batch=30)
        after = next_frame(source, lambda frame: frame.after_gap, meanwhile=send)
        assert np.diff(after.data[:, 0]) == pytest.approx(100, abs=0.1)
        assert after.offset_s > before.offset_s and source.fault is None


@pytest.mark.parametrize(
    ("fault", "line"),
    [("stalled", ""), ("frozen", "1,1\n"), ("bad_data", "nan,1\n"), ("bad_data", "\xfe\x80" * 50)],
)
def test_a_dead_sensor_is_a_named_fault_until_it_recovers(sensor, monkeypatch, fault, line):
    monkeypatch.setattr("edge_osr.sources.live.readings.MAX_LINE_CHARS", 1000)
    with open_source(SourceSettings(sensor.location), SPEC) as source:
        good = sender(sensor.send, FORMATS["bare"])
        next_frame(source, meanwhile=good)
        wait_for_fault(source, fault, meanwhile=sender(sensor.send, line))
        next_frame(source, is_sawtooth, meanwhile=good)
        assert source.fault is None


def test_offsets_ignore_a_jump_of_the_sensors_clock(sensor):
    with open_source(SourceSettings(sensor.location), SPEC) as source:
        next_frame(source, meanwhile=sender(sensor.send, FORMATS["millis"]))
        send = sender(sensor.send, "31536{ms:06},{x},{y}\n")
        assert next_frame(source, lambda frame: frame.after_gap, meanwhile=send).offset_s < 100


def test_a_slow_reader_loses_the_oldest_windows(sensor):
    with open_source(SourceSettings(sensor.location), replace(SPEC, hop=1)) as source:
        send = sender(sensor.send, "{x},{y}\n", batch=100)
        wait_until(lambda: send() or source.dropped > 100)
        assert is_sawtooth(next_frame(source))


def publisher(broker, *options):
    def publish(text):
        command = [
            "mosquitto_pub",
            "-h",
            "127.0.0.1",
            "-p",
            str(broker.port),
            "-t",
            "pump/imu",
            "-l",
            *options,
        ]
        subprocess.run(command, input=text.encode(), check=True)

    return publish


def test_mqtt_readings_skip_bad_ones_and_survive_an_outage(mosquitto):
    publish = publisher(mosquitto)
    send = sender(publish, FORMATS["nested"], batch=40)
    with open_source(SourceSettings(f"{mosquitto.url}/pump/+"), SPEC) as source:
        assert is_sawtooth(next_frame(source, meanwhile=send))
        bad = [
            '{"time_ms": 1, "acc": {"x": NaN, "y": 1}}',
            '{"time_ms": 1}',
            "{",
            "[" * 50_000,
            "[1" * 600_000,
        ]
        publish("\n".join(bad) + "\n")
        wait_until(lambda: source.skipped == len(bad))
        mosquitto.stop()
        wait_for_fault(source, "absent")
        mosquitto.start()
        assert is_sawtooth(next_frame(source, lambda frame: frame.after_gap, meanwhile=send))


def test_an_mqtt_source_holds_one_file_descriptor(mosquitto):
    send, process = sender(publisher(mosquitto), FORMATS["json"], batch=40), psutil.Process()
    before = process.num_fds()
    with ExitStack() as stack:
        settings = SourceSettings(f"{mosquitto.url}/pump/imu")
        for source in [stack.enter_context(open_source(settings, SPEC)) for _ in range(10)]:
            next_frame(source, meanwhile=send)
        assert process.num_fds() - before <= 10


def test_mqtt_login(tmp_path):
    subprocess.run(["mosquitto_passwd", "-b", "-c", tmp_path / "users", "me", "p@ss/#1"], check=True)
    with Mosquitto(tmp_path, f"password_file {tmp_path / 'users'}") as broker:
        send = sender(publisher(broker, "-u", "me", "-P", "p@ss/#1"), FORMATS["json"], batch=40)
        with open_source(
            SourceSettings(f"mqtt://me:p@ss/#1@127.0.0.1:{broker.port}/pump/imu"), SPEC
        ) as source:
            next_frame(source, meanwhile=send)
        with open_source(
            SourceSettings(f"mqtt://me:p@ss/#2@127.0.0.1:{broker.port}/pump/imu"), SPEC
        ) as source:
            wait_for_fault(source, "refused")
            assert "p@ss" not in source.fault_detail


def test_a_pause_in_readings_without_times_is_a_gap(sensor):
    with open_source(SourceSettings(sensor.location), SPEC) as source:
        next_frame(source, meanwhile=sender(sensor.send, "{x},0\n"))
        time.sleep(2)
        frame = next_frame(
            source, lambda frame: frame.data[:, 1].any(), meanwhile=sender(sensor.send, "{x},1\n")
        )
    assert frame.after_gap and frame.data[:, 1].all()


@pytest.mark.parametrize(
    "message",
    [[{"x": 1, "y": 2}, {"x": 3, "y": "4"}], {"x": [1, 3], "y": [2, 4], "id": "a"}, [[1, 2], [3, 4]]],
)
def test_batches_of_readings(message):
    assert MessageParser("test", ("x", "y"), pytest.fail).parse([Message(json.dumps(message))])[
        :, 1:
    ].tolist() == [
        [1, 2],
        [3, 4],
    ]


KEYS = st.sampled_from(["x", "y", "t", "time", "z"])
LEAVES = st.none() | st.floats() | st.integers() | st.text(max_size=5)
DOCUMENTS = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner))


@given(st.lists(DOCUMENTS.map(json.dumps) | st.text('xy12.,;:" \t-', max_size=9), max_size=20))
def test_any_messages_give_only_finite_readings(messages):
    rows = MessageParser("test", ("x", "y"), lambda detail: None).parse(
        list(map(Message, messages)), at_end=True
    )
    assert rows.shape[1] == 3 and np.isfinite(WholeRows().join(rows)[:, 1:]).all()
