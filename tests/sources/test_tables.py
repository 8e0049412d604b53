import os
import tracemalloc
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_osr.errors import EdgeOsrError
from edge_osr.frames import FrameSpec
from edge_osr.sources.files.reading import probe, read_frames
from edge_osr.sources.opening import SourceSettings, open_source
from edge_osr.sources.tables.dates import MomentParser
from edge_osr.sources.tables.resampling import ReadingWindower
from edge_osr.sources.tables.timing import Timing
from tests.rigs.media import all_frames

SPEC = FrameSpec("table", rate_hz=50, window=32, hop=16, channels=("x", "y"))
VALUES = np.random.default_rng(0).normal(size=(200, 2)).round(3)
START = datetime(2027, 1, 31, 23, 59, 58)


def text(header="time,x,y", row="{s:.2f},{x},{y}", values=VALUES):
    rows = (
        row.format(n=n, s=n / 50, ms=20 * n, x=x, y=y, at=START + timedelta(seconds=n / 50), ns=2 * 10**7 * n)
        for n, (x, y) in enumerate(values)
    )
    return "\n".join([header, *rows] if header else rows) + "\n"


@pytest.fixture
def read(tmp_path):
    def read(content, spec=SPEC, **options):
        read.path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_frames(read.path, spec, **options))

    read.path = tmp_path / "take.csv"
    return read


def timed(times, signal, decimals=6):
    rows = zip(times, signal, strict=True)
    return "time_s,x,y\n" + "".join(f"{time:.{decimals}f},{value},0\n" for time, value in rows)


SAME_DATA = {
    "clean": text(),
    "bom and crlf": "\ufeff" + text().replace("\n", "\r\n"),
    "old mac": text().replace("\n", "\r"),
    "semicolons": text().replace(",", ";").replace(".", ","),
    "tabs": text().replace(",", "\t"),
    "spaces": text().replace(",", "  "),
    "padded": text().replace(",", " , "),
    "quoted": text('"time","x","y"', '"{s:.2f}","{x}","{y}"'),
    "quoted commas": text('"time","x","y"', '"{s:.2f}","{x}","{y}"').replace(".", ","),
    "title": "Pump 3, run 2\nExported,,\n\n" + text(),
    "comments": "# logger 1.2\n# time,x,y\n" + text(""),
    "units": text("time,x,y\nms,-,g", "{ms},{x},{y}"),
    "blank rows": text().replace("\n1.00", "\n\n,,\n1.00") + "\n\n",
    "header again": text().replace("\n1.00", "\ntime,x,y\n1.00"),
    "trailing comma": text("time,x,y,", "{s:.2f},{x},{y},"),
    "reordered": text("Y,Time (s),X", "{y},{s:.2f},{x}"),
    "index and label": text(",time,x,y,label", "{n},{s:.2f},{x},{y},walking"),
    "milliseconds": text("time_ms,x,y", "{ms},{x},{y}"),
    "epoch": text("timestamp,x,y", "180000000{s:.2f},{x},{y}"),
    "epoch ms": text("timestamp,x,y", "180000000{ms:04},{x},{y}"),
    "epoch ns": text("timestamp,x,y", "180000000{ns:010},{x},{y}"),
    "iso": text("when,x,y", "{at:%Y-%m-%dT%H:%M:%S.%f}+01:00,{x},{y}"),
    "date and time": text("Date;Time;x;y", "{at:%d.%m.%Y;%H:%M:%S,%f};{x};{y}"),
    "us dates": text(row="{at:%m/%d/%Y %I:%M:%S.%f %p},{x},{y}"),
    "month names": text(row="{at:%d %b %Y %H:%M:%S.%f},{x},{y}"),
    "weekday and zone": text(row='"{at:%a, %B %d, %Y %H:%M:%S.%f} +0100",{x},{y}'),
    "no header": text(""),
    "spaces and decimal commas": text().replace(",", " ").replace(".", ","),
    "an address": text("time,from,x,y", "{s:.2f},192.168.1.2,{x},{y}"),
    "a browser's dates": text(row="{at:%a %b %d %Y %H:%M:%S.%f} GMT+0100,{x},{y}"),
    "an underscore": text("date,x,y", "{at:%Y-%m-%d_%H:%M:%S.%f},{x},{y}"),
    "settings above": "Device,A,,\nRate,50,,\n" + text("Date,Time,x,y", "{at:%d.%m.%Y,%H:%M:%S.%f},{x},{y}"),
}


