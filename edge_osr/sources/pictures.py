"""The one way from pixels of any size to a frame: masks, region and scaling."""

import math
import threading
from functools import partial
from typing import Any

import numpy as np
from av import VideoFrame
from av.video.reformatter import ColorRange, Interpolation, VideoReformatter

from edge_osr.errors import EdgeOsrError
from edge_osr.frames import MASK_GREY, Box, DeferredFrame, Frame, FrameSpec

MAX_PIXELS = 64_000_000
# Without these, swscale halves the colour resolution on its way through YUV, and rounds down.
_FULL_COLOUR = Interpolation.FULL_CHR_H_INT | Interpolation.FULL_CHR_H_INP | Interpolation.ACCURATE_RND
_SHRINK = int(Interpolation.BILINEAR | _FULL_COLOUR)  # swscale widens the filter as it shrinks
_ENLARGE = int(Interpolation.BICUBIC | _FULL_COLOUR)
_QUICK = int(Interpolation.BILINEAR)
"""For a picture at its own size: over ten times as fast, and darker by less than one level."""
_PLANAR = {f"yuv{full}{chroma}p" for full in ("", "j") for chroma in (420, 422, 444)}
_LIMITED_GREY, _NO_COLOUR = round(16 + MASK_GREY * 219 / 255), 128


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
        partial(_fitted, decoded, spec),
        offset_s=offset_s,
        original=lambda: _region(_upright(decoded, _QUICK), spec),
    )


def _fitted(decoded: VideoFrame, spec: FrameSpec) -> np.ndarray:
    turns, is_cut = _quarter_turns(decoded), bool(spec.roi or spec.masks)
    if not spec.width or (is_cut and (turns or decoded.format.name not in _PLANAR)):
        return fit_picture(_upright(decoded, _SHRINK), spec)
    if is_cut:
        decoded = _region_of_planes(decoded, spec)
    order = -1 if turns % 2 else 1
    width, height = (decoded.width, decoded.height)[::order]
    data = _scale(decoded, *_fitted_size(width, height, spec)[::order])
    return np.ascontiguousarray(np.rot90(data, turns)) if turns else data


def _quarter_turns(decoded: VideoFrame) -> int:
    """Anticlockwise, as the display matrix asks."""
    return round(decoded.rotation / 90) % 4


def _upright(decoded: VideoFrame, flags: int) -> np.ndarray:
    rgb = _reformatters.converting.reformat(decoded, format="rgb24", interpolation=flags, threads=1)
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


def _region_of_planes(decoded: VideoFrame, spec: FrameSpec) -> VideoFrame:
    """Like `_region`, without the way through RGB, which for a large picture costs many times its decoding."""
    wholes = [_plane_pixels(plane) for plane in decoded.planes]
    rows, columns = touched_pixels(spec.roi or (0, 0, 1, 1), wholes[0])
    region = VideoFrame(columns.stop - columns.start, rows.stop - rows.start, decoded.format.name)
    region.colorspace, region.color_range = decoded.colorspace, decoded.color_range
    is_full = decoded.color_range == ColorRange.JPEG or "j" in decoded.format.name
    greys = MASK_GREY if is_full else _LIMITED_GREY, _NO_COLOUR, _NO_COLOUR
    for whole, plane, grey in zip(wholes, region.planes, greys, strict=True):
        masked = whole.copy() if spec.masks else whole
        for mask in spec.masks:
            masked[touched_pixels(mask, masked)] = grey
        top, left = rows.start * len(whole) // decoded.height, columns.start * whole.shape[1] // decoded.width
        _plane_pixels(plane)[:] = masked[top : top + plane.height, left : left + plane.width]
    return region


def _plane_pixels(plane: Any) -> np.ndarray:
    return np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width]


def touched_pixels(box: Box, rgb: np.ndarray) -> tuple[slice, slice]:
    """Every pixel that the box touches, and at least one."""

    def span(start: float, end: float, length: int) -> slice:
        first = min(max(math.floor(start * length + 1e-6), 0), length - 1)
        return slice(first, max(math.ceil(end * length - 1e-6), first + 1))

    left, top, right, bottom = box
    return span(top, bottom, rgb.shape[0]), span(left, right, rgb.shape[1])
