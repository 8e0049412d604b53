"""Watch many slow sensors in one monitor, and check that each one's alert arrives.

    python -m tools.many_sensors [--sources 200] [--every 5]

A real `edge-osr run` has a topic of a real Mosquitto and a bundle file for each room, with five channels learned
from 10,000 readings. All rooms are usual, then hot at once, and then usual again.
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

import edge_osr
from tests.rigs.monitoring import Running, csv_rows
from tests.rigs.mosquitto import Mosquitto, Subscriber, wait_until

USUAL = {"temperature": 21.0, "humidity": 40.0, "co2": 450.0, "light": 300.0, "power": 60.0}
LEARNED_ROWS, USUAL_ROWS, HOT_ROWS, MOST_ROWS_TO_END = 10_000, 6, 3, 30
RANDOM = np.random.default_rng(0)


def readings(count):
    return np.array(list(USUAL.values())) * RANDOM.normal(1, 0.01, (count, len(USUAL)))


def write_config(folder, broker_url, rooms, every_s):
    (folder / "data" / "normal").mkdir(parents=True)
    rows = csv_rows(np.column_stack([every_s * np.arange(LEARNED_ROWS), readings(LEARNED_ROWS)]))
    (folder / "data" / "normal" / "log.csv").write_text(f"time_s,{','.join(USUAL)}\n{rows}")
    edge_osr.build(folder / "data", folder / "room.osr")
    config = f'mqtt = "{broker_url}"\n'
    for room in rooms:
        shutil.copy(folder / "room.osr", folder / f"{room}.osr")
        config += f'[[source]]\nname = "{room}"\nsource = "{broker_url}/home/{room}"\nbundle = "{room}.osr"\n'
    (folder / "home.toml").write_text(config)
    return folder / "home.toml"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sources", type=int, default=200)
    parser.add_argument("--every", type=float, default=5, help="seconds between a room's readings")
    options = parser.parse_args()
    rooms = [f"room{number}" for number in range(options.sources)]
    with (
        tempfile.TemporaryDirectory() as scratch,
        Mosquitto(folder := Path(scratch)) as broker,
        Subscriber(broker.url, "edge-osr/#") as hub,
        Running("run", write_config(folder, broker.url, rooms, options.every), "--state-dir", folder) as run,
    ):

        def report(rounds, heat=0.0):
            for _ in range(rounds):
                for room, row in zip(rooms, readings(len(rooms)).round(2).tolist(), strict=True):
                    fields = dict(zip(USUAL, row, strict=True))
                    hub.publish(f"home/{room}", json.dumps(fields | {"temperature": row[0] + heat}))
                time.sleep(options.every)

        def alerts(event_type):
            return [alert for alert in hub.alerts() if alert["event_type"] == event_type]

        def rooms_with(event_type):
            return len({alert["source"] for alert in alerts(event_type)})

        monitor, started_at = psutil.Process(run.process.pid), time.monotonic()
        wait_until(lambda: len(monitor.net_connections()) > len(rooms), 300, "the monitor to connect")
        print(f"connected after {time.monotonic() - started_at:.0f} s")
        report(1)
        cpu_s = sum(monitor.cpu_times()[:2])
        report(USUAL_ROWS)
        share = (sum(monitor.cpu_times()[:2]) - cpu_s) / (USUAL_ROWS * options.every)
        print(f"while all is usual: {share:.0%} of a core, {len(hub.alerts())} alerts")
        hot_at = time.time()
        report(HOT_ROWS, heat=10)
        arrivals = [message.time - hot_at for message in hub.messages if message.topic.endswith("/alert")]
        print(f"hot: {rooms_with('start')} rooms alerted, the last after {max(arrivals, default=0):.1f} s")
        for _ in range(MOST_ROWS_TO_END):
            report(rooms_with("end") < len(rooms))
        print(f"usual again: {rooms_with('end')} rooms ended, {len(alerts('start'))} events in all")
        peak = Path(f"/proc/{monitor.pid}/status").read_text().split("VmHWM:")[1].split()[0]
        print(
            f"at most {int(peak) * 1024 / 1e6:.0f} MB; {monitor.num_threads()} threads, {monitor.num_fds()} files"
        )
        is_whole = rooms_with("start") == rooms_with("end") == len(rooms)
        sys.exit(run.stop() or not is_whole)


if __name__ == "__main__":
    main()
