"""What every source offers."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Self

import numpy as np

from edge_osr.faults import Fault
from edge_osr.frames import MASK_GREY, Frame, FrameSpec
from edge_osr.sources.tables.moments import FASTEST_HZ


class EndOfSource(Exception):
    """A file, a folder or standard input has no more frames."""


class Source(ABC):
    live = False
    dropped = 0
    """Frames let go because the reader was too slow for a live source."""
    skipped = 0
    """Damaged frames, bad rows and bad files."""
    notice: Fault | None = None
    """What its owner should look into, though its frames go on being scored."""
    wanted_from_s = 0.0
    """Frames before this offset are of no use, so a file need not play them at their pace."""

    def __init__(self, spec: FrameSpec) -> None:
        self.spec = spec
        """What the spec leaves open, as for a recording, is filled in by the first frame."""

    @property
    def fault(self) -> str | None:
        """absent, refused, stalled, frozen, dark, silent, bad_data, or None while all is well."""
        return None

    @property
    def fault_detail(self) -> str:
        return ""

    def stand_ins(self, name: str | None, problem: str, offset_s: float) -> list[Frame]:
        """What to give for a picture that cannot be had: nothing, unless each is owed a verdict."""
        if not self.spec.separate:
            return []
        grey = np.broadcast_to(np.uint8(MASK_GREY), (self.spec.height, self.spec.width, 3))
        return [Frame(grey, offset_s, still=True, input=name, problem=problem)]

    def start(self) -> None:  # noqa: B027
        """`open_source` calls this once the source is set up."""

    @abstractmethod
    def read(self, timeout_s: float) -> Frame | None:
        """The next frame, or None if there is none in time. Raises EndOfSource after the last."""

    @abstractmethod
    def close(self) -> None:
        """Returns within a second, whatever the device or network does."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def with_own_rate(spec: FrameSpec, rate_hz: float, channels: tuple[str, ...] = ()) -> FrameSpec:
    """Fills in a spec that has no rate: the source's own, in windows that do not overlap, or row by row."""
    if spec.rate_hz:
        return spec
    if spec.kind == "table" and rate_hz <= FASTEST_HZ:
        spec = replace(spec, quiet_s=math.inf)
    window = max(1, round(rate_hz / 50))
    return replace(spec, rate_hz=rate_hz, window=window, hop=window, channels=spec.channels or channels)
