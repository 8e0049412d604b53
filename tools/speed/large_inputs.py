"""The CPU and memory of each offline command, on a small input and on one far past the usual."""

import subprocess

from tests.synthetic import blobs, hum, save_sound, save_table, save_vectors, vibration
from tools.speed.measuring import EDGE_OSR, build, run


def timed(work, *arguments):
    result = run(*EDGE_OSR, *arguments)
    return work, f"{result.cpu_s:.1f} s, {result.peak_mb:.0f} MB", "", ""


def small_and_large(data, scratch):
    bundle, taught = scratch / "a.osr", scratch / "b.osr"
    video = data / "road" / "stream.mp4"
    subprocess.run(
        ["ffmpeg", "-v", "error", "-i", video, "-s", "1920x1080", "-preset", "veryfast", scratch / "hd.mp4"],
        check=True,
    )
    build(data / "road" / "train", bundle)
    yield timed("`score`, 30 s of 432p video", "score", bundle, video)
    yield timed("`score`, the same at 1080p", "score", bundle, scratch / "hd.mp4")
    build(data / "road" / "train", bundle, "--masks", "0,0,0.3,0.1")
    yield timed("`score`, the same with a mask", "score", bundle, scratch / "hd.mp4")

    build(save_sound(scratch / "sound" / "normal" / "a.wav", hum(0, 60)).parents[1], bundle)
    for name, seconds in {"5 s": 5, "an hour": 3600}.items():
        yield timed(
            f"`score`, {name} of audio", "score", bundle, save_sound(scratch / "a.wav", hum(1, seconds))
        )

    build(save_table(scratch / "table" / "normal" / "a.csv", vibration(0, 600)).parents[1], bundle)
    for rows in (1000, 1_000_000):
        yield timed(
            f"`score`, {rows:,} CSV rows",
            "score",
            bundle,
            save_table(scratch / "a.csv", vibration(1, rows // 100)),
        )

    for classes, size in [(10, 500), (10, 10_000), (10, 50_000), (200, 100)]:
        name = f"{classes * size:,} x {max(classes, 32)} in {classes} classes"
        folder = save_vectors(scratch / name, *blobs(0, (size,) * classes, max(classes, 32)))
        yield timed(f"`build`, {name}", "build", folder, "-o", bundle)
        yield timed("`evaluate`, the same", "evaluate", bundle, folder)
        lesson = save_vectors(scratch / f"{name} lesson", *blobs(1, (10,), max(classes, 32), [3.0]))
        yield timed("`teach` 10 vectors to it", "teach", bundle, lesson, "--label", "new", "-o", taught)
