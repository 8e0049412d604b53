"""Whether two events of a fixed camera show the same thing."""

import numpy as np

from edge_osr.model.kinds import unit_looks
from edge_osr.model.scene import SceneScorer
from edge_osr.readers.likeness import Look

SAME_THING = 0.3
"""Looks of one person, or of one car, mostly lie closer than this, and those of two lie further apart."""
UNRELATED = 0.6
"""Looks of two people, or of two cars, mostly lie closer than this. A person and a car lie further apart."""
_SAME_VISITOR = 0.1
"""For the mean looks of two visits, which lie closer than single ones. Two men in black lay at 0.13."""
_FRAMES_OF_A_LOOK, _REACH_OF_CELLS = 8, 0.5


def look_in_scene(scene: SceneScorer, vectors: np.ndarray) -> Look:
    if vectors.shape[1] != scene.views[0].size:
        return Look(_unit(unit_looks(vectors).mean(axis=0)), (2 * _SAME_VISITOR) ** 0.5)
    # What the cells that stand out look like, wherever in the picture they are.
    total = np.zeros(len(scene.metric.whitening))
    for vector in vectors[:: 1 + len(vectors) // _FRAMES_OF_A_LOOK]:
        cells = scene.metric.cells(vector)
        energies, _ = scene.background_energies(cells)
        odd = energies >= energies.max() / 4
        total += energies[odd] @ (cells[odd] - cells.mean(axis=0))
    return Look(_unit(total @ scene.metric.whitening), _REACH_OF_CELLS)


def _unit(centre: np.ndarray) -> np.ndarray:
    return (centre / (np.linalg.norm(centre) + 1e-12)).astype(np.float32)
