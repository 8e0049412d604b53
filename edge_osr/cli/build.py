"""`edge-osr build`."""

import argparse
import shlex
from pathlib import Path

from edge_osr.cli.data_flags import FRAME_FLAGS, add_alpha_flag, add_frame_flags
from edge_osr.cli.output import print_lines
from edge_osr.training.methods import KERNELS, METHODS

LEARNING_FLAGS = ("k", "kernel", "fine_tune", "epochs")


def add_learning_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--k", type=int, help="neighbours; default: 8 for auto, cross-validated for k-osnn, 5 for knn"
    )
    parser.add_argument(
        "--kernel",
        metavar="NAME",
        help=f"for the kernel methods: {', '.join(KERNELS)}; default: {KERNELS[0]}",
    )
    parser.add_argument(
        "--fine-tune", action="store_true", help="train the model itself on your classes; needs PyTorch"
    )
    parser.add_argument("--epochs", type=int, metavar="N", help="passes of --fine-tune; default: 15")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", type=Path, metavar="DATA", help="DATA/<class>/<file> or DATA/<class>/<group>/<file>"
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="BUNDLE", help="the .osr file to write"
    )
    add_alpha_flag(parser)
    parser.add_argument(
        "--false-alerts-per-day",
        type=float,
        metavar="N",
        help="allow more to notice more; default: 1, given 6 hours of recordings or more",
    )
    parser.add_argument(
        "--method", default="auto", metavar="NAME", help=f"{', '.join(METHODS)}; default: auto"
    )
    parser.add_argument(
        "--parts", action="store_true", help="each picture is a separate part, not a frame of one view"
    )
    add_learning_flags(parser)
    parser.add_argument(
        "--report", type=Path, nargs="?", const=True, metavar="FILE.html", help="also write a report"
    )
    add_frame_flags(parser)


def run(args: argparse.Namespace) -> int:
    from edge_osr.bundle.contents import summary
    from edge_osr.training.build import build_bundle
    from edge_osr.training.report.wording import describe_bundle

    report = args.output.with_suffix(".html") if args.report is True else args.report
    names = ("alpha", "method", "parts", "false_alerts_per_day", *LEARNING_FLAGS, *FRAME_FLAGS)
    bundle = build_bundle(
        args.data, args.output, report=report, **{name: getattr(args, name) for name in names}
    )
    output = shlex.quote(str(args.output))
    print_lines([
        *describe_bundle(summary(bundle), verbose=args.verbose),
        f"Wrote {args.output} ({args.output.stat().st_size / 1e6:.2f} MB){f' and {report}' if report else ''}.",
        f"Next: edge-osr score {output} FILE, or edge-osr run {output} --source SRC --mqtt mqtt://HOST",
    ])  # fmt: skip
    return 0
