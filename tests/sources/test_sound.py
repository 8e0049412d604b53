import struct
import subprocess
import sys
import wave

import numpy as np
import psutil
import pytest

from edge_osr.errors import EdgeOsrError
from edge_osr.frames import FrameSpec
from edge_osr.sources.files.reading import probe, read_frames
from tests.rigs.media import ffmpeg, main_frequency_hz

SPEC = FrameSpec("audio", rate_hz=16000, window=16000, hop=8000)


def tone(path, encoding="", channels=1, rate=44100, seconds=2.2, frequency=440):
    each = "|".join([f"0.5*sin(2*PI*{frequency}*t)"] * channels)
    return ffmpeg(f"-f lavfi -i aevalsrc={each}:s={rate}:d={seconds}", encoding, path)


@pytest.mark.parametrize(
    ("name", "encoding", "channels", "rate"),
    [
        ("a.wav", "-c:a pcm_u8", 1, 8000),
        ("a.WAV", "-c:a pcm_s16le", 2, 44100),
        ("a.wav", "-c:a pcm_s24le", 6, 48000),
        ("a.wav", "-c:a pcm_s32le", 8, 96000),
        ("a.wav", "-c:a pcm_f64le", 1, 16000),
        ("a.flac", "", 2, 22050),
        ("a.ogg", "", 2, 44100),
        ("a.opus", "", 1, 48000),
        ("a.mp3", "-b:a 320k", 2, 44100),
        ("a.m4a", "", 2, 44100),
        ("a.mp4", "-f lavfi -i testsrc2=64x48:d=2.2", 1, 44100),
    ],
)
def test_every_format_gives_the_same_sound(tmp_path, name, encoding, channels, rate):
    path = tone(tmp_path / name, encoding, channels, rate)
    assert probe(path, kind="audio").rate_hz == rate
    frames = list(read_frames(path, SPEC))
    assert [frame.offset_s for frame in frames] == [0, 0.5, 1]
    assert frames[1].data.shape == (16000, 1) and frames[1].data.dtype == np.float32
    expected = 0.5 * np.sin(2 * np.pi * 440 * np.arange(8000, 24000) / 16000)
    assert np.abs(frames[1].data[:, 0] - expected).mean() < 0.01


def test_samples_at_the_right_rate_are_unchanged(tmp_path):
    samples = np.random.default_rng(0).integers(-30000, 30000, 24000, np.int16)
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    _, second = read_frames(tmp_path / "a.wav", SPEC)
    assert np.array_equal(second.data[:, 0], samples[8000:] / np.float32(32768))


def test_a_short_file_is_one_short_frame(tmp_path):
    (frame,) = read_frames(tone(tmp_path / "a.wav", seconds=0.25), SPEC)
    assert len(frame.data) == 4000
    assert main_frequency_hz(frame.data, 16000) == 440


def test_sound_above_the_new_band_is_removed(tmp_path):
    _, frame, _ = read_frames(tone(tmp_path / "a.wav", frequency=12000), SPEC)
    assert frame.data.std() < 1e-3


def test_a_wav_written_to_a_pipe_is_whole(tmp_path):
    path = tone(tmp_path / "a.wav", "-seekable 0")
    assert b"data\xff\xff\xff\xff" in path.read_bytes()[:200]
    assert len(list(read_frames(path, SPEC))) == 3


def test_nan_is_refused(tmp_path):
    path = tone(tmp_path / "a.wav", "-c:a pcm_f32le")
    path.write_bytes(path.read_bytes()[:-400] + np.full(100, np.nan, "<f4").tobytes())
    with pytest.raises(EdgeOsrError, match="NaN"):
        list(read_frames(path, SPEC))


def test_a_big_endian_wav_is_refused_as_a_file_and_from_a_pipe(tmp_path):
    samples = (8000 * np.sin(np.arange(16000) / 6)).astype(">i2").tobytes()
    fields = (b"RIFX", 36 + len(samples), b"WAVEfmt ", 16, 1, 1, 16000, 32000, 2, 16, b"data", len(samples))
    path = tmp_path / "a.wav"
    path.write_bytes(struct.pack(">4sI8sIHHIIHH4sI", *fields) + samples)
    for read in (probe, lambda path: list(read_frames(path, SPEC))):
        with pytest.raises(EdgeOsrError, match="big-endian"):
            read(path)
    command = [
        sys.executable,
        "-m",
        "edge_osr",
        "record",
        "-",
        "--kind",
        "audio",
        "--label",
        "a",
        "-o",
        tmp_path,
    ]
    piped = subprocess.run(command, input=path.read_bytes(), capture_output=True)
    assert piped.returncode and b"standard input: is a big-endian WAV" in piped.stderr


def test_reading_sound_starts_no_threads(tmp_path):
    path, threads = ffmpeg("-f lavfi -i sine=d=3", tmp_path / "a.wav"), psutil.Process().num_threads()
    readers = [read_frames(path, SPEC) for _ in range(10)]
    assert all(len(next(each).data) for each in readers)
    assert psutil.Process().num_threads() < threads + 10
