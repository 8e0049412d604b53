"""Live pictures and sound that FFmpeg decodes."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import av
from av.container import InputContainer

from edge_osr.faults import Fault, FaultLog
from edge_osr.frames import Frame, FrameSpec
from edge_osr.sources.decoding import CarefulDecoder
from edge_osr.sources.files.media import Thinner, choose_track
from edge_osr.sources.live.dead_pictures import DeadPictureCheck
from edge_osr.sources.live.source import LiveSource, Trouble
from edge_osr.sources.pictures import video_frame
from edge_osr.sources.settings import SourceSettings
from edge_osr.sources.sound import SoundWindower
from edge_osr.sources.source import with_own_rate

# By default FFmpeg studies a stream for 5 s before it gives the first frame.
QUICK_START = {"analyzeduration": "500000", "fpsprobesize": "0", "max_ts_probe": "0"}
_MAX_BACKLOG_S = 1.0
_SOUND_GAP_S = 0.1
_SAME_PROPORTIONS = 0.03  # codecs round a size up to 16 pixels, as from 640 x 360 to 640 x 368
_SILENCE = 1e-7  # below one step of 24-bit sound
_DEAD_DETAILS = {
    "dark": "the picture is black. Check the lens and the light.",
    "frozen": "sends one picture over and over. Restart the camera, or set allow_constant.",
    "silent": "gives no sound at all. Check that the microphone is connected and not muted.",
}


class LiveMedia(LiveSource):
    def __init__(self, settings: SourceSettings, spec: FrameSpec) -> None:
        super().__init__(settings, spec)
        self._dead_picture = DeadPictureCheck(spec.roi, (*spec.masks, *settings.masks))
        self._thinner = Thinner(1 / settings.fps if settings.fps else 0.0)
        self._sound: SoundWindower | None = None
        self._first_size: tuple[int, int] | None = None
        self._size = (0, 0)
        self._notice_log = FaultLog("Its pictures have their proportions again.", f"{self.name}: ")

    def decode(self, container: InputContainer) -> None:
        """Deliver the container's frames until it ends."""
        stream = choose_track(self.name, container, self.spec.kind)
        self.restart_sound()
        sound_due_s = None
        for decoded in self._whole_frames(container, stream):
            if stream.type == "video":
                self.take_picture(decoded, self.elapsed_s())
                continue
            if sound_due_s and decoded.time is not None and abs(decoded.time - sound_due_s) > _SOUND_GAP_S:
                self.restart_sound()
            sound_due_s = None if decoded.time is None else decoded.time + decoded.samples / decoded.rate
            self.take_sound(decoded)

    def packets(self, container: InputContainer) -> Iterator[Any]:
        return container.demux()

    def take_picture(self, decoded: av.VideoFrame, offset_s: float, *, patient: bool = False) -> None:
        if (decoded.width, decoded.height) != self._size:
            self._note_size((decoded.width, decoded.height))
        dead = None if self.settings.allow_constant else self._dead_picture(decoded, self.elapsed_s())
        if dead:
            self.note_dead(dead, _DEAD_DETAILS[dead])
        else:
            self.note_good()
            if self._thinner.takes(offset_s, 1e-6 if patient else 0.5 / (self.settings.fps or 1)):
                self.deliver(partial(video_frame, decoded, self.spec, round(offset_s, 6)), patient=patient)

    def restart_sound(self) -> None:
        if self._sound:
            self._sound.restart(self.elapsed_s())

    def take_sound(self, decoded: av.AudioFrame, *, patient: bool = False) -> None:
        if self._sound is None:
            self.spec = with_own_rate(self.spec, decoded.rate)
            self._sound = SoundWindower(self.spec, 0.0 if patient else self.elapsed_s())
        try:
            frames = self._sound.push(decoded)
        except FloatingPointError as error:
            self.note_bad(f"{error}. Check the sound's format.")
            self.restart_sound()
            return
        if self._sound.latest_swing < _SILENCE and not self.settings.allow_constant:
            self.note_dead("silent", _DEAD_DETAILS["silent"], is_gap=False)
        else:
            self.note_good()
        self._deliver_sound(frames, self._sound.position_s, patient)

    def finish_sound(self) -> None:
        if self._sound:
            self._deliver_sound(self._sound.finish(), self._sound.position_s, patient=True)

    def _note_size(self, size: tuple[int, int]) -> None:
        self._size, self._first_size = size, self._first_size or size
        (width, height), (first_width, first_height) = size, self._first_size
        detail = (
            f"Its pictures were {first_width} x {first_height} and are now {width} x {height}. "
            "That can mean another view, with masks in the wrong place and false alerts. "
            "Set the camera back, or check the masks and learn again. A restart clears this notice."
        )
        differs = abs(width * first_height / (height * first_width) - 1) > _SAME_PROPORTIONS
        self.notice = Fault("other_proportions", detail) if differs else None
        self._notice_log.note(self.notice)

    def _deliver_sound(self, frames: list[Frame], now_s: float, patient: bool) -> None:
        for frame in frames:
            if self.settings.allow_constant or frame.data.max() - frame.data.min() >= _SILENCE:
                self.deliver_frame(frame, now_s - frame.offset_s, patient=patient)
            else:
                self.note_gap()

    def _whole_frames(self, container: InputContainer, stream: Any) -> Iterator[Any]:
        """When decoding cannot keep up, it skips ahead to a keyframe."""
        decoder = CarefulDecoder(stream)
        is_behind = False
        backlog_s = 0.0
        connected_at = asked_at = whole_at = time.monotonic()
        for packet in self.packets(container):
            if self.closing.is_set():
                return
            got_at = time.monotonic()
            # Work adds to the backlog. Having to wait for a packet shows that there is none.
            backlog_s = max(0.0, backlog_s - 10 * (got_at - asked_at))
            if got_at - whole_at > 4 * self.quiet_limit_s:
                raise Trouble("stalled", "sends nothing that can be decoded. Check the codec and network.")
            if packet.stream is stream and packet.size:
                is_behind = is_behind and (backlog_s > 0 or not packet.is_keyframe)
                if is_behind:
                    self.dropped += 1
                elif frames := decoder.decode(packet):
                    whole_at = got_at
                    yield from frames
                elif frames is None and whole_at > connected_at:  # joining between keyframes is no damage
                    self.note_bad("its frames arrive damaged. Check the network, or use TCP.")
                    self.restart_sound()
            asked_at = time.monotonic()
            backlog_s += asked_at - got_at
            if backlog_s > _MAX_BACKLOG_S and stream.type == "video":
                is_behind, backlog_s = True, 0.1
                decoder.skip_to_keyframe()
