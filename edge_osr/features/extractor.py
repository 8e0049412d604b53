"""Runs an ONNX model over frames."""

import hashlib
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from edge_osr.errors import EdgeOsrError
from edge_osr.layout import Block

DEFAULT_PROVIDERS = ("CPUExecutionProvider",)
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
IMAGENET_SPREAD = np.array([0.229, 0.224, 0.225], np.float32) * 255

_sessions: WeakValueDictionary[tuple[object, ...], Any] = WeakValueDictionary()
_sessions_lock = threading.Lock()


@dataclass(frozen=True)
class ExtractorSpec:
    """What a model takes and gives. The built-in graphs take frames as they are."""

    name: str
    blocks: tuple[Block, ...]
    batch: int = 1
    """Frames a call. Networks are no faster in batches on a CPU, and need more memory."""
    cell_channels: int = 0
    """Above 0, the vector is a square grid of cells of this size, for a fixed camera."""
    frugal: bool = False
    """ONNX Runtime is to keep no working memory of its own between calls. That about halves it."""
    shortest: int = 0
    """Above 0, it takes windows of any length from this many samples up."""
    # For a user's own model:
    imagenet: bool = False
    channels_first: bool = False
    without_channels: bool = False
    input_type: str | None = None
    fixed_batch: bool = False


def open_session(
    model: bytes, threads: int = 1, providers: Sequence[str] = DEFAULT_PROVIDERS, frugal: bool = False
) -> Any:
    """An ONNX Runtime session, shared with all who hold the same model."""
    import onnxruntime

    available = onnxruntime.get_available_providers()
    if missing := [name for name in providers if name not in available]:
        raise EdgeOsrError(
            f"providers: this ONNX Runtime has no {missing[0]}. It has {', '.join(available)}: "
            "choose among those, or install a build that has it."
        )
    key = (hashlib.sha256(model).digest(), threads, *providers)
    with _sessions_lock:
        if (session := _sessions.get(key)) is None:
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = threads
            options.enable_mem_pattern = options.enable_cpu_mem_arena = not frugal
            options.log_severity_level = 4  # errors arrive as exceptions
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
            session = onnxruntime.InferenceSession(model, options, list(providers), enable_fallback=0)
            if failed := [name for name in providers if name not in session.get_providers()]:
                raise EdgeOsrError(f"providers: {failed[0]} did not start. Check its drivers, or remove it.")
            session._model_bytes = None  # A second copy of the weights, kept only for changing providers.
            _sessions[key] = session
    return session


class PiecedNetwork:
    """Models that each feed the next. ONNX Runtime needs three times a model's size while it loads it."""

    def __init__(self, pieces: Sequence[np.ndarray], threads: int, providers: Sequence[str]) -> None:
        # The largest first, so that the others fit into the memory that their loading has freed.
        order = sorted(range(len(pieces)), key=lambda index: -pieces[index].size)
        opened = {index: open_session(pieces[index].tobytes(), threads, providers, True) for index in order}
        self._steps = [(opened[index], opened[index].get_inputs()[0].name) for index in sorted(opened)]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        for session, name in self._steps:
            (values,) = session.run(None, {name: values})
        return values


class Extractor:
    """Frames to vectors. Safe to call from several threads."""

    def __init__(
        self,
        model: bytes,
        spec: ExtractorSpec,
        threads: int = 1,
        providers: Sequence[str] = DEFAULT_PROVIDERS,
    ) -> None:
        self.spec = spec
        self.threads, self.providers = threads, providers
        self._session = open_session(model, threads, providers, spec.frugal)
        self._input = self._session.get_inputs()[0].name
        self._outputs = [self._session.get_outputs()[0].name]

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        """float32 (n, d) from n stacked frames."""
        step = self.spec.batch
        if len(frames) <= step:
            return self._run(frames)
        return np.concatenate(
            [self._run(frames[start : start + step]) for start in range(0, len(frames), step)]
        )

    def _run(self, frames: np.ndarray) -> np.ndarray:
        spec, count = self.spec, len(frames)
        if spec.fixed_batch:
            frames = np.resize(frames, (spec.batch, *frames.shape[1:]))
        if spec.imagenet:
            frames = (frames - IMAGENET_MEAN) / IMAGENET_SPREAD
        if spec.channels_first:
            frames = np.moveaxis(frames, -1, 1)
        if spec.without_channels:
            frames = frames[..., 0]
        (output,) = self._session.run(
            self._outputs, {self._input: np.ascontiguousarray(frames, spec.input_type)}
        )
        if output.ndim == 4:
            output = output.mean(axis=(2, 3) if spec.channels_first else (1, 2))
        elif output.ndim == 3:
            is_time_last = (spec.channels_first and frames.ndim == 3) or output.shape[2] == 1
            output = output.mean(axis=2 if is_time_last else 1)
        return np.asarray(output, np.float32).reshape(len(frames), -1)[:count]
