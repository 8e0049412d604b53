"""Looks at the data, and chooses how to cut it into frames and which extractor to use."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np

from edge_osr.errors import EdgeOsrError, nearest_hint
from edge_osr.features.extractor import ExtractorSpec
from edge_osr.frames import Box, FrameSpec, Kind
from edge_osr.sources.files.reading import is_video, probe, read_frames
from edge_osr.sources.formats import KIND_WORDS
from edge_osr.training.data.dataset import DataFile, common_kind
from edge_osr.training.data.fixed_view import has_a_backdrop, is_fixed_view

log = logging.getLogger(__name__)
Found = TypeVar("Found")
_TABLE_WINDOW, _LONGEST_WINDOW = 128, 2**21
_SPEECH_RATE_HZ = 16_000
_GLANCED_FILES = 24


@dataclass(frozen=True)
class FrameOptions:
    extractor: str | None = None
    window_s: float | None = None
    hop_s: float | None = None
    rate_hz: float | None = None
    columns: tuple[str, ...] = ()
    roi: Box | None = None
    masks: tuple[Box, ...] = ()

    @property
    def own_model(self) -> Path | None:
        return Path(self.extractor) if self.extractor and self.extractor.lower().endswith(".onnx") else None


@dataclass(frozen=True)
class FramePlan:
    frames: FrameSpec
    model: bytes | None = None
    extractor: ExtractorSpec | None = None
    fixed_classes: frozenset[str] = frozenset()
    """Classes whose pictures are near copies of one view."""

    def for_training(self) -> "FramePlan":
        """With a slightly shorter hop, a prime number of samples.

        Mains hum or a shaft's turning can fit the hop exactly. Every window would then start at one phase,
        and the next recording, which starts at another, would be unknown throughout.
        """
        hops = range(int(0.98 * self.frames.hop), 10, -1)
        prime = next(
            (hop for hop in hops if all(hop % factor for factor in range(2, math.isqrt(hop) + 1))), None
        )
        return replace(self, frames=replace(self.frames, hop=prime or self.frames.hop))


def plan_frames(files: Sequence[DataFile], options: FrameOptions, method: str) -> FramePlan:
    kind = common_kind(files)
    if (name := options.extractor) and not options.own_model:
        from edge_osr.features.catalog import NAMES_BY_KIND

        if name not in (names := NAMES_BY_KIND[kind]):
            raise EdgeOsrError(
                f"--extractor {name}: not an extractor for {KIND_WORDS[kind]}. "
                f"Choose {', '.join([*names, 'or a FILE.onnx'])}. {nearest_hint(name, names)}"
            )
    planners = {
        "picture": _plan_pictures,
        "audio": _plan_sound,
        "table": _plan_table,
        "vector": _plan_vectors,
    }
    return planners[kind](files, options, method)


def _glance(files: Sequence[DataFile], look: Callable[[Path], Found]) -> Iterator[Found]:
    """`look` at some files from all over. Bad ones are named later, unless there is no other."""
    first_error, any_good = None, False
    for file in files[:: 1 + len(files) // _GLANCED_FILES]:
        try:
            found = look(file.path)
        except EdgeOsrError as error:
            first_error = first_error or error
        else:
            any_good = True
            yield found
    if first_error and not any_good:
        raise first_error


def _some_frames(files: Sequence[DataFile], spec: FrameSpec, count: int) -> list[np.ndarray]:
    def look(path: Path) -> list[np.ndarray]:
        every_s = min(2.0, (probe(path).duration_s or 0) / count) if is_video(path) else 0.0
        frames = read_frames(path, spec, every_s=every_s)
        return [frame.data for frame in islice(frames, max(2, count // len(files)))]

    return [data for found in _glance(files, look) for data in found]


def fixed_classes(files: Sequence[DataFile], roi: Box | None, masks: Sequence[Box]) -> frozenset[str]:
    """The classes whose pictures show one view."""
    labels, fixed = list(dict.fromkeys(file.label for file in files)), set()
    for label in labels:
        own = [file for file in files if file.label == label]
        with suppress(EdgeOsrError):
            glanced = own[:: 1 + len(own) // (24 if len(labels) == 1 else 6)]
            if is_fixed_view(_some_frames(glanced, _picture_spec(roi, masks), 24)):
                fixed.add(label)
    return frozenset(fixed)


def share_a_view(files: Sequence[DataFile], roi: Box | None, masks: Sequence[Box]) -> bool:
    """Whether the files of all classes come from one fixed camera."""
    with suppress(EdgeOsrError):
        pictures = _some_frames(files[:: 1 + len(files) // 24], _picture_spec(roi, masks), 24)
        # Separate photographs may share a plain backdrop too.
        return is_fixed_view(pictures) or (
            all(is_video(file.path) for file in files) and has_a_backdrop(pictures)
        )
    return False


def _picture_spec(roi: Box | None, masks: Sequence[Box]) -> FrameSpec:
    from edge_osr.features.catalog import PICTURE_SIDE

    return FrameSpec("picture", PICTURE_SIDE, PICTURE_SIDE, roi, tuple(masks))


def _plan_pictures(files: Sequence[DataFile], options: FrameOptions, method: str) -> FramePlan:
    from edge_osr.features import catalog

    frames, fixed = _picture_spec(options.roi, options.masks), frozenset[str]()
    if method != "k-osnn":
        fixed = fixed_classes(files, options.roi, options.masks)
    if options.own_model:
        return replace(_plan_own(options.own_model, frames, FrameOptions()), fixed_classes=fixed)
    # Cells are the scene's own. `compare` gives the other methods whole pictures.
    name = None if options.extractor == catalog.MOBILENET_CELLS else options.extractor
    return FramePlan(frames, *catalog.picture_extractor(name or catalog.MOBILENET), fixed)


def _plan_vectors(files: Sequence[DataFile], options: FrameOptions, method: str) -> FramePlan:
    sizes = Counter(_glance(files, lambda path: probe(path).dimensions))
    frames = FrameSpec("vector", dimensions=sizes.most_common(1)[0][0])
    return _plan_own(options.own_model, frames, options) if options.own_model else FramePlan(frames)


def _plan_table(files: Sequence[DataFile], options: FrameOptions, method: str) -> FramePlan:
    frames = _cut(_native(files, "table", options), options)
    if options.own_model:
        return _plan_own(
            options.own_model, replace(frames, rate_hz=options.rate_hz or frames.rate_hz), options
        )
    return _plan_spectral(files, frames)


def _plan_own(path: Path, frames: FrameSpec, options: FrameOptions) -> FramePlan:
    from edge_osr.features.own_model import adopt_model

    model, spec, frames = adopt_model(path, frames, window_is_chosen=bool(options.window_s))
    if frames.window and not options.hop_s:
        frames = replace(frames, hop=max(1, frames.window // 2))
    return FramePlan(frames, model, spec)


def _native(files: Sequence[DataFile], kind: Kind, options: FrameOptions) -> FrameSpec:
    infos = list(_glance(files, lambda path: probe(path, rate_hz=options.rate_hz, columns=options.columns)))
    rates = sorted(info.rate_hz for info in infos if info.rate_hz)
    if not rates:
        raise EdgeOsrError(
            f"{files[0].path}: has no time column, so its sample rate is unknown. "
            "Give it with --rate, for example --rate 50."
        )
    alike = Counter(frozenset(map(str.casefold, info.channels)) for info in infos).most_common(1)[0][0]
    channels = next(info.channels for info in infos if set(map(str.casefold, info.channels)) == alike)
    return FrameSpec(kind, rate_hz=rates[(len(rates) - 1) // 2], channels=channels)


def _cut(frames: FrameSpec, options: FrameOptions) -> FrameSpec:
    """The spec with window and hop in samples at its rate."""
    default = _TABLE_WINDOW if frames.channels else round(frames.rate_hz)
    window = round(options.window_s * frames.rate_hz) if options.window_s else default
    if not 4 <= window <= _LONGEST_WINDOW:
        raise EdgeOsrError(
            f"--window {options.window_s}: is {window:,} samples at {frames.rate_hz:g} Hz. "
            f"Give a length in seconds that holds 4 to {_LONGEST_WINDOW:,} samples."
        )
    hop = round(options.hop_s * frames.rate_hz) if options.hop_s else window // 2
    return replace(frames, window=window, hop=max(1, hop))


def _usual_mean(values: Sequence[np.ndarray]) -> np.ndarray:
    """One wild row must not raise what counts as silence."""
    mean: np.ndarray = np.minimum(values, 2 * np.quantile(values, 0.9, axis=0, method="lower")).mean(axis=0)
    return mean


def _plan_spectral(files: Sequence[DataFile], frames: FrameSpec) -> FramePlan:
    from edge_osr.features.catalog import spectral_extractor

    windows = _some_frames(files, frames, 96)
    variation = _usual_mean([window.std(axis=0, dtype=np.float64) for window in windows])
    size = _usual_mean([np.abs(window).mean(axis=0) for window in windows])
    units = np.maximum(variation, 1e-3 * size)
    # Rounded to a power of 4, so that a few more files leave the graph, and so the cache, as it was.
    units = 4.0 ** np.round(np.log2(np.where(units > 0, units, 1)) / 2)
    # The patterns are for tables. Of sound they would span only a few milliseconds.
    return FramePlan(frames, *spectral_extractor(frames.window, units, with_patterns=bool(frames.channels)))


def _plan_sound(files: Sequence[DataFile], options: FrameOptions, method: str) -> FramePlan:
    from edge_osr.features import catalog, whisper

    native = _cut(replace(_native(files, "audio", options), channels=()), options)
    if options.own_model:
        frames = _cut(replace(native, rate_hz=options.rate_hz or _SPEECH_RATE_HZ), options)
        return _plan_own(options.own_model, frames, options)
    if options.extractor == catalog.SPECTRAL:
        return _plan_spectral(files, native)
    if options.extractor == catalog.SOUND_BANDS:
        return _plan_sound_bands(files, native, options)
    if not options.extractor and _lies_above(files, native, whisper.RATE_HZ / 2):
        log.info("Most of the sound lies above 8 kHz, so the spectral extractor is used.")
        return _plan_spectral(files, native)
    frames = _cut(replace(native, rate_hz=whisper.RATE_HZ), options)
    if not whisper.SHORTEST_WINDOW_S <= frames.window / frames.rate_hz <= whisper.LONGEST_WINDOW_S:
        raise EdgeOsrError(
            f"--window {options.window_s}: {catalog.WHISPER} takes {whisper.SHORTEST_WINDOW_S:g} to "
            f"{whisper.LONGEST_WINDOW_S:g} seconds. Choose such a window, or use --extractor spectral."
        )
    return FramePlan(frames, *catalog.whisper_extractor(frames.window))


def _plan_sound_bands(files: Sequence[DataFile], native: FrameSpec, options: FrameOptions) -> FramePlan:
    """Up to 8 kHz, which every microphone gives alike, unless the sound or the owner asks for more."""
    from edge_osr.features import catalog, sound_bands

    is_high = not options.rate_hz and _lies_above(files, native, _SPEECH_RATE_HZ / 2)
    rate_hz = native.rate_hz if is_high else min(native.rate_hz, round(options.rate_hz or _SPEECH_RATE_HZ))
    frames = _cut(replace(native, rate_hz=rate_hz), options)
    if frames.window < sound_bands.SHORTEST_WINDOW:
        raise EdgeOsrError(
            f"--window {frames.window_s:g}: is too short to hear bands in at {rate_hz:g} Hz. Give at least "
            f"{math.ceil(1000 * sound_bands.SHORTEST_WINDOW / rate_hz) / 1000:g}, or use --extractor spectral."
        )
    return FramePlan(frames, *catalog.sound_bands_extractor(frames.window, rate_hz))


def _lies_above(files: Sequence[DataFile], native: FrameSpec, limit_hz: float) -> bool:
    """Whether what stands out from the noise floor is mostly above the limit. Hiss alone is not."""
    if native.rate_hz <= 2 * limit_hz:
        return False
    segment = 512
    above = np.fft.rfftfreq(segment, 1 / native.rate_hz) > limit_hz
    shares = []
    for window in _some_frames(files, native, 48):
        if whole := len(window) // segment * segment:
            segments = window[:whole, 0].reshape(-1, segment)
            spectra = np.fft.rfft((segments - segments.mean()) * np.hanning(segment))
            power = np.mean(np.abs(spectra) ** 2, axis=0)
            signal = np.maximum(power - 2 * np.median(power), 0)
            shares.append((signal[above].sum(), signal.sum()) / (power.sum() + 1e-30))
    high, total = np.sum(shares, axis=0) if shares else (0, 0)
    return bool(high > 0.5 * total and high > 0.05 * len(shares))
