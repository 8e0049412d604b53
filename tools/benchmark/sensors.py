"""Slow readings against Mahalanobis, PCA and IsolationForest, at the same number of false events.

python -m tools.benchmark.sensors FOLDER ...
Each FOLDER is one machine or series, with `train/`, `watch/` and `events.csv`. Their results are pooled.

edge-osr runs as in `tools.benchmark`, with default settings, and the same rule judges all. Each peer gets its
best threshold with hindsight: the one that catches most with no more false events than edge-osr raised. Tried are
multiples of the way from the median to the 99th percentile, the 99.9th and the highest of its training scores,
the same for every folder. A row above it alerts, and rows up to 10 apart are one event. A threshold that leaves
over a fifth of normal time in alert, and more than edge-osr does, is out: one endless alert catches everything.
For the same reason, `anew` counts only the events whose alert was raised at most 30 rows before they began.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import product as combinations
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.preprocessing import StandardScaler

from tools.benchmark import peers, product
from tools.benchmark.files import files_in, read_table
from tools.benchmark.matching import Alert, Recording, Tally, tally, touches
from tools.benchmark.sets import watched

QUANTILES, MULTIPLES = (0.99, 0.999, 1.0), np.geomspace(0.7, 20, 36)
APART_ROWS, EARLY_ROWS, MOST_IN_ALERT = 10, 30, 0.2
OWN = ("edge-osr",)


def pca(known: np.ndarray) -> Callable:
    """What the components with 90% of the variance leave out. Of one channel, that is all."""
    if known.shape[1] == 1:
        return lambda rows: np.abs(rows[:, 0])
    model = PCA(0.9).fit(known)
    return lambda rows: np.linalg.norm(rows - model.inverse_transform(model.transform(rows)), axis=1)


def mahalanobis(known: np.ndarray) -> Callable:
    squared = peers.mahalanobis(known)
    return lambda rows: np.sqrt(squared(rows))


def isolation_forest(known: np.ndarray) -> Callable:
    forest = IsolationForest(random_state=0).fit(known)
    return lambda rows: -forest.score_samples(rows)


PEERS = {"Mahalanobis": mahalanobis, "PCA": pca, "IsolationForest": isolation_forest}


def alerts_above(times_s: np.ndarray, is_above: np.ndarray) -> list[Alert]:
    rows = np.flatnonzero(is_above)
    runs = np.split(rows, np.flatnonzero(np.diff(rows) > APART_ROWS) + 1) if len(rows) else []
    return [Alert(times_s[run[0]], times_s[run[-1]], times_s[run[0]]) for run in runs]


def caught_anew(recording: Recording, alerts: list[Alert], times_s: np.ndarray) -> int:
    early_s = EARLY_ROWS * np.median(np.diff(times_s))
    return sum(
        any(alert.raised_s >= event[0] - early_s and touches(alert.span, [event]) for alert in alerts)
        for event in recording.events
    )


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    tried, anew = defaultdict(Tally), Counter()

    def count(key: tuple, recording: Recording, alerts: list[Alert], times_s: np.ndarray) -> None:
        tried[key] += tally(recording, alerts)
        anew[key] += caught_anew(recording, alerts, times_s)

    for folder in map(Path, sys.argv[1:]):
        recordings = watched(folder.resolve())
        alerts, fault = product.watch(folder / "train", [each.path for each in recordings])
        print(f"{folder}: {fault or f'{sum(map(len, alerts.values()))} alerts'}", file=sys.stderr)
        known = np.vstack([read_table(path)[1] for path in files_in(folder / "train")])
        scale, tables = StandardScaler().fit(known).transform, [read_table(each.path) for each in recordings]
        for recording, (times_s, _) in zip(recordings, tables, strict=True):
            count(OWN, recording, alerts[recording.path], times_s)
        for name, fit in PEERS.items():
            score = fit(scale(known))
            middle, *highs = np.quantile(score(scale(known)), [0.5, *QUANTILES])
            for recording, (times_s, rows) in zip(recordings, tables, strict=True):
                scores = score(scale(rows))
                for (at, high), multiple in combinations(enumerate(highs), MULTIPLES):
                    is_above = scores > middle + multiple * (high - middle)
                    count((name, at, multiple), recording, alerts_above(times_s, is_above), times_s)
    own = tried[OWN]
    print("| monitor | caught | false events | normal time in alert | anew |\n|---|---|---|---|---|")
    for name in (*OWN, *PEERS):
        allowed = [
            key
            for key, each in tried.items()
            if key[0] == name and each.false_events <= own.false_events
            if each.normal_in_alert_s <= max(MOST_IN_ALERT * each.normal_s, own.normal_in_alert_s)
        ]
        best = max(
            map(tried.get, allowed),
            key=lambda each: (len(each.delays_s), -each.false_events),
            default=Tally(),
        )
        share, most_anew = (
            best.normal_in_alert_s / (best.normal_s or 1),
            max(map(anew.get, allowed), default=0),
        )
        print(
            f"| {name} | {len(best.delays_s)} of {own.events} | {best.false_events} | {share:.1%} | {most_anew} |"
        )


if __name__ == "__main__":
    main()
