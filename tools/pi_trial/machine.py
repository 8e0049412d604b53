"""A Debian root that boots its own systemd under systemd-nspawn, with a network of its own and a small /tmp."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from tools.owner import until

_PACKAGES = "systemd,systemd-sysv,dbus,ca-certificates"
_CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
_PROCESSOR = (
    "Features\t: fp asimd evtstrm crc32 cpuid\nCPU implementer\t: 0x41\nCPU architecture: 8\n"
    "CPU variant\t: 0x0\nCPU part\t: 0xd03\nCPU revision\t: 4\n"
)
_ENVIRONMENT = {
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin",
    "HOME": "/root",
    "LANG": "C.UTF-8",
    "QEMU_CPU": "cortex-a53",  # A Zero 2 W's. It is also far quicker to emulate than qemu's default.
    "PIP_CERT": "/run/host-certificates",
    "PIP_COMPILE": "false",  # Compiling every library's byte code is most of an install under emulation.
}


def make_root(root, suite, architecture):
    """It is unpacked natively, and only then set up under emulation."""
    if not (root / "etc").exists():
        options = ["--foreign", "--variant=minbase", f"--include={_PACKAGES}", f"--arch={architecture}"]
        subprocess.run(["debootstrap", *options, suite, root], check=True, stdout=subprocess.DEVNULL)
    if (root / "debootstrap").exists():
        _shorten_package_list(root)
        second_stage = ["chroot", root, "/debootstrap/debootstrap", "--second-stage"]
        subprocess.run(
            ["unshare", "--mount", *second_stage], env=_ENVIRONMENT, check=True, stdout=subprocess.DEVNULL
        )
        for fetched in root.glob("var/lib/apt/lists/*_*"):
            fetched.unlink()
        (root / "etc/hostname").write_text("trial\n")
        (root / "etc/hosts").write_text("127.0.0.1 localhost trial\n")
        (root / "etc/machine-id").write_text(f"{os.urandom(16).hex()}\n")
        # As on Raspberry Pi OS, the journal is lost at each boot.
        volatile = root / "usr/lib/systemd/journald.conf.d/40-volatile.conf"
        volatile.parent.mkdir(exist_ok=True)
        volatile.write_text("[Journal]\nStorage=volatile\n")


def _shorten_package_list(root):
    """The second stage searches it many times, for minutes each under emulation."""
    wanted = {
        f"Package: {line.split()[0]}" for line in (root / "debootstrap/debpaths").read_text().splitlines()
    }
    for path in root.glob("var/lib/apt/lists/*_Packages"):
        entries = path.read_text().split("\n\n")
        path.write_text("".join(f"{each}\n\n" for each in entries if each.partition("\n")[0] in wanted))


class Machine:
    def __init__(self, root, boots):
        """systemd cannot start services under qemu-user, so an emulated root does not boot."""
        self.root, self.boots = Path(root).resolve(), boots

    def __enter__(self):
        options = "--register=no --keep-unit --private-network --resolv-conf=copy-host --link-journal=no"
        mounts = ["--tmpfs=/tmp:size=32M,mode=1777", f"--bind-ro={_CERTIFICATES}:/run/host-certificates"]
        first = ["--boot"] if self.boots else ["--kill-signal=KILL", "sleep", "infinity"]
        with self.root.with_suffix(".console").open("a") as console:
            quiet = {"stdin": subprocess.DEVNULL, "stdout": console, "stderr": console}
            self._container = subprocess.Popen(
                ["systemd-nspawn", "--directory", self.root, *options.split(), *mounts, *first],
                env=os.environ | {"SYSTEMD_NSPAWN_UNIFIED_HIERARCHY": "1"},
                **quiet,
            )
            self.pid = until(self._first_process, "the container", 60)
            network = ["slirp4netns", "--configure", "--disable-host-loopback", str(self.pid), "tap0"]
            self._network = subprocess.Popen(network, **quiet)
        try:
            until(self._is_up, "the system", 300)
            self.run(f"cp /run/host-certificates {_CERTIFICATES}")
            if not self.boots:  # ONNX Runtime crashes where this describes another kind of processor.
                cores = "".join(f"processor\t: {core}\n{_PROCESSOR}\n" for core in range(os.cpu_count()))
                self.run(f"echo '{cores}' >/run/cpuinfo; mount --bind /run/cpuinfo /proc/cpuinfo")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._container.send_signal(signal.SIGTERM)  # One that has booted shuts down in order.
        self._container.wait()
        self._network.kill()
        self._network.wait()

    def _is_up(self):
        has_booted = not self.boots or self.output("systemctl is-system-running") in ("running", "degraded")
        return has_booted and self.output("hostname -I")

    def reboot(self):
        self.__exit__()
        self.__enter__()

    def _first_process(self):
        assert self._container.poll() is None, f"It did not boot: see {self.root.with_suffix('.console')}."
        with suppress(psutil.Error):
            for child in psutil.Process(self._container.pid).children():
                if child.name() in ("systemd", "sleep"):
                    return child.pid
        return None

    def attempt(self, script):
        """A shell script's status, and all that it printed."""
        return subprocess.run(
            ["nsenter", "--all", "--root", "--wd", f"--target={self.pid}", "/bin/bash", "-ec", script],
            env=_ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def output(self, script):
        return self.attempt(script).stdout.strip()

    def run(self, script):
        done = self.attempt(script)
        assert done.returncode == 0, f"{script}\n{done.stdout}"
        return done.stdout.strip()
