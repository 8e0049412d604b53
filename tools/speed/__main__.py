"""Runs edge-osr and its peers side by side, and prints the table of docs/speed.md.

python -m tools.speed DATA [--only camera decisions ...]
DATA holds the public sample sets. Run it on a machine that is otherwise idle.
"""

import argparse
import tempfile
from pathlib import Path

from tools.speed import building, decisions, jobs, large_inputs, monitoring, sound

PARTS = {
    "camera": monitoring.camera,
    "sound": sound.steady_sound,
    "latency": monitoring.latency,
    "decisions": decisions.against_faiss_and_pyod,
    "classes": decisions.few_and_many_classes,
    "algorithm1": building.algorithm1,
    "build": building.against_the_extractor,
    "jobs": jobs.through_each_interface,
    "large": large_inputs.small_and_large,
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    args = parser.parse_args()
    print("| work | edge-osr | peer | ratio |\n|---|---|---|---|")
    for name in args.only:
        with tempfile.TemporaryDirectory() as scratch:
            for row in PARTS[name](args.data.resolve(), Path(scratch)):
                print(f"| {' | '.join(row)} |", flush=True)


main()
