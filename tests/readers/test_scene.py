"""Real extractors on made-up scenes and sounds."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

import edge_osr
from edge_osr.frames import MASK_GREY, DeferredFrame, Frame
from edge_osr.pipeline import Pipeline
from edge_osr.readers.reader import WatchRules
from edge_osr.sources.files.reading import read_frames
from tests.synthetic import (
    grainy,
    hum,
    save_pictures,
    save_sound,
    save_table,
    scenery,
    vibration,
    with_object,
)

VIEW = scenery(0)
PARKED = with_object(VIEW, 40, 150, side=40)
# Under infrared, surfaces swap their order of brightness, and the lamp makes a hot spot.
NIGHT = np.repeat(
    (250 - VIEW[:, :, 2:] * 1.2) * np.outer(*[np.hanning(400)[88:312]] * 2)[:, :, None], 3, 2
).astype(np.uint8)


@pytest.fixture(scope="module")
def camera(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("camera"), np.random.default_rng(0)
    save_pictures(folder / "data" / "normal", [grainy(VIEW, random) for _ in range(10)])
    edge_osr.build(folder / "data", folder / "a.osr")
    return folder / "a.osr"


def play(bundle, script, fps=5, memory=None, **rules):
    """`script` holds seconds and pictures."""
    pipeline, random = Pipeline(edge_osr.load(bundle), WatchRules(**rules), memory), np.random.default_rng(1)
    pictures = (picture for seconds, picture in script for _ in range(round(seconds * fps)))
    frames = (Frame(grainy(picture, random), index / fps) for index, picture in enumerate(pictures))
    steps = [step for frame in frames for step in pipeline.see([frame])]
    pipeline.close()
    return steps


def watch(*arguments, **options):
    """The changes, and the share of frames scored."""
    steps = play(*arguments, **options)
    return [change for step in steps for change in step.changes], np.mean(
        [step.seen.reading.scored for step in steps]
    )


def outline(changes):
    return [change.reason or round(change.offset_s, 1) for change in changes]


def test_a_fixed_view_is_calibrated_on_altered_copies(camera):
    assert "altered copies" in edge_osr.load(camera).bundle.calibration["how"]


def test_pictures_between_looks_are_not_even_scaled(camera):
    scaled, pipeline = [], Pipeline(edge_osr.load(camera), WatchRules(masks=((0, 0, 0.2, 0.1),)))
    for index in range(50):
        frame = DeferredFrame.of(lambda at=index: scaled.append(at) or VIEW, offset_s=index / 25)
        (step,) = pipeline.see([frame])
    assert scaled == list(range(0, 50, 5))
    assert step.seen.frame.data is VIEW and step.seen.frame.original()[0, 0, 0] == MASK_GREY


def test_exposure_noise_and_shake_raise_nothing(camera):
    noisy = VIEW + np.random.default_rng(0).normal(0, 5, VIEW.shape)
    shaken = np.pad(VIEW, ((2, 0), (1, 0), (0, 0)), "edge")[:224, :224]
    script = [(2, picture) for picture in (VIEW, VIEW * 0.55, VIEW * 1.3, noisy, shaken)]
    assert watch(camera, script)[0] == []


@pytest.mark.parametrize("gate", [True, False])
def test_a_small_object_alerts_and_is_located(camera, gate):
    changes, scored = watch(camera, [(3, VIEW), (2, with_object(VIEW, 160, 50)), (3, VIEW)], gate=gate)
    assert outline(changes) == [3.0, "cleared"]
    left, top, right, bottom = 224 * np.array(changes[0].strangest.region)
    assert 135 < left <= 164 < 172 <= right < 200
    assert 25 < top <= 54 < 62 <= bottom < 90
    assert scored < 0.5 if gate else scored == 1


@pytest.mark.parametrize("other", [scenery(5), np.full_like(VIEW, 90)])
def test_a_camera_that_is_turned_or_covered_alerts(camera, other):
    assert outline(watch(camera, [(2, VIEW), (2, other)])[0]) == [2.0]


def test_masks_and_the_region_hide_what_they_should(camera):
    script = [(1, VIEW), (2, with_object(VIEW, 160, 50)), (3, VIEW), (2, with_object(VIEW, 30, 170))]
    assert outline(watch(camera, script, masks=((0.7, 0.2, 0.8, 0.3),))[0]) == [6.0]
    assert outline(watch(camera, script, roi=(0, 0.5, 1, 1))[0]) == [6.0]


@pytest.mark.parametrize(("after_s", "left"), [(4, 170), (25, 100)], ids=["far away", "beside it, later"])
def test_a_visitor_has_an_event_of_its_own_while_a_parcel_lies_there(camera, after_s, left):
    script = [
        (2, VIEW),
        (after_s, PARKED),
        (3, with_object(PARKED, left, 150, side=24)),
        (4, PARKED),
        (4, VIEW),
    ]
    parcel, visitor, visitor_left, parcel_left = watch(camera, script, fps=2)[0]
    times = [change.offset_s - after_s for change in (visitor, visitor_left, parcel_left)]
    assert times == pytest.approx([2, 5, 9], abs=0.6)
    assert visitor.strangest.thing == visitor_left.strangest.thing != parcel.strangest.thing
    assert parcel_left.strangest.region[2] < left / 224 < visitor.strangest.region[2]


def test_an_object_that_creeps_in_is_seen(camera):
    fade = [(1, VIEW + share * (PARKED - VIEW.astype(float))) for share in np.linspace(0, 0.6, 40)]
    assert len(watch(camera, fade)[0]) == 1


def test_what_stays_settles_after_ten_minutes_and_masks_nothing(camera):
    before = camera.read_bytes()
    script = [
        (4, VIEW),
        (620, PARKED),
        (3, with_object(PARKED, 160, 50)),
        (5, PARKED),
        (10, VIEW),
        (3, PARKED),
    ]
    changes, _ = watch(camera, script, fps=1)
    assert outline(changes) == [4.0, "settled", 624.0, "cleared", 642.0]
    assert changes[1].offset_s == pytest.approx(604, abs=1)
    assert camera.read_bytes() == before


def test_infrared_is_one_event_soon_settled_and_remembered_over_a_restart(camera, tmp_path):
    script = [(3, VIEW), (10, NIGHT), (2, with_object(NIGHT, 100, 100)), (3, NIGHT), (4, VIEW), (4, NIGHT)]
    changes, _ = watch(camera, script, memory=tmp_path / "looks")
    assert outline(changes) == [3.0, "settled", 13.0, "cleared"]
    assert watch(camera, [(3, NIGHT), (3, VIEW)], memory=tmp_path / "looks")[0] == []


def test_frames_are_judged_by_the_bundle_alone_where_it_must_not_adapt(camera):
    steps = play(camera, [(1, VIEW), (7, NIGHT)], fps=1, adapts=False)
    assert [bool(step.seen.flagged) for step in steps] == [False] + [True] * 7


def test_slow_change_of_light_is_followed(camera):
    slant = np.linspace(-1, 1, 224)[None, :, None] * [0.95, 0.9, -0.6]
    dusk = [(1, VIEW * (1 - 0.6 * share) * (1 + share * slant)) for share in np.linspace(0, 1, 60)]
    assert edge_osr.load(camera).score(dusk[-1][1].astype(np.uint8)[None]).unknown.all()
    assert watch(camera, dusk)[0] == []


def test_a_taught_thing_is_named_and_others_still_alert(camera, tmp_path):
    taught = edge_osr.teach(camera, save_pictures(tmp_path / "van", [PARKED]), "van", tmp_path / "b.osr")
    scores = taught.score(np.stack([VIEW, PARKED, with_object(VIEW, 120, 30, side=40), scenery(5)]))
    assert scores.unknown.tolist() == [False, False, False, True]
    assert scores.nearest_label[:3].tolist() == ["normal", "van", "van"]


def events_in(detector, path, **rules):
    steps = Pipeline(detector, WatchRules(**rules)).see(list(read_frames(path, detector.spec)))
    return [change for step in steps for change in step.changes]


def test_a_strange_sound_shorter_than_a_window_alerts(tmp_path):
    save_sound(tmp_path / "data" / "normal" / "a.wav", hum(0, 30))
    detector = edge_osr.build(tmp_path / "data", tmp_path / "a.osr")
    sound = hum(1, 30)
    sound[200_000:202_400] += 0.2 * np.sin(np.arange(2400))
    assert outline(events_in(detector, save_sound(tmp_path / "b.wav", sound))) == [12.5, "cleared"]


def test_a_sensor_settles_only_when_asked(tmp_path):
    save_table(tmp_path / "data" / "normal" / "a.csv", vibration(0, 120))
    detector = edge_osr.build(tmp_path / "data", tmp_path / "a.osr")
    parts = [vibration(1, 20), vibration(2, 700, hz=9), vibration(3, 10, hz=21)]
    stream = save_table(tmp_path / "b.csv", np.concatenate(parts))
    assert outline(events_in(detector, stream)) == [pytest.approx(19, abs=1)]
    settling = outline(events_in(detector, stream, settle_after_s=60))
    assert settling == [pytest.approx(19, abs=1), "settled", pytest.approx(719.5, abs=1)]


def test_a_passer_by_in_the_recording_does_not_blind_the_bundle(tmp_path):
    random = np.random.default_rng(0)
    walk = [with_object(VIEW, left, 100, side=60) for left in range(0, 160, 30)]
    save_pictures(tmp_path / "data" / "normal", [grainy(picture, random) for picture in [VIEW] * 20 + walk])
    detector = edge_osr.build(tmp_path / "data", tmp_path / "a.osr")
    assert detector.bundle.calibration["visits_left_out"] == 1
    stain = VIEW.copy()
    stain[110:126, 80:96] = [255, 0, 0]
    assert detector.score(np.stack([VIEW, walk[2], stain])).unknown.tolist() == [False, False, True]


def test_a_cover_is_not_learned_as_a_light(camera):
    cover = np.full_like(VIEW, 90)
    assert outline(watch(camera, [(3, VIEW), (8, cover), (4, VIEW), (2, cover)])[0]) == [3.0, "cleared", 15.0]


def test_a_blank_view_that_changes_colour_alerts(tmp_path):
    random, grey = np.random.default_rng(0), np.full_like(VIEW, 120)
    save_pictures(tmp_path / "data" / "normal", [grainy(grey, random) for _ in range(10)])
    detector = edge_osr.build(tmp_path / "data", tmp_path / "a.osr")
    pictures = [grainy(np.full_like(VIEW, colour), random) for colour in (120, 80, [200, 30, 30], 2)]
    assert detector.score(pictures).unknown.tolist() == [False, False, True, True]


DARK = VIEW // 3
ROWS, COLUMNS = np.mgrid[:224, :224]


def streaked(picture, count, seed, width=1):
    image, random = Image.fromarray(picture), np.random.default_rng(seed)
    for left, top in random.integers(0, 200, (count, 2)):
        ImageDraw.Draw(image).line((left, top, left + 10, top + 50), (230, 230, 230), width)
    return np.asarray(image)


def test_streaks_and_gusts_of_rain_raise_nothing_but_a_stick_does(camera):
    streaks = [step for seed in range(3) for step in ((0.6, streaked(DARK, 1, seed, 3)), (2, DARK))]
    gust = [(0.2, streaked(DARK, 60, seed)) for seed in range(35)]
    changes, _ = watch(camera, [(8, DARK), *streaks, *gust, (3, DARK), (8, streaked(DARK, 1, 0, 3))])
    assert [change.offset_s > 25 for change in changes] == [True]


def test_a_visitor_in_the_rain_alerts(camera):
    figures = ((abs(COLUMNS - 40 - 5 * step) < 12) & (abs(ROWS - 110) < 35) for step in range(10))
    pictures = (np.where(figure[:, :, None], np.uint8(130), DARK) for figure in figures)
    gust = [(0.2, streaked(picture, 60, step)) for step, picture in enumerate(pictures)]
    assert outline(watch(camera, [(8, DARK), *gust])[0]) == [8.0]


def test_headlights_that_sweep_a_settled_car_raise_nothing(camera):
    car = with_object(VIEW, 40, 150, side=40) // 3
    beams = (np.exp(-((COLUMNS - centre) ** 2 + (ROWS - 160) ** 2) / 3200) for centre in range(-40, 260, 30))
    sweep = [(0.2, car * (1 + 2 * beam[:, :, None]) + 30 * beam[:, :, None]) for beam in beams]
    changes, _ = watch(camera, [(8, DARK), (14, car), *sweep, (3, car), *sweep], settle_after_s=10)
    assert outline(changes) == [8.0, "settled"]


def stained(centre, radius, depth):
    inside = (radius - np.hypot(ROWS - 150, COLUMNS - centre)).clip(0, 3) / 3
    return VIEW * (1 - depth * inside[:, :, None])


def test_a_puddle_that_grows_for_hours_alerts_once_and_a_shadow_that_wanders_does_not(camera):
    shadow = [(30, stained(40 + 60 * share, 20, min(share, 0.4))) for share in np.linspace(0, 1, 240)]
    assert watch(camera, [(300, VIEW), *shadow], fps=1 / 30)[0] == []
    puddle = [(30, stained(100, 10 + 15 * share, 0.6 * share)) for share in np.linspace(0, 1, 360)]
    changes, _ = watch(camera, [(300, VIEW), *puddle], fps=1 / 30)
    assert [change.reason for change in changes] == [None, "settled"]
    left, top, right, bottom = 224 * np.array(changes[0].strangest.region)
    assert 50 < left < 100 < right < 150 and 100 < top < 150 < bottom < 200


@pytest.mark.parametrize("other", [scenery(5), np.roll(VIEW, 20, (0, 1)), np.full_like(VIEW, 90)])
def test_a_covered_or_turned_camera_stays_a_fault_until_it_is_put_right(camera, other):
    steps = play(camera, [(40, VIEW), (900, other), (40, VIEW)], fps=0.1)
    assert outline([change for step in steps for change in step.changes]) == [40.0, "source_fault"]
    assert [step.fault and step.fault.name for step in steps[7:]] == ["view_lost"] * 87 + [None] * 4


def test_what_a_visitor_takes_away_keeps_an_event_open(tmp_path):
    random, wall = np.random.default_rng(0), np.full((224, 224, 3), 170, np.uint8)

    def shelf(*lefts):
        picture = wall.copy()
        for left in lefts:
            picture[100:190, left : left + 12], picture[85:100, left + 3 : left + 9] = (
                (120, 140, 160),
                (30, 60, 140),
            )
        return picture

    save_pictures(tmp_path / "data" / "normal", [grainy(shelf(40, 100, 170), random) for _ in range(10)])
    edge_osr.build(tmp_path / "data", tmp_path / "a.osr")
    hands = with_object(shelf(40, 100, 170), 30, 10, side=88)
    changes, _ = watch(
        tmp_path / "a.osr", [(3, shelf(40, 100, 170)), (2, hands), (20, shelf(170)), (4, shelf(40, 100, 170))]
    )
    assert changes[0].offset_s == 3.0
    assert changes[-1].reason == "cleared" and changes[-1].offset_s == pytest.approx(25, abs=0.5)
    assert all(change.offset_s > 24 for change in changes if change.reason and change is not changes[1])


def test_an_alert_says_what_changed_and_where(camera):
    (appeared,) = watch(camera, [(2, VIEW), (2, PARKED)])[0]
    assert appeared.strangest.text == "Something new is at the bottom left of the picture."
    assert appeared.strangest.why == ({"change": "appeared"},)
    changes, _ = watch(camera, [(2, VIEW), (2, NIGHT)])
    assert changes[0].strangest.why == ({"change": "view"},)


def test_an_event_keeps_the_picture_that_shows_its_thing_whole(camera):
    wide = np.pad(VIEW, ((0, 0), (60, 60), (0, 0)))
    walk = [(0.4, with_object(wide, left, 90, side=56)[:, 60:-60]) for left in range(20, 280, 20)]
    start, end = watch(camera, [(2, VIEW), *walk, (3, VIEW)])[0]
    left, _, right, _ = end.strangest.region
    assert start.strangest.region[0] == 0 < left and right < 1 and right - left > 0.2
    assert end.strangest.p_value <= start.strangest.p_value
