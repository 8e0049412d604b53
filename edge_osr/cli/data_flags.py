"""Flags on how data is read and learned, shared by the offline commands."""

import argparse
from typing import Any

from edge_osr.app.options import OPTIONS, seconds

FRAME_FLAGS = ("extractor", "window", "hop", "rate", "columns", "roi", "masks")


def add_rate_flag(parser: Any) -> None:
    parser.add_argument("--rate", type=float, metavar="HZ", help="rows a second, for a table without times")


def add_alpha_flag(parser: Any) -> None:
    parser.add_argument(
        "--alpha",
        type=float,
        default=0.01,
        metavar="SHARE",
        help="the share of normal frames that may be flagged; default: 0.01",
    )


def add_frame_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("frames")
    group.add_argument(
        "--extractor",
        metavar="X",
        help="the model that describes a frame: mobilenetv3-large, mobilenetv3-cells, dinov2-small, "
        "whisper-tiny, sound-bands, spectral or a FILE.onnx; default: chosen from the data",
    )
    group.add_argument(
        "--window",
        type=seconds,
        metavar="TIME",
        help="how much is judged at once; default: 1 s of sound, 128 rows of a fast signal",
    )
    group.add_argument(
        "--hop", type=seconds, metavar="TIME", help="from one window to the next; default: half a window"
    )
    add_rate_flag(group)
    group.add_argument(
        "--columns", default=(), metavar="A,B", help="a table's channels; default: all numbers"
    )
    group.add_argument(
        "--roi", type=_box, metavar="L,T,R,B", help="the part of a picture to use, from 0 to 1"
    )
    group.add_argument(
        "--masks",
        type=_box,
        action="append",
        default=[],
        metavar="L,T,R,B",
        help="a part to ignore; may be repeated",
    )


def _box(text: str) -> Any:
    box = OPTIONS["roi"].type
    try:
        return box.read(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"give {box.wanted}") from None
