"""Measure the most memory that a monitor and its children take, as it learns, watches and is taught.

    python -m tools.memory DATA [--views room road walkway] [--learn 5m]

A real `edge-osr run --learn` with its page on reads a mock USB camera of 640 x 480, at 10 pictures a second.
It starts with empty caches, so it downloads the weights. The figure is the resident memory of the monitor, the
camera's reader and the process that builds, read every 20 ms. A page of a library that they share counts once.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.rigs.devices import FilmingUsbCamera
from tests.rigs.mosquitto import free_port
from tools.footprint import Libraries, family, own_mb
from tools.owner import Page, footage, until

LIMIT_MB = 350
_TOKEN = "only-for-this-measurement"
_VISITOR = ("room/stream.mp4", 6, 20)
VIEWS = {
    "room": (("room/stream.mp4", 0, 3.5), _VISITOR),
    "road": (("road/stream.mp4", 0, 30), _VISITOR),
    "walkway": (("walkway/a/train/normal/01.mp4", 0, 6), ("walkway/a/watch/02.mp4", 0, 18)),
}
"""What is learned, and what then comes. The room is empty; the road has its traffic, and the walkway is never empty."""


class Peaks(threading.Thread):
    def __init__(self, pid):
        super().__init__(daemon=True)
        self._process, self.stage, self.by_stage = psutil.Process(pid), "learning", {}

    def run(self):
        libraries = Libraries()
        while self._process.is_running():
            with suppress(psutil.Error, OSError):
                processes = family(self._process)
                shared = libraries.mb(processes)
                for _ in range(10):  # Looking for children and libraries is slow, but a lesson is soon over.
                    parts = [*map(own_mb, processes), shared]
                    self.by_stage[self.stage] = max(self.by_stage.get(self.stage, []), parts, key=sum)
                    time.sleep(0.02)


def measure(data, view, learn, folder):
    usual, strange = (footage(data / path, *span) for path, *span in VIEWS[view])
    pictures, port = itertools.cycle(usual), free_port()
    caches = {name: str(folder / "cache") for name in ("XDG_CACHE_HOME", "HF_HOME", "NUMBA_CACHE_DIR")}
    camera = FilmingUsbCamera(folder, lambda: next(pictures), every_s=0.1)
    flags = f"--learn {learn} --source {camera.location} --name camera --web {port} --state-dir {folder / 'state'}"
    monitor = subprocess.Popen(
        [sys.executable, "-m", "edge_osr", "run", *flags.split()],
        env=os.environ | caches | camera.environment | {"EDGE_OSR_WEB_TOKEN": _TOKEN},
        stdout=subprocess.DEVNULL,
    )
    page, peaks = Page(f"http://127.0.0.1:{port}", _TOKEN), Peaks(monitor.pid)
    try:
        peaks.start()
        until(page.is_watching, "the bundle")
        peaks.stage, pictures = "watching", itertools.chain(usual[:50], strange, itertools.cycle(usual))
        time.sleep(0.1 * len(strange) + 15)
        peaks.stage, pictures = "teaching", itertools.chain(strange, itertools.cycle(usual))
        page.teach_an_event("visitor")
        until(lambda: page.lessons("applied"), "the lesson")
        time.sleep(0.1 * len(strange) + 5)
        peaks.stage, pictures = "learning again", itertools.cycle(usual)
        page.ask("sources", action="learn_again", name="camera")
        until(page.is_watching, "the second bundle")
        time.sleep(5)
    finally:
        monitor.terminate()
        monitor.wait()
    return peaks.by_stage


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--views", nargs="+", choices=VIEWS, default=list(VIEWS))
    parser.add_argument("--learn", default="5m")
    options, most = parser.parse_args(), 0
    print("| view | stage | MB | each process, and their libraries |\n|---|---|---|---|")
    for view in options.views:
        with tempfile.TemporaryDirectory() as folder:
            for stage, parts in measure(options.data, view, options.learn, Path(folder)).items():
                terms, most = " + ".join(f"{each:.0f}" for each in parts), max(most, sum(parts))
                print(f"| {view} | {stage} | {sum(parts):.0f} | {terms} |", flush=True)
    return most > LIMIT_MB


if __name__ == "__main__":
    sys.exit(main())
