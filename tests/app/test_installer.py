"""The installer's settings, against a real Mosquitto. tools/pi_trial tries the whole of it under systemd."""

import shutil
import subprocess
from pathlib import Path

import pytest

from edge_osr.app.config import load_settings
from firmware_configs.configure import HERE, Installation, Refusal, parse
from tests.rigs.monitoring import alert, publishing
from tests.rigs.mosquitto import Mosquitto, Subscriber


def install(etc, *arguments):
    (etc / "mosquitto" / "conf.d").mkdir(parents=True, exist_ok=True)
    installation = Installation(parse(list(arguments)), etc, broker_user=None)
    installation.write()
    installation.report()
    return installation


def files(etc):
    return {path: path.read_bytes() for path in etc.rglob("*") if path.is_file()}


def variables(installation):
    lines = installation.environment.read_text().splitlines()
    return dict(line.split("=", 1) for line in lines if not line.startswith("#"))


def by_hand(etc):
    (etc / "edge-osr").mkdir()
    shutil.copy(HERE / "edge-osr.env", etc / "edge-osr")
    return Path(shutil.copy(HERE / "pi-camera.toml", etc / "edge-osr" / "monitor.toml"))


def test_the_script_is_clean():
    subprocess.run(["shellcheck", HERE / "install.sh"], check=True)


def test_a_new_device_sends_nothing_and_its_page_needs_the_printed_token(tmp_path, capsys):
    installation = install(tmp_path)
    settings = load_settings(installation.config)
    assert not (settings.broker or settings.watches or settings.snapshots or settings.commands)
    assert settings.web == ("0.0.0.0", 8080)
    assert f"Token:  {variables(installation)['EDGE_OSR_WEB_TOKEN']}\n" in capsys.readouterr().out
    assert installation.environment.stat().st_mode & 0o077 == 0


def test_the_broker_takes_the_made_passwords_and_a_second_run_changes_nothing(tmp_path, capsys):
    etc, arguments = tmp_path / "etc", ("--broker", "--source", "rpicam", "--device", "barn")
    install(etc, *arguments[1:])
    installation = install(etc, *arguments)
    first = files(etc)
    install(etc, *arguments)
    install(etc)
    assert files(etc) == first
    settings = load_settings(installation.config)
    assert (settings.broker.username, settings.watches[0].learn_s) == ("barn", 300)

    logins = dict(map(str.split, installation.logins.read_text().splitlines()))
    logins["barn"] = variables(installation)["EDGE_OSR_MQTT_PASSWORD"]
    readable = "".join(path.read_text() for path in first if path.stat().st_mode & 0o077)
    readable += capsys.readouterr().out
    assert len(set(logins.values())) == 4 and not any(each in readable for each in logins.values())
    config = f"password_file {etc}/mosquitto/edge-osr.passwords\nacl_file {etc}/mosquitto/edge-osr.acl"
    with (
        Mosquitto(tmp_path, config) as broker,
        Subscriber(broker.url_for("viewer", logins["viewer"]), "edge-osr/#") as viewer,
        publishing(tmp_path, broker.url_for("barn", logins["barn"])) as (bus, _),
    ):
        bus.send(alert(1))
        assert viewer.alerts(1)[0]["id"] == "event-1"


def test_settings_made_by_hand_stay_and_the_page_stays_off_until_asked_for(tmp_path):
    config = by_hand(tmp_path)
    before = files(tmp_path)
    install(tmp_path)
    assert files(tmp_path) == before
    install(tmp_path, "--web", "9000")
    installation = install(tmp_path, "--web", "0.0.0.0:9001")
    assert config.read_bytes().replace(b'web = "0.0.0.0:9001"\n', b"") == before[config]
    assert load_settings(config).web == ("0.0.0.0", 9001) and variables(installation)["EDGE_OSR_WEB_TOKEN"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--device", "shed"], "part it from its history"),
        (["--source", "mic"], "has a source already"),
        (["--broker"], "its clients would be locked out"),
    ],
)
def test_what_would_spoil_an_installation_is_refused(tmp_path, arguments, words):
    by_hand(tmp_path)
    (tmp_path / "mosquitto" / "conf.d").mkdir(parents=True)
    (tmp_path / "mosquitto" / "conf.d" / "home.conf").write_text("listener 1883\nallow_anonymous true\n")
    before = files(tmp_path)
    with pytest.raises(Refusal, match=words):
        install(tmp_path, *arguments)
    assert files(tmp_path) == before


def test_a_password_in_the_source_is_refused_unprinted(capsys):
    with pytest.raises(SystemExit):
        parse(["--source", "rtsp://admin:hunter2@camera.example/stream"])
    assert "hunter2" not in (error := capsys.readouterr().err) and "on the page" in error
