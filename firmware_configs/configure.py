"""The installer's options and settings files. It adds what is missing, and keeps what is there.

install.sh calls it in three steps. `check` runs before the package is installed.
"""

import argparse
import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

HERE = Path(__file__).parent
TOKEN, PASSWORD = "EDGE_OSR_WEB_TOKEN", "EDGE_OSR_MQTT_PASSWORD"
SUBSCRIBERS = ("viewer", "owner", "homeassistant")
"""The users that mosquitto.acl gives rights to."""
_OWN_BROKER = "mqtt://localhost:1883"
_PLAIN_NAME = r"[A-Za-z0-9_-]{1,100}"
_NEW_SETTINGS = """\
# The monitor's settings. Sources can also be added on its page.
# After a change: sudo systemctl restart edge-osr
# docs/running.md lists every setting. Passwords belong in edge-osr.env, beside this file.
"""


class Refusal(Exception):
    pass


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "sudo firmware_configs/install.sh",
        description="Installs edge-osr as a service. Run it again to upgrade: it keeps all settings and data.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--source", metavar="SRC", help="learn and watch this, such as rpicam, /dev/video0 or mic")
    add("--learn", metavar="TIME", help="how much of that source counts as normal; default: 5m")
    add("--broker", action="store_true", help="also set up Mosquitto here, and send it the alerts")
    add(
        "--web", metavar="[HOST:]PORT", help="the page's address; at first 0.0.0.0:8080, open to your network"
    )
    add("--device", metavar="NAME", help="a new device's name; default: the host's, with a random suffix")
    options = parser.parse_args(arguments)
    if options.learn and not options.source:
        parser.error("--learn goes with --source.")
    if re.search(r"://.*[@?]", options.source or ""):
        parser.error("--source may hold a password, which sudo would log. Add that source on the page.")
    if options.device and (not re.fullmatch(_PLAIN_NAME, options.device) or options.device in SUBSCRIBERS):
        parser.error(f"--device takes letters, digits, - and _, and none of {', '.join(SUBSCRIBERS)}.")
    return options


