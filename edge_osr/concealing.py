"""Keeps what a source's `roi` and `masks` leave out from every picture that people get to see.

Not every reader has them applied where it is decoded: a fixed camera's bundle needs the picture whole.
"""

import math
from collections.abc import Sequence
from copy import copy

import numpy as np

from edge_osr.frames import MASK_GREY, Box, Frame, FrameSpec


def within(box: Box, roi: Box | None) -> Box:
    """A box of the whole picture, as shares of the part that `roi` cuts out."""
    left, top, right, bottom = roi or (0, 0, 1, 1)
    starts, sizes = np.array([left, top] * 2), np.array([right - left, bottom - top] * 2)
    return tuple(((box - starts) / sizes).clip(0, 1).tolist())


def of_whole(box: Box, roi: Box | None) -> Box:
    """The reverse of `within`."""
    left, top, right, bottom = roi or (0, 0, 1, 1)
    width, height = right - left, bottom - top
    return left + box[0] * width, top + box[1] * height, left + box[2] * width, top + box[3] * height


def _conceal(picture: np.ndarray, cut_to: Box | None, roi: Box | None, masks: Sequence[Box]) -> np.ndarray:
    """A copy of an RGB picture, grey wherever it is not watched."""
    hidden = [within(mask, cut_to) for mask in masks]
    if roi:
        left, top, right, bottom = within(roi, cut_to)
        hidden += [(0, 0, left, 1), (right, 0, 1, 1), (0, 0, 1, top), (0, bottom, 1, 1)]
    picture = picture.copy()
    height, width = picture.shape[:2]
    for left, top, right, bottom in hidden:
        rows = slice(math.floor(top * height), math.ceil(bottom * height))
        picture[rows, math.floor(left * width) : math.ceil(right * width)] = MASK_GREY
    return picture


def concealed(frame: Frame, spec: FrameSpec, roi: Box | None, masks: Sequence[Box]) -> Frame:
    """Of a frame that was cut by `spec`. It costs nothing until someone asks for the picture."""
    if not (roi or masks) or spec.kind != "picture":
        return frame
    original, shown = frame.original or (lambda: frame.data), copy(frame)
    shown.original = lambda: _conceal(original(), spec.roi, roi, masks)
    return shown
