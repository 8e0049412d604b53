"""What a monitor has its child process do. Only that process imports the training libraries."""

import os
from collections.abc import Sequence
from pathlib import Path

from edge_osr.bundle.contents import summary
from edge_osr.bundle.verdict import judge, spoken_time
from edge_osr.errors import EdgeOsrError, TooLittleData
from edge_osr.readers.reader import WatchRules
from edge_osr.teaching.lessons import StoredLesson

_NICENESS = 10
_MOST_THREADS = 2
"""Each takes memory, and a Zero 2 W has four cores but room for only two of them."""


def _make_way() -> None:
    """Before the modules that read the number of cores load."""
    from edge_osr.training import parallel

    os.nice(_NICENESS)
    parallel.CORES = min(parallel.CORES, _MOST_THREADS)


def rebuild(base_id: str, base_files: Sequence[Path], lessons: Sequence[StoredLesson], output: Path) -> None:
    _make_way()
    from edge_osr.teaching.rebuild import rebuild

    rebuild(base_id, base_files, lessons, output)


def build(data: Path, output: Path, rules: WatchRules, taken_s: float) -> tuple[list[str], float]:
    _make_way()
    from edge_osr.training.build import build_bundle

    try:
        return judge(summary(build_bundle(data, output, roi=rules.roi, masks=rules.masks))).lines(), 0.0
    except TooLittleData as error:
        return [], 1.5 * max(error.needed_s, taken_s)
    except EdgeOsrError as error:
        cause = str(error).removeprefix(str(data)).removeprefix("/normal").removeprefix(": ")
        raise EdgeOsrError(f"Could not learn from {spoken_time(taken_s)} of it: {cause}") from None
