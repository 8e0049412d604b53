"""Whole frames: any of the methods, on any kind of data."""

from dataclasses import replace

import numpy as np

from edge_osr.bundle.contents import LESSON, Bundle, Samples
from edge_osr.model.cover import Cover
from edge_osr.readers.frames import FrameReader
from edge_osr.training.assembly import assemble
from edge_osr.training.jobs.fit import Built, Fit, Request


class FramesFit(Fit):
    reader = FrameReader

    def build(self, request: Request) -> Built:
        prepared = request.prepare()
        plan, sampled = prepared.plan, prepared.sampled
        bundle, fitted = assemble(
            sampled.samples,
            prepared.classes,
            request.recipe,
            plan.frames,
            plan.extractor,
            sampled.frame_step_s,
        )
        return Built(bundle, plan.model, sampled.samples, fitted, sampled)

    def teach(self, bundle: Bundle, kept: Samples, taught: Samples) -> tuple[Bundle, Samples]:
        samples, step_s = kept.followed_by(taught), bundle.calibration["frame_step_s"]
        new, _ = assemble(samples, bundle.classes, bundle.recipe, bundle.frames, bundle.extractor, step_s)
        return replace(new, cover=_cover(new, samples), reach=bundle.reach), samples


def _cover(bundle: Bundle, samples: Samples) -> Cover | None:
    taught = samples.take(samples.origins == LESSON)
    if not len(taught):
        return None
    starts = np.flatnonzero(np.diff(taught.recordings, prepend=-1))
    recordings = zip(taught.labels[starts], np.split(taught.vectors, starts[1:]), strict=True)
    conditioner = getattr(bundle.scorer, "conditioner", None)
    return Cover.fit(
        samples.vectors[samples.origins != LESSON], recordings, conditioner, bundle.tail.score_at(0.5)
    )
