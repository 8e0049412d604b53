import time

import numpy as np
import pytest
from PIL import Image

from edge_osr.errors import EdgeOsrError
from edge_osr.frames import FrameSpec
from edge_osr.sources.opening import EndOfSource, SourceSettings, default_name, open_source
from tests.rigs.media import all_frames, ffmpeg, scene

PICTURES = FrameSpec("picture", 32, 32)
TABLE = FrameSpec("table", rate_hz=10, window=4, hop=2, channels=("x",))


def test_a_file_plays_at_its_own_pace_with_the_same_frames(tmp_path):
    video = str(ffmpeg("-f lavfi -i testsrc2=64x48:rate=10:d=0.6", tmp_path / "a.mp4"))
    with open_source(SourceSettings(video, fast=True), PICTURES) as source:
        fast = all_frames(source)
    began = time.monotonic()
    with open_source(SourceSettings(video), PICTURES) as source:
        paced = all_frames(source)
        assert not source.live and source.dropped == 0
    assert time.monotonic() - began >= 0.5
    assert (
        [frame.offset_s for frame in paced]
        == [frame.offset_s for frame in fast]
        == [0, 0.1, 0.2, 0.3, 0.4, 0.5]
    )
    assert np.array_equal([frame.data for frame in paced], [frame.data for frame in fast])


def test_what_is_not_wanted_of_a_file_is_not_waited_out(tmp_path):
    (tmp_path / "a.csv").write_text("x\n" + "1\n" * 6000)
    with open_source(SourceSettings(str(tmp_path / "a.csv")), TABLE) as source:
        source.wanted_from_s = 500
        *_, last = iter(lambda: source.read(0), None)
    assert last.offset_s >= 500


@pytest.mark.parametrize(("fps", "offsets_s"), [(None, [0, 1, 2]), (4, [0, 0.25, 0.5])])
def test_a_folder_of_pictures_skips_a_bad_one(tmp_path, caplog, fps, offsets_s):
    for number in (1, 2, 10):
        Image.fromarray(scene()).save(tmp_path / f"{number}.png")
    (tmp_path / "3.png").write_text("not a picture")
    with open_source(SourceSettings(str(tmp_path), fps=fps, fast=True), PICTURES) as source:
        frames = all_frames(source)
    assert [frame.offset_s for frame in frames] == offsets_s
    assert [frame.still for frame in frames] == [not fps] * 3
    assert source.skipped == 1 and "3.png" in caplog.text


def test_recordings_follow_each_other_after_a_gap(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text("pressure\n1\n2\nnan\n4\n5\n6\n")
    with open_source(SourceSettings(str(tmp_path), columns=("pressure",), fast=True), TABLE) as source:
        frames = all_frames(source)
    assert [(f.offset_s, f.after_gap) for f in frames] == [
        (0, False),
        (0.2, False),
        (0.6, True),
        (0.8, False),
    ]
    assert source.skipped == 2


def test_a_damaged_file_alone_is_an_error(tmp_path):
    (tmp_path / "a.mp4").write_text("not a video")
    with open_source(SourceSettings(str(tmp_path / "a.mp4")), PICTURES) as source:
        with pytest.raises(EdgeOsrError, match="damaged"):
            source.read(1)
        with pytest.raises(EndOfSource):
            source.read(1)


@pytest.mark.parametrize(
    ("location", "options", "cause"),
    [
        ("no-such-clip.mp4", {}, "no such file"),
        ("mic:USB", {}, "gives sound, not pictures"),
        ("ftp://me:s3cret@127.0.0.1/a", {}, "not a URL that edge-osr can open"),
        ("me:s3cret@127.0.0.1/a", {}, "Begin it with rtsp://"),
        ("rtsp://me@127.0.0.1/a", {"password_env": "NO_SUCH_VARIABLE"}, "is not set"),
        ("a.mp4", {"fps": 0}, "above 0"),
        ("a.mp4", {"size": "big"}, "WIDTHxHEIGHT"),
    ],
)
def test_wrong_settings_are_refused_at_once(location, options, cause):
    with pytest.raises(EdgeOsrError, match=cause) as caught:
        open_source(SourceSettings(location, **options), PICTURES)
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize(
    ("location", "name"),
    [
        ("clips/door 1.mp4", "door 1"),
        ("rtsp://admin:p@ss/w#rd@cam.local:554/s3cret", "cam.local"),
        ("http://cam.local/video?password=s3cret", "cam.local"),
        ("mqtt://me:s3cret@hub/plant/pump/#", "pump"),
        ("http://cam.local:80/video?user=me@mail.invalid", "cam.local"),
        ("http://me:s3cret@cam.local/video?user=me@mail.invalid", "cam.local"),
        ("/dev/ttyUSB0", "ttyUSB0"),
        ("watch:/srv/inbox/", "inbox"),
        ("mic", "mic"),
        ("-", "stdin"),
    ],
)
def test_default_names(location, name):
    assert default_name(location) == name
    assert "s3cret" not in repr(SourceSettings(location))
