"""Whether a bundle is any good, what it will notice and what to do next, in its owner's words."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

Grade = Literal["good", "weak", "unusable"]
_GRADES: tuple[Grade, ...] = ("good", "weak", "unusable")
Remark = tuple[Grade, str]
Facts = Mapping[str, Any]

_MOST_NAMES = 12
_AT_CHANCE, _MUDDLED = 0.25, 0.6
"""Of the way from guessing to naming every class rightly."""
_FEW_OCCASIONS, _FEW_FRAMES = 8, 12
_MANY_A_DAY, _ODD_ALERTS = 10, 2
"""More false alerts a day are a nuisance. So few in all may be odd moments, and show no pace."""
_HOURS_FOR_A_RATE = 6
_PLAIN_NAMES = {
    "short_sound_db": "a short sound",
    "tone_db": "a steady tone",
    "object_share": "a new object",
    "spreads": "a shift of all its numbers",
}


class Verdict(NamedTuple):
    verdict: Grade
    advice: list[str]
    """The gravest first."""
    notices: dict[str, float | None] | None
    noticing: str
    false_alerts: str

    def lines(self) -> list[str]:
        return [f"Verdict: {self.verdict}.", *filter(None, (self.noticing, self.false_alerts)), *self.advice]


def judge(facts: Facts) -> Verdict:
    """`facts` is the part of the manifest that is meant for people."""
    remarks = [*_on_classes(facts["calibration"]), *_on_reach(facts), *_on_recordings(facts)]
    remarks.sort(key=lambda remark: -_GRADES.index(remark[0]))
    notices = facts["reach"] and facts["reach"]["notices"]
    grade = remarks[0][0] if remarks else "good"
    return Verdict(grade, [text for _, text in remarks], notices, _noticing(facts), _false_alerts(facts))


def spoken_time(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} seconds"


def listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMES:
        names = [*names[: _MOST_NAMES - 1], f"{len(names) - _MOST_NAMES + 1} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def _number(value: float) -> str:
    """Two digits, and never an exponent."""
    return np.format_float_positional(value, 2, fractional=False, trim="-")


def _noticing(facts: Facts) -> str:
    sizes = {
        name: size for name, size in (facts["reach"] or {}).get("notices", {}).items() if size is not None
    }
    if not sizes:
        return ""
    if facts["frames"]["channels"]:
        steps = [f"{_number(size)} in {name}" for name, size in sizes.items()]
        return f"It notices a lasting change of {listed(steps)}."

    def words(name: str, size: float) -> str:
        if name.endswith("_db"):
            return f"{abs(size):.0f} dB {'louder' if size >= 0 else 'quieter'} than the usual sound"
        if name == "object_share":
            return f"that covers {_number(100 * size)}% of the picture"
        return f"by {_number(size)} times their usual spread"

    return (
        f"It notices {listed([f'{_PLAIN_NAMES[name]} {words(name, size)}' for name, size in sizes.items()])}."
    )


def _excessive_pace(facts: Facts) -> float | None:
    """False alerts a day on the owner's own recordings, if they are many, and far more than was asked for."""
    events, asked = facts["calibration"]["events"], facts["recipe"]["false_alerts_per_day"] or 0
    if not events["held_out_hours"] or events["held_out_alerts"] <= _ODD_ALERTS:
        return None
    pace: float = 24 * events["held_out_alerts"] / events["held_out_hours"]
    return pace if pace > max(_MANY_A_DAY, 2 * asked) else None


def _false_alerts(facts: Facts) -> str:
    events = facts["calibration"]["events"]
    hours, budget = events["held_out_hours"], events["false_alerts_per_day"]
    if not hours:
        what = "pictures will alert" if facts["frames"]["width"] else "rows will be flagged"
        rate, count = (
            f"1 in {_number(1 / facts['alpha'])} normal {what}",
            facts["calibration"].get("independent_frames"),
        )
        if (
            count and (count + 1) * facts["alpha"] < 1
        ):  # A new one is as likely as any of them to be the strangest.
            return f"It is set so that {rate}, but {count} different ones can promise only about 1 in {count + 1}."
        return f"About {rate}."
    time = spoken_time(3600 * hours)
    count = events["held_out_alerts"]
    if pace := _excessive_pace(facts):
        return f"It raised {count} false alerts in {time} of your recordings, which is about {_number(pace)} a day."
    if budget and (budget <= _MANY_A_DAY or facts["recipe"]["false_alerts_per_day"]):
        rate = f"{_number(budget)} false alert{'s' * (budget != 1)} a day"
        return f"Expect about {rate}{f'. That is a guess from only {time}' * events['extrapolated']}."
    return (
        f"It raised {count or 'no'} false alert{'s' * (count > 1)} in {time} of your recordings, which is too short "
        "to say how many a day will bring."
    )