@pytest.mark.parametrize("name", SAME_DATA)
def test_tables_as_people_save_them(read, name):
    frames = read(SAME_DATA[name])
    assert [frame.offset_s for frame in frames] == pytest.approx(np.arange(11) * 0.32, abs=1e-5)
    assert np.array_equal([frame.data for frame in frames[::2]], VALUES[:192].reshape(6, 32, 2).astype("f4"))
    assert not any(frame.after_gap for frame in frames)
    info = probe(read.path)
    assert (info.rate_hz, len(info.channels), info.duration_s) == (50, 2, 4)


@pytest.fixture
def pipe_in(tmp_path):
    def pipe_in(content):
        (tmp_path / "piped").write_bytes(content.encode())
        with (tmp_path / "piped").open() as file:
            os.dup2(file.fileno(), 0)
        with open_source(SourceSettings("-"), SPEC) as source:
            return all_frames(source)

    standard_input = os.dup(0)
    yield pipe_in
    os.dup2(standard_input, 0)
    os.close(standard_input)


@pytest.mark.parametrize("name", SAME_DATA)
def test_standard_input_gives_the_frames_of_the_file(read, pipe_in, name):
    for piped, filed in zip(pipe_in(SAME_DATA[name]), read(SAME_DATA[name]), strict=True):
        assert np.array_equal(piped.data, filed.data)
        assert piped.offset_s == pytest.approx(filed.offset_s, abs=1e-5)


def test_standard_input_with_the_wrong_channels_is_an_error(pipe_in):
    with pytest.raises(EdgeOsrError, match="standard input: lacks the channels y"):
        pipe_in(text("time,x,z"))


@pytest.mark.parametrize("header", ["x,y", "", "0,1"])
def test_a_table_without_times_is_at_the_given_rate(read, header):
    spec = SPEC if header == "x,y" else replace(SPEC, channels=("ch1", "ch2"))
    assert np.array_equal(read(text(header, "{x},{y}"), spec)[0].data, VALUES[:32].astype("f4"))
    assert probe(read.path).rate_hz == 0
    assert len(read(text(header, "{x},{y}"), spec, rate_hz=100)) == 5


def test_one_column_with_decimal_commas(read):
    frames = read(text("x", "{x}").replace(".", ","), replace(SPEC, channels=("x",)))
    assert np.array_equal(frames[0].data, VALUES[:32, :1].astype("f4"))


@pytest.mark.parametrize("rows", [1, 2, 31])
def test_a_short_table_is_one_short_frame(read, rows):
    (frame,) = read(text(values=VALUES[:rows]))
    assert np.array_equal(frame.data, VALUES[:rows].astype("f4"))


@pytest.mark.parametrize(
    ("rate_hz", "decimals"),
    [(128, 2), (128, 3), (60, 2), (12000, 4), (12000, 6), (25600, 5), (50, 0), (1 / 60, 0)],
)
def test_rounded_times_leave_the_values_alone(read, rate_hz, decimals):
    signal = np.random.default_rng(1).normal(size=30_000).round(3)
    spec = replace(SPEC, rate_hz=rate_hz, window=1000, hop=1000)
    frames = read(timed(np.arange(30_000) / rate_hz, signal, decimals), spec)
    assert np.array_equal(np.concatenate([frame.data[:, 0] for frame in frames]), signal.astype("f4"))
    assert probe(read.path).rate_hz == pytest.approx(rate_hz, rel=1e-9)


