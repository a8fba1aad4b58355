"""Finds the clouds that the user means, and the reader for each."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from engine.errors import LabelerError
from engine.formats.clouds.arrays import open_bin, open_npy
from engine.formats.clouds.cloud import Cloud, Georeference
from engine.formats.clouds.las import las_georeference, open_las
from engine.formats.clouds.pcd import open_pcd
from engine.formats.clouds.ply import open_ply
from engine.formats.clouds.text import open_text

DATABASE_NAME, STAGING_NAME = "project.sqlite", "project.unfinished-import"
READERS: dict[str, Callable[[Path], Cloud]] = {
    **dict.fromkeys([".las", ".laz"], open_las),
    ".pcd": open_pcd,
    ".ply": open_ply,
    ".bin": open_bin,
    ".npy": open_npy,
    **dict.fromkeys([".xyz", ".asc", ".pts", ".csv", ".txt"], open_text),
}


def cloud_paths(paths: Iterable[Path]) -> list[Path]:
    """The paths, with each folder replaced by the clouds in and below it, if it has any."""
    return [found for path in paths for found in _clouds_below(path) or [path]]


def open_cloud(path: Path) -> Cloud:
    if path.is_dir():
        raise LabelerError(f"{path}: the folder holds no point cloud ({' '.join(READERS)}).")
    if path.stat().st_size == 0:
        raise LabelerError(f"{path}: the file is empty.")
    if path.suffix.lower() not in READERS:
        raise LabelerError(f"{path}: not a kind of cloud that can be read ({' '.join(READERS)}).")
    return READERS[path.suffix.lower()](path)


def declared_by(path: Path) -> Georeference:
    """What a cloud says of its coordinates, from its header alone. Only LAS says anything."""
    is_las = READERS.get(path.suffix.lower()) is open_las
    return las_georeference(path) if is_las else Georeference()


def _clouds_below(top: Path) -> list[Path]:
    found = []
    for folder, folders, names in os.walk(top):
        # A project's own arrays are no clouds. Nor are hidden files, such as macOS's ._name.laz.
        is_project = DATABASE_NAME in names or STAGING_NAME in folders
        folders[:] = [] if is_project else [f for f in folders if f[0] != "."]
        found += [Path(folder, name) for name in names if name[0] != "."]
    return sorted(path for path in found if path.suffix.lower() in READERS and path.is_file())
