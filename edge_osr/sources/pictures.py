"""The one way from pixels of any size to a frame: masks, region and scaling."""

import math
import threading
from functools import partial

import numpy as np
from av import VideoFrame
from av.video.reformatter import Interpolation, VideoReformatter

from edge_osr.errors import EdgeOsrError
from edge_osr.frames import MASK_GREY, Box, DeferredFrame, Frame, FrameSpec

MAX_PIXELS = 64_000_000
# Without these, swscale halves the colour resolution on its way through YUV, and rounds down.
_FULL_COLOUR = Interpolation.FULL_CHR_H_INT | Interpolation.FULL_CHR_H_INP | Interpolation.ACCURATE_RND
_SHRINK = int(Interpolation.BILINEAR | _FULL_COLOUR)  # swscale widens the filter as it shrinks
_ENLARGE = int(Interpolation.BICUBIC | _FULL_COLOUR)


class _Reformatters(threading.local):
    """Setting one up costs more than using it, and it serves one thread at a time."""

    def __init__(self) -> None:
        self.scaling = VideoReformatter()
        self.converting = VideoReformatter()


_reformatters = _Reformatters()


def fit_picture(rgb: np.ndarray, spec: FrameSpec) -> np.ndarray:
    """uint8 RGB (height, width, 3) of any size at the spec's size, with masks and region applied.

    A spec without a size keeps the picture's own.
    """
    if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3 or not rgb.size:
        raise EdgeOsrError(
            f"A picture is {rgb.dtype} of shape {rgb.shape}. Give uint8 RGB of shape (height, width, 3)."
        )
    region = np.ascontiguousarray(_region(rgb, spec))
    own = region.shape[1], region.shape[0]
    if not spec.width or (size := _fitted_size(*own, spec)) == own:
        return region
    return _scale(VideoFrame.from_ndarray(region, format="rgb24"), *size)


def _fitted_size(width: int, height: int, spec: FrameSpec) -> tuple[int, int]:
    if not spec.patch:
        return spec.width, spec.height
    patches = spec.width * spec.height // spec.patch**2
    short = max(1, round(math.sqrt(patches * min(width, height) / max(width, height))))
    sides = short * spec.patch, patches // short * spec.patch
    return sides if width <= height else sides[::-1]


def still_frame(rgb: np.ndarray, spec: FrameSpec) -> Frame:
    return Frame(fit_picture(rgb, spec), 0.0, still=True, original=partial(_region, rgb, spec))


def video_frame(decoded: VideoFrame, spec: FrameSpec, offset_s: float) -> Frame:
    return DeferredFrame.of(
        partial(_fitted, decoded, spec), offset_s=offset_s, original=lambda: _region(_upright(decoded), spec)
    )


def _fitted(decoded: VideoFrame, spec: FrameSpec) -> np.ndarray:
    if spec.roi or spec.masks or not spec.width:
        return fit_picture(_upright(decoded), spec)
    turns = _quarter_turns(decoded)
    order = -1 if turns % 2 else 1
    width, height = (decoded.width, decoded.height)[::order]
    data = _scale(decoded, *_fitted_size(width, height, spec)[::order])
    return np.ascontiguousarray(np.rot90(data, turns)) if turns else data


def _quarter_turns(decoded: VideoFrame) -> int:
    """Anticlockwise, as the display matrix asks."""
    return round(decoded.rotation / 90) % 4


def _upright(decoded: VideoFrame) -> np.ndarray:
    rgb = _reformatters.converting.reformat(decoded, format="rgb24", interpolation=_SHRINK, threads=1)
    return np.ascontiguousarray(np.rot90(rgb.to_ndarray(), _quarter_turns(decoded)))


def _scale(picture: VideoFrame, width: int, height: int) -> np.ndarray:
    flags = _ENLARGE if picture.width * picture.height < width * height else _SHRINK
    scaled = _reformatters.scaling.reformat(picture, width, height, "rgb24", interpolation=flags, threads=1)
    return np.ascontiguousarray(scaled.to_ndarray())


def _region(rgb: np.ndarray, spec: FrameSpec) -> np.ndarray:
    if spec.masks:
        rgb = rgb.copy()
        for mask in spec.masks:
            rgb[touched_pixels(mask, rgb)] = MASK_GREY
    return np.ascontiguousarray(rgb[touched_pixels(spec.roi, rgb)]) if spec.roi else rgb


def touched_pixels(box: Box, rgb: np.ndarray) -> tuple[slice, slice]:
    """Every pixel that the box touches, and at least one."""

    def span(start: float, end: float, length: int) -> slice:
        first = min(max(math.floor(start * length + 1e-6), 0), length - 1)
        return slice(first, max(math.ceil(end * length - 1e-6), first + 1))

    left, top, right, bottom = box
    return span(top, bottom, rgb.shape[0]), span(left, right, rgb.shape[1])
