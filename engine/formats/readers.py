"""Finds the clouds that the user means, and the reader for each."""

from collections.abc import Callable, Iterable
from pathlib import Path

from engine.errors import LabelerError
from engine.formats.cloud import Cloud
from engine.formats.las import open_las

READERS: dict[str, Callable[[Path], Cloud]] = {".las": open_las, ".laz": open_las}


def cloud_paths(paths: Iterable[Path]) -> list[Path]:
    """The paths, with each folder replaced by the clouds in and below it, if it has any."""
    return [found for path in paths for found in _clouds_below(path) or [path]]


def open_cloud(path: Path) -> Cloud:
    endings = " or ".join(READERS)
    if path.is_dir():
        raise LabelerError(f"{path}: the folder holds no {endings} file.")
    if path.stat().st_size == 0:
        raise LabelerError(f"{path}: the file is empty.")
    if path.suffix.lower() not in READERS:
        raise LabelerError(f"{path}: not a {endings} file.")
    return READERS[path.suffix.lower()](path)


def _clouds_below(folder: Path) -> list[Path]:
    # macOS leaves a ._name.laz of metadata beside each file on a foreign disk.
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in READERS and path.is_file() and not path.name.startswith("._")
    )
