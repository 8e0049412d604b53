"""Takes whatever passes out of a fixed camera's pictures, so that even a busy view can be learned empty."""

import numpy as np

from edge_osr.model.blobs import widened
from edge_osr.model.changes import outside
from edge_osr.model.outline import block_means

_SAME_LIGHT = 6.0
"""Grey levels: the median difference of two pictures in one light, once their exposures agree."""
_FEWEST_OF_A_LIGHT = 4
"""Fewer are more likely something large going by."""
_PASSING, _RESTLESS = 8.0, 4.0
"""A block shows something if it lies so many grey levels outside the range of the view's blocks around it, which
swaying and shake stay within. Where it always lies outside, as on water, this many times as far is added."""
_MARGIN = 2  # blocks
_MOST_IN_A_MEDIAN = 48


def _gain(blocks: np.ndarray, view: np.ndarray) -> np.ndarray:
    gain: np.ndarray = np.median((blocks + 8) / (view + 8), axis=(0, 1))
    return gain


def _exposed_as(blocks: np.ndarray, view: np.ndarray) -> np.ndarray:
    exposed: np.ndarray = (blocks + 8) / _gain(blocks, view) - 8
    return exposed


def _lights(blocks: list[np.ndarray]) -> list[list[int]]:
    lights: list[list[int]] = []
    for index, each in enumerate(blocks):
        firsts = (blocks[light[0]][::3, ::3] for light in lights)
        changes = [np.median(np.abs(_exposed_as(each[::3, ::3], first) - first)) for first in firsts]
        if changes and min(changes) < _SAME_LIGHT:
            lights[int(np.argmin(changes))].append(index)
        else:
            lights.append([index])
    return lights


def empty(pictures: list[np.ndarray], is_normal: np.ndarray) -> np.ndarray:
    """Replaces those that show the view by emptied ones, and gives their rising indices.

    Pictures of other classes count only in a light that `normal` lacks.
    """
    blocks, emptied = [block_means(picture) for picture in pictures], []
    lights = _lights(blocks)
    most = max(map(len, lights))
    for light in lights:
        if len(light) < min(_FEWEST_OF_A_LIGHT, most):
            continue
        light = [index for index in light if is_normal[index]] or light
        some = light[:: 1 + len(light) // _MOST_IN_A_MEDIAN]
        view = np.median([pictures[index] for index in some], axis=0, overwrite_input=True).astype(np.uint8)
        view_blocks = block_means(view)
        differences = np.array(
            [outside(_exposed_as(blocks[each], view_blocks), view_blocks) for each in light]
        )
        usual = np.quantile(differences, 0.1, axis=0)  # A path may be covered most of the time.
        for index, difference in zip(light, differences, strict=True):
            passing = widened(difference > _PASSING + _RESTLESS * usual, _MARGIN)
            covered = np.kron(passing, np.ones((len(view) // len(passing),) * 2, bool))
            filling = (view[covered] + 8.0) * _gain(blocks[index], view_blocks) - 7.5
            pictures[index] = pictures[index].copy()
            pictures[index][covered] = filling.clip(0, 255)
        emptied += light
    return np.sort(emptied)
