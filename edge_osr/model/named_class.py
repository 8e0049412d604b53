"""The default score: name the nearest class, and then ask that class alone how strange the frame is.

Kernel ridge regression onto one-hot labels sends each class close to one point, as the kernel null space does
(Bodesheim et al. 2013). A frame's place there names its class, so the rest costs the same for any number of them.
"""

from dataclasses import dataclass

import numpy as np

from edge_osr.model.conditioner import Conditioner
from edge_osr.model.rbf_map import RbfMap, variance_log_odds
from edge_osr.model.whitening import Whitening

SIGNS = ("variance", "distance", "doubt")
_ROWS_AT_ONCE = 512


@dataclass(frozen=True)
class KnownClass:
    explaining: RbfMap
    """Its energy is 1 minus the variance of a Gaussian process that saw this class alone."""
    middle: np.ndarray
    places: np.ndarray
    """Where each of its frames lands when it is left out, as a new one would. From `middle`, to keep digits."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "_squares", np.vecdot(self.places, self.places))

    def distance(self, places: np.ndarray, k: int) -> np.ndarray:
        """The mean (n,) to the k nearest."""
        places, k = places - self.middle, min(k, len(self.places))
        squared = -2 * places @ self.places.T
        squared += self.__dict__["_squares"]
        squared.partition(k - 1, axis=1)
        squared = squared[:, :k] + np.vecdot(places, places)[:, None]
        distance: np.ndarray = np.sqrt(np.maximum(squared, 0)).sum(axis=1) / k
        return distance


@dataclass(frozen=True)
class ClassSigns:
    conditioner: Conditioner
    whitening: Whitening | None
    placing: RbfMap | np.ndarray
    """With one class there is no null space, and a random projection (d, places) stands in."""
    second_opinion: RbfMap | None
    """The null space without whitening, which also shrinks some ways in which unknowns differ."""
    far_gain: float
    """Directions hardly differ more once a frame is far out. Past one width without whitening, this adds variance."""
    classes: list[KnownClass]
    labels: np.ndarray
    """Of `classes`. A fit on a part of the data may lack some."""
    k: int

    def __call__(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Signs (n, 3) in the order of SIGNS, and the nearest classes (n,)."""
        if len(vectors) > _ROWS_AT_ONCE:
            parts = map(self, np.array_split(vectors, 1 + len(vectors) // _ROWS_AT_ONCE))
            signs, labels = map(np.concatenate, zip(*parts, strict=True))
            return signs, labels
        signs, points = np.zeros((len(vectors), len(SIGNS))), self.conditioner(vectors)
        votes = np.zeros((len(vectors), 1))
        if self.whitening and self.second_opinion:
            plain, points = self.whitening(points)
            votes, remoteness = self.second_opinion.outputs(plain)
            signs[:, 0], signs[:, 2] = self.far_gain * np.maximum(remoteness - 1, 0), -votes.max(axis=1)
        if isinstance(self.placing, RbfMap):
            places, _ = self.placing.outputs(points)
            nearest = (places + votes).argmax(axis=1)
        else:
            places, nearest = points @ self.placing, np.zeros(len(points), np.intp)
        for index in set(nearest.tolist()):
            own, rows = self.classes[index], nearest == index
            signs[rows, 0] += variance_log_odds(own.explaining.log_energy(points[rows]))
            signs[rows, 1] = np.log(own.distance(places[rows], self.k) + 1e-3)
        return signs, self.labels[nearest]


@dataclass(frozen=True)
class SignSum:
    """Adds the signs. In the upper tail, a score that is higher by 1 is e times as rare."""

    weights: np.ndarray
    offsets: np.ndarray
    """(classes,). A class whose frames vary more is allowed more."""
    bend: float

    def __call__(self, signs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        scores = signs @ self.weights - self.offsets[labels]
        bent: np.ndarray = scores + self.bend * np.maximum(scores, 0) ** 2
        return bent


@dataclass(frozen=True)
class NamedClassScorer:
    signs: ClassSigns
    total: SignSum

    @property
    def conditioner(self) -> Conditioner:
        return self.signs.conditioner

    def score(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        signs, labels = self.signs(vectors)
        return self.total(signs, labels), labels
