"""Each job through `run`, `score` and Python, on one recording and on many times that."""

import sys

from tools.job_sets import job_sets, repeated
from tools.speed.measuring import EDGE_OSR, build, run

TIMES = 10
_IN_PYTHON = """
import os, sys, time
os.environ["OPENBLAS_NUM_THREADS"] = "1"
import edge_osr, numpy as np
from pathlib import Path
from edge_osr.sources.files.reading import read_frames
detector = edge_osr.load(sys.argv[1])
frames = [frame.data for frame in read_frames(Path(sys.argv[2]), detector.spec)]
batch = np.concatenate(frames) if detector.spec.quiet_s else np.stack(frames)
began = time.process_time()
for _ in range(int(sys.argv[3])):
    detector.score(batch)
print(time.process_time() - began, len(batch))
"""


def through_each_interface(data, scratch):
    """CPU with start-up and decoding, but for Python, where it is that of `score` on frames that are ready."""
    yield "**job**", "`run --fast`", "`score`", "Python"
    for name, (training, recording) in job_sets(data, scratch).items():
        bundle = build(training, scratch / "a.osr")
        for times in (1, TIMES):
            folder = repeated(recording, times, scratch / f"{name} {times}")
            commands = (["run", bundle, "--source", folder, "--fast"], ["score", bundle, folder])
            results = [run(*EDGE_OSR, *command) for command in commands]
            cpu_s, frames = run(sys.executable, "-c", _IN_PYTHON, bundle, recording, times).lines[0].split()
            cells = (f"{each.cpu_s:.1f} s, {each.peak_mb:.0f} MB" for each in results)
            yield f"{name}, {times * int(frames):,} frames", *cells, f"{float(cpu_s):.2f} s"
