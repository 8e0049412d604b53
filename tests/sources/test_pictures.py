import math
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edge_osr.errors import EdgeOsrError
from edge_osr.frames import FrameSpec
from edge_osr.sources.files.reading import probe, read_frames
from edge_osr.sources.pictures import fit_picture, video_frame
from tests.rigs.media import difference, ffmpeg, scene

SPEC = FrameSpec("picture", 48, 32)
CLEAN = fit_picture(scene(), SPEC)


def first(path, spec=SPEC):
    return next(read_frames(path, spec))


@pytest.fixture
def png(tmp_path):
    Image.fromarray(scene()).save(tmp_path / "scene.png")
    return tmp_path / "scene.png"


def test_a_file_equals_the_same_pixels_as_an_array(png):
    (frame,) = read_frames(png, SPEC)
    assert frame.still and frame.offset_s == 0
    assert np.array_equal(frame.data, CLEAN)
    assert np.array_equal(frame.original(), scene())


@pytest.mark.parametrize(("side", "method"), [(25, Image.BILINEAR), (224, Image.BICUBIC)])
def test_scaling_agrees_with_pillow(side, method):
    noise = np.random.default_rng(0).integers(60, 200, (100, 100, 3), np.uint8)
    expected = np.asarray(Image.fromarray(noise).resize((side, side), method))
    assert difference(fit_picture(noise, FrameSpec("picture", side, side)), expected) < 2.5


@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (500, 1), (3, 5), (33, 47), (2, 9000)])
def test_any_size_keeps_a_flat_colour(shape):
    flat = np.full((*shape, 3), (200, 100, 50), np.uint8)
    assert difference(fit_picture(flat, SPEC), np.array([200, 100, 50])) < 1.5


def test_threads_do_not_disturb_each_other():
    pictures = [scene(40 + step, 90 - step) for step in range(40)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda rgb: fit_picture(rgb, SPEC), pictures))
    assert np.array_equal(together, [fit_picture(rgb, SPEC) for rgb in pictures])


def test_what_is_masked_or_outside_the_region_has_no_effect():
    spec = replace(SPEC, roi=(0.5, 0, 1, 1), masks=((0.5, 0, 0.75, 0.5),))
    changed = scene()
    changed[:, :48] = changed[:32, :72] = 255
    assert np.array_equal(fit_picture(changed, spec), fit_picture(scene(), spec))
    assert difference(fit_picture(changed, spec)[:14, :20], 128) < 1
    assert changed[0, 50, 0] == 255


@pytest.mark.parametrize(
    ("mode", "name"),
    [
        ("RGB", "é 1.JPG"),
        ("CMYK", "a.jpg"),
        ("RGBA", "a.png"),
        ("P", "a.gif"),
        ("RGB", "a.webp"),
        ("RGB", "a.tif"),
    ],
)
def test_colour_formats(tmp_path, mode, name):
    image = Image.fromarray(scene())
    (image.quantize() if mode == "P" else image.convert(mode)).save(tmp_path / name)
    assert difference(first(tmp_path / name).data, CLEAN) < 3


def test_sixteen_bit_grey_equals_eight_bit(tmp_path):
    grey = scene()[..., 0]
    Image.fromarray(grey).save(tmp_path / "8.png")
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "16.png")
    assert np.array_equal(first(tmp_path / "8.png").data, first(tmp_path / "16.png").data)


def test_exif_rotation(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(scene())).save(tmp_path / "a.jpg", exif=exif, quality=95)
    assert difference(first(tmp_path / "a.jpg").data, CLEAN) < 2


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_a_huge_picture_is_refused_by_its_header(png):
    data = bytearray(png.read_bytes())
    data[16:24] = struct.pack(">II", 10_000, 10_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    png.write_bytes(data)
    with pytest.raises(EdgeOsrError, match="64 million pixels"):
        first(png)


@pytest.mark.parametrize(
    "encoding",
    [
        "-pix_fmt yuv420p",
        "-pix_fmt yuvj420p",
        "-vf scale=out_color_matrix=bt709 -colorspace bt709 -pix_fmt yuv420p",
        "-pix_fmt yuv420p10le",
    ],
)
def test_a_video_frame_equals_its_picture(png, encoding):
    video = ffmpeg("-i", png, encoding, "-crf 5", png.with_name("12:00 take.MP4"))
    assert difference(first(video).data, CLEAN) < 1.5
    assert not first(video).still
    region = replace(SPEC, roi=(0.25, 0.25, 1, 1), masks=((0.5, 0, 0.75, 0.5),))
    assert difference(first(video, region).data, fit_picture(scene(), region)) < 1.5


BOXES = st.tuples(*[st.floats(0, 0.49)] * 2, *[st.floats(0.5, 1)] * 2)


@given(st.integers(8, 70), st.integers(8, 70), st.sampled_from(["yuv420p", "yuvj422p"]), BOXES, BOXES)
def test_what_is_masked_in_a_video_of_any_size_has_no_effect(width, height, planes, roi, mask):
    def seen(fill):
        picture = np.full((height, width, 3), 60, np.uint8)
        top, left = math.ceil(mask[1] * height), math.ceil(mask[0] * width)
        picture[top : int(mask[3] * height), left : int(mask[2] * width)] = fill
        decoded = av.VideoFrame.from_ndarray(picture, "rgb24").reformat(format=planes)
        return video_frame(decoded, replace(SPEC, roi=roi, masks=(mask,)), 0).data

    assert np.array_equal(seen(0), seen(255))
    assert 55 < seen(0).mean() < 131


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_rotated_video_is_shown_as_ffmpeg_shows_it(png, degrees):
    plain = ffmpeg("-i", png, "-pix_fmt yuv420p -crf 5", png.with_name("plain.mp4"))
    turned = ffmpeg("-i", plain, f"-c copy -metadata:s:v rotate={degrees}", png.with_name("turned.mp4"))
    if difference(first(turned).data, CLEAN) < 2:  # ffmpeg 7 has another option for it
        ffmpeg(f"-display_rotation {degrees} -i", plain, "-c copy", turned)
    shown = first(ffmpeg("-i", turned, "-frames:v 1", png.with_name("shown.png")))
    assert difference(shown.data, CLEAN) > 20
    assert difference(first(turned).data, shown.data) < 2.5
    assert first(turned).original().shape == shown.original().shape


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi", ".ts"])
def test_video_offsets_and_thinning(tmp_path, suffix):
    video = ffmpeg("-f lavfi -i testsrc2=64x48:rate=25:d=2", tmp_path / f"a{suffix}")
    assert probe(video).rate_hz == 25
    assert [frame.offset_s for frame in read_frames(video, SPEC)] == pytest.approx(np.arange(50) / 25)
    assert [frame.offset_s for frame in read_frames(video, SPEC, every_s=0.5)] == [0, 0.52, 1, 1.52]


def test_variable_rate_video_keeps_its_times(tmp_path):
    video = ffmpeg("-f lavfi -i testsrc2=64x48:rate=10:d=0.5 -vf setpts=N*N -vsync vfr", tmp_path / "a.mkv")
    assert [frame.offset_s for frame in read_frames(video, SPEC)] == [0, 0.1, 0.4, 0.9, 1.6]