@pytest.mark.parametrize(("rate_hz", "jitter"), [(50, 0.3), (20, 0), (49, 0), (200, 0), (333, 0.2)])
def test_uneven_times_and_other_rates_are_resampled(read, rate_hz, jitter):
    times = (
        np.arange(10 * rate_hz) + jitter * np.random.default_rng(2).uniform(-1, 1, 10 * rate_hz)
    ) / rate_hz
    frames = read(timed(times, np.sin(2 * np.pi * times)))
    assert len(frames) == 30
    for frame in frames:
        expected = np.sin(2 * np.pi * (times[0] + frame.offset_s + np.arange(32) / 50))
        assert np.abs(frame.data[:, 0] - expected).max() < 0.02


def test_going_down_does_not_alias(read):
    times = np.arange(2000) / 200
    assert read(timed(times, np.sin(2 * np.pi * 40 * times)))[5].data.std() < 1e-3


@pytest.mark.parametrize(("jump_s", "offset_s"), [(60, 62), (-1000, 2)])
def test_gaps_and_clock_resets_are_not_bridged(read, jump_s, offset_s):
    is_late = np.arange(200) >= 100
    frames = read(timed(np.arange(200) / 50 + jump_s * is_late, is_late * 1.0))
    assert [frame.after_gap for frame in frames] == [False] * 5 + [True] + [False] * 4
    assert [frame.data[:, 0].mean() for frame in frames] == [0] * 5 + [1] * 5
    assert frames[5].offset_s == pytest.approx(offset_s)


@pytest.mark.parametrize(
    "row", ["1.00,NaN,1", "1.00,,1", "1.00,inf,1", "1.00,ERR,1", "1.00,1", "1.00,1,5,2,5"]
)
def test_a_bad_row_is_named_or_skipped(read, row):
    lines = text().splitlines()
    lines[51] = row
    with pytest.raises(EdgeOsrError, match=r"take\.csv, line 52: .*remove the line"):
        read("\n".join(lines))
    skipped = []
    frames = read("\n".join(lines), on_bad_row=lambda: skipped.append(1))
    assert skipped == [1]
    assert np.array_equal(frames[-1].data, VALUES[160:192].astype("f4"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (text("time,x,z"), "lacks the channels y; it has x, z"),
        (text("", "{x},{y},{x},{y}"), "4 channels and no header"),
        (text("x,x,y"), "two columns are named 'x'"),
        (text().replace(".", ","), "header has 3 columns"),
        (text().encode("utf-16"), "CSV UTF-8"),
        (text("time,x °C,y").encode("cp1252"), "not UTF-8"),
        ("time,x,y\n", "no rows"),
        (text().replace("0.00,", "#DIV/0!,", 1), "line 2: column time"),
        (text(row="{s},{x},{y}C"), "line 2: column y"),
        (text(row="{at:%H h %M},{x},{y}"), "line 2: .* is not a time"),
        ("time,x,y\n46450.5,1,1\n46450.500347222,1,1\n46450.500694444,1,1\n", "date in days"),
        ("date,x,y\n46450.5,1,1\n46450.500347222,1,1\n46450.500694444,1,1\n", "date in days"),
        ("entity_id,state\nx,1.5\ny,20.5\nx,1.6\n", "reports have no times"),
        (text(row="-{s},{x},{y}"), "out of order"),
        (text(row="5,{x},{y}"), "do not advance"),
        (text("x\ty", "1,{n:03}\t2,{n:03}"), "decimals or thousands"),
        ("time,x,y\n01/02/2027 23:59:59,1,1\n02/02/2027 00:00:00,1,1\n", "line 3: .* day or the month"),
        ("x,y\n" + "1" * 10**6, "line 2: is over the limit"),
        (text("time_s,x,y", "{ms},{x},{y}"), "unit of the times"),
    ],
    ids=lambda value: value[:20],
)
def test_unclear_tables_get_a_message(read, content, cause):
    with pytest.raises(EdgeOsrError, match=cause):
        read(content)


