"""What `build` says that a bundle will notice, and its verdict."""

import json
from copy import deepcopy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

import edge_osr
from edge_osr.bundle.contents import summary
from edge_osr.bundle.verdict import judge
from edge_osr.cli.main import main
from edge_osr.features.graph import Graph
from edge_osr.frames import FrameSpec
from edge_osr.training.reach.sites import Place, read_places
from tests.rigs.media import ffmpeg
from tests.rigs.monitoring import edge_osr_command
from tests.rigs.mosquitto import Subscriber
from tests.rigs.teaching import yard_bundle
from tests.synthetic import blobs, hum, save_sound, save_table, save_vectors, vibration


@pytest.fixture
def printed(capsys):
    def run(*arguments):
        capsys.readouterr()
        assert main(list(map(str, arguments))) == 0
        return capsys.readouterr().out

    return run


def alerting(printed, bundle, folder):
    lines = printed("score", bundle, folder, "--events", "--json").splitlines()
    return len({json.loads(line)["input"] for line in lines})


def test_a_step_of_the_stated_size_is_what_alerts(tmp_path, printed):
    units = np.array([1, 500])
    for take in range(6):
        save_table(tmp_path / "data" / "normal" / f"{take}.csv", units * vibration(take, 40))
    said = printed("build", tmp_path / "data", "-o", tmp_path / "a.osr")
    facts = json.loads(printed("inspect", tmp_path / "a.osr", "--json"))
    assert said.startswith("Verdict: good.\nIt notices a lasting change of ") and "Hz" not in said
    assert facts["verdict"] == "good" and list(facts["notices"]) == ["x", "y"]
    for channel, size in enumerate(facts["notices"].values()):
        for factor, counts in ((1.5, range(8, 11)), (0.25, range(4))):
            for take in range(10):
                fresh = units * vibration(100 + take, 15)
                fresh[500 + 7 * take :, channel] += factor * size
                save_table(tmp_path / "fresh" / f"{take}.csv", fresh)
            assert alerting(printed, tmp_path / "a.osr", tmp_path / "fresh") in counts


def test_a_gap_in_a_log_leaves_the_reach_as_it_is(tmp_path):
    def reach(name, gap_s):
        times_s = np.arange(12_000) / 100 + gap_s * (np.arange(12_000) > 500)
        (tmp_path / name / "normal").mkdir(parents=True)
        rows = np.column_stack([times_s, vibration(0, 120)])
        np.savetxt(tmp_path / name / "normal" / "a.csv", rows, "%.4f", ",", header="time,x,y", comments="")
        return edge_osr.build(tmp_path / name, tmp_path / "a.osr").verdict.notices

    assert reach("broken", 5000) == pytest.approx(reach("whole", 0), rel=0.3)


def test_a_class_of_a_few_frames_is_named_as_the_weak_point(tmp_path):
    verdict = edge_osr.build(save_vectors(tmp_path / "data", *blobs(0, (200, 4))), tmp_path / "a.osr").verdict
    assert verdict.verdict == "weak" and "class1" in verdict.advice[0]


def room(seed):
    """Eight takes of three channels: a hum, a slow swell, and a switch that is off."""
    random = np.random.default_rng(seed)
    swell = lfilter([0.1], [1, -0.95], random.standard_normal((8, 3000)))
    return [
        np.column_stack([vibration(seed + take, 30)[:, 0], swell[take], np.zeros(3000)]) for take in range(8)
    ]


def reach_of(takes, folder):
    for number, take in enumerate(takes):
        header = ",".join(["time", "hum", "swell", "door"][: 1 + take.shape[1]])
        save_table(folder / "normal" / f"{number}.csv", take, header=header)
    notices = edge_osr.build(folder, folder.with_suffix(".osr")).verdict.notices
    return np.array([notices["hum"], notices["swell"]], float)


@settings(max_examples=9)
@given(
    seed=st.integers(0, 99),
    flaw=st.sampled_from(["rare state", "wild row", "constant channel"]),
    size=st.sampled_from([1, 30, 1e4]),
    channel=st.integers(0, 2),
)
def test_a_flaw_in_good_recordings_costs_little_reach(tmp_path_factory, seed, flaw, size, channel):
    folder, takes = tmp_path_factory.mktemp("flawed"), room(seed)
    clean = reach_of([take[:, :2] for take in takes], folder / "clean")
    flawed, first = takes[seed % 8], 100 + 20 * seed
    if flaw == "constant channel":
        for take in takes:
            take[:, 2] = size
    else:
        flawed[first : first + (400 if flaw == "rare state" else 1), channel] += size
    assert np.all(reach_of(takes, folder / "flawed") <= 1.5 * clean)


