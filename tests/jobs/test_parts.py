"""Drawn boxes with a label, through the real network: ten good ones, and then what a line would bring."""

import json
import os
import shutil
import time
from functools import partial

import numpy as np
import pytest
from PIL import Image, ImageDraw

import edge_osr
from edge_osr.app.config import load_settings
from edge_osr.app.service import run_monitor
from edge_osr.errors import EdgeOsrError
from edge_osr.frames import Frame
from edge_osr.pipeline import Pipeline
from edge_osr.readers.reader import WatchRules
from edge_osr.sources.pictures import still_frame
from edge_osr.training.jobs import parts, scene
from edge_osr.training.jobs.fit import Request
from tests.rigs.devices import MjpegCamera, jpeg_of
from tests.rigs.manual import opening_commands, run
from tests.rigs.monitoring import Running
from tests.rigs.mosquitto import Subscriber, wait_until
from tests.rigs.teaching import device
from tests.synthetic import command, grainy, save_pictures, scenery

WIDTH, HEIGHT = 260, 180
LABEL, CRACK, STAIN = (50, 45, 110, 85), (170, 100, 205, 135), (60, 120, 80, 140)


def box(seed, *, label=True, crack=None, stain=None, colour=(170, 140, 90)):
    random = np.random.default_rng(seed)
    picture = Image.new("RGB", (WIDTH, HEIGHT), (40, 40, 45))
    draw, shift = ImageDraw.Draw(picture), np.tile((seed % 7 - 3, seed // 2 % 5 - 2), 2)
    draw.rectangle(tuple(np.add((30, 25, 230, 155), shift)), colour)
    if label:
        draw.rectangle(tuple(LABEL + shift), "white")
        draw.text(tuple(LABEL[:2] + shift[:2] + 10), "FRAGILE", "black")
    if crack:
        draw.line(
            [
                *zip(
                    np.linspace(*crack[::2], 6) + random.normal(0, 2, 6),
                    np.linspace(*crack[1::2], 6),
                    strict=True,
                )
            ],
            "black",
        )
    if stain:
        draw.ellipse(stain, (60, 90, 200))
    pixels = np.asarray(picture) * random.uniform(0.9, 1.1) + random.normal(0, 3, (HEIGHT, WIDTH, 1))
    return pixels.clip(0, 255).astype(np.uint8)


def holds_closely(region, pixels):
    left, top, right, bottom = np.multiply(region, (WIDTH, HEIGHT) * 2)
    meets = left < pixels[2] and pixels[0] < right and top < pixels[3] and pixels[1] < bottom
    return meets and (right - left) * (bottom - top) < WIDTH * HEIGHT / 4


def read(detector, picture, **rules):
    pipeline = Pipeline(detector, WatchRules(**rules))
    (step,) = pipeline.see([still_frame(picture, pipeline.spec)])
    return step.seen


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    save_pictures(folder / "data" / "good", map(box, range(10)))
    save_pictures(folder / "data" / "crack", [box(50, crack=CRACK)])
    run(opening_commands("docs/parts.md", {})[0], cwd=folder)
    return folder / "belt.osr"


@pytest.fixture(scope="module")
def detector(bundle):
    return edge_osr.load(bundle)


def test_ten_pictures_are_enough_and_the_verdict_says_what_they_promise(bundle):
    facts = json.loads(command("inspect", bundle, "--json").stdout)
    assert (facts["job"], facts["verdict"], facts["classes"]) == ("parts", "weak", ["good", "crack"])
    assert facts["notices"]["object_share"] < 0.02
    assert "can promise only about 1 in 11" in command("inspect", bundle).stdout


def test_each_part_gets_a_message_and_each_bad_one_its_own_alert(bundle, tmp_path, mosquitto):
    pictures = [
        box(20),
        box(21, crack=(120, 40, 150, 80)),
        box(22, label=False),
        box(23),
        box(24, colour=(90, 140, 170)),
    ]
    folder = save_pictures(tmp_path / "belt", pictures)
    (folder / "5.png").write_bytes((folder / "0.png").read_bytes()[:500])
    flags = {"source": str(folder), "fast": True, "mqtt": mosquitto.url, "state_dir": str(tmp_path / "state")}
    with Subscriber(mosquitto.url) as subscriber:
        assert run_monitor(load_settings(bundle, flags)) == 0
        alerts = {each["input"]: each for each in subscriber.alerts(8) if each["event_type"] == "start"}
        messages = subscriber.json("/belt/part")
    assert [each["input"] for each in messages] == [f"{number}.png" for number in range(6)]
    assert [each["unknown"] for each in messages] == [False, True, True, False, True, True]
    assert list(alerts) == ["1.png", "2.png", "4.png", "5.png"]
    assert messages[0]["region"] is None and messages[1]["region"] == alerts["1.png"]["region"]
    assert holds_closely(alerts["1.png"]["region"], (120, 40, 150, 80))
    assert (alerts["1.png"]["why"], alerts["1.png"]["nearest_label"]) == ([{"change": "defect"}], "crack")
    assert holds_closely(alerts["2.png"]["region"], LABEL) and alerts["2.png"]["why"] == [{"change": "gone"}]
    assert alerts["2.png"]["nearest_label"] == "good"
    assert messages[5]["p_value"] is None and "damaged" in messages[5]["error"]
    assert "could not be judged" in alerts["5.png"]["text"]


def test_the_manuals_commands_mark_a_defect_and_answer_a_trigger(bundle, tmp_path, mosquitto):
    shutil.copy(bundle, tmp_path)
    save_pictures(tmp_path / "today" / "a", [box(25)])
    save_pictures(tmp_path / "today" / "b", [stained := box(26, stain=STAIN)])
    jpeg = jpeg_of(stained)
    with MjpegCamera(lambda: jpeg) as camera, Subscriber(mosquitto.url, "edge-osr/#") as hub:
        brokers = {f"mqtt://hub.local{topic}": f"{mosquitto.url}{topic}" for topic in ("", "/belt/now")}
        _, score, watch = opening_commands("docs/parts.md", {"rpicam": camera.url, **brokers})
        good, bad = map(json.loads, run(score, "--json", cwd=tmp_path).splitlines())
        assert "region" not in good and bad["text"] == "There is a defect at the bottom left."
        (written,) = (tmp_path / "rejects").rglob("*.jpg")
        assert written == tmp_path / "rejects" / "b" / "0.png.marked.jpg"
        reddened = np.asarray(Image.open(written), float)[..., 0] - stained[..., 0]
        assert reddened[125:135, 65:75].mean() > 30 > 5 > abs(reddened[30:80, 150:220].mean())

        def answered():
            hub.publish("belt/now", '{"input": "serial 1234"}')
            time.sleep(1)
            return [alert for alert in hub.alerts() if alert["text"] == bad["text"]]

        with Running(*watch, cwd=tmp_path, env=os.environ | {"STATE_DIRECTORY": str(tmp_path)}):
            assert wait_until(answered, 60)[0]["input"] == "serial 1234"


def test_what_is_accepted_on_the_device_passes_and_other_defects_do_not(bundle, tmp_path):
    shutil.copy(bundle, tmp_path / "site.osr")
    pictures = [box(30, stain=STAIN), box(33, stain=(70, 118, 90, 138)), box(32, stain=STAIN, crack=CRACK)]
    stained, stained_alike, cracked = sorted(save_pictures(tmp_path / "parts", pictures).iterdir())
    with device(tmp_path, web="0") as running:
        (alert,) = running.play(stained, 1)
        evidence = tmp_path / "state" / "evidence"
        shown = running.request(f"/media/event?event={alert.id}").content
        assert (
            shown
            == (evidence / f"{alert.id}.heat.jpg").read_bytes()
            != (evidence / f"{alert.id}.jpg").read_bytes()
        )
        running.do("teach", events=[alert.id], label="normal")
        wait_until(lambda: running.supervisor.worker.pipeline.detector is running.supervisor.keeper.detector)
        assert not running.play(stained_alike, 1)
        (alert,) = running.play(cracked, 1)
    assert holds_closely(alert.region, CRACK) and alert.nearest_label == "crack"


def test_a_mask_hides_a_defect_and_a_region_is_given_in_the_whole_picture(detector):
    stained = box(33, stain=STAIN)
    assert not read(detector, stained, masks=((0.1, 0.5, 0.45, 0.85),)).flagged
    (finding,) = read(
        detector, np.hstack([scenery(0)[:HEIGHT, :130].repeat(2, 1), stained]), roi=(0.5, 0, 1, 1)
    ).flagged
    left, top, right, bottom = finding.region
    assert holds_closely((2 * left - 1, top, 2 * right - 1, bottom), STAIN)


def test_pictures_of_several_sizes_are_scored_in_one_call(detector):
    scores = detector.score([box(34), box(35, crack=CRACK).repeat(2, 0).repeat(2, 1)[8:]])
    assert scores.unknown.tolist() == [False, True] and scores.nearest_label.tolist() == ["good", "crack"]


def test_a_part_on_which_the_network_fails_is_rejected_and_a_fault(detector):
    (step,) = Pipeline(detector, WatchRules()).see([Frame(np.zeros((3, 3, 3), np.uint8), 0.0, still=True)])
    (note,) = step.seen.reading.notes
    assert note.fields["unknown"] and note.fields["error"] and step.fault.name == "scoring_failed"
    assert detector.score_vectors(step.seen.flagged[0].vector[None]).unknown.all()


def test_it_is_chosen_for_one_class_of_separate_pictures_only(tmp_path, monkeypatch):
    def job_of(data, **options):
        with pytest.raises(LookupError) as chosen:
            edge_osr.build(data, tmp_path / "site.osr", **options)
        return chosen.value.args[0]

    def stop(job, *_, **__):
        raise LookupError(job)

    monkeypatch.setattr(parts, "plan_patches", partial(stop, "parts"))
    monkeypatch.setattr(scene, "sample_view", partial(stop, "scene"))
    monkeypatch.setattr(Request, "prepare", partial(stop, "frames"))
    random = np.random.default_rng(0)
    save_pictures(tmp_path / "lapse" / "normal", [grainy(scenery(0), random) for _ in range(10)])
    spots = [
        Image.fromarray(random.integers(0, 255, (9, 9, 3), np.uint8)).resize((99, 99)) for _ in range(10)
    ]
    save_pictures(tmp_path / "items" / "normal", map(np.asarray, spots))
    assert (job_of(tmp_path / "items"), job_of(tmp_path / "lapse")) == ("parts", "scene")
    assert job_of(tmp_path / "lapse", parts=True) == "parts"
    assert job_of(tmp_path / "items", extractor="mobilenetv3-large") == "frames"
    shutil.copytree(tmp_path / "items" / "normal", tmp_path / "items" / "other")
    assert job_of(tmp_path / "items") == "frames"


@pytest.mark.parametrize(
    ("folders", "options", "message"),
    [
        (["a", "b"], {}, "which folder"),
        (["ok"], {"method": "knn"}, "no --method"),
        (["ok"], {}, "too few pictures: 1"),
    ],
)
def test_parts_says_what_it_cannot_take(tmp_path, folders, options, message):
    for folder in folders:
        save_pictures(tmp_path / "data" / folder, [box(0)])
    with pytest.raises(EdgeOsrError, match=message):
        edge_osr.build(tmp_path / "data", tmp_path / "site.osr", parts=True, **options)
