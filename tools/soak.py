"""Run a monitor for a long time with reconnects, and check that nothing grows.

    python -m tools.soak [--frames 1000000] [--reconnects 20]
    python -m tools.soak --jobs DATA [--cpu-minutes 2] [--only JOB ...]

A real `edge-osr run` reads a generated sensor from a pseudo-terminal, with a rattle now and then. At each
reconnect both the sensor and Mosquitto go away. With --jobs, each job in turn plays a public recording over and
over at full speed, with its page on, and only Mosquitto goes away. Last comes a mock USB camera, in real time.
It fails if a job raises no event.
"""

import argparse
import itertools
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.rigs.devices import FilmingUsbCamera
from tests.rigs.monitoring import Running, Sensor, pump_bundle, readings
from tests.rigs.mosquitto import Mosquitto, Subscriber, persistent_config
from tools.footprint import family, own_mb
from tools.job_sets import job_sets, repeated
from tools.owner import footage
from tools.speed.measuring import build

MAX_GROWTH = 0.05
_REPEATS = 20_000


def usage(process):
    """With its children. The least of a few readings, since a file or connection may be open for a moment."""
    samples = []
    for _ in range(5):
        uses = [(own_mb(each), each.num_threads(), each.num_fds()) for each in family(process)]
        samples.append([sum(column) for column in zip(*uses, strict=True)])
        time.sleep(0.1)
    return dict(zip(("memory_mb", "threads", "descriptors"), map(min, *samples), strict=True))


def soak(folder, frames, reconnects):
    with (
        Mosquitto(folder, persistent_config(folder)) as broker,
        Subscriber(broker.url, "edge-osr/+/health") as subscriber,
        Sensor(folder) as sensor,
        Running(
            *(
                "run",
                pump_bundle(window_s=0.32, hop_s=0.02),
                "--source",
                sensor.location,
                "--mqtt",
                broker.url,
            ),
            *("--state-dir", folder / "state", "--health-interval-s", 1, "--max-evidence-mb", 1),
        ) as monitor,
    ):
        process = psutil.Process(monitor.process.pid)
        counts, samples, second = {"frames": 0}, [], 0
        for stretch in range(1, reconnects + 2):
            while counts["frames"] < frames * stretch / (reconnects + 1):
                assert monitor.process.poll() is None, "the monitor died"
                second += 1
                sensor.send(readings(1, [(0, 1)] * (second % 60 == 0), seed=second))
                time.sleep(0.015)
                if reports := subscriber.json("/health"):
                    counts = reports[-1]["sources"]["sensor"]
                    subscriber.messages.clear()
            samples.append(usage(process))
            print(counts["frames"], samples[-1], file=sys.stderr)
            if stretch <= reconnects:
                sensor.unplug()
                broker.stop()
                time.sleep(1)
                sensor.plug()
                broker.start()
        assert monitor.stop() == 0
        monitor.log.clear()
    return summary(counts, samples)


def soak_job(folder, training, source, args, camera=None):
    bundle = build(training, folder / "a.osr")
    with (
        Mosquitto(folder, persistent_config(folder)) as broker,
        Subscriber(broker.url, "edge-osr/#") as subscriber,
        Running(
            *("run", bundle, "--source", source, "--name", "played", "--mqtt", broker.url, "--web", 0),
            *("--state-dir", folder / "state", "--health-interval-s", 1, "--max-evidence-mb", 5),
            *([] if camera else ["--fast"]),
            env=os.environ | (camera.environment if camera else {}),
        ) as monitor,
    ):
        process, samples, counts = psutil.Process(monitor.process.pid), [], None
        for stretch in range(1, args.reconnects + 2):
            while sum(process.cpu_times()[:2]) < 60 * args.cpu_minutes * stretch / (args.reconnects + 1):
                assert monitor.process.poll() is None, "the monitor died"
                time.sleep(0.2)
            counts = ([each["sources"]["played"] for each in subscriber.json("/health")] or [counts])[-1]
            subscriber.messages.clear()
            samples.append(usage(process))
            if stretch <= args.reconnects:
                broker.stop()
                # Unplugging starts a new reader, and the last one has to live long enough to show growth.
                if unplugs := camera and stretch < args.reconnects / 3:
                    camera.device.unlink()
                time.sleep(0.5)
                if unplugs:
                    camera.plug_in()
                broker.start()
        assert monitor.stop() == 0
        monitor.log.clear()
    print(folder.name, *(f"{each['memory_mb']:.0f}" for each in samples), file=sys.stderr)
    return summary(counts, samples)


def soak_usb_camera(folder, args):
    room = args.jobs.resolve() / "room"
    pictures = itertools.cycle(footage(room / "stream.mp4", 0, 20))
    camera = FilmingUsbCamera(folder, lambda: next(pictures), every_s=1 / 30)
    return soak_job(folder, room / "train", camera.location, args, camera)


def summary(counts, samples):
    """Memory comes and goes with events, so the second quarter of the run is compared with the last."""
    quarter = max(1, len(samples) // 4)
    warm, last = (
        {key: statistics.median_low(each[key] for each in part) for key in samples[0]}
        for part in (samples[quarter : 2 * quarter], samples[-quarter:])
    )
    growth = round(last["memory_mb"] / warm["memory_mb"] - 1, 4)
    return {
        **{key: counts[key] for key in ("frames", "events", "dropped")},
        "after_warm_up": warm,
        "at_the_end": last,
        "memory_growth": growth,
        "is_flat": growth < MAX_GROWTH and all(last[key] <= warm[key] for key in ("threads", "descriptors")),
    }


def results(args, folder):
    if not args.jobs:
        yield "serial sensor", soak(folder, args.frames, args.reconnects)
        return
    sets = job_sets(args.jobs.resolve(), folder / "sets")
    for name in args.only or (*sets, "USB camera"):
        (own := folder / name.replace(" ", "-")).mkdir()  # LD_PRELOAD splits at spaces.
        if name == "USB camera":
            yield name, soak_usb_camera(own, args)
        else:
            training, recording = sets[name]
            yield name, soak_job(own, training, repeated(recording, _REPEATS, own / "played"), args)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--frames", type=int, default=1_000_000)
    parser.add_argument("--reconnects", type=int, default=20)
    parser.add_argument("--jobs", type=Path, metavar="DATA")
    parser.add_argument("--cpu-minutes", type=float, default=2)
    parser.add_argument("--only", nargs="+", metavar="JOB")
    args, are_flat = parser.parse_args(), True
    with tempfile.TemporaryDirectory() as folder:
        for name, result in results(args, Path(folder)):
            print(json.dumps({"job": name, **result}), flush=True)
            are_flat &= result["is_flat"] and result["events"] > 0
    return 0 if are_flat else 1


if __name__ == "__main__":
    sys.exit(main())
