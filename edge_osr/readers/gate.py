"""The change gate: skips the extractor on pictures that match the last one scored."""

import numpy as np

from edge_osr.events.findings import Reading
from edge_osr.frames import Frame
from edge_osr.model.outline import block_means

_SMALLEST_CHANGE = 0.05
"""Of the picture's mean brightness, in any one block. An object of 0.5% fills a dozen blocks."""
_LONGEST_SKIP_S = 1.0
FOLLOWING_S = 0.4
"""What has been in view for a moment needs only following, at this step."""
_EARLY = 0.9
"""A camera's frames do not come quite on time."""


class ChangeGate:
    def __init__(self, is_on: bool) -> None:
        self._is_on = is_on
        self._reading: Reading | None = None
        self._small = np.zeros(0)
        self._scored_at_s = self._compared_at_s = self._tolerance = 0.0

    def reset(self) -> None:
        self._reading = None

    def repeat(self, frame: Frame, step_s: float) -> Reading | None:
        """The last reading if it will do for this picture. Otherwise score it, and `keep` the result.

        Pictures are compared only every `step_s`.
        """
        if not self._is_on or frame.still:
            return None
        waited_s = frame.offset_s - self._scored_at_s
        is_recent = self._reading and not frame.after_gap and waited_s < _LONGEST_SKIP_S
        if is_recent and frame.offset_s - self._compared_at_s < step_s * _EARLY:
            return self._reading
        small, self._compared_at_s = block_means(frame.data), frame.offset_s
        if is_recent and np.abs(small - self._small).max(initial=0) <= self._tolerance:
            return self._reading
        self._reading, self._small, self._scored_at_s = None, small, frame.offset_s
        self._tolerance = _SMALLEST_CHANGE * (float(small.mean()) + 8)
        return None

    def keep(self, reading: Reading, teaches: bool = False) -> None:
        self._reading = Reading(reading.findings, scored=False, fault=reading.fault, teaches=teaches)
