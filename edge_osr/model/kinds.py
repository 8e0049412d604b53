"""What a fixed camera knows of the things that pass it: their looks and, for traffic, its places and its pace.

A thing's vector is the network's description of its cut-out, then its box, then its speed as `Pace` scores it.
Distances between looks are 1 - cosine.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge_osr.model.blobs import place_centres
from edge_osr.model.graph_search import Graph
from edge_osr.model.tail import Tail

LOOK, BOX, PACE = slice(0, -5), slice(-5, -1), -1
_NEIGHBOURS = 16


def unit_looks(vectors: np.ndarray) -> np.ndarray:
    looks = vectors[..., LOOK].astype(np.float32)
    unit: np.ndarray = looks / (np.linalg.norm(looks, axis=-1, keepdims=True) + 1e-12)
    return unit


def box_gaps(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(n, m): how far the edges lie apart on average, which tells of both place and size."""
    gaps: np.ndarray = np.abs(boxes[:, None] - others).mean(axis=2)
    return gaps


class Match(NamedTuple):
    score: float
    """For `Kinds.tail`."""
    label: int
    pace: float
    """What the matching example was taught to be allowed."""


@dataclass(frozen=True)
class Kinds:
    looks: Graph
    labels: np.ndarray
    visits: np.ndarray
    """Looks with the same number show one visit. Lessons have numbers below 0."""
    usual: np.ndarray
    """For each look: the distance from it that scores 0."""
    paces: np.ndarray
    lane_boxes: np.ndarray
    """Where the traffic of `normal` was seen, if there was enough of it to tell."""
    is_traffic: np.ndarray
    tail: Tail
    limit: float
    """The score at which p is the bundle's alpha."""
    lane_weight: float
    vote_width: float

    def match(self, vector: np.ndarray, without_visit: int | None = None) -> Match:
        allowed = None if without_visit is None else lambda point: self.visits[point] != without_visit
        (ids,), (squared,) = self.looks.nearest(unit_looks(vector), _NEIGHBOURS, allowed)
        distances = squared / 2
        scores = distances - self.usual[ids]
        if len(self.lane_boxes):
            scores += (
                self.is_traffic[ids] * self.lane_weight * box_gaps(vector[None, BOX], self.lane_boxes).min()
            )
        # Each visit has one vote, which falls with its distance. A lesson that is the nearest has them all.
        _, firsts = np.unique(self.visits[ids], return_index=True)
        votes = np.bincount(
            self.labels[ids[firsts]], np.exp((distances[0] - distances[firsts]) / self.vote_width)
        )
        is_near = scores <= self.limit
        if is_near.any():
            votes[np.bincount(self.labels[ids[is_near]], minlength=len(votes)) == 0] = 0
        label = self.labels[ids[0]] if is_near[0] and self.visits[ids[0]] < 0 else votes.argmax()
        return Match(float(scores.min()), int(label), float(self.paces[ids[is_near]].max(initial=0)))


@dataclass(frozen=True)
class Pace:
    """How fast the traffic of `normal` moves. What is nearer the camera, and so lower down, seems faster."""

    rows: np.ndarray
    log_speeds: np.ndarray
    """What is usual at those two heights in the picture."""
    tail: Tail
    slowest: float
    """The score of what does not move."""

    def scores(self, speeds: np.ndarray) -> np.ndarray:
        """For a map of speeds: the log of each over what is usual there."""
        usual = np.interp(place_centres(len(speeds)), self.rows, self.log_speeds)
        scores: np.ndarray = np.maximum(np.log(speeds + 1e-9) - usual[:, None], self.slowest)
        return scores


@dataclass(frozen=True)
class Layer:
    """One of the network's last two. As bytes, outside ONNX Runtime, they take a tenth of the memory."""

    weights: np.ndarray
    """int8 (outputs, inputs)."""
    scales: np.ndarray
    biases: np.ndarray

    @classmethod
    def rounded(cls, weights: np.ndarray, biases: np.ndarray) -> "Layer":
        weights = weights.reshape(len(weights), -1)
        scales = np.abs(weights).max(axis=1) / 127 + 1e-12
        return cls(np.rint(weights / scales[:, None]).astype(np.int8), scales, biases)

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        outputs: np.ndarray = np.einsum("ij,j->i", self.weights, inputs) * self.scales + self.biases
        return outputs


@dataclass(frozen=True)
class Namer:
    """The network's own classifier, with its classes gathered under a few everyday names."""

    classifier: Layer
    groups: np.ndarray
    """Each class's index into `names`, or their count."""
    names: list[str]
    sure: float

    def guess(self, vector: np.ndarray) -> str | None:
        logits = self.classifier(vector[LOOK])
        odds = np.exp(logits - logits.max())
        shares = np.bincount(self.groups, odds / odds.sum())[: len(self.names)]
        return self.names[shares.argmax()] if shares.max() >= self.sure else None


@dataclass(frozen=True)
class Sight:
    """All that a scene holds beyond its cells."""

    network: list[np.ndarray]
    """The bytes of the ONNX models that, one after the other, describe a cut-out."""
    side: int
    head: Layer
    namer: Namer
    is_crowded: bool
    is_calm: np.ndarray
    """For each place: whether it held still in the recordings, as leaves and water do not."""
    flagged_score: float
    """The score of cells at which p is the bundle's alpha."""
    kinds: Kinds | None = None
    pace: Pace | None = None

    @property
    def vector_size(self) -> int:
        return len(self.head.biases) + 5

    def look(self, pooled: np.ndarray) -> np.ndarray:
        """From the network's output: the layer before its classifier, which groups things best by kind."""
        values = self.head(pooled)
        look: np.ndarray = values * (values / 6 + 0.5).clip(0, 1)  # hard swish
        return look

    def score(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Things' vectors by their looks alone, on the scale of the cells' scores."""
        if not self.kinds:
            return np.full(len(vectors), self.flagged_score + 1), np.zeros(len(vectors), int)
        scores, labels, _ = np.transpose([self.kinds.match(vector) for vector in vectors])
        return self.flagged_score + scores - self.kinds.limit, labels.astype(int)
