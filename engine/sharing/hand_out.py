"""A small project of one area, for a colleague to work in and to be merged back."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import numpy as np

from engine.errors import LabelerError
from engine.formats.writing import whole_file
from engine.progress import Progress
from engine.project import edits, results
from engine.project.project import DATABASE_NAME, POINTS_NAME, Project
from engine.project.records import Edit, Label, Proposal, Region
from engine.project.regions import AreaOfInterest
from engine.project.tables import excerpt
from engine.survey.store import ArrayWriter
from engine.survey.surface import surface_file


def hand_out(project: Project, folder: Path, regions: Sequence[Region], progress: Progress) -> int:
    """Returns its number of tiles. It also has a ring of their neighbours, for the margins."""
    if not regions:
        raise LabelerError("There is no area to hand out. Draw one on the map, or name a file.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise LabelerError(f"{folder}: a new project needs a new or empty folder.")
    places, size = project.tile_tables.places(), project.tile_size
    inside = places[AreaOfInterest(regions).touches(places[:, 1:], size), 1:].tolist()
    if not inside:
        raise LabelerError(f"{project.folder}: the area holds no tile.")
    ring = {(s, c + i, r + j) for s, c, r in inside for i in (-1, 0, 1) for j in (-1, 0, 1)}
    tiles = [key for key, *place in places.tolist() if (*place,) in ring]

    def kept(items: Sequence[Label | Proposal]) -> list[int]:
        return [k.id or 0 for k in items if (k.scene, k.box.x // size, k.box.y // size) in ring]

    with project.job(), whole_file(folder.absolute()) as partial:
        (partial / POINTS_NAME).mkdir(parents=True)
        project.db.copy_to(partial / DATABASE_NAME)
        with Project(partial) as copy:
            with copy.transaction():
                excerpt.keep_only(
                    copy.db, tiles, kept(copy.labels()), kept(copy.work.all(Proposal))
                )
                _copy_arrays(project, copy, progress)
                scenes = copy.scene_names()
                own = [Edit(None, replace(k, id=None)) for k in regions if k.scene in scenes]
                edits.apply(copy, own, "")
            excerpt.compact(copy.db)
            if (record := copy.current_round()) and results.has_model(project, record):
                copy.models.mkdir()
                shutil.copyfile(*(results.model_path(k, record) for k in (project, copy)))
    return len(inside)


def _copy_arrays(project: Project, copy: Project, progress: Progress) -> None:
    def cut(name: str, stretches: Sequence[tuple[int, int]]) -> None:
        array, rows = project.arrays.array(name), 0
        shape = sum(length for _, length in stretches), *array.shape[1:]
        with ArrayWriter(copy.arrays.path / Path(name).name, array.dtype, shape) as target:
            for start, length in stretches:
                target.write(rows, array[start : start + length].view(np.uint8).data)
                rows += length

    clouds = excerpt.runs_by_file(copy.db)
    for number, ((cloud, *files), runs) in enumerate(clouds.items()):
        progress.advance("Copying points", number / len(clouds))
        for name in filter(None, files):
            cut(name, [run[1:] for run in runs])
        starts = accumulate((length for *_, length in runs), initial=0)
        excerpt.move_runs(copy.db, cloud, zip(starts, (run[0] for run in runs), strict=False))
    for file, rows in excerpt.terrain_by_file(copy.db).items():
        for name in (file, surface_file(file)):
            cut(name, [(row, 1) for _, row in rows])
        excerpt.move_terrain(copy.db, (tile for tile, _ in rows))
