"""Says which channels changed, how, and since when."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from edge_osr.bundle.verdict import spoken_time
from edge_osr.model.readings.memory import AGE, HOUR, NOISES, STILL_S
from edge_osr.model.readings.signs import JOINT, Sign, moves, scaled_means
from edge_osr.model.readings.usual import Usual

_FAR = 0.5
"""Past the usual range by this share of it, a value is high or low whatever else it is."""
_AS_GOOD = 0.5
"""A plainer account is preferred if its sign has this share of the strongest one's excess."""
_NOISY_ROWS = 6
_STEP_NOISES = 6


class Moment(NamedTuple):
    state: np.ndarray
    excess: np.ndarray
    """(signs, channels)"""
    offsets_s: np.ndarray
    rows: np.ndarray
    """(n, channels): the latest values, up to this moment's."""

    @property
    def offset_s(self) -> float:
        return float(self.offsets_s[-1])


class Cause(NamedTuple):
    channel: int
    sign: Sign
    why: dict[str, Any]
    text: str


class Step(NamedTuple):
    """A channel that leapt to a new level. It soon stops being a jump, but the change is not over."""

    channel: int
    way: int
    part_way: float
    until_s: float

    def lasts(self, state: np.ndarray, offset_s: float) -> bool:
        return offset_s < self.until_s and bool(self.way * (state[0, self.channel] - self.part_way) > 0)


