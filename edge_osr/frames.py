"""What a frame is: the contract between sources, extractors and bundles."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Literal, cast

if TYPE_CHECKING:
    import numpy as np

Kind = Literal["picture", "audio", "table", "vector"]
Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as shares of a picture's width and height."""
MASK_GREY = 128
LOOK_S = 0.2
"""Video frames closer than this are not fresh looks at the scene."""


@dataclass(frozen=True)
class FrameSpec:
    """How bytes become frames. A bundle stores it, so that build, score and run agree."""

    kind: Kind
    # Pictures: masks are painted grey, the region is cut out, and that is stretched to this size.
    width: int = 0
    height: int = 0
    roi: Box | None = None
    masks: tuple[Box, ...] = ()
    patch: int = 0
    """Above 0, nothing is stretched: a picture gets at most width x height pixels, in whole squares of this side."""
    separate: bool = False
    """Each picture is an item that is owed a verdict, so one that cannot be had is still a frame."""
    # Audio (mixed to mono) and tables. Window and hop count samples.
    rate_hz: float = 0.0
    window: int = 0
    hop: int = 0
    channels: tuple[str, ...] = ()
    quiet_s: float = 0.0
    """Above 0 for slow readings, which come a row a frame: how long a value is held when no new one comes."""
    # Ready vectors.
    dimensions: int = 0

    @property
    def window_s(self) -> float:
        return self.window / self.rate_hz if self.rate_hz else 0.0


@dataclass(slots=True)
class Frame:
    """One picture, window or vector."""

    data: np.ndarray
    """uint8 RGB (height, width, 3), float32 (samples, channels) or float32 (dimensions,). Always finite,
    but for slow readings: they are float64 (1, channels), with NaN where a channel has no value.
    Only the one frame of a file shorter than a window has fewer samples than the window."""
    offset_s: float
    """From the source's start to the frame's start. It never goes back, whatever the wall clock does."""
    captured_at: float | None = None
    """Wall-clock time of the frame's start in epoch seconds, where the source is live."""
    after_gap: bool = False
    """It does not continue the frame before: data was missing, or the source was opened again."""
    still: bool = False
    """A picture that stands alone, as opposed to one of a video."""
    original: Callable[[], np.ndarray] | None = None
    """Gives the picture in its own proportions (RGB, masks and region applied), for evidence."""
    held: bool = False
    """Slow readings that repeat the last ones, since the sensor has said nothing."""
    clock_s: float | None = None
    """Epoch seconds of the frame's start by the data's own clock, where it has one."""
    input: str | None = None
    """The name of a picture that stands alone: that of its file, or what its trigger called it."""
    problem: str | None = None
    """Why a `separate` picture could not be had. The data is then a grey stand-in."""


class DeferredFrame(Frame):
    """Makes its data when that is first asked for. Most of a camera's frames are never looked at."""

    __slots__ = ("_make",)
    _make: Callable[[], np.ndarray]

    @classmethod
    def of(cls, make: Callable[[], np.ndarray], **others: Any) -> Frame:
        frame = cls(cast("np.ndarray", None), **others)
        frame._make = make
        del frame.data
        return frame

    def __getattr__(self, name: str) -> np.ndarray:
        if name != "data":
            raise AttributeError(name)
        self.data = self._make()
        return self.data

    def __copy__(self) -> Frame:
        others = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        return self.of(lambda: self.data, **others)
