"""A fixed camera: its empty view, and the kinds of things that pass through it."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from edge_osr.bundle.contents import RECORDED, Bundle, Samples
from edge_osr.bundle.embedder import Embedder
from edge_osr.detector import Detector
from edge_osr.errors import EdgeOsrError
from edge_osr.features.extractor import Extractor
from edge_osr.frames import FrameSpec
from edge_osr.model.scene import SceneScorer
from edge_osr.readers.scene.reader import SceneReader
from edge_osr.training.assembly import calibrated
from edge_osr.training.data.dataset import class_indices, common_kind
from edge_osr.training.data.frame_plan import share_a_view
from edge_osr.training.data.sampling import Sampled
from edge_osr.training.fitting import Fitted
from edge_osr.training.jobs.fit import Answer, Built, Fit, Lesson, Request
from edge_osr.training.reach.sites import Trial, held_out_trials
from edge_osr.training.scene import cell_lessons
from edge_osr.training.scene.finding import find_things
from edge_osr.training.scene.kinds import with_taught
from edge_osr.training.scene.learning import blank_sight, learn_things, main_things
from edge_osr.training.scene.pictures import calm_places, is_crowded, sample_view, without_vectors
from edge_osr.training.scene.view import fit_view, without_doubt

log = logging.getLogger(__name__)

_CELLS = "mobilenetv3-cells"
_REFERENCE_ALPHAS = 1.5
"""A still scene repeats its p-value, so one that is not about flagged must not add up, or keep an event open."""
_LOWEST_LEVEL = 3.8
"""A p of a tenth of alpha, for two looks."""


def _scene(bundle: Bundle) -> SceneScorer:
    return cast(SceneScorer, bundle.scorer)


def _suits(request: Request) -> bool:
    reading, files = request.reading, request.files
    asked = reading.get("extractor")
    if common_kind(files) != "picture" or asked not in (None, _CELLS):
        return False
    is_plain = request.recipe.method == "auto" and not (reading.get("fine_tune") or reading.get("epochs"))
    if asked and not is_plain:
        raise EdgeOsrError(f"--extractor {asked} goes with --method auto, and no fine-tuning. Leave one out.")
    return bool(asked) or (is_plain and share_a_view(files, reading.get("roi"), reading.get("masks", ())))


class _EmptyView(NamedTuple):
    """Without the pictures and their cells, whose memory the network for things needs next."""

    bundle: Bundle
    fitted: Fitted
    sampled: Sampled
    trials: list[Trial]
    kept: Samples
    is_crowded: bool
    is_calm: np.ndarray


def _learn_view(request: Request, classes: Sequence[str], normal: int, embedder: Embedder) -> _EmptyView:
    recipe, extractor = request.recipe, cast(Extractor, embedder.extractor).spec
    sampled, some_normal = sample_view(request.files, classes[normal], normal, embedder)
    samples = sampled.samples
    fitted = fit_view(samples, recipe, extractor.cell_channels)
    scene, keen = cast(SceneScorer, fitted.scorer), without_doubt(fitted, recipe.alpha)
    reference_p = min(0.5, _REFERENCE_ALPHAS * recipe.alpha)
    has_normal = any(file.label == classes[normal] for file in request.files)
    crowded = has_normal and is_crowded(
        some_normal, scene, math.exp(keen.tail.score_at(reference_p)), embedder
    )
    fitted = keen if crowded else fitted
    bundle = calibrated(
        *(fitted, classes, recipe, embedder.spec, extractor, sampled.frame_step_s),
        job=SceneReader.job,
        reference_p=reference_p,
        lowest_level=_LOWEST_LEVEL,
    )
    # A lesson adds to the scene without fitting it again, so one sample is enough.
    kept, bare = samples.take(np.flatnonzero(samples.origins == RECORDED)[:1]), without_vectors(samples)
    return _EmptyView(
        bundle,
        replace(fitted, samples=bare, refit=None),
        replace(sampled, samples=bare),
        held_out_trials(bundle, fitted, sampled),
        replace(kept, vectors=kept.vectors.astype(np.float32)),
        crowded,
        calm_places(some_normal, scene),
    )


class SceneFit(Fit):
    reader = SceneReader

    def build(self, request: Request) -> Built | None:
        if not _suits(request):
            return None
        from edge_osr.features.catalog import PICTURE_SIDE, picture_extractor

        files, recipe, reading = request.files, request.recipe, request.reading
        classes = list(dict.fromkeys(file.label for file in files))
        normal = 0 if len(classes) == 1 else int(class_indices(["normal"], classes)[0])
        classes += ["normal"] * (normal == len(classes))
        spec = FrameSpec(
            "picture", PICTURE_SIDE, PICTURE_SIDE, reading.get("roi"), tuple(reading.get("masks", ()))
        )
        sight = blank_sight()  # First, since writing its network takes as much memory as the pictures do.
        model, extractor = picture_extractor(_CELLS)
        embedder = Embedder(spec, Extractor(model, extractor))
        view = _learn_view(request, classes, normal, embedder)
        flagged_score = view.bundle.tail.score_at(recipe.alpha)
        sight = replace(sight, is_crowded=view.is_crowded, is_calm=view.is_calm, flagged_score=flagged_score)
        bundle = replace(view.bundle, scorer=replace(_scene(view.bundle), sight=sight))
        bundle = learn_things(bundle, embedder, files, normal, _LOWEST_LEVEL)
        if unseen := [
            name for name in classes if name != classes[normal] and not bundle.calibration["visits"][name]
        ]:
            problem = f"Nothing was seen to pass through the view in the class '{unseen[0]}'"
            if reading.get("extractor"):
                raise EdgeOsrError(f"{problem}. Leave --extractor out, to have its pictures compared whole.")
            log.info("%s, so the pictures are compared whole.", problem)
            return None

        def with_things(trial: Trial) -> Trial:
            """It keeps every known thing: with fewer, more would look strange than will on the device."""
            scene = replace(_scene(trial.bundle), sight=_scene(bundle).sight)
            return trial._replace(bundle=replace(bundle, scorer=scene))

        return Built(
            bundle, model, view.kept, view.fitted, view.sampled, lambda: [*map(with_things, view.trials)]
        )

    def vectors_of(self, detector: Detector, path: Path, rate_hz: float | None) -> list[np.ndarray]:
        if not _scene(detector.bundle).sight:
            return super().vectors_of(detector, path, rate_hz)
        recording = find_things(detector.bundle, detector.embedder, path)
        views = [np.stack(recording.other_views)] if recording.other_views else []
        return [*views, *(thing.vectors for thing in main_things(recording, _scene(detector.bundle).sight))]

    def vector_sizes(self, bundle: Bundle, kept: Samples) -> tuple[int, ...]:
        scene = _scene(bundle)
        return (scene.views[0].size, scene.sight.vector_size) if scene.sight else (scene.views[0].size,)

    def teach(self, bundle: Bundle, kept: Samples, taught: Samples) -> tuple[Bundle, Samples]:
        """Examples only ever lower a scene's scores, so its tails still hold."""
        scene, names = _scene(bundle), (bundle.classes[each] for each in taught.labels)
        counts: dict[str, Any] = {
            "lesson_frames": dict(Counter(bundle.calibration["lesson_frames"]) + Counter(names))
        }
        if (sight := scene.sight) and taught.vectors.shape[1] == sight.vector_size:
            kinds = with_taught(sight.kinds, sight.pace, taught, bundle.recipe.alpha)
            scene = replace(scene, sight=replace(sight, kinds=kinds))
        else:
            scene = cell_lessons.with_examples(scene, taught)
        return replace(bundle, scorer=scene, calibration=bundle.calibration | counts), kept

    def lessons_from(self, bundle: Bundle, answers: Sequence[Answer]) -> list[Lesson]:
        """Whole pictures are large, so only as many are loaded as add something."""
        size, of_cells, of_things = _scene(bundle).views[0].size, [], []
        for label, events in answers:
            is_cells = [load().shape[1] == size for load in events]
            of_cells.append((label, [load for load, cells in zip(events, is_cells, strict=True) if cells]))
            of_things.append(
                (label, [load for load, cells in zip(events, is_cells, strict=True) if not cells])
            )
        sparing = iter(cell_lessons.sparing_lessons(bundle, [answer for answer in of_cells if answer[1]]))
        return [
            Lesson(lesson.label, [*lesson.recordings, *(next(sparing).recordings if cells else ())])
            for lesson, (_, cells) in zip(super().lessons_from(bundle, of_things), of_cells, strict=True)
        ]
