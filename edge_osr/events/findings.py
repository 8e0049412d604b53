"""What a reader says of a frame: the contract between readers and the event rule."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from edge_osr.faults import Fault
from edge_osr.frames import Box

if TYPE_CHECKING:
    import numpy as np

Why = tuple[dict[str, Any], ...]
"""What changed, strongest first."""


@dataclass(slots=True)
class Finding:
    """One thing in one frame."""

    label: str
    """The nearest known class."""
    score: float
    p_value: float
    vector: np.ndarray
    """As the extractor gave it: what a lesson needs."""
    thing: int = 0
    """Findings with the same number show the same thing, and belong to one event."""
    region: Box | None = None
    text: str = ""
    """One sentence, fit for a phone."""
    why: Why = ()
    since_s: float | None = None
    """The offset at which the change began, where that is not the frame's own."""
    heat: np.ndarray | None = None
    """(rows, columns) over the whole frame, from 0 where it is as usual to 1 where it is strangest."""
    revises: bool = False
    """Its `text` and `why` tell the whole event so far, and replace those of stranger findings before it."""
    settled: bool = False
    """It has come to stay, and the reader takes it as normal from now on."""
    clarity: float = 0.0
    """How well the frame shows it. An event keeps its clearest frame, and among equals the strangest."""

    @property
    def rank(self) -> tuple[float, float]:
        """Lower is stranger. Far out, p-values tie at 0."""
        return self.p_value, -self.score


class Note(NamedTuple):
    """News that is no alert. It is published under its own name."""

    name: str
    fields: dict[str, Any]


class Reading(NamedTuple):
    findings: Sequence[Finding]
    """At least one: with nothing in view, that of the view."""
    scored: bool = True
    """False where the findings are those of an earlier frame, which this one matches."""
    notes: Sequence[Note] = ()
    fault: Fault | None = None
    """Frames come, but they cannot be judged."""
    teaches: bool = False
    """Although the frame was not scored, a lesson from its event should hold it."""

    @property
    def strangest(self) -> Finding:
        return self.findings[0] if len(self.findings) == 1 else min(self.findings, key=lambda each: each.rank)
