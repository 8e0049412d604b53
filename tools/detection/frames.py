"""Unknown frames caught, and false alarms asked against measured, through `edge-osr build` and `score`.

    python -m tools.detection.frames DATA/cifar DATA/esc10:window=5 SPLITS/*

Each set has `train/` and `test/`, as `tools.detection.class_splits` writes them. `:flag=value` goes to `build`.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from edge_osr.training.metrics import auroc, caught_at

COLUMNS = (
    *("caught", "AUROC", "named rightly", "false alarms at 5%", "at 1%", "unknowns flagged at 1%"),
    "worst class's share",
)


def edge_osr(*arguments):
    command = [sys.executable, "-m", "edge_osr", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def scored_frames(argument, bundle):
    folder, *settings = argument.split(":")
    train, test = Path(folder, "train"), Path(folder, "test")
    edge_osr("build", train, "-o", bundle, *(f"--{setting}" for setting in settings))
    frames = [json.loads(line) for line in edge_osr("score", bundle, test, "--json").splitlines()]
    for frame in frames:
        frame["truth"] = Path(frame["input"]).relative_to(test).parts[0]
        frame["known"] = (train / frame["truth"]).is_dir()
    return {key: np.array([frame[key] for frame in frames]) for key in frames[0]}


def measures(frames):
    """Percentages, but for the last: how many times its share one class has of the highest 5% of known scores."""
    known = frames["known"]
    scores, p_values, truth = (frames[key][known] for key in ("score", "p_value", "truth"))
    highest = scores > np.quantile(scores, 0.95)
    shares = (
        caught_at(scores, frames["score"][~known], 0.05),
        auroc(scores, frames["score"][~known]),
        np.mean(frames["nearest_label"][known] == truth),
        np.mean(p_values < 0.05),
        np.mean(p_values < 0.01),
        np.mean(frames["p_value"][~known] < 0.01),
    )
    worst = max(highest[truth == label].mean() for label in set(truth)) / highest.mean()
    return [*(100 * share for share in shares), worst]


def print_row(name, values):
    print(f"| {name} | {' | '.join(f'{value:.1f}' for value in values)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="+", metavar="FOLDER[:FLAG=VALUE]")
    args = parser.parse_args()
    print(f"| set | {' | '.join(COLUMNS)} |\n{'|---' * (len(COLUMNS) + 1)}|")
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for argument in args.sets:
            rows.append(measures(scored_frames(argument, Path(scratch, "set.osr"))))
            print_row(Path(argument).name, rows[-1])
    print_row("mean", np.mean(rows, axis=0))


if __name__ == "__main__":
    main()