def test_a_sound_of_the_stated_level_is_what_alerts_and_the_report_plays_the_strangest(tmp_path, printed):
    for take in range(4):
        save_sound(tmp_path / "data" / "normal" / f"{take}.wav", hum(take, 12))
    printed("build", tmp_path / "data", "-o", tmp_path / "a.osr", "--report", "--extractor", "spectral")
    notices = json.loads(printed("inspect", tmp_path / "a.osr", "--json"))["notices"]
    assert list(notices) == ["short_sound_db", "tone_db"]
    for factor, counts in ((1.5, range(8, 11)), (0.25, range(4))):
        for take in range(10):
            fresh, first = hum(100 + take, 5), 20_000 + 900 * take
            level = factor * fresh.std() * 10 ** (notices["short_sound_db"] / 20)
            fresh[first : first + 4000] += np.random.default_rng(take).normal(0, level, 4000)
            save_sound(tmp_path / "fresh" / f"{take}.wav", fresh)
        assert alerting(printed, tmp_path / "a.osr", tmp_path / "fresh") in counts
    page = (tmp_path / "a.html").read_text()
    assert page.index("Verdict:") < page.index("<audio controls") < page.index("Statistics")


@pytest.mark.parametrize(
    ("alerts", "guess", "asked", "grade", "said"),
    [
        (6, 100, None, "weak", "6 false alerts in 2 hours of your recordings, which is about 72 a day."),
        (6, 100, 100, "good", "Expect about 100 false alerts a day."),
        (1, 100, None, "good", "too short to say"),
        (0, 4, None, "good", "Expect about 4 false alerts a day. That is a guess"),
    ],
)
def test_many_false_alerts_are_good_only_if_they_were_asked_for(alerts, guess, asked, grade, said):
    facts = deepcopy(summary(edge_osr.load(yard_bundle()).bundle))
    facts["recipe"]["false_alerts_per_day"] = asked
    facts["calibration"]["altered_copies"] = 0
    facts["calibration"]["held_out_frames"] = 1000
    facts["calibration"]["events"] |= {
        "held_out_hours": 2,
        "held_out_alerts": alerts,
        "false_alerts_per_day": guess,
        "extrapolated": True,
    }
    verdict = judge(facts)
    assert verdict.verdict == grade and said in verdict.false_alerts
    assert "6 hours or more" in verdict.advice[-1]


def test_a_place_at_the_end_of_a_clip_lasts_longer_than_a_glitch(tmp_path):
    place = Place(0, ffmpeg("-f lavfi -i testsrc2=64x48:rate=10:d=1", tmp_path / "a.mp4"), 0.6, 1)
    ((_, frames),) = read_places([place], FrameSpec("picture", 32, 32), 2, None)
    assert [frame.offset_s for frame in frames] == pytest.approx([0.6, 0.8, 1, 1.2])


def test_a_quiet_view_notices_a_small_object():
    verdict = edge_osr.load(yard_bundle()).verdict
    assert verdict.verdict == "good" and 0 < verdict.notices["object_share"] < 0.01


def test_shuffled_labels_are_unusable_and_health_says_so(tmp_path, printed, mosquitto):
    vectors, labels = blobs(0)
    save_vectors(tmp_path / "data", vectors, np.random.default_rng(0).permutation(labels))
    said = printed("build", tmp_path / "data", "-o", tmp_path / "a.osr")
    assert said.startswith("Verdict: unusable.") and "no better than by chance" in said
    source = ("--source", tmp_path / "data" / "class0", "--name", "shed", "--fast", "--state-dir", tmp_path)
    with Subscriber(mosquitto.url) as subscriber:
        run = edge_osr_command("run", tmp_path / "a.osr", *source, "--mqtt", mosquitto.url)
        health = subscriber.health(lambda health: "shed: bundle_unusable" in health["faults"])
    assert health["sources"]["shed"]["verdict"] == "unusable" and "by chance" in run.stderr


def test_a_bundle_that_misses_gross_changes_is_unusable(tmp_path):
    """This extractor gives the same vector for a window and for that window moved up or down."""
    graph = Graph(np.float32, [128, 2])
    steps = graph.op(
        "MatMul", graph.op("Transpose", graph.input, perm=[0, 2, 1]), np.diff(np.eye(128))[:, :4]
    )
    (tmp_path / "steps.onnx").write_bytes(graph.finish(graph.op("Flatten", steps)))
    save_table(tmp_path / "data" / "normal" / "a.csv", vibration(0, 200))
    verdict = edge_osr.build(tmp_path / "data", tmp_path / "a.osr", extractor=tmp_path / "steps.onnx").verdict
    assert (verdict.verdict, verdict.notices) == ("unusable", {"x": None, "y": None})
    assert "would stay silent" in verdict.advice[0]
