"""Video and sound files, decoded by FFmpeg."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from edge_osr.errors import EdgeOsrError
from edge_osr.frames import Frame, FrameSpec, Kind
from edge_osr.sources.decoding import CarefulDecoder
from edge_osr.sources.files.truncation import check_ogg_length, check_wav, states_its_length
from edge_osr.sources.formats import KIND_WORDS, FileInfo, damaged
from edge_osr.sources.pictures import MAX_PIXELS, video_frame
from edge_osr.sources.sound import SoundWindower

log = logging.getLogger(__name__)

TRACK_TYPES: dict[Kind, str] = {"picture": "video", "audio": "audio"}
_MAX_SPOILT_SHARE = 0.1
# FFmpeg goes by content, and a playlist under a video's name would have it open other files and URLs.
FILE_FORMATS = (
    "mov,matroska,avi,mpeg,mpegts,mpegvideo,flv,asf,h264,hevc,mjpeg,jpeg_pipe,mpjpeg,"
    "wav,w64,flac,ogg,mp3,aac,aiff,caf"
)


class Thinner:
    """Takes the first frame of each stretch of `every_s`, or every frame if that is 0."""

    def __init__(self, every_s: float) -> None:
        self._every_s = every_s
        self._due_s = 0.0

    def takes(self, offset_s: float, early_s: float = 1e-6) -> bool:
        if not self._every_s:
            return True
        if offset_s + early_s < self._due_s:
            return False
        self._due_s = self._every_s * (math.floor((max(offset_s, self._due_s) + 1e-6) / self._every_s) + 1)
        return True


def probe_media(path: Path, kind: Kind) -> FileInfo:
    with _open(path) as container:
        if not _tracks(container, kind) and container.streams.audio:
            kind = "audio"
        stream = _file_track(path, container, kind)
        rate_hz = stream.rate if stream.type == "audio" else stream.average_rate or stream.guessed_rate
        duration_s = container.duration / av.time_base if container.duration else None
        return FileInfo(kind, float(rate_hz or 0), duration_s=duration_s)


def read_video(path: Path, spec: FrameSpec, every_s: float) -> Iterator[Frame]:
    with _open(path) as container:
        stream = _file_track(path, container, "picture")
        period_s = 1 / float(stream.average_rate or stream.guessed_rate or 25)
        origin_s, offset_s, thinner = None, -period_s, Thinner(every_s)
        for decoded in _decode(path, container, stream):
            time_s = decoded.time
            if time_s is not None and (origin_s is None or time_s - origin_s < offset_s - 1):
                origin_s = time_s - offset_s - period_s  # the start, or a recording joined on
            offset_s = offset_s + period_s if time_s is None else max(offset_s, time_s - origin_s, 0.0)
            if thinner.takes(offset_s):
                yield video_frame(decoded, spec, round(offset_s, 6))


def read_sound(path: Path, spec: FrameSpec) -> Iterator[Frame]:
    with _open(path) as container:
        windower = SoundWindower(spec, piece_size=8192)
        try:
            for decoded in _decode(path, container, _file_track(path, container, "audio")):
                yield from windower.push(decoded)
        except (EdgeOsrError, av.FFmpegError):
            yield from windower.flush()
            raise
        yield from windower.finish()


def choose_track(name: object, container: InputContainer, kind: Kind) -> Any:
    """The first video or sound track, set up for decoding."""
    tracks = _tracks(container, kind)
    if not tracks:
        raise EdgeOsrError(f"{name}: has no track with {KIND_WORDS[kind]}. Use a source that has one.")
    decoder = tracks[0].codec_context
    if decoder is None:
        raise EdgeOsrError(f"{name}: its codec is not supported. Use H.264 for video, or AAC for sound.")
    if decoder.type == "video":
        if decoder.width * decoder.height > MAX_PIXELS:
            raise EdgeOsrError(
                f"{name}: is over the limit of {MAX_PIXELS // 10**6} million pixels. Scale it down."
            )
        decoder.options = {"max_pixels": str(MAX_PIXELS)}
    decoder.thread_count = 1  # more threads cost more CPU in all, and delay each frame
    return tracks[0]


def _tracks(container: InputContainer, kind: Kind) -> list[Any]:
    cover = av.stream.Disposition.attached_pic
    return [one for one in container.streams if one.type == TRACK_TYPES[kind] and not one.disposition & cover]


def _file_track(path: Path, container: InputContainer, kind: Kind) -> Any:
    if container.format.name == "wav":
        check_wav(path)
    elif container.format.name == "ogg":
        check_ogg_length(path)
    return choose_track(path, container, kind)


@contextmanager
def _open(path: Path) -> Iterator[InputContainer]:
    options = {"format_whitelist": FILE_FORMATS, "protocol_whitelist": "file"}
    options["max_size"] = "65536"  # of a WAV's packets: handling small ones costs more than scoring them
    try:
        with av.open(f"file:{path}", container_options=options, metadata_errors="ignore") as container:
            yield container
    except PermissionError as error:
        raise EdgeOsrError(f"{path}: permission denied. Make it readable for this user.") from error
    except av.FFmpegError as error:
        raise damaged(path, error.strerror) from error
    except FloatingPointError as error:
        raise damaged(path, error) from error


def _decode(path: Path, container: InputContainer, stream: Any) -> Iterator[Any]:
    """Video may lose a few frames, as cameras' own recordings do. Sound with a hole would shift in time."""
    is_wav = container.format.name == "wav"  # whose last packet is flagged where the size is unknown
    decoder = CarefulDecoder(stream)
    end_s, whole, spoilt, spoilt_at_s = 0.0, 0, 0, 0.0
    for packet in container.demux():
        ticks = packet.dts if packet.pts is None else packet.pts
        if ticks is not None:
            end_s = max(end_s, (ticks + (packet.duration or 0)) * float(packet.time_base))
        if packet.stream is not stream:
            continue
        if packet.is_corrupt and not is_wav and container.format.name != "mpegts":
            raise damaged(path, f"it breaks off at {end_s:.1f} s")
        frames = decoder.decode(packet)
        if frames is None and whole:  # a recording may start between keyframes
            spoilt, spoilt_at_s = spoilt + 1, spoilt_at_s or end_s
        elif frames:
            if spoilt and stream.type == "audio":
                raise damaged(path, f"bad data at {spoilt_at_s:.1f} s")
            whole += len(frames)
            yield from frames
    if not whole:
        raise damaged(path, "it holds no frames")
    # FFmpeg ends a cut file like a whole one.
    slack_s = 0.25 + (2 / float(stream.average_rate or 1) if stream.type == "video" else 0)
    stated_s = (container.duration or 0) / av.time_base
    if end_s < stated_s - slack_s and states_its_length(path, container.format.name):
        raise damaged(path, f"it ends after {end_s:.1f} of {stated_s:.1f} s")
    if spoilt > _MAX_SPOILT_SHARE * (spoilt + whole):
        raise damaged(path, f"bad data from {spoilt_at_s:.1f} s")
    if spoilt and stream.type == "video":
        log.warning("%s: left out %d damaged frames, the first at %.1f s.", path, spoilt, spoilt_at_s)
