"""From a folder of recordings and the owner's options to samples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from os import fspath
from pathlib import Path

import numpy as np

from edge_osr.atomic import PathText
from edge_osr.errors import EdgeOsrError, TooLittleData
from edge_osr.frames import Box
from edge_osr.training.calibration.folds import FEWEST_HELD_OUT
from edge_osr.training.data.dataset import DataFile, find_data
from edge_osr.training.data.frame_plan import FrameOptions, FramePlan, plan_frames
from edge_osr.training.data.sampling import Sampled, sample_files

_FEWEST_OF_A_CLASS = 3
_EPOCHS = 15


@dataclass(frozen=True)
class Prepared:
    """Known recordings as vectors, and how they became so."""

    classes: list[str]
    plan: FramePlan
    sampled: Sampled


def prepare(
    data: Path,
    method: str,
    files: Sequence[DataFile] = (),
    *,
    extractor: PathText | None = None,
    window: float | None = None,
    hop: float | None = None,
    rate: float | None = None,
    columns: Sequence[str] | str = (),
    roi: Box | None = None,
    masks: Sequence[Box] = (),
    fine_tune: bool = False,
    epochs: int | None = None,
) -> Prepared:
    """Embed the data folder, or only these `files` of it."""
    for name, value in {"window": window, "hop": hop, "rate": rate}.items():
        if value is not None and not 0 < value < math.inf:
            raise EdgeOsrError(
                f"{name}: {value} is not above 0. Give seconds for window and hop, and Hz for rate."
            )
    if epochs is not None and not (fine_tune and epochs > 0):
        raise EdgeOsrError(f"epochs: must be 1 or more, and goes with --fine-tune. The default is {_EPOCHS}.")
    if fine_tune and not find_spec("torch"):
        raise EdgeOsrError(
            "--fine-tune needs PyTorch. In edge-osr's source folder, run: pip install '.[fine-tune]'"
        )
    if isinstance(columns, str):
        columns = [name.strip() for name in columns.split(",")]
    options = FrameOptions(
        fspath(extractor) if extractor else None, window, hop, rate, tuple(columns), roi, tuple(masks)
    )

    files = files or find_data(data)
    classes = list(dict.fromkeys(file.label for file in files))
    plan = plan_frames(files, options, method)
    if fine_tune:
        from edge_osr.training.fine_tune import tuning

        tuning.check_trainable(plan, len(classes))
    frames, plan = plan.frames, plan.for_training()
    sampled = sample_files(files, classes, plan, rate)
    _require_enough(sampled, classes, data, frames.window_s)
    if fine_tune:
        plan, sampled = tuning.fine_tune(plan, sampled, classes, epochs or _EPOCHS)
    return Prepared(classes, replace(plan, frames=frames), sampled)


def _require_enough(sampled: Sampled, classes: Sequence[str], data: Path, window_s: float) -> None:
    # Twice the fewest, since windows that overlap a held-out one are not fitted on.
    needed_s = window_s + 2 * FEWEST_HELD_OUT * sampled.frame_step_s
    counts = np.bincount(sampled.samples.labels)
    remedy = "Record more, or for sound and sensors use a shorter --window."
    if counts.min() < _FEWEST_OF_A_CLASS:
        raise TooLittleData(
            f"{data / classes[int(counts.argmin())]}: too few samples: {counts.min()}, where a class needs at least "
            f"{_FEWEST_OF_A_CLASS}. {remedy}",
            needed_s,
        )
    if counts.sum() < FEWEST_HELD_OUT:
        raise TooLittleData(
            f"{data}: too few samples: {counts.sum()}, where a bundle needs at least {FEWEST_HELD_OUT}. {remedy}",
            needed_s,
        )
