"""A fixed camera that knows kinds of things: the real networks, on films of drawn visitors."""

import av
import numpy as np
import pytest
from PIL import Image, ImageDraw

import edge_osr
from edge_osr.pipeline import play
from edge_osr.readers.reader import WatchRules
from edge_osr.readers.scene.likeness import UNRELATED
from tests.synthetic import grainy, save_pictures, scenery

VIEW = scenery(0) // 4 + 100
FPS = 5


def drawn(kind, seed, side=48):
    """Things of one kind differ in their details."""
    random, image = np.random.default_rng(seed), Image.new("RGBA", (96, 96))
    draw, shade = ImageDraw.Draw(image), int(random.integers(0, 50))
    if kind == "ball":
        for ring in range(0, 44, int(random.integers(6, 9))):
            draw.ellipse((ring, ring, 95 - ring, 95 - ring), (230 - shade, 30, 30), "white", 3)
    elif kind == "crate":
        draw.rectangle((0, 0, 95, 95), (30, 30 + shade, 140))
        for line in range(0, 96, int(random.integers(12, 18))):
            draw.line([(line, 0), (line, 95)], "white", 3)
            draw.line([(0, line), (95, line)], "white", 3)
    else:
        for _ in range(60):
            draw.line(
                (48, 95, *random.integers(0, 96, 2)), tuple(random.integers([0, 90, 0], [90, 230, 60])), 3
            )
    return image.resize((side, side), Image.Resampling.LANCZOS)


def shot(*placed):
    image = Image.fromarray(VIEW)
    for thing, left, top in placed:
        image.paste(thing, (round(left), round(top)), thing)
    return np.asarray(image)


def visit(kind, seed, seconds=2):
    thing, top = drawn(kind, seed), 20 + seed * 37 % 130
    return [*[VIEW] * 3, *(shot((thing, 40 + 6 * step, top)) for step in range(seconds * FPS)), *[VIEW] * 2]


def film(path, pictures):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", FPS, {"crf": "12", "preset": "ultrafast"}, width=224, height=224)
        for picture in pictures:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        file.mux(stream.encode())
    return path


def watched(detector, path, pictures):
    """The findings that started events, and the sightings."""
    steps = list(play(detector, film(path / "watched.mp4", pictures), WatchRules()))
    starts = [change.strangest for step in steps for change in step.changes if not change.reason]
    return starts, [note.fields for step in steps if step.seen for note in step.seen.reading.notes]


@pytest.fixture(scope="module")
def yard(tmp_path_factory):
    """It has no recording of the empty view."""
    folder = tmp_path_factory.mktemp("yard")
    for kind in ("ball", "crate"):
        for seed in range(3):
            film(folder / "data" / kind / f"{seed}.mp4", [*[VIEW] * 8, *visit(kind, seed)])
    edge_osr.build(folder / "data", folder / "a.osr")
    return folder / "a.osr"


def test_known_visitors_are_named_once_a_visit_and_a_stranger_alerts(yard, tmp_path):
    pause = [VIEW] * 15
    pictures = [
        *visit("ball", 7),
        *pause,
        *visit("bush", 8),
        *pause,
        *visit("crate", 9),
        *pause,
        *visit("ball", 10),
    ]
    (stranger,), sightings = watched(edge_osr.load(yard), tmp_path, pictures)
    assert stranger.why[0]["change"] == "appeared"
    assert [each["label"] for each in sightings] == ["ball", "crate", "ball"]
    assert len({each["id"] for each in sightings}) == 3
    assert sightings[1]["region"][1::2] == pytest.approx(np.array([93, 141]) / 224, abs=0.04)


def test_a_stranger_beside_a_known_visitor_alerts_with_its_own_box(yard, tmp_path):
    both = [shot((drawn("ball", 7), 30 + 4 * step, 20), (drawn("bush", 8), 140, 150)) for step in range(10)]
    (stranger,), (sighting,) = watched(edge_osr.load(yard), tmp_path, [VIEW, VIEW, *both])
    assert sighting["label"] == "ball"
    assert min(stranger.region) > 0.55


