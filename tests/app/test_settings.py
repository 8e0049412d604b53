import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_osr.app.config import load_settings, read_flags
from edge_osr.app.options import OPTIONS
from edge_osr.errors import EdgeOsrError

ONE_SOURCE = '[[source]]\nsource = "a.csv"\nbundle = "a.osr"\n'


def from_toml(folder, text, **flags):
    path = folder / "monitor.toml"
    path.write_text(text, encoding="utf-8")
    return load_settings(path, flags)


def test_flags_and_toml_mean_the_same(tmp_path):
    text = """\ufeffmqtt = "mqtt://hub"
        mqtt_protocol = 5
        max-outbox-mb = 3
        source = "a.csv"
        bundle = "a.osr"
        no_gate = true
        rate = 50
        columns = ["x", "y"]
        masks = [[0, 0, 0.5, 0.5]]
    """
    flags = {"mqtt": "mqtt://hub", "max_outbox_mb": "3", "source": str(tmp_path / "a.csv"), "gate": False}
    flags |= {"rate": "50", "columns": "x, y", "masks": ["0,0,.5,.5"]}
    settings = from_toml(tmp_path, text)
    assert settings == load_settings(tmp_path / "a.osr", flags)
    (watch,) = settings.watches
    assert (watch.name, watch.rules.gate, watch.source.rate_hz, settings.max_outbox_mb) == ("a", False, 50, 3)


def test_a_pi_camera_takes_a_rotation_and_a_focus(tmp_path):
    (watch,) = from_toml(tmp_path, ONE_SOURCE + "rotation = 180\nfocus_m = 2.5").watches
    assert (watch.source.rotation, watch.source.focus_m) == (180, 2.5)
    with pytest.raises(EdgeOsrError, match="0 or 180"):
        from_toml(tmp_path, ONE_SOURCE + "rotation = 90")


def test_sources_inherit_from_the_top_and_flags_win(tmp_path):
    text = """alpha = 0.02
        bundle = "shared.osr"
        state_dir = "state"
        [[source]]
        source = "watch:inbox"
        [[source]]
        source = "rtsp://camera/1"
        bundle = "/srv/own.osr"
        alpha = 0.05
        fps = 2
    """
    settings = from_toml(tmp_path, text, fps="9")
    assert settings.state_dir == tmp_path / "state"
    assert [(w.source.location, w.bundle, w.rules.alpha, w.source.fps) for w in settings.watches] == [
        (f"watch:{tmp_path}/inbox", tmp_path / "shared.osr", 0.02, 9),
        ("rtsp://camera/1", Path("/srv/own.osr"), 0.05, 9),
    ]


def test_masks_from_the_top_a_source_and_flags_all_hold(tmp_path):
    text = f"masks = [0, 0, 0.1, 0.1]\n{ONE_SOURCE}masks = [[0.5, 0.5, 1, 1]]"
    (watch,) = from_toml(tmp_path, text, masks=["0,0.9,1,1"]).watches
    assert set(watch.rules.masks) == {(0, 0, 0.1, 0.1), (0.5, 0.5, 1, 1), (0, 0.9, 1, 1)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("max_outbox = 3\n" + ONE_SOURCE, "Did you mean 'max_outbox_mb'"),
        (ONE_SOURCE + "alhpa = 0.1", "Did you mean 'alpha'"),
        (ONE_SOURCE + 'device = "barn"', "Move it above"),
        (ONE_SOURCE + "alpha = 5", "alpha must be a share"),
        (ONE_SOURCE + "fps = nan", "fps must be"),
        (ONE_SOURCE + 'fast = "no"', "true or false"),
        (ONE_SOURCE + "roi = [10, 10, 200, 200]", "shares of the picture"),
        (ONE_SOURCE * 2, "2 sources are named 'a'"),
        pytest.param(ONE_SOURCE * 901, "901 sources, and a monitor takes up to 900", id="too many"),
        ('[[source]]\nsource = "a.csv"', "has no bundle"),
        ('password_file = "p"\n' + ONE_SOURCE, "start with mqtt_"),
        ('mqtt_username = "me"\n' + ONE_SOURCE, "no broker"),
        ('[mqtt]\nhost = "hub"\n' + ONE_SOURCE, "not a table"),
        ("mqtt = mqtt://me:hunter2@hub", "not valid TOML"),
        ("", "has no source"),
    ],
)
def test_mistakes_name_the_file_and_the_remedy(tmp_path, text, message):
    with pytest.raises(EdgeOsrError, match=rf"monitor\.toml: .*{message}") as caught:
        from_toml(tmp_path, text)
    assert "hunter2" not in str(caught.value)


def test_a_bundle_needs_a_source():
    with pytest.raises(EdgeOsrError, match="--source"):
        load_settings(Path("site.osr"))


@given(st.recursive(st.booleans() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=5))
def test_any_value_is_read_or_refused_by_name(value):
    for name, option in OPTIONS.items():
        try:
            assert name in read_flags({name: value})
        except EdgeOsrError as error:
            assert option.flag in str(error)


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[2] / "docs" / "running.md").read_text()
    assert set(OPTIONS) <= set(re.findall(r"`(\w+)`", manual))
