"""Finds the files that a project's clouds were imported from, by their content."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from engine.errors import LabelerError
from engine.formats.addresses import local_path
from engine.formats.clouds.cloud import digest_of
from engine.formats.clouds.readers import READERS
from engine.progress import Progress, counted
from engine.project.project import Project
from engine.project.records import Tile
from engine.project.tables.clouds import ImportedCloud

MOST_FOLDERS = 5000  # that are looked through below each starting point
NAMED = 8


class MissingSources(LabelerError):
    """The user may know where they are."""


class Source(NamedTuple):
    cloud: ImportedCloud
    path: Path


def find_sources(
    project: Project, tiles: Sequence[Tile], folders: Sequence[Path], progress: Progress
) -> list[Source]:
    """Of the clouds that gave points to these tiles."""
    ids, digest = {tile.id for tile in tiles}, cache(digest_of)
    wanted = {cloud for tile, cloud in project.clouds.tiles_and_clouds() if tile in ids}
    clouds = [cloud for cloud in project.clouds.all() if cloud.id in wanted]
    recorded = {cloud.id: path for cloud in clouds if (path := local_path(cloud.path))}
    found: dict[int, Path] = {}

    def consider(path: Path, among: Sequence[ImportedCloud]) -> None:
        with suppress(OSError):
            size = path.stat().st_size if path.is_file() else -1
            for cloud in among:
                likely = size == cloud.bytes or (
                    size > 0 and not cloud.bytes and _is_like(path, cloud, folders)
                )
                if cloud.id not in found and likely and digest(path) == cloud.digest:
                    found[cloud.id] = path
        progress.advance("Finding the source clouds", len(found) / len(clouds))

    for cloud in clouds:
        if cloud.id in recorded:
            consider(recorded[cloud.id], [cloud])
    near = [
        path.parents[k] for k in (0, 1) for path in recorded.values() if len(path.parents) > k + 1
    ]
    starts = dict.fromkeys([*folders, project.folder.resolve().parent, *near, Path.cwd()])
    for path in chain.from_iterable(map(_clouds_below, starts)) if len(found) < len(clouds) else ():
        consider(path, clouds)
        if len(found) == len(clouds):
            break
    if missing := [cloud.name for cloud in clouds if cloud.id not in found]:
        more = f" and {len(missing) - NAMED:,} more" if missing[NAMED:] else ""
        raise MissingSources(
            f"{counted(len(missing), 'source cloud')} can't be found, or changed since the import: "
            f"{', '.join(missing[:NAMED])}{more}. Name their folder, with --sources or when asked."
        )
    return [Source(cloud, found[cloud.id]) for cloud in clouds]


def _is_like(path: Path, cloud: ImportedCloud, folders: Sequence[Path]) -> bool:
    """For a cloud whose size an earlier format didn't record."""
    return path.name == cloud.name or any(map(path.is_relative_to, folders))


def _clouds_below(top: Path) -> Iterator[Path]:
    if top.is_file():
        yield top
    for folder, folders, names in islice(os.walk(top), MOST_FOLDERS):
        folders[:] = sorted(name for name in folders if name[0] != ".")
        yield from (Path(folder, name) for name in names if Path(name).suffix.lower() in READERS)
