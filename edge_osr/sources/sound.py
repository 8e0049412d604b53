"""Decoded sound of any format, to mono windows at one rate."""

import numpy as np
from av import AudioFrame, AudioResampler

from edge_osr.frames import Frame, FrameSpec
from edge_osr.sources.windows import Windower


class SoundWindower:
    def __init__(self, spec: FrameSpec, start_s: float = 0.0, piece_size: int | None = None) -> None:
        """A `piece_size` gathers that many samples before any are handled, which is cheaper but later."""
        self._piece_size = piece_size
        self._rate_hz = round(spec.rate_hz)
        self._windower = Windower(spec)
        self._resampler: AudioResampler | None = None
        self._format: tuple[str, str, int] | None = None
        self._start_s = start_s
        self._samples = 0
        self.latest_swing = 0.0
        """From the lowest to the highest sample of the latest piece."""

    @property
    def position_s(self) -> float:
        return self._start_s + self._samples / self._rate_hz

    def push(self, decoded: AudioFrame) -> list[Frame]:
        """Raises FloatingPointError on NaN or infinite samples."""
        frames = []
        sound_format = (decoded.format.name, decoded.layout.name, decoded.sample_rate)
        if sound_format != self._format:
            frames = self.flush()
            self._format = sound_format
            # By default each starts idle threads, which last until Python next collects garbage.
            self._resampler = AudioResampler(
                "flt", rate=self._rate_hz, frame_size=self._piece_size, threads=1
            )
        decoded.pts = None
        return frames + self._resample(decoded)

    def restart(self, offset_s: float) -> None:
        """Go on after a gap."""
        self._start_s, self._samples = max(offset_s, self.position_s), 0
        self._resampler = self._format = None
        self._windower.gap()

    def flush(self) -> list[Frame]:
        """The whole windows that were still held back."""
        return self._resample(None)

    def finish(self) -> list[Frame]:
        return self.flush() + self._windower.finish()

    def _resample(self, decoded: AudioFrame | None) -> list[Frame]:
        frames = []
        for piece in self._resampler.resample(decoded) if self._resampler else ():
            channels = piece.layout.nb_channels
            mono = piece.to_ndarray().reshape(-1, channels)
            self.latest_swing = float(mono.max()) - float(mono.min())
            if not self.latest_swing < 1e30:
                raise FloatingPointError("it holds NaN or infinite samples")
            if channels > 1:
                # The plain mean. FFmpeg's own downmix makes stereo louder than the same sound in mono.
                mono = mono @ np.full((channels, 1), 1 / channels, np.float32)
            numbers = np.arange(self._samples, self._samples + len(mono))
            self._samples += len(mono)
            frames += self._windower.push(mono, self._start_s + numbers / self._rate_hz)
        return frames