def _on_classes(calibration: Facts) -> Iterator[Remark]:
    rates = calibration.get("accuracy_by_class", {})
    if len(rates) < 2:
        return
    skill = (sum(rates.values()) - 1) / (len(rates) - 1)
    if skill < _AT_CHANCE:
        yield (
            "unusable",
            "It names its classes no better than by chance. Check that each recording lies in the right folder. "
            "If the classes really are alike, make them one.",
        )
    elif muddled := [name for name, rate in rates.items() if rate < 0.5 or (skill < _MUDDLED and rate < 0.8)]:
        yield (
            "weak",
            f"It often takes {listed(muddled)} for another class. Check those folders for recordings that belong "
            "elsewhere, and record more of them.",
        )


def _on_reach(facts: Facts) -> Iterator[Remark]:
    if (reach := facts["reach"]) is None:
        yield (
            "weak",
            "An earlier release built it, and did not measure what it notices. Build it again to find out.",
        )
        return
    if 2 * reach["alerted_anyway"] > reach["places"]:
        yield (
            "weak" if reach["notices"] else "unusable",
            "It alerts on most of your own recordings when it has not learned from them, so expect many false alerts. "
            "Record more, and cover all that is normal.",
        )
    is_table = bool(facts["frames"]["channels"])
    missed = listed([name if is_table else _PLAIN_NAMES[name] for name in reach["coarse"]])
    remedy = "Remove anything that should alert from the recordings"
    remedy += ", and leave out busy parts with --roi or --masks." if facts["frames"]["width"] else "."
    if reach["deaf"] and len(reach["deaf"]) == len(reach["notices"]):
        yield "unusable", f"It missed even very large changes, so it would stay silent. {remedy}"
    elif missed:
        yield "weak", f"It misses {'a change in ' * is_table}{missed} unless that is very large. {remedy}"


def _on_recordings(facts: Facts) -> Iterator[Remark]:
    calibration = facts["calibration"]
    events, occasions = calibration["events"], calibration["held_out_groups"]
    if _excessive_pace(facts):
        yield (
            "weak",
            "Expect many false alerts. Record more, or ask for fewer with --false-alerts-per-day, "
            "though it then notices less.",
        )
    if visits := calibration.get("visits_left_out"):
        yield (
            "good",
            f"Something passed through the view {visits} time{'s' * (visits > 1)}. That very thing is now known, and "
            "others like it will alert. If they should not, record more of them or cover their path with --masks.",
        )
    if few := [name for name, count in calibration["frames"].items() if count < _FEW_FRAMES]:
        yield "weak", f"It has seen very little of {listed(few)}. Record more of that."
    if calibration["altered_copies"]:
        yield (
            "good",
            "Record next: anything else that normally moves in this view, such as trees in wind.",
        )
        return
    if facts["method"] == "k-osnn" and events["held_out_hours"]:
        yield (
            "weak",
            "On video, sound and sensors, k-osnn alerts falsely more often than it says. Use --method auto.",
        )
    is_thin = calibration["held_out_frames"] * facts["alpha"] < 1
    counts = calibration["frames"]
    scarce = f", most of all of {min(counts, key=counts.get)}" * (
        max(counts.values()) > 1.5 * min(counts.values())
    )
    if 0 < events["held_out_hours"] < _HOURS_FOR_A_RATE:
        wanted = (
            f"6 hours or more, on several days{scarce}, so that it can keep to a number of false alerts a day"
        )
    elif is_thin or occasions < _FEW_OCCASIONS:
        wanted = f"more of what is normal, on other days or with other people or parts{scarce}"
    else:
        wanted = "anything normal that is not there yet, such as another season or load"
    yield (
        "weak" if is_thin else "good",
        f"{'There is little to learn from. ' * is_thin}Record next: {wanted}.",
    )
