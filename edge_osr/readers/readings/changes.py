"""Some of a stream's channels, and what they have done since they were last as usual."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from edge_osr.events.findings import Finding
from edge_osr.model.readings.signs import UNSEEN, Signs
from edge_osr.readers.readings.explaining import Cause, Explainer, Moment, Step

APART_ROWS = 64
"""What changes this long after an event began, in other channels, is an event of its own."""
_RETOLD_ROWS, _MOST_CAUSES, _KEPT_STATES = 8, 3, 32
_HOVERING = 0.7


class Marks(NamedTuple):
    """The event rule's thresholds, as the reader needs them."""

    alert_p: float
    alert_score: float
    strange_p: float
    """Below this, an event goes on."""
    strange_score: float
    clear_s: float


@dataclass
class Change:
    thing: int
    channels: np.ndarray
    not_before_s: float = -math.inf
    """The end of the event before, past which none is dated back."""
    stirred_s: float | None = None
    """Its first strange row, which may not have been enough to alert."""
    began_s: float | None = None
    strange_s: float = -math.inf
    normal_since_s: float | None = None
    rows: int = 0
    """Strange ones, since it began to alert."""
    causes: list[Cause] = field(default_factory=list)
    since_s: float = 0.0
    step: Step | None = None
    first_sign: tuple[int, int] | None = None
    """The sign and channel that raised it."""
    has_seen_calm: bool = False
    """Since it was last given channels. Until then a stir is still that of the event which they came from."""
    states: deque[np.ndarray] = field(default_factory=lambda: deque(maxlen=_KEPT_STATES))

    def __post_init__(self) -> None:
        self.tally = np.zeros(len(self.channels))
        """For each channel, the rows in which it was strange, each weighed by its share of the score."""
        self._noisy_rows = np.zeros(len(self.channels), int)
        self._scores: list[float] = []
        self._strange_row = np.full(len(self.channels), -APART_ROWS)

    def as_its_own(self, excess: np.ndarray, signs: Signs, marks: Marks) -> np.ndarray:
        """Without the signs in which the channels of an earlier event would show."""
        self.has_seen_calm |= bool(excess[signs.is_crowd].max(initial=UNSEEN) < marks.strange_score)
        return np.where((signs.is_own | (signs.is_crowd & self.has_seen_calm))[:, None], excess, UNSEEN)

    def lasts(self, state: np.ndarray, excess: np.ndarray, offset_s: float, marks: Marks) -> bool:
        """Whether what raised it is still there. Else a sign that hovers at the mark would alert again and again."""
        if self.first_sign and excess[self.first_sign] > marks.alert_score - _HOVERING:
            return True
        return bool(self.step and self.step.lasts(state, offset_s))

    def is_over(self, offset_s: float, marks: Marks) -> bool:
        """Call it for each row that is not strange."""
        self.normal_since_s = offset_s if self.normal_since_s is None else self.normal_since_s
        return offset_s - self.normal_since_s >= marks.clear_s - 1e-6

    def release_idle(self, moment: Moment) -> np.ndarray:
        """Gives up the channels that have had no part in it for long, so that a change in them is news."""
        idle: np.ndarray = (
            self.channels & (self.rows - self._strange_row > APART_ROWS) & (self.rows >= APART_ROWS)
        )
        idle[self._strange_row.argmax()] = False
        if self.step and idle[self.step.channel]:
            is_held = self.step.lasts(moment.state, moment.offset_s)
            idle[self.step.channel], self.step = not is_held, self.step if is_held else None
        if self.first_sign and idle[self.first_sign[1]]:
            self.first_sign = None
        self.channels = self.channels & ~idle
        return idle

    def note(self, finding: Finding, moment: Moment, marks: Marks, explainer: Explainer) -> None:
        """Takes a strange row, and gives its finding the account so far."""
        self.stirred_s = moment.offset_s if self.stirred_s is None else self.stirred_s
        self.strange_s, self.normal_since_s = moment.offset_s, None
        self._noisy_rows += explainer.is_noisy(moment)
        if self.began_s is None and finding.p_value >= marks.alert_p:
            return
        by_channel = np.where(self.channels, moment.excess.max(axis=0), -np.inf)
        shares = np.clip(by_channel / max(finding.score, 1e-9), 0, 1)
        is_strange = by_channel >= min(marks.strange_score, finding.score)
        self.tally += shares * is_strange
        # One channel that is far out spoils the relations of all. Only it is then part of the event.
        by_itself = is_strange & (
            moment.excess[explainer.signs.is_own | explainer.signs.is_crowd].max(axis=0)
            >= marks.strange_score
        )
        self._strange_row[by_itself if by_itself.any() else is_strange] = self.rows
        if self.began_s is None:
            self.began_s, self.causes = moment.offset_s, self._causes(moment, by_channel, explainer)
            channel = int(by_channel.argmax())
            self.first_sign = int(moment.excess[:, channel].argmax()), channel
            since_s = explainer.since_s(self.causes[0], moment)
            step = explainer.step(self.causes[0], moment, since_s)
            # A step that is usual for its channel, and alerts only in company, does not keep the event open.
            self.step = step if explainer.is_strange_alone(self.causes[0].channel, moment) else None
            # What came on gradually began no later than it first showed.
            self.since_s = max(since_s if step else min(since_s, self.stirred_s), self.not_before_s)
            if self.causes[0].sign.aspect == "stuck":  # which is known exactly
                self.since_s = since_s
        elif 0 < self.rows <= APART_ROWS and not self.rows % _RETOLD_ROWS:
            self._retell(finding, self._causes(moment, by_channel, explainer))
        self._scores += [finding.score] * (self.rows <= APART_ROWS)
        self.rows += 1
        self.states.append(moment.state.copy())
        finding.text, finding.since_s = self.causes[0].text, self.since_s
        finding.why = tuple(cause.why for cause in self.causes)

    def _retell(self, finding: Finding, causes: list[Cause]) -> None:
        """One row cannot tell noise from a leap, so the first account may change. But not as the change fades."""
        now, before = causes[0], self.causes[0]
        is_leap_back = now.sign.aspect == "jump" and now.sign.way != before.sign.way
        is_other = now.why["change"] != before.why["change"] or now.channel != before.channel
        enough = sum(self._scores) / len(self._scores) / 2 if is_other else max(self._scores)
        if finding.score > enough and not is_leap_back:
            self.causes, finding.revises = causes, True

    def _causes(self, moment: Moment, by_channel: np.ndarray, explainer: Explainer) -> list[Cause]:
        order = np.lexsort((-explainer.moved(moment), -by_channel, -self.tally))[:_MOST_CAUSES].tolist()
        return [
            explainer.cause(channel, moment, self._noisy_rows[channel])
            for channel in order
            if channel == order[0] or self.tally[channel] > self.tally[order[0]] / 2
        ]
