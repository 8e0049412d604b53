"""The graphs against figures from timm and transformers, which make_reference_figures.py wrote."""

import json
from pathlib import Path

import numpy as np
import pytest

from edge_osr.features import catalog, dinov2
from edge_osr.features.dinov2_patches import patch_extractor
from edge_osr.features.extractor import Extractor
from edge_osr.features.weights import pretrained_weights
from tests.features.reference_inputs import figures, picture, sound

REFERENCE = json.loads(Path(__file__).with_name("reference_figures.json").read_text())


def relative_error(name, vector):
    return np.linalg.norm(figures(vector) - REFERENCE[name]) / np.linalg.norm(REFERENCE[name])


@pytest.mark.parametrize("name", ["mobilenetv3-large", "mobilenetv3-cells", "dinov2-small"])
def test_a_picture_network_gives_what_its_makers_code_gives(name):
    (vector,) = Extractor(*catalog.picture_extractor(name))(picture()[None])
    assert relative_error(name, vector) < 1e-4


def test_patches_of_an_oblong_picture_are_those_of_its_makers_code():
    extractor = Extractor(*patch_extractor(pretrained_weights(dinov2.REPOSITORY), 200))
    table = extractor(picture()[None, :154]).reshape(202, -1)
    assert table[0, :2].tolist() == [11, 16] and not table[178:].any()
    assert relative_error("dinov2-patches", table[1:178].ravel()) < 2e-3  # Its weights are float16.


@pytest.mark.parametrize("window", [16_000, 80_000])
def test_whisper_gives_what_its_makers_code_gives_at_a_clips_own_length(window):
    (vector,) = Extractor(*catalog.whisper_extractor(window))(sound()[None, :, None])
    assert relative_error("whisper-tiny", vector) < 1e-4
