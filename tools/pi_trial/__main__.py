"""Try the installer and its service in a Debian root that boots a real systemd. Run it as root.

    python -m tools.pi_trial DATA ROOT --architecture arm64 --steps install learn alert teach
    python -m tools.pi_trial DATA ROOT
    python -m tools.pi_trial DATA ROOT --suite bookworm --earlier CHECKOUT --steps by_hand failed_upgrades upgrade alert

It needs Debian's debootstrap, systemd-container, slirp4netns and curl, and qemu-user-static for another architecture.
There the root does not boot, and the trial starts the broker and the monitor itself.
ROOT is a folder that it makes, and reuses. The camera is a script that plays pictures from DATA/room.
"""

import argparse
import subprocess
import time
from pathlib import Path

from tools.pi_trial.machine import Machine, make_root
from tools.pi_trial.steps import Steps

USUAL = ["install", "learn", "alert", "killed_lesson", "watchdog", "reboot", "failed_upgrades", "upgrade"]

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("data", type=Path)
parser.add_argument("root", type=Path)
parser.add_argument("--suite", default="trixie")
parser.add_argument("--architecture", default="amd64")
parser.add_argument("--earlier", type=Path, help="a checkout of the first release, for by_hand")
parser.add_argument("--steps", nargs="+", choices=[*USUAL, "teach", "by_hand"], default=USUAL)
options = parser.parse_args()
make_root(options.root.resolve(), options.suite, options.architecture)
native = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
with Machine(options.root, boots=options.architecture == native) as machine:
    steps = Steps(machine, options.data.resolve(), options.earlier)
    for name in options.steps:
        started = time.monotonic()
        getattr(steps, name)()
        print(f"{name}: passed in {time.monotonic() - started:.0f} s.", flush=True)