def test_lone_pictures_are_scored_by_their_things(yard):
    pictures = [VIEW, *(shot((drawn(kind, 11), 90, 90)) for kind in ("ball", "crate", "bush"))]
    scores = edge_osr.load(yard).score(np.stack(pictures))
    assert scores.unknown.tolist() == [False, False, False, True]
    assert scores.nearest_label[:3].tolist() == ["normal", "ball", "crate"]


def test_a_lesson_covers_its_thing_and_several_cover_their_kind(yard, tmp_path):
    def reach(detector):
        kinds = detector.bundle.scorer.sight.kinds
        return (kinds.usual + kinds.limit)[kinds.visits < 0]

    clips = [film(tmp_path / "lesson" / f"{seed}.mp4", visit("bush", seed)) for seed in range(4)]
    one, several = (edge_osr.teach(yard, some, "bush", tmp_path / "b.osr") for some in (clips[:1], clips))
    assert watched(one, tmp_path, visit("bush", 0))[1][0]["label"] == "bush"
    assert reach(one).max() < reach(several).min() <= reach(several).max() <= UNRELATED + 1e-6
    assert watched(several, tmp_path, visit("bush", 20))[0] == []


def test_classes_that_are_states_of_the_whole_view_are_compared_whole(tmp_path):
    random = np.random.default_rng(0)
    for name, picture in (("day", VIEW), ("dusk", VIEW // 2)):
        save_pictures(tmp_path / "data" / name, [grainy(picture, random) for _ in range(6)])
    assert edge_osr.build(tmp_path / "data", tmp_path / "a.osr").bundle.job == "frames"


def traffic(seconds, seed, *others):
    """A ball every 4 s, in two lanes. The others are a thing, its row, and its pixels a frame."""
    random = np.random.default_rng(seed)
    balls = [(drawn("ball", seed + each, 28), random.uniform(2.2, 2.8)) for each in range(5 + seconds // 4)]
    return [
        shot(
            *(
                (ball, pace * (step - 20 * index + 80) - 28, 20 + index % 2 * 60)
                for index, (ball, pace) in enumerate(balls)
            ),
            *((thing, 10 + pace * step, top) for thing, top, pace in others),
        )
        for step in range(seconds * FPS)
    ]


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    folder = tmp_path_factory.mktemp("street")
    film(folder / "data" / "normal" / "a.mp4", traffic(24, 100))
    edge_osr.build(folder / "data", folder / "a.osr")
    return folder / "a.osr"


def test_traffic_is_normal_but_not_another_kind_or_another_pace(tmp_path, street):
    detector = edge_osr.load(street)
    assert watched(detector, tmp_path, traffic(8, 200)) == ([], [])
    (bush,), _ = watched(detector, tmp_path, traffic(4, 200, (drawn("bush", 1, 32), 160, 2.5)))
    assert bush.why[0]["change"] == "appeared" and bush.region[1] > 0.6
    (racer,), _ = watched(detector, tmp_path, traffic(4, 200, (drawn("ball", 1, 28), 130, 6)))
    assert racer.why[0] == {"change": "moves_oddly", "times_usual_speed": pytest.approx(2.4, abs=0.4)}


def test_a_stranger_does_not_pass_for_the_known_thing_that_has_just_left(tmp_path, street):
    detector = edge_osr.load(street)
    ball, bush = drawn("ball", 7, 40), drawn("bush", 1, 28)
    passing = [shot((ball, 20 + 2.5 * step, 75)) for step in range(20)]
    (alert,), _ = watched(detector, tmp_path, [*passing, *[shot((bush, 75, 135))] * 5, *[shot()] * 10])
    assert alert.region[1] > 0.5


def test_in_a_crowd_a_stranger_does_not_inherit_the_looks_of_the_thing_whose_place_it_takes(tmp_path, street):
    ball, bush = drawn("ball", 7, 40), drawn("bush", 1, 34)
    pictures = [shot((ball if step < 26 else bush, 20 + 2.5 * step, 75)) for step in range(44)]
    changes = [
        change
        for step in play(edge_osr.load(street), film(tmp_path / "a.mp4", pictures), WatchRules())
        for change in step.changes
    ]
    assert [change.event_type for change in changes] == ["start", "end"]
    assert changes[0].offset_s >= 26 / FPS
