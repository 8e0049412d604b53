"""Slow and irregular sensors, from files and live: a frame for each moment."""

import json
import math
import os
import threading
import time
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from paho.mqtt import publish

from edge_osr.errors import EdgeOsrError
from edge_osr.frames import FrameSpec
from edge_osr.sources.files.reading import find_files, probe, read_frames
from edge_osr.sources.live import timeline
from edge_osr.sources.opening import SourceSettings, open_source
from edge_osr.sources.record.recording import record
from edge_osr.sources.tables.messages import Message, MessageParser
from edge_osr.sources.tables.moments import Moments, measure_pace
from tests.rigs.media import all_frames, next_frame, wait_for_fault
from tests.rigs.mosquitto import wait_until

pytestmark = pytest.mark.usefixtures("quick_faults")
SPEC = FrameSpec("table", rate_hz=1 / 60, window=1, hop=1, channels=("a", "b"), quiet_s=600)
NAN = math.nan
HISTORY = """entity_id,state,last_changed
a,20.5,2027-01-05T08:00:00.000Z
a,unavailable,2027-01-05T08:02:00.000Z
a,21,2027-01-05T08:03:00.000Z
weather.home,cloudy,2027-01-05T08:00:00.000Z
b,off,2027-01-05T08:00:00.200Z
b,on,2027-01-05T08:04:00.000Z
"""


def table_of(frames):
    return np.array([[frame.offset_s, *frame.data[0]] for frame in frames])


@pytest.fixture
def read(tmp_path):
    def read(content, spec=SPEC, **options):
        read.path.write_text(content)
        return list(read_frames(read.path, spec, **options))

    read.path = tmp_path / "log.csv"
    return read


