"""Decides whether the data is slow readings, and reads it as a device would."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from edge_osr.bundle.contents import Recipe
from edge_osr.errors import EdgeOsrError, TooLittleData
from edge_osr.frames import FrameSpec
from edge_osr.model.readings.counters import Counters
from edge_osr.model.readings.stream import Rows, Stream
from edge_osr.sources.files.reading import probe, read_frames
from edge_osr.sources.formats import kind_of
from edge_osr.sources.tables.cells import name_key
from edge_osr.sources.tables.moments import FASTEST_HZ, measure_pace
from edge_osr.sources.tables.reading import report_times
from edge_osr.training.data.dataset import DataFile, read_each
from edge_osr.training.readings.channels import STRETCHES, Survey, find_counters, survey

_FOR_WINDOWS = ("extractor", "window", "hop", "fine_tune", "epochs")
_ROWS_FOR_WINDOWS, _NEARLY_SLOW_HZ = 576, 25
"""Fewer rows do not fill the eight windows that a fast signal needs. Up to this rate, it may as well be slow."""
_FEWEST_ROWS = STRETCHES
_GLANCED_FILES = 24
_MOST_VALUES, _BLOCK_ROWS = 2_000_000, 4096
"""Of more than this, blocks from all over are kept, so that a Pi can build it."""


class Logs(NamedTuple):
    spec: FrameSpec
    files: list[DataFile]
    survey: Survey
    states: np.ndarray
    """float32 (rows, ROWS, channels)"""
    owners: np.ndarray
    offsets_s: np.ndarray

    @property
    def step_s(self) -> float:
        return 1 / self.spec.rate_hz


def slow_spec(files: Sequence[DataFile], recipe: Recipe, reading: Mapping[str, Any]) -> FrameSpec | None:
    """With the channels that most files have. None for fast signals, several classes, or if asked for windows."""
    is_asked = (
        recipe.method != "auto"
        or recipe.k
        or any(reading.get(name) is not None and reading[name] is not False for name in _FOR_WINDOWS)
    )
    rate_hz, columns = reading.get("rate"), reading.get("columns") or ()
    if is_asked or (rate_hz is not None and not 0 < rate_hz < np.inf):
        return None
    if len({file.label for file in files}) > 1 or any(kind_of(file.path) != "table" for file in files):
        return None
    columns = [name.strip() for name in columns.split(",")] if isinstance(columns, str) else columns
    infos = []
    for file in files[:: 1 + len(files) // _GLANCED_FILES]:
        with suppress(EdgeOsrError):
            infos += [info for info in [probe(file.path, rate_hz=rate_hz, columns=columns)] if info.rate_hz]
    if not infos:
        return None
    rate_hz = float(np.median([info.rate_hz for info in infos]))
    is_short = len(files) == 1 and (infos[0].duration_s or 0) * rate_hz < _ROWS_FOR_WINDOWS
    if rate_hz > (_NEARLY_SLOW_HZ if is_short else FASTEST_HZ):
        return None
    seconds: dict[frozenset[str], float] = {}
    for info in infos:
        keys = frozenset(map(name_key, info.channels))
        seconds[keys] = seconds.get(keys, 0) + (info.duration_s or 0)
    channels = max(infos, key=lambda info: seconds[frozenset(map(name_key, info.channels))]).channels
    return FrameSpec("table", rate_hz=rate_hz, window=1, hop=1, channels=channels)


def read_logs(data: Path, files: Sequence[DataFile], spec: FrameSpec, rate_hz: float | None) -> Logs:
    times = read_each(files, lambda file: report_times(file.path, spec, rate_hz), "Reading files")
    step_s, quiet_s = measure_pace(list(times.values())) or (1.0, 1.0)
    spec = replace(spec, rate_hz=1 / step_s, quiet_s=quiet_s)
    read = read_each(list(times), lambda file: _rows_of(file.path, spec, rate_hz), "Reading files")
    if (count := sum(len(rows.values) for rows in read.values())) < _FEWEST_ROWS:
        raise TooLittleData(
            f"{data}: too few samples: {count} readings, where {_FEWEST_ROWS} are needed. Record for longer.",
            2 * _FEWEST_ROWS * step_s,
        )
    is_counter = find_counters([rows.values for rows in read.values()], spec.channels)
    stride = 1 + count * len(spec.channels) // _MOST_VALUES
    blocks = [
        (owner, rows.take(slice(start, start + _BLOCK_ROWS)))
        for owner, rows in enumerate(read.values())
        for start in range(0, len(rows.values), _BLOCK_ROWS)
    ]
    # Running means reach back further than a block, so those that are not kept are read too.
    counters = [Counters(is_counter) for _ in read]
    rates = (counters[owner].as_rates(rows.values, rows.offsets_s) for owner, rows in blocks)
    values = np.concatenate(list(islice(rates, 0, None, stride)))
    if empty := [
        name for name, column in zip(spec.channels, values.T, strict=True) if np.isnan(column).all()
    ]:
        raise EdgeOsrError(
            f"{data}: {', '.join(empty)} never has a value. Choose the other channels with --columns."
        )
    held_share = sum(int(rows.held.sum()) for rows in read.values()) / count
    surveyed = survey(values, is_counter, count * step_s, held_share)
    streams = [Stream(surveyed.channels, step_s) for _ in read]
    every_state = (streams[owner].states(rows).astype(np.float32) for owner, rows in blocks)
    states = np.concatenate(list(islice(every_state, 0, None, stride)))
    owners = np.concatenate([np.full(len(rows.values), owner) for owner, rows in blocks[::stride]])
    offsets_s = np.concatenate([rows.offsets_s for _, rows in blocks[::stride]])
    return Logs(spec, list(read), surveyed, states, owners, offsets_s)


def _rows_of(path: Path, spec: FrameSpec, rate_hz: float | None) -> Rows:
    frames, blocks = read_frames(path, spec, rate_hz=rate_hz, on_bad_row=lambda: None), []
    while block := list(islice(frames, _BLOCK_ROWS)):
        blocks.append(Rows.of(block))
    if not blocks:
        raise EdgeOsrError(f"{path}: holds no rows of numbers. Record it again, or remove it.")
    return Rows(*map(np.concatenate, zip(*blocks, strict=True)))
