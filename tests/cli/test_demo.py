from tests.rigs.monitoring import edge_osr_command, readings, write_csv
from tests.rigs.mosquitto import strict_json


def offsets(result):
    assert result.returncode == 0, result.stderr
    return [strict_json(line)["offset_s"] for line in result.stdout.splitlines()]


def test_it_learns_from_the_start_of_a_source_and_watches_the_rest(tmp_path):
    path = write_csv(tmp_path / "pump.csv", readings(400, [(300, 305)]))
    found = offsets(edge_osr_command("demo", path))
    assert min(found) > 100 and any(abs(offset_s - 300) < 2 for offset_s in found)
