"""`run --learn`."""

import re
import subprocess
import sys

import psutil
import pytest

from edge_osr.app.config import load_settings
from edge_osr.errors import EdgeOsrError
from tests.rigs.monitoring import Running, Sensor, edge_osr_command, readings, write_csv
from tests.rigs.mosquitto import strict_json, wait_until


def test_it_learns_the_start_of_a_file_and_keeps_what_it_learned(tmp_path):
    path = write_csv(tmp_path / "pump.csv", readings(300, [(260, 266)]))
    command = ("run", "--learn", "4m", "--source", path, "--fast", "--state-dir", tmp_path / "state")
    first, again = edge_osr_command(*command), edge_osr_command(*command)
    assert first.returncode == again.returncode == 0, first.stderr + again.stderr
    assert "learned as" in first.stderr and "learned as" not in again.stderr
    starts = [strict_json(result.stdout.splitlines()[0]) for result in (first, again)]
    assert [start["offset_s"] for start in starts] == pytest.approx([260, 260], abs=2)
    assert starts[0]["bundle"] == starts[1]["bundle"]
    assert {file.suffix for file in (tmp_path / "state" / "learned").iterdir()} == {".osr", ".previews"}


def test_it_learns_a_live_sensor_after_a_kill_halfway(tmp_path):
    with Sensor(tmp_path) as sensor:
        command = ("run", "--learn", "90s", "--source", sensor.location, "--state-dir", tmp_path / "state")
        with Running(*command) as monitor:
            (child,) = sensor.send_until(psutil.Process(monitor.process.pid).children)
            monitor.process.kill()
            wait_until(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)
        with Running(*command) as monitor:
            sensor.send_until(lambda: any("learned as" in line for line in monitor.log))
            sensor.send_until(lambda: monitor.lines, strange=True)
            assert monitor.stop() == 0


def test_a_live_sensor_is_learned_for_as_long_as_it_takes(tmp_path):
    with (
        Sensor(tmp_path) as sensor,
        Running("run", "--learn", "2s", "--source", sensor.location, "--state-dir", tmp_path) as monitor,
    ):
        sensor.send_until(lambda: any("learned as" in line for line in monitor.log))
    assert re.search(r"too little to learn from. It goes on until it has \d+s", "".join(monitor.log))


def test_with_too_little_to_learn_from_it_says_how_long_to_learn(tmp_path):
    path = write_csv(tmp_path / "pump.csv", readings(2))
    result = edge_osr_command("run", "--learn", "5m", "--source", path, "--state-dir", tmp_path / "state")
    (advised_s,) = re.findall(r"too little to learn from. Set learn to (\d+s)", result.stderr)
    assert result.returncode == 1 and "--window" not in result.stderr
    path = write_csv(path, readings(60))
    edge_osr_command(
        "run", "--learn", advised_s, "--source", path, "--fast", "--state-dir", tmp_path / "state", check=True
    )


def test_a_bundle_that_cannot_be_written_where_it_is_named_goes_to_the_state_folder(tmp_path):
    def place(bundle):
        flags = {"source": "mic", "learn": "5m", "bundle": str(bundle), "state_dir": str(tmp_path)}
        return load_settings(None, flags).watches[0].bundle.parent

    assert place(tmp_path / "site.osr") == tmp_path
    assert place("/proc/sys/site.osr") == tmp_path / "learned"  # Not even root can write there.


@pytest.mark.parametrize(
    ("text", "seconds"), [("5m", 300), ("5 min", 300), (90, 90), ("1.5H", 5400), ("7d", 604_800)]
)
def test_times_as_people_write_them(text, seconds):
    assert load_settings(None, {"source": "mic", "learn": text}).watches[0].learn_s == seconds


@pytest.mark.parametrize(
    "flags", [{"learn": "soon"}, {"learn": "0"}, {"learn": "5x"}, {"learn": 5, "source": "-"}, {}]
)
def test_what_cannot_be_learned_is_refused(flags):
    with pytest.raises(EdgeOsrError, match="learn"):
        load_settings(None, {"source": "mic", **flags})


def test_learning_or_teaching_a_camera_loads_no_library_that_only_other_jobs_need():
    code = (
        "import sys, edge_osr.training.build, edge_osr.teaching.rebuild\n"
        "edge_osr.training.jobs.fit_of('scene')\n"
        "print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "edge_osr.training.jobs.scene" in loaded
    assert not loaded & {"numba", "sklearn", "onnx", "scipy.stats", "scipy.sparse", "scipy.linalg"}
