"""`edge-osr run`: CPU, memory, real-time factors and delays."""

import json
import queue
import subprocess
import time
import zipfile

import numpy as np
import paho.mqtt.client as mqtt

from edge_osr.features import catalog
from edge_osr.features.extractor import Extractor
from edge_osr.frames import FrameSpec
from edge_osr.sources.files.reading import find_files, probe, read_frames
from tests.rigs.mosquitto import Mosquitto, wait_until
from tests.synthetic import save_table, vibration
from tools.speed.measuring import EDGE_OSR, PEER, build, compared, run


def monitor(bundle, source, *options, repeats=3):
    return run(*EDGE_OSR, "run", bundle, "--source", source, "--fast", *options, repeats=repeats)


def starts(result):
    return np.array(
        [alert["offset_s"] for alert in map(json.loads, result.lines) if alert["event_type"] == "start"]
    )


def camera(data, scratch):
    model, spec = catalog.picture_extractor(catalog.MOBILENET)
    whole, cells, references = scratch / "whole.onnx", scratch / "cells.onnx", scratch / "references.npy"
    whole.write_bytes(model)
    gated, ungated, usual, frames = {}, {}, {}, {}
    for name in ("road", "room"):
        bundle, video = build(data / name / "train", scratch / f"{name}.osr"), data / name / "stream.mp4"
        empty = read_frames(find_files(data / name / "train")[0], FrameSpec("picture", 224, 224))
        np.save(references, Extractor(model, spec)(np.stack([frame.data for frame in empty])))
        gated[name], ungated[name] = monitor(bundle, video), monitor(bundle, video, "--no-gate")
        usual[name] = run(*PEER, "usual_script", whole, references, video, repeats=2)
        frames[name] = probe(video).duration_s * probe(video).rate_hz
        lag = np.abs(starts(gated[name]) - starts(ungated[name])).max()
        work = (
            f"`run --fast` on `{name}`, CPU; the same {len(starts(gated[name]))} events, within {lag:.2f} s"
        )
        yield compared(work, gated[name].cpu_s, usual[name].cpu_s, "s", "the usual script")

    def per_frame_ms(results):
        """The difference between a long and a short clip leaves start-up out."""
        return 1000 * (results["room"].cpu_s - results["road"].cpu_s) / (frames["room"] - frames["road"])

    cells.write_bytes(zipfile.ZipFile(bundle).read("extractor.onnx"))
    for path, peer in {
        cells: "a bare loop on the same graph",
        whole: "a bare loop on all of MobileNetV3",
    }.items():
        bare = {name: run(*PEER, "bare_loop", path, data / name / "stream.mp4", repeats=3) for name in frames}
        yield compared("`--no-gate`, CPU a frame", per_frame_ms(ungated), per_frame_ms(bare), "ms", peer)

    yield compared(
        "peak memory, one camera", gated["room"].peak_mb, usual["room"].peak_mb, "MB", "the usual script"
    )
    tables = (
        f'[[source]]\nname = "{index}"\nsource = "{video}"\nbundle = "{bundle}"\n' for index in range(4)
    )
    (scratch / "four.toml").write_text("".join(tables))
    four = run(*EDGE_OSR, "run", scratch / "four.toml", "--fast")
    yield "peak memory, each further camera", f"{(four.peak_mb - gated['room'].peak_mb) / 3:.0f} MB", "", ""
    first = run(*EDGE_OSR, "score", bundle, find_files(data / "weeds")[0], repeats=5)
    yield "start to first decision (`score` on a picture)", f"{first.wall_s:.2f} s", "", ""
    yield "`--help`", f"{run(*EDGE_OSR, '--help', repeats=5).wall_s:.2f} s", "", ""


def latency(_, scratch, events=200):
    """From writing the last reading of a strange window to a subscriber's receipt of the alert."""
    save_table(scratch / "data" / "normal" / "a.csv", vibration(0, 120))
    bundle = build(scratch / "data", scratch / "a.osr", "--hop", 1.28)
    received, delays = queue.Queue(), []
    with Mosquitto(scratch, "allow_anonymous true\nset_tcp_nodelay true") as broker:
        client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        client.on_message = lambda _client, _data, message: received.put(
            (time.perf_counter(), message.payload)
        )
        client.connect("127.0.0.1", broker.port)
        client.subscribe([("edge-osr/+/+/alert", 1), ("edge-osr/+/status", 1)])
        client.loop_start()
        options = ["--source", "-", "--rate", "100", "--mqtt", broker.url, "--state-dir", scratch / "state"]
        words = [*EDGE_OSR, "run", bundle, *options, "--clear-after-s", "0"]
        with subprocess.Popen(words, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
            process.stdin.write("x,y\n")
            wait_until(lambda: received.get(timeout=20)[1] == b"online")
            for index in range(2 * events + 20):
                window = vibration(index, 2, hz=21 if index % 2 else 5)[:128]
                process.stdin.write("".join(f"{x:.4f},{y:.4f}\n" for x, y in window))
                began = time.perf_counter()
                process.stdin.flush()
                time.sleep(0.06)
                while not received.empty():
                    arrived, payload = received.get()
                    if index >= 20 and b'"start"' in payload:
                        delays.append(1000 * (arrived - began))
        client.loop_stop()
    work = f"reading to subscriber over {len(delays)} events, extraction and disk commit included"
    yield (
        work,
        f"median {np.median(delays):.1f} ms, 99th percentile {np.quantile(delays, 0.99):.1f} ms",
        "",
        "",
    )