@pytest.fixture
def in_berlin(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


def test_a_hubs_history_has_a_channel_for_each_entity(read):
    frames = read(HISTORY)
    assert probe(read.path).channels == ("a", "b")
    expected = [[0.2, 20.5, 0], [60.2, 20.5, 0], [120, NAN, 0], [180, 21, 0], [240, 21, 1]]
    np.testing.assert_array_equal(table_of(frames), expected)
    assert frames[-1].clock_s == datetime(2027, 1, 5, 8, 4, tzinfo=UTC).timestamp()
    with pytest.raises(EdgeOsrError, match="lacks the channels c; it has a, b"):
        read(HISTORY, replace(SPEC, channels=("a", "c")))


def test_an_empty_cell_keeps_the_value_and_a_missing_one_is_a_counted_gap(read):
    skipped = []
    frames = read("time_s,a,b\n0,1,2\n60,,3\n120,NaN,4\n180,5,ON\n", on_bad_row=lambda: skipped.append(1))
    np.testing.assert_array_equal(table_of(frames), [[0, 1, 2], [60, 1, 3], [120, NAN, 4], [180, 5, 1]])
    assert skipped == [1] and frames[0].clock_s is None


def test_a_channel_that_first_reports_late_is_found(read):
    read("time_s,a,b\n" + "".join(f"{60 * n},1.5,{'' if n < 300 else 'on'}\n" for n in range(400)))
    assert probe(read.path).channels == ("a", "b")


def test_a_pause_is_filled_and_a_silence_is_a_gap(read):
    frames = read("time_s,a,b\n0,1,1\n240,2,2\n9000,3,3\n")
    assert [frame.offset_s for frame in frames] == [*range(0, 840, 60), 9000]
    assert [frame.data[0, 0] for frame in frames] == [1] * 4 + [2] * 10 + [3]
    assert [frame.after_gap for frame in frames] == [False] * 14 + [True]


def test_the_usual_pauses_set_the_limit_and_one_outage_does_not():
    times = np.cumsum([30] * 200 + [420] * 5 + [86_400] + [30] * 200)
    assert measure_pace([times]) == (30, 1260)
    assert measure_pace([np.arange(100) * 60.0]) == (60, 900)


def test_a_clock_that_is_set_late_goes_on(read, in_berlin):
    stamps = ["1970-01-01 00:00:00", "1970-01-01 00:01:00", "2027-07-01 12:00:00", "2027-07-01 12:01:00"]
    frames = read("date,a,b\n" + "".join(f"{stamp},1,2\n" for stamp in stamps))
    assert [frame.offset_s for frame in frames] == [0, 60, 120, 180]
    noon_s = datetime(2027, 7, 1, 10, tzinfo=UTC).timestamp()
    assert [frame.clock_s for frame in frames] == [None, None, noon_s, noon_s + 60]


def test_a_hole_in_a_log_is_not_waited_out(read):
    read("time_s,a,b\n0,1,1\n0.1,1,1\n0.2,1,1\n9000000,2,2\n")
    with open_source(SourceSettings(str(read.path)), replace(SPEC, rate_hz=10, quiet_s=0.2)) as source:
        assert all_frames(source)[-1].offset_s == 9_000_000


def test_a_text_log_is_data_unless_it_lies_among_other_data(tmp_path):
    (tmp_path / "logger.txt").write_text("time_s\ta\tb\n0\t1\t2\n60\t1\t2\n")
    assert probe(*find_files(tmp_path)).channels == ("a", "b")
    (tmp_path / "photo.jpg").touch()
    assert find_files(tmp_path) == [tmp_path / "photo.jpg"]


def test_standard_input_gives_the_frames_of_the_file(read):
    stamps = np.cumsum([60, 59, 61, 240, 60, 9000, 60, 60, 60, 60]) + 1_800_000_000
    filed = read("timestamp,a,b\n" + "".join(f"{at},{at % 7},{at % 5 or 'nan'}\n" for at in stamps))
    standard_input = os.dup(0)
    try:
        with read.path.open() as file:
            os.dup2(file.fileno(), 0)
        with open_source(SourceSettings("-"), SPEC) as source:
            piped = all_frames(source)
    finally:
        os.dup2(standard_input, 0)
        os.close(standard_input)
    np.testing.assert_array_equal(table_of(piped), table_of(filed))
    assert [frame.clock_s for frame in piped] == [frame.clock_s for frame in filed]


@given(st.lists(st.tuples(st.floats(0, 900), st.integers(0, 1)), min_size=1, max_size=30))
def test_every_reported_value_is_in_a_frame_and_no_time_goes_unscored(reports):
    moments, frames, now_s = Moments(SPEC), [], 0.0
    for value, (step_s, channel) in enumerate(reports):
        now_s += step_s
        frames += moments.push(now_s, np.where(np.arange(2) == channel, value, NAN), None)
    frames += moments.flush()
    table = table_of(frames)
    assert set(table[:, 1:].ravel()) >= set(range(len(reports)))
    steps_s = np.diff(table[:, 0])
    assert all(
        0 <= step_s <= 150 or frame.after_gap for step_s, frame in zip(steps_s, frames[1:], strict=True)
    )


@pytest.mark.parametrize(
    ("messages", "expected"),
    [
        (
            [{"Time": "2027-01-02T08:00:00", "ENERGY": {"Total": 176.4, "Power": [410, 95, 1210]}}],
            {"ENERGY_Total": 176.4, "ENERGY_Power_1": 410, "ENERGY_Power_2": 95, "ENERGY_Power_3": 1210},
        ),
        ([{"Power": [1, 2, 3]}], {"Power_1": 1, "Power_2": 2, "Power_3": 3}),
        ([{"meters": [{"power": 61.5}, {"power": 0}]}], {"meters_1_power": 61.5, "meters_2_power": 0}),
        (
            [{"s:0": {"apower": 61.5}}, {"s:0": {"voltage": 229.8}}],
            {"s:0_apower": 61.5, "s:0_voltage": 229.8},
        ),
        ([{"contact": True, "state": "OFF", "battery": 87, "linkquality": 102}], {"contact": 1, "state": 0}),
    ],
)
def test_what_hubs_send_is_found_and_then_read_by_name(messages, expected):
    texts = [Message(json.dumps(message)) for message in messages]
    for channels in ((), tuple(expected)):
        parser = MessageParser("hub", channels, pytest.fail)
        values = np.nanmax(parser.parse(texts)[:, 1:], axis=0)
        assert dict(zip(parser.channels, values, strict=True)) == expected


def test_two_devices_are_never_taken_for_one():
    causes = []
    parser = MessageParser("hub", ("temperature",), causes.append)
    rows = parser.parse([Message('{"temperature": 20}', "hall"), Message('{"temperature": 5}', "shed")])
    assert rows[:, 1].tolist() == [20] and "shed_temperature" in causes[0]


def send(broker, *messages, retain=False):
    batch = [(topic, payload, 1, retain) for topic, payload in messages]
    publish.multiple(batch, hostname="127.0.0.1", port=broker.port)


def test_topics_are_joined_and_held_until_the_silence_is_a_fault(mosquitto):
    spec = replace(SPEC, rate_hz=5, channels=("heat", "door"), quiet_s=1.5)
    send(mosquitto, ("office/door/state", "ON"), retain=True)
    with open_source(SourceSettings(f"{mosquitto.url}/office/+/state"), spec) as source:
        first = next_frame(source, meanwhile=lambda: send(mosquitto, ("office/heat/state", "21.4")))
        assert first.data.tolist() == [[21.4, 1]]
        assert first.clock_s == pytest.approx(time.time(), abs=30)
        send(mosquitto, ("office/heat/state", "unavailable"), ("office/door/state", "OFF"))
        gap = next_frame(source, lambda frame: frame.data[0, 1] == 0)
        held = next_frame(source)
        assert np.isnan(held.data[0, 0]) and held.offset_s == pytest.approx(gap.offset_s + 0.2)
        wait_for_fault(source, "stalled", meanwhile=lambda: source.read(0))


def test_a_plug_that_repeats_zero_is_not_frozen(mosquitto):
    spec = replace(SPEC, rate_hz=10, channels=("power",), quiet_s=5)
    with open_source(SourceSettings(f"{mosquitto.url}/plug"), spec) as source:
        first = next_frame(source, meanwhile=lambda: send(mosquitto, ("plug", "0")))
        later = lambda frame: frame.offset_s > first.offset_s + 1  # noqa: E731
        next_frame(source, later, meanwhile=lambda: send(mosquitto, *[("plug", "0")] * 20))
        assert source.fault is None


def test_a_message_that_cannot_be_used_is_logged_once(mosquitto, caplog):
    with open_source(SourceSettings(f"{mosquitto.url}/plug"), SPEC) as source:
        wait_until(lambda: send(mosquitto, ("plug", '{"watts": 3}')) or source.skipped > 2)
    assert caplog.text.count("lacks the fields a, b; it has watts") == 1


def test_record_joins_a_hubs_topics_and_takes_a_sensor_that_joins_late(mosquitto, tmp_path):
    stop = threading.Event()

    def hub():
        for number in range(10_000):
            messages = [("z/hall", '{"temperature": 19.5, "battery": 87}'), ("z/bridge/info", '{"port": 1}')]
            send(mosquitto, *messages, *[("z/door", "ON")] * (number > 16))
            if stop.wait(0.25):
                return

    threading.Thread(target=hub, daemon=True).start()
    take = record(SourceSettings(f"{mosquitto.url}/z/#"), tmp_path, "normal", duration_s=6)
    stop.set()
    (path,) = take.files
    channels = probe(path).channels
    frames = list(read_frames(path, replace(SPEC, channels=channels)))
    assert channels == ("hall_temperature", "door") and frames[-1].data.tolist() == [[19.5, 1]]
    assert np.isnan(frames[0].data[0, 1]) and frames[0].clock_s == pytest.approx(time.time(), abs=60)


def test_a_pi_that_has_not_yet_asked_for_the_time_has_no_clock(tmp_path, monkeypatch):
    monkeypatch.setattr(timeline, "_TIME_SERVICE", tmp_path)
    assert timeline.wall_clock_s() is None
    (tmp_path / "synchronized").touch()
    assert timeline.wall_clock_s() == pytest.approx(time.time(), abs=5)


def test_a_line_too_long_for_a_table_is_skipped():
    causes = []
    assert not len(
        MessageParser("hub", ("a", "b"), causes.append).parse([Message("1" * 200_000)], at_end=True)
    )
    assert "over the limit" in causes[0]
