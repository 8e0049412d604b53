"""`score --events` and `run` take one path, and a swap of bundles keeps to the owner's region."""

import io
import shutil

import av
import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from PIL import Image

import edge_osr
from edge_osr.app.demo import clip as demo_clip
from edge_osr.cli.main import main
from edge_osr.pipeline import observations, play
from edge_osr.readers.reader import WatchRules
from tests.rigs.monitoring import pump_bundle, readings, write_csv
from tests.rigs.mosquitto import strict_json, wait_until
from tests.rigs.teaching import device, own_copy, yard_bundle
from tests.synthetic import blobs, hum, save_sound, save_vectors

SECONDS = 12
SPANS = st.lists(st.tuples(st.integers(1, SECONDS - 1), st.integers(1, 3)), min_size=1, max_size=3).map(
    lambda spans: [(start, start + length) for start, length in spans]
)


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundles")
    save_sound(folder / "sound" / "normal" / "a.wav", hum(0, 20))
    save_vectors(folder / "vectors", *blobs(0))
    edge_osr.build(folder / "sound", folder / "sound.osr", extractor="spectral")
    edge_osr.build(folder / "vectors", folder / "vectors.osr")
    edge_osr.build(yard_bundle().with_name("data"), folder / "whole.osr", extractor="mobilenetv3-large")
    return {"table": pump_bundle(), "scene": yard_bundle()} | {
        path.stem: path for path in folder.glob("*.osr")
    }


def table(folder, spans, bad_s):
    signal = readings(SECONDS, spans)
    signal[100 * bad_s] = np.nan
    return write_csv(folder / "a.csv", signal)


def sound(folder, spans, bad_s):
    signal = hum(1, SECONDS)
    for start, end in spans:
        signal[16_000 * start : 16_000 * end] *= 8
    return save_sound(folder / "a.wav", signal)


def vectors(folder, spans, bad_s):
    rows = blobs(1, (3 * SECONDS,))[0]
    for start, end in spans:
        rows[3 * start : 3 * end] += 30
    rows[bad_s] = 1e20  # too large to score
    np.save(folder / "a.npy", rows)
    return folder / "a.npy"


def film(folder, spans, bad_s):
    with av.open(str(yard_bundle().with_name("data") / "normal" / "empty.mp4")) as empty:
        view = next(empty.decode(video=0)).to_ndarray(format="rgb24")
    with av.open(str(folder / "a.mp4"), "w") as container:
        stream = container.add_stream("mpeg4", rate=3, width=480, height=270, bit_rate=4_000_000)
        for index in range(3 * SECONDS):
            picture = view.copy()
            for place, (start, end) in enumerate(spans):
                if start <= index / 3 < end:
                    picture[60:260, 190 * place : 190 * place + 100] = (255, 0, 255)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())
    return folder / "a.mp4"


@pytest.mark.parametrize(
    ("kind", "write"),
    [("table", table), ("sound", sound), ("vectors", vectors), ("scene", film), ("whole", film)],
)
@settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(spans=SPANS, bad_s=st.integers(1, SECONDS - 1))
@example(spans=[(2, 9), (6, 6), (4, 6)], bad_s=3)
def test_score_lists_the_events_that_run_raises(bundles, tmp_path, capsys, kind, write, spans, bad_s):
    def printed(*arguments):
        assert main(list(map(str, arguments))) == 0
        return [strict_json(line) for line in capsys.readouterr().out.splitlines()]

    path = write(tmp_path, spans, bad_s)
    listed = printed("score", bundles[kind], path, "--events", "--json")
    alerts = printed("run", bundles[kind], "--source", path, "--fast", "--state-dir", tmp_path / "state")
    starts = {alert["id"]: alert["offset_s"] for alert in alerts if alert["event_type"] == "start"}
    same = ("nearest_label", "reason", "region", "text")
    raised = [(starts[end["id"]], end["offset_s"], *map(end.get, same)) for end in alerts if "reason" in end]
    assert [(row["start_s"], row["end_s"], *map(row.get, same)) for row in listed] == raised
    assert raised or max(min(end, SECONDS) - start for start, end in spans) < 3


def test_python_lists_the_events_of_a_video(bundles, tmp_path):
    (event,) = edge_osr.score(bundles["scene"], str(film(tmp_path, [(4, 9)], 0)), events=True)
    assert (event["start_s"], event["end_s"]) == pytest.approx((4, 9), abs=0.4)
    with pytest.raises(edge_osr.EdgeOsrError, match="For arrays"):
        edge_osr.score(edge_osr.load(bundles["vectors"]), np.zeros((2, 6)))


def test_the_region_holds_over_swaps_between_jobs(tmp_path, bundles):
    def swap_to(bundle):
        shutil.copy(bundle, tmp_path / "site.osr")
        wait_until(lambda: yard.supervisor.worker.pipeline.detector.id == edge_osr.load(bundle).id, 60)

    own_copy(tmp_path, yard_bundle())
    demo_clip.write_clip(tmp_path / "van.mp4", 5, demo_clip.VISITS, seed=2)
    demo_clip.write_clip(tmp_path / "empty.mp4", 4, (), seed=3)
    with device(tmp_path, "yard", roi="0,0.5,1,1") as yard:
        swap_to(bundles["whole"])
        assert yard.play(tmp_path / "van.mp4", 50)
        swap_to(yard_bundle())
        assert not yard.play(tmp_path / "empty.mp4", 40)
        assert len(yard.play(tmp_path / "van.mp4", 50)) == 1
    pictures = [Image.open(io.BytesIO(path.read_bytes())) for path in tmp_path.glob("state/evidence/*.jpg")]
    assert {picture.height for picture in pictures} == {135, 270}  # The upper half is absent, or grey.
    for picture in map(np.asarray, pictures):
        assert np.abs(picture[:-150].astype(int) - 128).max(initial=0) < 4 < picture[-120:].std()


def test_an_owners_mask_hides_a_change_from_whole_frames_with_no_way_through_rgb(
    bundles, tmp_path, monkeypatch
):
    def scores(*masks):
        steps = play(edge_osr.load(bundles["whole"]), path, WatchRules(masks=masks))
        return [seen.reading.strangest.score for seen in observations(steps)]

    path = film(tmp_path, [(6, SECONDS)], 0)
    monkeypatch.delattr("edge_osr.sources.pictures._upright")  # At 1080p it costs more than the network.
    assert np.ptp(scores((0, 0.15, 0.25, 1))) < np.ptp(scores((0.7, 0.15, 0.95, 1))) / 10
