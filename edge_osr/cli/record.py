"""`edge-osr record`."""

import argparse
import logging
import shlex
import signal
import threading
from dataclasses import fields
from pathlib import Path

from edge_osr.app.options import SOURCE_OPTIONS, duration
from edge_osr.cli.flags import add_flags, given_flags
from edge_osr.sources.settings import SourceSettings, describe, is_live

log = logging.getLogger(__name__)

_OF_THE_SOURCE = {"rate", *(field.name for field in fields(SourceSettings))} - {"fast"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a file, folder, URL or device, such as /dev/video0 or mic:USB")
    add("--label", required=True, metavar="NAME", help="the class that this shows, such as normal")
    add("-o", "--output", required=True, type=Path, metavar="DATA", help="the folder of training data")
    add("--group", metavar="NAME", help="the occasion, such as monday (default: the date and time)")
    add(
        "--duration",
        "--seconds",
        type=duration,
        metavar="TIME",
        help="30s, 5m, 1h (default: until Ctrl-C)",
    )
    add("--kind", choices=["picture", "audio", "table", "vector"], help="(default: by the source)")
    add_flags(parser, "source", (option for option in SOURCE_OPTIONS if option.name in _OF_THE_SOURCE))


def run(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    from edge_osr.app.config import read_flags, source_settings
    from edge_osr.sources.record.recording import record

    settings = source_settings(read_flags(given_flags(args)))
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN or number != signal.SIGHUP:
            signal.signal(number, lambda *_: stop.set())
    if is_live(args.source):
        log.info("Recording %s. Ctrl-C stops, and keeps what was taken.", describe(args.source))
    shape = "{bar} {n:.0f} of {total:.0f} s" if args.duration else "{n:.0f} s"
    with tqdm(total=args.duration, bar_format=shape, disable=None, leave=False) as bar:
        take = record(
            settings,
            args.output,
            args.label,
            group=args.group,
            duration_s=args.duration,
            kind=args.kind,
            stop=stop,
            on_progress=lambda done_s: bar.update(min(done_s, args.duration or done_s) - bar.n),
        )
    for path in take.files:
        print(path)
    is_counted = take.files[0].suffix in (".png", ".npy")
    amount = f"{len(take.files)} file(s)" if is_counted else f"{take.duration_s:.1f} s"
    log.info("Recorded %s of '%s'.", amount, args.label)
    log.info("Record more takes, or run: edge-osr build %s -o site.osr", shlex.quote(str(args.output)))
    return 0
