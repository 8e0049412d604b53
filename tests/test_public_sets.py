"""The whole path on public recordings. The bounds are loose: docs/detection.md has the figures."""

import csv
import json

import numpy as np
import pytest

import edge_osr
from edge_osr.training.evaluation import score_folders
from tests.synthetic import command


@pytest.mark.parametrize(
    ("name", "options", "caught"), [("hapt", {}, 0.8), ("esc10", {"window": 5}, 0.62), ("weeds", {}, 0.3)]
)
def test_unknowns_are_caught_and_alpha_is_kept(public_data, tmp_path, name, options, caught):
    detector = edge_osr.build(public_data / name / "train", tmp_path / "a.osr", alpha=0.05, **options)
    measures = score_folders(detector, public_data / name / "test")[0].measures()
    assert measures["caught_at_5_percent"] > caught
    assert 0.01 < measures["false_alarm_rate"] < 0.075


@pytest.mark.parametrize("name", ["road", "room"])
def test_a_fixed_camera_gives_exactly_its_events(public_data, tmp_path, name):
    edge_osr.build(public_data / name / "train", tmp_path / "a.osr")
    source = ("--source", public_data / name / "stream.mp4", "--fast", "--state-dir", tmp_path / "state")
    alerts = map(json.loads, command("run", tmp_path / "a.osr", *source).stdout.splitlines())
    labelled = np.loadtxt(public_data / name / "stream.events.csv", delimiter=",", skiprows=1)
    assert [alert["offset_s"] for alert in alerts] == pytest.approx(labelled.ravel(), abs=1.5)


def test_changes_of_posture_alert(public_data, tmp_path):
    edge_osr.build(public_data / "hapt" / "train", tmp_path / "a.osr")
    listed = command("score", tmp_path / "a.osr", public_data / "hapt" / "stream.csv", "--events").stdout
    events = [
        (float(row["start_s"]), float(row["end_s"]) + 2.56) for row in csv.DictReader(listed.splitlines())
    ]
    with (public_data / "hapt" / "stream.labels.csv").open() as file:
        changes = [float(row["start_s"]) + 1 for row in csv.DictReader(file) if row["label"] == "transition"]
    assert sum(any(start < moment < end for start, end in events) for moment in changes) >= 5
