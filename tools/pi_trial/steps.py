"""What an owner does with a device, and what must hold afterwards. Each step goes on from those before."""

import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from tools.owner import Page, footage, until

PROJECT = Path(__file__).parents[2]
_INSTALL = "/root/edge-osr/firmware_configs/install.sh"
_SETTINGS = "cat /etc/edge-osr/* /etc/mosquitto/edge-osr.* | sha256sum"
_WITHOUT_SYSTEMD = """
install -d -o mosquitto /run/mosquitto
mosquitto --daemon --config-file /etc/mosquitto/mosquitto.conf &>/dev/null
export STATE_DIRECTORY=/var/lib/edge-osr XDG_CACHE_HOME=/var/cache/edge-osr $(cat /etc/edge-osr/edge-osr.env)
install -d -o edge-osr $STATE_DIRECTORY $XDG_CACHE_HOME
runuser -u edge-osr -- edge-osr run /etc/edge-osr/monitor.toml &>>/var/log/edge-osr.log &
"""
# It starts, brings the history to a newer format, and only then falls over.
_CRASHES_LATE = """
import glob, os, sqlite3, threading
def _crash():
    for path in glob.glob("/var/lib/edge-osr/*/history.sqlite"):
        sqlite3.connect(path).execute("PRAGMA user_version = 99")
    os._exit(1)
if "NOTIFY_SOCKET" in os.environ:
    threading.Timer(8, _crash).start()
"""


