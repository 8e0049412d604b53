"""Each job through `run`, `score` and Python, on one recording and on many times that."""

import sys

from tools.job_sets import job_sets, repeated
from tools.speed.measuring import EDGE_OSR, build, run

TIMES = 10
_IN_PYTHON = """
import os, sys
os.environ["OPENBLAS_NUM_THREADS"] = "1"
import edge_osr
print(sum(1 for _ in edge_osr.score(edge_osr.load(sys.argv[1]), sys.argv[2])))
"""


def through_each_interface(data, scratch):
    """The CPU of whole processes, so all three count start-up and reading the files."""
    yield "**job**", "`run --fast`", "`score`", "`edge_osr.score`"
    for name, (training, recording) in job_sets(data, scratch).items():
        bundle = build(training, scratch / "a.osr")
        for times in (1, TIMES):
            folder = repeated(recording, times, scratch / f"{name} {times}")
            results = (
                run(*EDGE_OSR, "run", bundle, "--source", folder, "--fast"),
                run(*EDGE_OSR, "score", bundle, folder),
                run(sys.executable, "-c", _IN_PYTHON, bundle, folder),
            )
            cells = (f"{each.cpu_s:.1f} s, {each.peak_mb:.0f} MB" for each in results)
            yield f"{name}, {int(results[-1].lines[0]):,} frames", *cells
