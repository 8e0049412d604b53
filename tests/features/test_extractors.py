import os

import numpy as np
import onnx
import pytest
from scipy.signal import welch

import edge_osr
from edge_osr.errors import EdgeOsrError
from edge_osr.features.catalog import spectral_extractor
from edge_osr.features.extractor import IMAGENET_MEAN, IMAGENET_SPREAD, Extractor, open_session
from edge_osr.features.graph import Graph
from edge_osr.features.own_model import adopt_model
from edge_osr.frames import FrameSpec
from tests.synthetic import hum, save_pictures, save_sound


def own_model(path, shape, axes=None):
    """Gives its input's means over `axes`, or the input itself."""
    graph = Graph(np.float32, shape)
    x = graph.op("Mul", graph.input, np.ones(1))
    onnx.save(
        onnx.load_from_string(graph.finish(graph.mean(x, *axes) if axes else graph.op("Flatten", x))), path
    )
    return path


def test_the_graphs_spectrum_is_scipys():
    signal = np.random.default_rng(0).standard_normal((1, 1, 512)).astype(np.float32)
    graph = Graph(np.float32, [1, 512])
    model = graph.finish(graph.mean(graph.power_spectra(graph.input, 64, 32, np.eye(33)), 2))
    _, expected = welch(signal[0, 0], nperseg=64, detrend=False, scaling="spectrum", return_onesided=False)
    assert open_session(model).run(None, {"frames": signal})[0][0] / 32**2 == pytest.approx(
        expected[:33], rel=1e-3
    )


@pytest.mark.parametrize("window", [4, 128, 5000])
@pytest.mark.parametrize("channels", [1, 3])
def test_spectral_is_finite_on_a_flat_signal_and_fills_its_blocks(window, channels):
    model, spec = spectral_extractor(window, np.full(channels, 2.0))
    vectors = Extractor(model, spec)(np.full((3, window, channels), 6, np.float32))
    assert vectors.shape == (3, sum(block.size for block in spec.blocks))
    assert np.isfinite(vectors).all()
    assert vectors[:, :channels] == pytest.approx(3)


def test_spectral_tells_which_of_two_channels_leads():
    """A turn to the left and one to the right have the same spectra, shapes and correlation."""

    def turn(start, direction):
        angles = start + direction * np.arange(128) * np.pi / 8
        return np.column_stack([np.cos(angles), np.sin(angles)])

    extractor = Extractor(*spectral_extractor(128, np.ones(2)))
    left, later, right = extractor(np.array([turn(0, 1), turn(np.pi, 1), turn(0, -1)], np.float32))
    assert np.linalg.norm(left - right) > 10 * np.linalg.norm(left - later) + 1


@pytest.mark.parametrize(("shape", "axes"), [([3, 20, 30], (2, 3)), ([20, 30, 3], (1, 2))])
def test_an_own_picture_model_gets_normalised_rgb_at_its_size(tmp_path, shape, axes):
    model, spec, frames = adopt_model(
        own_model(tmp_path / "m.onnx", shape, axes), FrameSpec("picture"), False
    )
    assert (frames.height, frames.width) == (20, 30)
    vectors = Extractor(model, spec)(np.full((2, 20, 30, 3), [255, 0, 100], np.uint8))
    assert vectors[1] == pytest.approx(([255, 0, 100] - IMAGENET_MEAN) / IMAGENET_SPREAD, abs=1e-4)


@pytest.mark.parametrize("shape", [[50], [1, 50], [50, 1]])
def test_an_own_sound_model_sets_the_window(tmp_path, shape):
    asked = FrameSpec("audio", rate_hz=100, window=100, hop=50)
    model, spec, frames = adopt_model(own_model(tmp_path / "m.onnx", shape), asked, False)
    assert frames.window == 50
    assert Extractor(model, spec)(np.arange(50, dtype=np.float32).reshape(1, 50, 1)).tolist() == [
        list(range(50))
    ]


def test_weights_beside_an_own_model_go_into_the_bundle(tmp_path):
    model = onnx.load(own_model(tmp_path / "m.onnx", [3, 8, 8], (2, 3)))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    random = np.random.default_rng(0)
    for name, colour in {"red": [150, 0, 0], "blue": [0, 0, 150]}.items():
        save_pictures(
            tmp_path / "data" / name, (random.integers(0, 99, (12, 40, 40, 3)) + colour).astype(np.uint8)
        )
    edge_osr.build(tmp_path / "data", tmp_path / "a.osr", extractor=tmp_path / "m.onnx")
    (tmp_path / "weights").unlink()
    scores = edge_osr.load(tmp_path / "a.osr").score(np.uint8([[[[199, 49, 49]]], [[[0, 255, 0]]]]))
    assert scores.nearest_label[0] == "red"
    assert scores.unknown.tolist() == [False, True]


def test_a_model_that_does_not_fit_is_explained(tmp_path):
    with pytest.raises(EdgeOsrError, match=r"m\.onnx: takes .*\(batch, 3, height, width\)"):
        adopt_model(own_model(tmp_path / "m.onnx", [7]), FrameSpec("picture"), False)
    (tmp_path / "bad.onnx").write_text("no model")
    with pytest.raises(EdgeOsrError, match="not a model"):
        adopt_model(tmp_path / "bad.onnx", FrameSpec("picture"), False)


@pytest.mark.parametrize(
    ("classes", "extractor"),
    [({"normal": 10_000}, "sound-bands"), ({"slow": 10_000, "fast": 14_000}, "spectral")],
)
def test_ultrasound_is_heard_at_its_own_rate(tmp_path, classes, extractor):
    for label, hz in classes.items():
        save_sound(tmp_path / "data" / label / "a.wav", hum(0, 15, 48_000, hz=hz), 48_000)
    detector = edge_osr.build(tmp_path / "data", tmp_path / "a.osr")
    assert (detector.bundle.extractor.name, detector.spec.rate_hz) == (extractor, 48_000)
    windows = np.stack([hum(2, 1, 48_000, hz) for hz in (10_000, 11_500)])
    assert detector.score(windows).unknown.tolist() == [False, True]


def test_sessions_are_shared_quiet_and_never_fall_back():
    model, _ = spectral_extractor(16, np.ones(1))
    assert open_session(model) is open_session(model)
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
    with pytest.raises(EdgeOsrError, match="has no TensorrtExecutionProvider"):
        open_session(model, providers=["TensorrtExecutionProvider"])
