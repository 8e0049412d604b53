"""Adds to a bundle of the empty view what passes through its recordings."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, cast

import numpy as np

from edge_osr.bundle.contents import Bundle
from edge_osr.bundle.embedder import Embedder
from edge_osr.model.kinds import Layer, Namer, Sight
from edge_osr.model.scene import SceneScorer
from edge_osr.training.calibration.event_levels import event_levels
from edge_osr.training.data.dataset import DataFile, read_each
from edge_osr.training.scene.finding import Recording, Thing, find_things, number_visits
from edge_osr.training.scene.kinds import ENOUGH_VISITS, fit_kinds, fit_pace
from edge_osr.training.scene.trial import Judged, judge_unseen, moments

_SURE_GUESS = 0.6
_SLIGHT = 0.25
"""Of the heaviest thing in a class's recording. Less is a shadow, or something far off."""


def blank_sight() -> Sight:
    """Only its networks. What it holds of the view is yet to be set."""
    from edge_osr.features import mobilenet, things
    from edge_osr.features.weights import pretrained_weights

    weights, names = pretrained_weights(mobilenet.REPOSITORY), list(things.EVERYDAY_NAMES)
    head, classifier = (
        Layer.rounded(weights[f"{name}.weight"], weights[f"{name}.bias"])
        for name in ("conv_head", "classifier")
    )
    groups = np.full(len(classifier.biases), len(names))
    for index, name in enumerate(names):
        groups[things.EVERYDAY_NAMES[name]] = index
    network, namer = (
        [np.frombuffer(piece, np.uint8) for piece in things.thing_pieces(weights)],
        Namer(classifier, groups, names, _SURE_GUESS),
    )
    return Sight(network, mobilenet.SIZE, head, namer, False, np.zeros(0, bool), 0.0)


def main_things(recording: Recording, sight: Sight | None) -> list[Thing]:
    """What a recording of a class is about: not the traffic that also passed, nor anything slight."""
    things = recording.things
    if things and sight and (kinds := sight.kinds) and (kinds.is_traffic.any() or sight.is_crowded):
        scores = [fmean(kinds.match(vector).score for vector in thing.vectors) for thing in things]
        things = [
            thing
            for thing, score in zip(things, scores, strict=True)
            if score >= min(kinds.limit, max(scores))
        ]
    return [thing for thing in things if thing.mass >= _SLIGHT * max(each.mass for each in things)]


def learn_things(
    bundle: Bundle, embedder: Embedder, files: Sequence[DataFile], normal: int, lowest_level: float
) -> Bundle:
    scene, alpha, classes = cast(SceneScorer, bundle.scorer), bundle.recipe.alpha, bundle.classes
    sight = cast(Sight, scene.sight)

    def play(file: DataFile) -> Recording:
        return find_things(bundle, embedder, file.path, measures_speed=file.label == classes[normal])

    played = read_each(files, play, "Finding things")
    by_class = [[each for file, each in played.items() if file.label == name] for name in classes]
    visit, traffic = 0, sight
    for label in sorted(range(len(classes)), key=lambda label: label != normal):
        for recording in by_class[label]:
            recording.things[:] = recording.things if label == normal else main_things(recording, traffic)
            for thing in recording.things:
                thing.label = label
        visit = number_visits(by_class[label], visit, each_alone=label == normal and sight.is_crowded)
        if label == normal and len(classes) > 1:
            traffic = replace(
                sight, kinds=fit_kinds(_things(by_class[normal]), normal, sight.is_crowded, alpha)
            )
    recordings = list(played.values())
    things = _things(recordings)
    kinds, pace = (
        fit_kinds(things, normal, sight.is_crowded, alpha),
        fit_pace(_things(by_class[normal]), alpha),
    )
    sight = replace(sight, kinds=kinds, pace=pace)
    judged = judge_unseen(things, sight, bundle.tail, normal)

    steps_s = np.concatenate([np.diff([frame.offset_s for frame in each.frames]) for each in recordings])
    step_s = float(steps_s.mean()) if len(steps_s) else 0.0
    rule = replace(bundle.events, default=lowest_level)
    levels, events = event_levels([moments(each, judged) for each in recordings], rule, step_s, bundle.recipe)
    visits = {
        name: len({each.visit for each in _things(own)}) for name, own in zip(classes, by_class, strict=True)
    }
    is_busy = sight.is_crowded or visits[classes[normal]] >= ENOUGH_VISITS
    record = {
        "frames": {
            name: sum(len(each.frames) for each in own)
            for name, own in zip(classes, by_class, strict=True)
            if own
        },
        "lesson_frames": {},
        "frame_step_s": step_s,
        "events": events,
        "visits": visits,
        "visits_left_out": 0 if is_busy else visits[classes[normal]],
        **_naming(judged, classes),
    }
    scene = replace(scene, sight=sight)
    return replace(bundle, scorer=scene, events=levels, calibration=bundle.calibration | record)


def _things(recordings: Sequence[Recording]) -> list[Thing]:
    return [thing for recording in recordings for thing in recording.things]


def _naming(judged: dict[Thing, Judged], classes: Sequence[str]) -> dict[str, Any]:
    truth = np.array([thing.label for thing in judged], int)
    is_right = truth == [each.label for each in judged.values()]
    rates = {classes[label]: float(is_right[truth == label].mean()) for label in np.unique(truth)}
    return {"accuracy": float(is_right.mean()), "accuracy_by_class": rates} if rates else {}
