"""Tells a black or frozen camera from a dim or still scene."""

import zlib
from collections import deque
from collections.abc import Sequence

import numpy as np
from av import VideoFrame
from av.video.reformatter import ColorRange, Interpolation, VideoReformatter

from edge_osr.frames import Box
from edge_osr.sources.pictures import touched_pixels

FROZEN_S = 8.0
FROZEN_WITHOUT_KEYFRAME_S = 12.0
_BLACK = 20  # of 255, for the brightest patch
_WIDTH, _HEIGHT, _PATCH = 129, 72, 3
_CLOCK_BAND = 0.125  # cameras print the time near the top or bottom
_CODEC_WOBBLE = 24  # of 255: how much coding one picture again can change a pixel
_MOST_REMEMBERED = 2000
_COMPARED_KEYFRAMES = 8  # an encoder goes back and forth between a few qualities
# A keyframe's novelty is the share of its detail that differs from the closest of those. Noise gives about 0.6.
_REPEAT, _JPEG_REPEAT = 0.12, 0.05  # a clock disturbs the coding of the rest, though little in a JPEG
_NOISY, _NOISY_KEYFRAMES = 0.4, 3  # a noiseless stream may reach it twice, while its quality settles
_REST_S = 1.0


class DeadPictureCheck:
    def __init__(self, roi: Box | None, masks: Sequence[Box] = ()) -> None:
        left, top, right, bottom = roi or (0, 0, 1, 1)
        if min(bottom, 1 - _CLOCK_BAND) - max(top, _CLOCK_BAND) >= (bottom - top) / 2:
            top, bottom = max(top, _CLOCK_BAND), min(bottom, 1 - _CLOCK_BAND)
        rows, columns = _HEIGHT // _PATCH, _WIDTH // _PATCH
        self._watched = (
            slice(_PATCH * min(int(top * rows), rows - 1), _PATCH * int(np.ceil(bottom * rows))),
            slice(_PATCH * min(int(left * columns), columns - 1), _PATCH * int(np.ceil(right * columns))),
        )
        self._unmasked = np.ones((_HEIGHT, _WIDTH), np.uint8)
        for mask in masks:
            self._unmasked[touched_pixels(mask, self._unmasked)] = 0
        self._reformatter = VideoReformatter()
        self._reference: np.ndarray | None = None
        self._keyframes: deque[np.ndarray] = deque(maxlen=_COMPARED_KEYFRAMES)
        self._digest = self._noisy_keyframes = 0
        self._steady_since_s = self._same_since_s = 0.0
        self._recent: deque[tuple[float, float | None]] = deque(maxlen=_MOST_REMEMBERED)
        """Each frame's time and, for a keyframe, its novelty."""
        self._has_noise = self._moved_after_rest = False

    def __call__(self, decoded: VideoFrame, now_s: float) -> str | None:
        """dark, frozen or None."""
        sample = self._reformatter.reformat(
            decoded,
            _WIDTH,
            _HEIGHT,
            "gray",
            interpolation=Interpolation.POINT,
            dst_color_range=ColorRange.JPEG,
            threads=1,
        ).to_ndarray()
        watched = (sample * self._unmasked)[self._watched]
        if _is_black(watched):
            return "dark"
        return "frozen" if self._is_frozen(sample, watched, decoded.key_frame, now_s) else None

    def _is_frozen(self, sample: np.ndarray, watched: np.ndarray, is_keyframe: bool, now_s: float) -> bool:
        """An encoder repeats a still scene exactly between keyframes, but noise makes each keyframe new.

        Given one picture over and over, it repeats its keyframes too, apart from steps in their quality.
        """
        if (digest := zlib.crc32(sample.tobytes())) != self._digest:
            self._digest, self._same_since_s = digest, now_s
            self._note_movement(watched, now_s)
        self._recent.append((now_s, self._novelty(watched) if is_keyframe else None))
        while len(self._recent) > 2 and self._recent[0][0] < now_s - FROZEN_S:
            self._recent.popleft()
        if self._moved_after_rest and not self._has_noise:
            return False  # A screen capture or a rendering: it has rested before, and was alive.
        if now_s - self._same_since_s > FROZEN_WITHOUT_KEYFRAME_S:
            return True
        if now_s - self._steady_since_s < FROZEN_S:
            return False
        novelties = np.array([novelty for _, novelty in self._recent if novelty is not None])
        is_mjpeg = len(novelties) == len(self._recent)
        repeats = novelties <= (_JPEG_REPEAT if is_mjpeg else _REPEAT)
        self._has_noise |= len(repeats) >= _NOISY_KEYFRAMES and not repeats.any()
        # A slow MJPEG camera's server may repeat a little.
        return bool(repeats.all() if is_mjpeg else repeats.any() and repeats.mean() >= 0.5)

    def _note_movement(self, watched: np.ndarray, now_s: float) -> None:
        if self._reference is None or np.abs(watched - self._reference).max() > _CODEC_WOBBLE:
            self._moved_after_rest |= self._reference is not None and now_s - self._steady_since_s > _REST_S
            self._reference, self._steady_since_s = watched.astype(np.int16), now_s

    def _novelty(self, keyframe: np.ndarray) -> float:
        # Flat parts are coded alike with or without noise.
        detail = keyframe != np.roll(keyframe, 1, axis=1)
        count = max(1, int(np.count_nonzero(detail)))
        novelties = [int(np.count_nonzero(detail & (keyframe != each))) / count for each in self._keyframes]
        self._keyframes.append(keyframe)
        self._noisy_keyframes = self._noisy_keyframes + 1 if min(novelties, default=0) > _NOISY else 0
        self._has_noise |= self._noisy_keyframes >= _NOISY_KEYFRAMES
        return float(min(novelties, default=1))


def _is_black(grey: np.ndarray) -> bool:
    """Patches average out the noise of a camera that has turned its gain up."""
    if not grey.size or grey[0].min() >= 2 * _BLACK:
        return False
    patches = grey.reshape(len(grey) // _PATCH, _PATCH, -1, _PATCH).mean(axis=(1, 3))
    return bool(patches.max() < _BLACK)
