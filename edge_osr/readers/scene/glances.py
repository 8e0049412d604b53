"""When a thing is worth another look, and which of the earlier looks still speak for it."""

import numpy as np
from PIL import Image

from edge_osr.model.blobs import area
from edge_osr.model.kinds import BOX, unit_looks
from edge_osr.readers.scene.likeness import UNRELATED
from edge_osr.readers.scene.tracks import AT_REST_S, Glance, Track

GLANCES_KEPT = 4
_SOONEST_S, _LATEST_S, _LATEST_AT_REST_S = 0.4, 4.0, 60.0
_OTHER_SIZE = 1.6
_OTHER_THING = 2.0
"""In a crowd a track passes from one thing to the next, or to a group. A box this many times the size shows that."""
_SWALLOWED = 6.0
"""What has merged into something this many times its size no longer speaks for it."""


def wants_glance(track: Track, is_crowded: bool) -> bool:
    if not track.glances:
        return True
    last, size = track.glances[-1], area(track.blob.box)
    waited_s, growth = track.seen_s - last.offset_s + 1e-6, size / area(last.vector[BOX])
    is_leaving = track.blob.is_cut_off and growth < 1 / 1.1 and track.rest_s < AT_REST_S
    is_mixed = track.is_mixed and not (is_crowded and growth >= _SWALLOWED)
    if waited_s < _SOONEST_S or is_mixed or is_leaving:
        return False
    if not 1 / _OTHER_SIZE < track.clarity / last.clarity < _OTHER_SIZE:
        return True
    latest_s = _LATEST_S if track.rest_s < AT_REST_S else _LATEST_AT_REST_S
    return waited_s >= min(max(2 * _SOONEST_S, track.age_s / 2), latest_s)


def add_glance(track: Track, glance: Glance, is_crowded: bool) -> None:
    earlier = track.glances[1 - GLANCES_KEPT :]
    if is_crowded and earlier:
        earlier = [each for each in earlier if _show_one_thing(each.vector, glance.vector)]
        if not earlier:
            track.born_s = glance.offset_s
    track.glances = [*earlier, glance]


def _show_one_thing(one: np.ndarray, other: np.ndarray) -> bool:
    is_alike = 1 - unit_looks(one) @ unit_looks(other) < UNRELATED
    return bool(is_alike and 1 / _OTHER_THING < area(one[BOX]) / area(other[BOX]) < _OTHER_THING)


def cut_out(pixels: np.ndarray, box: np.ndarray, side: int) -> np.ndarray:
    height, width = pixels.shape[:2]
    left, top = (box[:2] * [width, height]).astype(int).clip(0, [width - 1, height - 1])
    right, bottom = np.ceil(box[2:] * [width, height]).astype(int)
    part = Image.fromarray(pixels[top:bottom, left:right])
    return np.asarray(part.resize((side, side), Image.Resampling.BICUBIC, reducing_gap=2))