class Steps:
    def __init__(self, machine, data, earlier):
        self._machine, self._data, self._earlier = machine, data, earlier
        self._run, self._was_started = machine.run, False
        for name, span in {"empty": (0, 3.5), "visitor": (12, 12.6)}.items():
            folder = machine.root / "srv/camera" / name
            folder.mkdir(parents=True, exist_ok=True)
            for number, jpeg in enumerate(footage(data / "room/stream.mp4", *span, fps=5, size=(320, 240))):
                (folder / f"{number:03}.jpg").write_bytes(jpeg)
        shutil.copy(Path(__file__).with_name("rpicam-vid"), machine.root / "usr/local/bin")
        self._show("empty")

    def install(self):
        """From nothing, with the broker. The second run changes nothing."""
        printed = self._install("--broker --device barn")
        settings = self._run(_SETTINGS)
        assert re.search(r"Token: +(\w+)", printed)[1] == self._variable("EDGE_OSR_WEB_TOKEN")
        assert "http://10.0.2.100:8080" in printed
        printed += self._install("--broker") + self._machine.output("journalctl")
        assert self._run(_SETTINGS) == settings
        logins = self._run("cut -d ' ' -f 2 /etc/edge-osr/broker-logins").split()
        assert not any(each in printed for each in (*logins, self._variable("EDGE_OSR_MQTT_PASSWORD")))
        until(lambda: (self._page.health() or {}).get("broker", {}).get("connected"), "the broker", 300)

    def by_hand(self):
        """The first release, as its guide had it installed, and an alert in its history."""
        self._copy_project(self._earlier)
        build = [sys.executable, "-m", "edge_osr", "build", self._data / "room/train"]
        subprocess.run(
            [*build, "-o", self._machine.root / "root/edge-osr/site.osr"], cwd=self._earlier, check=True
        )
        self._run(f"cd /root/edge-osr\n{Path(__file__).with_name('by_hand.sh').read_text()}")
        until(lambda: self._status() == "Watching", "the first release")
        self.alert()

    def learn(self):
        """The camera is added on the page, and learned inside the unit's sandbox."""
        until(self._page.health, "the page", 300)
        self._page.ask("sources", action="add", name="door", source="rpicam", learn="20s")
        until(self._page.is_watching, "the bundle", 3600)

    def alert(self):
        """It reaches a subscriber of the broker."""
        login, log = "/etc/edge-osr/broker-logins", self._machine.root / "var/log/mosquitto/mosquitto.log"
        visits = log.read_text().count("u'viewer'")
        self._run(
            f"export EDGE_OSR_MQTT_PASSWORD=$(sed -n 's/^viewer //p' {login})\n"
            "PYTHONUNBUFFERED=1 edge-osr watch --json --mqtt mqtt://viewer@localhost >/root/seen 2>&1 & "
            "echo $! >/root/watcher"
        )
        seen = self._machine.root / "root/seen"
        until(lambda: log.read_text().count("u'viewer'") > visits, "the subscriber", 120)
        for view, word in (("visitor", '"start"'), ("empty", '"end"')):
            self._show(view)
            until(lambda: word in seen.read_text(), f"an alert's {word}", 600)  # noqa: B023
            time.sleep(6)
        self._run("kill $(cat /root/watcher)")

    def teach(self):
        """The visitor then gets a name, and no alert."""
        self._page.teach_an_event("visitor")
        until(lambda: self._page.lessons("applied"), "the lesson")
        self._knows_the_visitor()

    def killed_lesson(self):
        """The monitor goes on, and tries the lesson again."""
        process = self._process()
        # The shell waits inside the machine, since a lesson takes only a moment.
        self._run(
            "(until kill -9 $(grep -l 'monitor.chil[d]' $(sed 's,.*,/proc/&/cmdline,' "
            "/sys/fs/cgroup/system.slice/edge-osr.service/cgroup.procs) | cut -d / -f 3); do sleep 0.02; done) "
            "&>/dev/null &"
        )
        self._page.teach_an_event("visitor")
        until(lambda: self._page.lessons("not_applied"), "the fault", 60)
        until(lambda: self._page.lessons("applied"), "the second try", 300)
        assert self._process() == process
        self._knows_the_visitor()

    def watchdog(self):
        """A monitor that hangs is replaced, and one that is well is not."""
        assert self._run("systemctl show --value -p NRestarts edge-osr") == "0"
        self._run(f"kill -STOP {(process := self._process())}")
        until(lambda: self._process() not in (process, "0"), "the watchdog", 180)
        assert "Watchdog timeout" in self._run("journalctl -u edge-osr")
        until(self._page.is_watching, "the new monitor")

    def reboot(self):
        """After a restart and a reboot it knows what it knew, and the log is still there."""
        bundle = self._page.source()["bundle"]
        self._run("systemctl restart edge-osr")
        self._machine.reboot()
        until(self._page.is_watching, "the monitor")
        assert self._page.source()["bundle"] == bundle
        assert "learned as" in self._run("journalctl --boot -1 -u edge-osr")
        assert "max 100M" in self._run("journalctl --boot -u systemd-journald")

    def failed_upgrades(self):
        """One cannot be installed, and one crashes after it has changed the history's format."""
        settings, process = self._run(_SETTINGS), self._process()
        self._install(spoil="sed -i 's/numpy>=2/numpy>=999/' pyproject.toml", works=False)
        assert self._process() == process
        self._install("--web 8099", f"cat >>edge_osr/cli/run.py <<'END'{_CRASHES_LATE}END", works=False)
        assert self._run(_SETTINGS) == settings
        until(lambda: self._status() == "Watching", "the earlier version", 120)

    def upgrade(self):
        """Settings, passwords, bundles, events and lessons stay."""
        kept = f"{_SETTINGS}; edge-osr teach /etc/edge-osr/monitor.toml --list --json"
        kept = kept.replace(
            "edge-osr teach", "STATE_DIRECTORY=/var/lib/edge-osr runuser -u edge-osr -- edge-osr teach"
        )
        before, release = self._run(kept), self._run("realpath /opt/edge-osr")
        self._install(spoil=f"echo '# {time.time()}' >>edge_osr/__init__.py")
        after = self._run(kept)
        ids = [set(re.findall(r"\b[0-9a-f]{8,}\b", each)) for each in (before, after)]
        assert len(ids[0]) > 1 and ids[0] <= ids[1], (before, after)
        assert self._run("realpath /opt/edge-osr") != release
        assert len(self._run("ls -d /opt/edge-osr-releases/*/").split()) == 1
        assert "OOMPolicy=continue" in self._run("systemctl cat edge-osr")
        until(lambda: self._status() == "Watching", "the new version", 120)

    @property
    def _page(self):
        if not self._machine.boots and not self._was_started:
            self._run(_WITHOUT_SYSTEMD)
            self._was_started = True
        inside = ("nsenter", "--net", f"--target={self._machine.pid}")
        return Page("http://10.0.2.100:8080", self._variable("EDGE_OSR_WEB_TOKEN"), inside)

    def _knows_the_visitor(self):
        page = self._page
        events = page.source()["events"]
        self._show("visitor")
        until(lambda: page.ask("state")["sources"][0]["label"] == "visitor", "the name", 300)
        time.sleep(5)
        assert page.source()["events"] == events
        self._show("empty")

    def _copy_project(self, project):
        target = self._machine.root / "root/edge-osr"
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(project, target, ignore=shutil.ignore_patterns(".*", "__pycache__", "tests", "tools"))

    def _install(self, options="", spoil=":", works=True):
        self._copy_project(PROJECT)
        done = self._machine.attempt(f"cd /root/edge-osr\n{spoil}\ntime {_INSTALL} {options}")
        print(done.stdout, flush=True)
        assert (done.returncode == 0) == works
        return done.stdout

    def _show(self, view):
        self._run(f"ln -sfn {view} /srv/camera/now")

    def _variable(self, name):
        return re.findall(
            f"(?m)^{name}=(.*)", (self._machine.root / "etc/edge-osr/edge-osr.env").read_text()
        )[-1]

    def _process(self):
        return self._run("systemctl show --value -p MainPID edge-osr")

    def _status(self):
        return self._run("systemctl show --value -p StatusText edge-osr")