def _text_of(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig") if path.exists() else ""


def _replace(path: Path, text: str, mode: int, owner: str | None = None) -> None:
    """Whole or not at all. A file that is there keeps its owner and mode."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as draft:
        draft.write(text)
        draft.flush()
        os.fsync(draft.fileno())
    if path.exists():
        status = path.stat()
        os.chown(draft.name, status.st_uid, status.st_gid)
        mode = status.st_mode
    elif owner:
        shutil.chown(draft.name, owner, owner)
    os.chmod(draft.name, mode)
    os.replace(draft.name, path.resolve())


def _add_lines(path: Path, lines: str, mode: int, owner: str | None = None) -> None:
    before = _text_of(path).rstrip("\n")
    _replace(path, f"{before}\n{lines}".lstrip("\n"), mode, owner)


def _with_setting(text: str, key: str, value: str | bool) -> str:
    """Above the first table, where it holds for the whole device."""
    table = re.search(r"(?m)^[ \t]*\[\[?\s*source\b", text)
    head, tables = (text[: table.start()], text[table.start() :]) if table else (text, "")
    line = f"{key} = {json.dumps(value)}"
    head, count = re.subn(rf"(?m)^[ \t]*{key.replace('_', '[_-]')}\s*=.*", lambda _: line, head)
    return head + tables if count else f"{head.rstrip()}\n{line}\n\n{tables}"


class Installation:
    def __init__(self, options: argparse.Namespace, etc: Path, broker_user: str | None = "mosquitto") -> None:
        self.options = options
        self.config = etc / "edge-osr" / "monitor.toml"
        self.environment = self.config.with_name("edge-osr.env")
        self.logins = self.config.with_name("broker-logins")
        self._mosquitto, self._broker_user = etc / "mosquitto", broker_user

    @property
    def _settings(self) -> dict:
        try:
            return {key.replace("-", "_"): each for key, each in tomllib.loads(_text_of(self.config)).items()}
        except (tomllib.TOMLDecodeError, UnicodeError) as error:
            raise Refusal(f"{self.config} is not valid TOML: {error}. Mend it first.") from None

    def _variable(self, name: str) -> str:
        """As for systemd, the last line wins."""
        values = re.findall(rf"(?m)^[ \t]*{name}[ \t]*=(.*)", _text_of(self.environment))
        return re.sub(r"""^(["'])(.*)\1$""", r"\2", values[-1].strip()) if values else ""

    def check(self) -> None:
        options, settings = self.options, self._settings
        if settings and options.device not in (None, settings.get("device")):
            raise Refusal("--device is for a new device. Another name would part it from its history.")
        if options.source and "source" in settings and not self._lists(options.source):
            raise Refusal(f"{self.config} has a source already. Add another there, or on the page.")
        if not options.broker:
            return
        if not re.fullmatch(r"mqtt://(localhost|127\.0\.0\.1)(:1883)?", settings.get("mqtt", _OWN_BROKER)):
            raise Refusal(f"{self.config} names another broker. Leave out --broker, or remove mqtt there.")
        if settings and not re.fullmatch(_PLAIN_NAME, str(settings.get("device", ""))):
            raise Refusal(f"--broker needs a device of letters, digits, - and _ in {self.config}.")
        if not (self._mosquitto / "conf.d" / "edge-osr.conf").exists():
            for path in (self._mosquitto / "mosquitto.conf", *self._mosquitto.glob("conf.d/*.conf")):
                if re.search(
                    r"(?m)^\s*(listener|port|password_file|acl_file|allow_anonymous)\b", _text_of(path)
                ):
                    raise Refusal(
                        f"Mosquitto is already set up in {path}, and its clients would be locked out. "
                        f"Leave out --broker, and name it as mqtt in {self.config}."
                    )

    def _lists(self, source: str) -> bool:
        tables = self._settings["source"]
        return isinstance(tables, list) and any(table.get("source") == source for table in tables)

    def write(self) -> None:
        self.check()
        options, settings = self.options, self._settings
        text, wanted = _text_of(self.config), {}
        if not settings:
            host = re.sub(r"[^A-Za-z0-9_-]", "-", socket.gethostname().partition(".")[0])
            text = text or _NEW_SETTINGS
            wanted = {"device": options.device or f"{host}-{secrets.token_hex(3)}", "web": "0.0.0.0:8080"}
        if options.web:
            wanted["web"] = options.web
        device = (settings | wanted).get("device")
        if options.broker and "mqtt" not in settings:
            wanted |= {"mqtt": _OWN_BROKER, "mqtt_username": device, "home_assistant": True}
        for key, value in wanted.items():
            if value != settings.get(key):
                text = _with_setting(text, key, value)
        if options.source and "source" not in settings:
            source, time = json.dumps(options.source), json.dumps(options.learn or "5m")
            text = f"{text.rstrip()}\n\n[[source]]\nsource = {source}\nlearn = {time}\n"
        self.config.parent.mkdir(parents=True, exist_ok=True)
        if text != _text_of(self.config):
            _replace(self.config, text, 0o644)
        if "web" in wanted and not self._variable(TOKEN) and "web_token_file" not in settings:
            self._set_variable(TOKEN, secrets.token_hex(16))
        if options.broker:
            self._set_up_broker(device)
        self._load()

    def _set_variable(self, name: str, value: str) -> None:
        _add_lines(self.environment, f"{name}={value}\n", 0o600)
        self.environment.chmod(0o600)

    def _set_up_broker(self, device: str) -> None:
        folder, passwords = self._mosquitto, self._mosquitto / "edge-osr.passwords"
        for shipped, path, mode, owner in (
            ("mosquitto.conf", folder / "conf.d" / "edge-osr.conf", 0o644, None),
            ("mosquitto.acl", folder / "edge-osr.acl", 0o600, self._broker_user),
        ):
            if not path.exists():
                _replace(path, _text_of(HERE / shipped), mode, owner)
        known = {line.partition(":")[0] for line in _text_of(passwords).splitlines()}
        new = {name: secrets.token_hex(16) for name in SUBSCRIBERS if name not in known}
        if new:
            _add_lines(self.logins, "".join(f"{name} {password}\n" for name, password in new.items()), 0o600)
        settings = self._settings
        if not self._variable(PASSWORD) and "mqtt_password_file" not in settings:
            self._set_variable(PASSWORD, secrets.token_hex(16))
            known.discard(device)
        if device not in known and "mqtt_password_file" not in settings:
            new[device] = self._variable(PASSWORD)
        if new:
            kept = [line for line in _text_of(passwords).splitlines() if line.partition(":")[0] not in new]
            _replace(passwords, "\n".join([*kept, _hashed(new)]), 0o600, self._broker_user)

    def _load(self):
        from edge_osr.app.config import load_settings
        from edge_osr.errors import EdgeOsrError

        try:
            return load_settings(self.config)
        except EdgeOsrError as error:
            raise Refusal(str(error)) from None

    def report(self) -> None:
        settings = self._load()
        print(f"\nedge-osr is installed. Its settings are in {self.config}.")
        if settings.web:
            file = settings.web_token_file
            print(*(f"  Page:   {address}" for address in _addresses(*settings.web)), sep="\n")
            print(
                f"  Token:  {_text_of(file).strip() if file else self._variable(TOKEN) or 'none is needed'}"
            )
        else:
            print("  Page:   off. To turn it on, run this again with --web 0.0.0.0:8080")
        if self.logins.exists():
            print(f"  Broker: port 1883. Its users' passwords: sudo cat {self.logins}")
        print("  Log:    sudo journalctl -u edge-osr")
        if settings.web:
            print("To add a camera, microphone or sensor, open the page and go to Sources.")


def _hashed(passwords: dict[str, str]) -> str:
    """Through a private file, since any user can read a command line."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "passwords")
        _replace(path, "".join(f"{name}:{password}\n" for name, password in passwords.items()), 0o600)
        subprocess.run(["mosquitto_passwd", "-U", path], check=True)
        return path.read_text()


def _addresses(host: str, port: int) -> list[str]:
    if host in ("127.0.0.1", "localhost", "::1"):
        return [f"http://localhost:{port}, from elsewhere through: ssh -L {port}:localhost:{port} DEVICE"]
    hosts = [f"[{host}]" if ":" in host else host]
    if host in ("0.0.0.0", "::"):
        own = subprocess.run(["hostname", "-I"], capture_output=True, text=True).stdout.split()
        hosts = [f"{socket.gethostname().partition('.')[0]}.local", *(each for each in own if "." in each)]
    return [f"http://{each}:{port}" for each in hosts]


if __name__ == "__main__":
    step, *arguments = sys.argv[1:]
    try:
        getattr(Installation(parse(arguments), Path("/etc")), step)()
    except (Refusal, OSError) as error:
        sys.exit(f"install.sh: {error}")
