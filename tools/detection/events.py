"""Events on labelled streams and recordings, and the false-alert budget on a simulated sensor.

python -m tools.detection.events DATA
DATA holds the `road`, `room` and `hapt` sets.
"""

import argparse
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

import edge_osr
from edge_osr.events.replay import count_events, timeline
from edge_osr.pipeline import Pipeline
from edge_osr.readers.reader import WatchRules
from edge_osr.sources.files.reading import find_files, read_frames

BUDGETS = (0.3, 1, 5, 20)
SENSORS = {"slow readings": (1, None), "windows": (10, 12.8)}
"""Rows a second, and the window in seconds."""


def events_of(detector, frames, **rules):
    """Start, end and reason of each event."""
    pipeline = Pipeline(detector, WatchRules(**rules))
    changes = [change for frame in frames for step in pipeline.see([frame]) for change in step.changes]
    changes = sorted(
        [*changes, *pipeline.interrupt("stopped").changes], key=lambda each: each.strangest.thing
    )
    pairs = zip(changes[::2], changes[1::2], strict=True)
    return sorted((start.offset_s, end.offset_s, end.reason) for start, end in pairs)


def cameras(data, scratch):
    for name in ("road", "room"):
        detector = edge_osr.build(data / name / "train", scratch / "camera.osr")
        labelled = np.loadtxt(data / name / "stream.events.csv", delimiter=",", skiprows=1)[:, 0]
        starts = [
            event[0] for event in events_of(detector, read_frames(data / name / "stream.mp4", detector.spec))
        ]
        worst = max(np.abs(labelled - start).min() for start in starts)
        print(f"{name}: {len(starts)} events of {len(labelled)} labelled, the worst start {worst:.1f} s off")


def activities(data, scratch):
    detector = edge_osr.build(data / "hapt" / "train", scratch / "hapt.osr")
    alerted = {
        path: bool(events_of(detector, read_frames(path, detector.spec)))
        for path in find_files(data / "hapt" / "test")
    }
    known = [raised for path, raised in alerted.items() if path.parts[-3] in detector.classes]
    stairs = {path: raised for path, raised in alerted.items() if path.parts[-3].endswith("stairs")}
    people = {path.parts[-2] for path, raised in stairs.items() if raised}
    print(f"hapt: stairs alert for {len(people)} people ({sum(stairs.values())} of {len(stairs)} recordings)")
    print(f"hapt: {sum(known)} of {len(known)} known recordings alert")
    events = events_of(detector, read_frames(data / "hapt" / "stream.csv", detector.spec))
    window_s = detector.spec.window / detector.spec.rate_hz
    hits = {}
    for start, end, label in np.genfromtxt(
        data / "hapt" / "stream.labels.csv", delimiter=",", dtype=None, skip_header=1
    ):
        # A window that only brushes a stretch does not count for it.
        hit = any(
            first + window_s / 2 < end - 1 and last + window_s / 2 > start + 1 for first, last, _ in events
        )
        hits.setdefault(label, []).append(hit)
    print("hapt stream:", ", ".join(f"{label} {sum(each)} of {len(each)}" for label, each in hits.items()))


def sensor_day(random, rate_hz):
    """Three channels of coloured noise, whose level and offset wander over minutes."""

    def wander(seconds, shape):
        kept = np.exp(-1 / (seconds * rate_hz))
        return lfilter([np.sqrt(1 - kept**2)], [1, -kept], random.standard_normal(shape), axis=0)

    count = int(86_400 * rate_hz)
    noise = wander(0.3, (count, 3)) @ [[1, 0.5, 0], [0, 1, 0.3], [0, 0, 1]]
    return (noise * np.exp(0.1 * wander(120, (count, 1))) + 0.3 * wander(300, (count, 3))).astype(np.float32)


def spiky_day(random, rate_hz):
    """Three channels of noise with heavy tails."""
    noise = random.standard_t(5, (int(86_400 * rate_hz), 3))
    return lfilter([0.7], [1, -0.5], noise, axis=0).astype(np.float32)


def budget(scratch, make_day, seed, rate_hz, window_s, training_days=3, days=30):
    """False alerts a day, for each budget."""
    random, folder = np.random.default_rng(seed), scratch / "sensor" / "normal"
    folder.mkdir(parents=True, exist_ok=True)
    for day in range(training_days):
        np.savetxt(folder / f"{day}.csv", make_day(random, rate_hz), "%.4f", ",", header="a,b,c", comments="")
    detector = edge_osr.build(folder.parent, scratch / "sensor.osr", rate=rate_hz, window=window_s)
    spec, levels = detector.spec, detector.bundle.events
    counts = np.zeros(len(BUDGETS))
    for _ in range(days):
        day = make_day(random, rate_hz)
        if window_s:
            day = [day[start : start + spec.window] for start in range(0, len(day) - spec.window, spec.hop)]
        moments = timeline(detector.score(day).p_value, spec.hop / rate_hz)
        counts += [
            count_events(moments, levels, levels.thresholds(detector.alpha, budget=each)) for each in BUDGETS
        ]
    return counts / days


def budgets(scratch, seeds):
    for (name, sensor), make_day in product(SENSORS.items(), (sensor_day, spiky_day)):
        rates = np.array([budget(scratch, make_day, seed, *sensor) for seed in range(1, 1 + seeds)])
        for asked, measured in zip(BUDGETS, rates.T, strict=True):
            each = ", ".join(f"{rate:.2f}" for rate in measured)
            print(
                f"{name}, {make_day.__name__}: asked {asked:g} a day, measured {measured.mean():.2f} ({each})"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--seeds", type=int, default=3, help="simulations of each sensor")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        cameras(args.data, Path(folder))
        activities(args.data, Path(folder))
        budgets(Path(folder), args.seeds)


if __name__ == "__main__":
    main()
