"""A busy view that has no labels: is its traffic normal, and is a photograph that crosses it caught?

python -m tools.benchmark.busy PHOTOS VIDEO [VIDEO ...]

The first half of each video is learned, and the second is watched as it is. Then each picture in PHOTOS crosses
five seconds of the second half, from 1 to 4 s, at 2% of the frame. It is caught if an alert starts in that time.
"""

import argparse
import tempfile
from itertools import islice
from pathlib import Path

import av
import numpy as np
from PIL import Image

from tools.benchmark import peers, product
from tools.benchmark.files import files_in
from tools.benchmark.matching import Recording, tally

FPS, WIDTH, SHARE = 10, 640, 0.02
CLIP_S, FROM_S, UNTIL_S = 5, 1, 4


def pictures_of(video: Path) -> list[Image.Image]:
    pictures = []
    with av.open(video) as container:
        for frame in container.decode(video=0):
            if frame.time + 1e-3 >= len(pictures) / FPS:
                width = min(frame.width, WIDTH)
                pictures.append(
                    frame.to_image(width=width, height=width * frame.height // frame.width // 2 * 2)
                )
    return pictures


def film(path: Path, pictures: list[Image.Image]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", FPS, {"crf": "18", "preset": "ultrafast"})
        stream.width, stream.height = pictures[0].size
        for picture in pictures:
            file.mux(stream.encode(av.VideoFrame.from_image(picture)))
        file.mux(stream.encode())
    return path


def crossed(pictures: list[Image.Image], photo: Image.Image, seed: int) -> list[Image.Image]:
    """It moves by a twentieth of the view a second, in the lower two thirds, where the traffic is."""
    random, (width, height) = np.random.default_rng(seed), pictures[0].size
    first = random.integers(max(1, len(pictures) - CLIP_S * FPS))
    scale = (SHARE * width * height / photo.width / photo.height) ** 0.5
    photo = photo.resize((round(scale * photo.width), round(scale * photo.height)))
    left, top = random.uniform([0.1, 0.33], [0.65, 0.75])
    clip = [each.copy() for each in islice(pictures, first, first + CLIP_S * FPS)]
    for step, picture in enumerate(clip[FROM_S * FPS : UNTIL_S * FPS]):
        picture.paste(photo, (round(width * (left + step / FPS / 20)), round(height * top)))
    return clip


def rows(video: Path, photos: list[Path], scratch: Path) -> list[str]:
    pictures = pictures_of(video)
    learned, watched = pictures[: len(pictures) // 2], pictures[len(pictures) // 2 :]
    film(scratch / "train" / "normal" / "first.mp4", learned)
    clean = Recording(film(scratch / "second.mp4", watched), [], [(0.0, len(watched) / FPS)])
    clips = [
        film(scratch / f"{photo.stem}.mp4", crossed(watched, Image.open(photo), seed))
        for seed, photo in enumerate(photos)
    ]
    lines = []
    for monitor, watch in {"edge-osr": product.watch, peers.MOG2.name: peers.MOG2.watch}.items():
        alerts, fault = watch(scratch / "train", [clean.path, *clips])
        figures = tally(clean, alerts[clean.path]).figures()
        caught = sum(any(FROM_S - 0.2 <= each.start_s < UNTIL_S for each in alerts[clip]) for clip in clips)
        lines.append(
            f"| {video.name}, {len(watched) / FPS:.0f} s | {fault or monitor} | {caught} of {len(clips)} "
            f"| {figures['false_events']} | {figures['normal_share_in_alert']:.1%} |"
        )
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("photos", type=Path, metavar="PHOTOS")
    parser.add_argument("videos", type=Path, nargs="+", metavar="VIDEO")
    args = parser.parse_args()
    print("| view | monitor | caught | false events | normal time in alert |\n|---|---|---|---|---|")
    for video in args.videos:
        with tempfile.TemporaryDirectory() as scratch:
            print(*rows(video, files_in(args.photos), Path(scratch)), sep="\n", flush=True)


if __name__ == "__main__":
    main()
