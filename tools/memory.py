"""Measure the most memory that a monitor and its children take, as it learns, watches and is taught.

    python -m tools.memory DATA [--views room road walkway] [--learn 5m]

A real `edge-osr run --learn` with its page on reads a 640 x 480 MJPEG camera on loopback, at 10 pictures a second.
It starts with empty caches, so it downloads the weights. The figures are sums over its processes, read every 20 ms:
RSS counts a library once for each process that uses it, and PSS once in all.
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

from tests.rigs.devices import MjpegCamera
from tests.rigs.mosquitto import free_port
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
        while self._process.is_running():
            with suppress(psutil.Error):
                # A child that has not yet started its own program still shares all its parent's memory.
                own = self._process.cmdline()
                processes = [
                    self._process,
                    *(each for each in self._process.children(True) if each.cmdline() != own),
                ]
                for _ in range(15):  # Finding the children costs far more than measuring them.
                    self._measure(processes, self.stage)
                    time.sleep(0.02)

    def _measure(self, processes, stage):
        rss = [each.memory_info().rss / 1e6 for each in processes]
        if sum(rss) > sum(self.by_stage.get(stage, ([], 0))[0]):
            self.by_stage[stage] = rss, sum(each.memory_full_info().pss for each in processes) / 1e6


def measure(data, view, learn, folder):
    usual, strange = (footage(data / path, *span) for path, *span in VIEWS[view])
    pictures, port = itertools.cycle(usual), free_port()
    caches = {name: str(folder / "cache") for name in ("XDG_CACHE_HOME", "HF_HOME", "NUMBA_CACHE_DIR")}
    with MjpegCamera(lambda: next(pictures), every_s=0.1) as camera:
        flags = (
            f"--learn {learn} --source {camera.url} --name camera --web {port} --state-dir {folder / 'state'}"
        )
        monitor = subprocess.Popen(
            [sys.executable, "-m", "edge_osr", "run", *flags.split()],
            env=os.environ | caches | {"EDGE_OSR_WEB_TOKEN": _TOKEN},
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
    print("| view | stage | RSS, MB | of each process | PSS, MB |\n|---|---|---|---|---|")
    for view in options.views:
        with tempfile.TemporaryDirectory() as folder:
            for stage, (rss, pss) in measure(options.data, view, options.learn, Path(folder)).items():
                parts, most = " + ".join(f"{each:.0f}" for each in rss), max(most, sum(rss))
                print(f"| {view} | {stage} | {sum(rss):.0f} | {parts} | {pss:.0f} |", flush=True)
    return most > LIMIT_MB


if __name__ == "__main__":
    sys.exit(main())
