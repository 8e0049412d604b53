import av
import pytest

from edge_osr.sources.live.dead_pictures import DeadPictureCheck
from tests.rigs.media import ffmpeg


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        ("smptebars=160x120:r=10", {None, "frozen"}),
        ("smptebars=160x120:r=10,noise=alls=3:allf=t", {None}),
        ("color=black:160x120:r=10,noise=alls=8:allf=t,drawbox=4:2:60:8:white:fill", {"dark"}),
        ("color=black:160x120:r=10,noise=alls=8:allf=t,drawbox=70:30:10:10:gray:fill", {None}),
    ],
)
def test_a_compressed_still_scene_is_not_frozen_and_a_night_scene_is_not_dark(tmp_path, graph, expected):
    check = DeadPictureCheck(None)
    with av.open(ffmpeg("-f lavfi -i", graph, "-t 14 -g 10 -crf 30", tmp_path / "a.mp4")) as clip:
        assert {check(frame, frame.time) for frame in clip.decode(video=0)} == expected


STILL = "smptebars=160x120:r=10"
NOISE = "noise=alls=12:allf=t"
CLOCK = "drawbox=4:2:30:8:white:fill:enable='lt(mod(t,2),1)'"
PARCEL = "drawbox=70:30:30:30:black:fill:enable='gt(t,3)'"


@pytest.mark.parametrize("coding", ["-c:v libx264 -g 10 -crf 30", "-c:v mjpeg -q:v 5"])
@pytest.mark.parametrize(
    ("filters", "last"),
    [
        (CLOCK, "frozen"),
        (f"{NOISE},{CLOCK}", None),
        (f"{NOISE}:enable='lt(t,5)',{PARCEL},{CLOCK}", "frozen"),
        (PARCEL, None),
    ],
    ids=["frozen under a clock", "alive under a clock", "freezes after a visit", "rests without noise"],
)
def test_a_clock_is_no_sign_of_life_and_rest_is_none_of_death(tmp_path, coding, filters, last):
    check = DeadPictureCheck(None)
    with av.open(ffmpeg("-f lavfi -i", f"{STILL},{filters}", f"-t 18 {coding}", tmp_path / "a.mkv")) as clip:
        found = [check(frame, frame.time) for frame in clip.decode(video=0)]
    assert set(found[:75]) == {None}
    assert set(found[-20:]) == {last}


@pytest.mark.parametrize("alive", [True, False])
@pytest.mark.parametrize(
    ("top", "roi", "masks"),
    [(60, None, [(0, 0.48, 0.25, 0.6)]), (2, (0, 0, 0.5, 1), [])],
    ids=["mask", "roi"],
)
def test_a_clock_is_left_out_under_a_mask_and_within_a_region(tmp_path, top, roi, masks, alive):
    check, filters = (
        DeadPictureCheck(roi, masks),
        [STILL, *[NOISE] * alive, CLOCK.replace("4:2:", f"4:{top}:")],
    )
    with av.open(ffmpeg("-f lavfi -i", ",".join(filters), "-t 14 -g 10 -crf 30", tmp_path / "a.mp4")) as clip:
        found = [check(frame, frame.time) for frame in clip.decode(video=0)]
    assert set(found[-20:]) == {None if alive else "frozen"}
