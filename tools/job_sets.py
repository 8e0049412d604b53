"""For each job: recordings to learn from, and one in which something happens."""

from pathlib import Path

from tools.benchmark.files import files_in

_PARTS = 30


def job_sets(data: Path, scratch: Path) -> dict[str, tuple[Path, Path]]:
    parts = scratch / "parts"
    (parts / "normal").mkdir(parents=True)
    for path in files_in(data / "tiles" / "train")[:_PARTS]:
        (parts / "normal" / path.name).symlink_to(path)
    return {
        "quiet camera": (data / "road" / "train", data / "road" / "stream.mp4"),
        "busy camera": (data / "walkway" / "a" / "train", data / "walkway" / "a" / "watch" / "02.mp4"),
        "parts": (parts, files_in(data / "tiles" / "test" / "fray")[3]),
        "machine sound": (data / "motors" / "train", files_in(data / "motors" / "test" / "propeller")[0]),
        "slow sensors": (data / "office" / "train", data / "office" / "watch" / "hot.csv"),
        "several classes": (data / "hapt" / "train", data / "hapt" / "stream.csv"),
    }


def repeated(path: Path, times: int, folder: Path) -> Path:
    """A folder that holds the recording so many times."""
    folder.mkdir(parents=True)
    for index in range(times):
        (folder / f"{index:05}{path.suffix}").symlink_to(path)
    return folder