def test_times_without_a_unit_need_a_rate(read):
    assert read(text(row="{ms},{x},{y}"))[1].offset_s == 0.32
    assert probe(read.path, rate_hz=50).rate_hz == 50
    with pytest.raises(EdgeOsrError, match="seconds or milliseconds"):
        probe(read.path)


def test_a_long_table_streams(read):
    read.path.write_text("x,y\n" + "0.123456,0.654321\n" * 600_000)
    tracemalloc.start()
    count = sum(1 for _ in read_frames(read.path, replace(SPEC, window=1000, hop=1000)))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 600 and peak_bytes < read.path.stat().st_size * 0.7


@given(st.lists(st.integers(0, 300)), st.sampled_from([20, 50, 130]), st.integers(1, 50), st.booleans())
def test_frames_do_not_depend_on_how_readings_are_batched(cuts, rate_hz, hop, is_uneven):
    random = np.random.default_rng(3)
    times = np.cumsum(1 + is_uneven * random.uniform(-0.4, 0.4, 300) + 20 * (np.arange(300) == 170)) / rate_hz
    values = random.normal(size=(300, 2))

    def frames(cuts):
        windower = ReadingWindower("test", replace(SPEC, hop=hop), Timing.steady(rate_hz))
        batches = zip(np.split(times, cuts), np.split(values, cuts), strict=True)
        return [frame for batch in batches for frame in windower.push(*batch)] + windower.finish()

    for whole, pieced in zip(frames([]), frames(sorted(cuts)), strict=True):
        assert np.allclose(whole.data, pieced.data, atol=1e-5)
        assert (whole.offset_s, whole.after_gap) == (
            pytest.approx(pieced.offset_s, abs=1e-5),
            pieced.after_gap,
        )


CELLS = [
    "x",
    "y",
    "time",
    "t",
    "1",
    "2.5",
    "3,5",
    "",
    "nan",
    '"',
    "#",
    "1e999",
    "08:00:01",
    "2027-13-45",
    "٣",
]


@given(st.lists(st.lists(st.sampled_from(CELLS), max_size=4), max_size=8), st.sampled_from(",;\t "))
def test_any_table_gives_finite_frames_or_a_message(tmp_path_factory, rows, delimiter):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text("\n".join(delimiter.join(row) for row in rows))
    try:
        frames = list(read_frames(path, replace(SPEC, channels=probe(path).channels)))
    except EdgeOsrError as error:
        assert "any.csv" in str(error)
    else:
        assert frames and all(np.isfinite(frame.data).all() for frame in frames)


def test_a_smooth_signal_is_not_taken_for_time(read):
    read.path.write_text("".join(f"{np.sin(n / 15):.4f},1\n" for n in range(100)))
    assert probe(read.path).channels == ("ch1", "ch2")


def test_a_quoted_cell_may_have_several_lines(read):
    noted = text("time,note,x,y", '{s:.2f},"5"" pipe,\nleft",{x},{y}')
    assert np.array_equal(read(noted)[0].data, VALUES[:32].astype("f4"))


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("Sun Jan 31 2027 08:00:30 GMT+0100", "2027-01-31T07:00:30Z"),
        ("31-JAN-2027 12:05:00 AM -0530", "2027-01-31T05:35:00Z"),
        ("1/31/2027 12:05 PM", "2027-01-31T12:05:00"),
        ("31.01.2027 08:00:00,5 CET", "2027-01-31T08:00:00.5"),
        ("49:00:01", "1970-01-03T01:00:01"),
        ("08:15.2", "1970-01-01T00:08:15.2"),
    ],
)
def test_a_time_as_text(cell, expected):
    parser, moment = MomentParser([cell]), datetime.fromisoformat(expected)
    assert parser(cell) == pytest.approx(moment.replace(tzinfo=UTC).timestamp(), abs=1e-6)
    assert parser.is_local == (moment.tzinfo is None)
