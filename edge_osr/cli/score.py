"""`edge-osr score`."""

import argparse
import csv
import json
import sys
from functools import partial
from pathlib import Path
from typing import Any

from edge_osr.cli.data_flags import add_rate_flag
from edge_osr.text import printable, spreadsheet_text

_EVENT_COLUMNS = ("input", "start_s", "end_s", "p_value", "nearest_label", "reason")
_SLOW_COLUMNS = (*_EVENT_COLUMNS, "start_time", "end_time", "text")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path, metavar="BUNDLE")
    parser.add_argument("inputs", type=Path, nargs="+", metavar="INPUT", help="files or folders")
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    parser.add_argument("--events", action="store_true", help="list events as `run` would raise them, as CSV")
    parser.add_argument(
        "--marked", type=Path, metavar="FOLDER", help="write each flagged picture there, with what was found"
    )
    add_rate_flag(parser)


def run(args: argparse.Namespace) -> int:
    from edge_osr.app.scoring import score
    from edge_osr.detector import load
    from edge_osr.training.parallel import CORES

    detector = load(args.bundle, threads=CORES)
    options = {"events": args.events, "marked": args.marked, "rate": args.rate}
    rows = score(detector, args.inputs, **options, progress=not sys.stdout.isatty())
    columns = _SLOW_COLUMNS if detector.spec.quiet_s else _EVENT_COLUMNS
    show = _show_json if args.json else partial(_show_event, columns) if args.events else _show_frame
    if args.events and not args.json:
        print(",".join(columns))
    for row in rows:
        show(row)
    return 0


def _show_json(row: dict[str, Any]) -> None:
    sys.stdout.write(f"{json.dumps(row)}\n")


def _show_event(columns: tuple[str, ...], row: dict[str, Any]) -> None:
    cells = [spreadsheet_text(value) if isinstance(value, str) else value for value in map(row.get, columns)]
    csv.writer(sys.stdout, lineterminator="\n").writerow(cells)


def _show_frame(row: dict[str, Any]) -> None:
    verdict = f"UNKNOWN (nearest: {row['nearest_label']})" if row["unknown"] else row["label"]
    print(printable(f"{row['input']}  {row['time_s']:8.2f} s  p = {row['p_value']:<8.2g}  {verdict}"))
