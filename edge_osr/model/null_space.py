"""How `auto` scores in bundles of format 1: four signs from one regularised kernel null space.

Nothing fits this any more. Its numbers belong to those bundles, and must never change.
"""

from dataclasses import dataclass

import numpy as np

from edge_osr.model.conditioner import Conditioner
from edge_osr.model.graph_search import GraphSearch
from edge_osr.model.rbf_map import RbfMap, variance_log_odds


@dataclass(frozen=True)
class KernelMap(RbfMap):
    """The readout's first rows give the null space. The squares of the last m add up to what is explained."""

    sketch: np.ndarray | None
    """With one class there is no null space: neighbours are sought in this random projection."""

    def __call__(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Places (n, classes or sketch size) of conditioned points, and the log of the share explained (n,)."""
        shares, log_largest = self.kernel(points)
        places, explaining = np.hsplit(shares @ self.readout.T, [-len(self.landmarks)])
        places = (
            places * np.exp(np.maximum(log_largest, -30)) if self.sketch is None else points @ self.sketch
        )
        return places, np.log(np.vecdot(explaining, explaining)) + 2 * log_largest[:, 0]


@dataclass(frozen=True)
class Blend:
    weights: np.ndarray
    class_scales: np.ndarray
    """(classes, 4): centre, spread, the knee at which the class's own tail starts, and the slope past it."""

    def __call__(self, signs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        centre, spread, knee, slope = self.class_scales[labels].T
        scores = (signs @ self.weights - centre) / spread
        evened: np.ndarray = np.minimum(scores, knee) + slope * np.maximum(scores - knee, 0)
        return evened


@dataclass(frozen=True)
class NullSpaceScorer:
    conditioner: Conditioner
    kernel_map: KernelMap
    references: GraphSearch
    blend: Blend

    def score(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        places, log_explained = self.kernel_map(self.conditioner(vectors))
        ratios, _, distances = self.references.ratios(places)
        labels = places.argmax(axis=1) if self.kernel_map.sketch is None else np.zeros(len(places), np.intp)
        signs = (variance_log_odds(log_explained), -places.max(axis=1), np.log(distances + 1e-3), ratios)
        return self.blend(np.column_stack(signs), labels), labels