class Explainer:
    def __init__(self, usual: Usual, names: Sequence[str]) -> None:
        self._usual, self._names = usual, names
        self.signs, self._channels = usual.signs, usual.signs.channels
        self._is_noise = [sign.aspect == "noise" for sign in usual.signs.names]
        self._is_joint = np.array([sign.aspect in JOINT for sign in usual.signs.names])

    def is_strange_alone(self, channel: int, moment: Moment) -> bool:
        return bool(moment.excess[~self._is_joint, channel].max() > 0)

    def moved(self, moment: Moment) -> np.ndarray:
        """For each channel, how far it has just moved, against its usual moves."""
        moved = moves(scaled_means(moment.state[None], self._channels))[0] / self.signs.usual_moves
        furthest: np.ndarray = np.abs(moved).max(axis=0)
        return furthest

    def is_noisy(self, moment: Moment) -> np.ndarray:
        noisy: np.ndarray = moment.excess[self._is_noise].max(axis=0, initial=0) > 0
        return noisy

    def cause(self, channel: int, moment: Moment, noisy_rows: int) -> Cause:
        """`noisy_rows` is how long its noise has been past the usual."""
        state, own = moment.state, moment.state[:, channel]
        sign = self._telling_sign(channel, own, moment.excess[:, channel], noisy_rows)
        centre, spread = self._channels.centre[channel], self._channels.spread[channel]
        name = self._names[channel]
        value, usual, change = (
            own[0],
            self._channels.usual_range[:, channel],
            "high" if sign.way > 0 else "low",
        )
        form = "{name} is {value}, usually {usual}."
        scale = int(np.searchsorted(self._channels.spans, sign.span))
        if sign.aspect == "stuck":
            change, still = "stuck", spoken_time(own[STILL_S])
            form = (
                f"{{name}} has stayed at {{value}} for {still}."
                if own[AGE] > 0
                else f"{{name}} has had no value for {still}."
            )
        elif sign.aspect == "noise":
            change, value = "noisy", own[NOISES][scale - 1]
            usual = np.array([0, self._top(sign, channel) * spread])
            form = "{name} jumps by about {value} from one reading to the next, usually {usual}."
        elif sign.aspect == "time" and self.signs.hours is not None:
            middle, half = self.signs.hours[:, int(own[HOUR]), channel]
            change, usual = "unusual_time", centre + spread * (middle + np.array([-half, half]))
            form = "{name} is {value}, at this time usually {usual}."
        elif sign.aspect == "relation":
            unexplained = self.signs.unexplained((state[0] - self._channels.centre) / self._channels.spread)[
                channel
            ]
            tops = [way * self._top(Sign("relation", 1, way), channel) for way in (-1, 1)]
            change, usual = "relation", value + spread * (np.array(tops) - unexplained)
            usual = usual if self._channels.usual_range[0, channel] < 0 else np.maximum(usual, 0)
            form = "{name} is {value}, where the other readings suggest {usual}."
        elif sign.aspect == "jump" and usual[0] <= value <= usual[1]:
            before = own[min(scale + 3, 5)]
            usual = before + own[NOISES][-1] * np.array([-1, 1])
            form = f"{{name}} has {'risen' if sign.way > 0 else 'fallen'} to {{value}}, from {{usual}}."
        elif scale and usual[0] <= value <= usual[1]:
            tops = [way * self._top(Sign("level", sign.span, way), channel) for way in (-1, 1)]
            value, usual = own[scale], centre + spread * np.array(tops)
            form = "{name} averages {value}, usually {usual}."
        # Two digits of what the channel usually does, or three where the value would look like a bound.
        decimals = 1 - math.floor(math.log10(max(min(spread, np.ptp(usual) or spread), spread / 10) * 4))
        decimals += bool(
            np.abs(value - usual).min() < 10.0 ** -max(decimals, 0) and np.ptp(usual) and value not in usual
        )
        value, low, high = (round(float(number), max(decimals, 0)) + 0.0 for number in (value, *usual))
        decimals *= not all(number.is_integer() for number in (value, low, high))
        why = {
            "channel": name,
            "change": change,
            "value": value if own[AGE] > 0 else None,
            "usual": [low, high],
        }
        low_text, high_text, value_text = (f"{number:,.{max(decimals, 0)}f}" for number in (low, high, value))
        text = form.format(
            name=f"{name}'s rise in an hour" if self._channels.is_counter[channel] else name,
            value=value_text,
            usual=low_text if low == high else f"{low_text} to {high_text}",
        )
        return Cause(channel, sign, why, text)

    def since_s(self, cause: Cause, moment: Moment) -> float:
        """The most likely start of a step, in the latest rows."""
        sign, channel, (state, _, offsets_s, rows) = cause.sign, cause.channel, moment
        if sign.aspect == "stuck":
            return float(offsets_s[-1] - state[STILL_S, channel])
        strongest = self.signs.names[moment.excess[:, channel].argmax()]
        rows = rows[-max(16, 4 * sign.span, 4 * strongest.span) :]
        series = rows[:, channel]
        if sign.aspect == "relation":
            series = self.signs.unexplained((rows - self._channels.centre) / self._channels.spread)[
                :, channel
            ]
        elif sign.aspect == "noise":
            series = np.abs(np.diff(series, prepend=series[0]))
        after = np.arange(1, len(series))
        rises = (
            sign.way * (series[::-1] - series.mean()).cumsum()[:-1] / np.sqrt(after * (len(series) - after))
        )
        return float(offsets_s[-1 - rises.argmax()] if len(rises) else offsets_s[-1])

    def step(self, cause: Cause, moment: Moment, since_s: float) -> Step | None:
        """None unless most of the change came between two rows, and it stands well out of the noise."""
        offsets_s, rows = moment.offsets_s, moment.rows
        at, series, way = int(np.searchsorted(offsets_s, since_s)), rows[:, cause.channel], cause.sign.way
        if cause.sign.aspect not in ("level", "jump", "time") or at < 4:
            return None
        before = series[max(0, at - 16) : at]
        size, noise = way * (series[at:].mean() - before.mean()), before.std()
        if size <= _STEP_NOISES * noise or way * (series[at] - series[at - 1]) < size / 2:
            return None
        lasts_s = float(self._channels.spans[-1] * np.median(np.diff(offsets_s)))
        return Step(cause.channel, way, before.mean() + way * size / 3, since_s + lasts_s)

    def _telling_sign(self, channel: int, own: np.ndarray, excess: np.ndarray, noisy_rows: int) -> Sign:
        """One change shows in several signs. The plainest that accounts for it is told."""
        best: dict[str, tuple[float, Sign]] = {}
        for sign, past in zip(self.signs.names, excess.tolist(), strict=True):
            if sign.aspect not in JOINT and (sign.aspect not in best or past > best[sign.aspect][0]):
                best[sign.aspect] = past, sign
        low, high = self._channels.usual_range[:, channel]
        # A step is one big jump too. Noise leaves the level where it was, or keeps on while the channel drifts.
        keeps_on = own[NOISES][0] > own[NOISES][1] / 2 and abs(own[1] - own[2]) < own[NOISES][1]
        has_stayed = abs(own[2] - own[4]) < own[NOISES][1]
        if noisy_rows >= _NOISY_ROWS and (has_stayed or (keeps_on and best["noise"][0] > 0)):
            return best["noise"][1]
        if abs(own[0] - (low + high) / 2) > (0.5 + _FAR) * (high - low) and best["stuck"][0] < excess.max():
            return Sign("level", 1, 1 if own[0] > high else -1)
        enough = _AS_GOOD * max(past for past, _ in best.values())
        for aspect in ("stuck", "level", "time", "relation", "jump"):
            if aspect in best and best[aspect][0] > max(min(enough, 1), _AS_GOOD**2 * excess.max(), 0):
                return best[aspect][1]
        return Sign("jump", 1, 1 if own[0] > own[3] else -1)

    def _top(self, sign: Sign, channel: int) -> float:
        return float(self._usual.limits.top[self.signs.names.index(sign), channel])
