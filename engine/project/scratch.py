"""A throwaway copy of a project, to replay its labeling in."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from engine.project import edits, tile_edits
from engine.project.project import DATABASE_NAME, POINTS_NAME, Project, is_project
from engine.project.records import Tile
from engine.project.tables.blank import clear_work


def blank_copy(source: Path, folder: Path, pool: Sequence[Tile]) -> Project:
    """With the source's points and classes, no labels or rounds, and only the pool open."""
    points = source / POINTS_NAME
    if not is_project(folder):
        partial = folder.with_name(folder.name + ".partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        with Project(source) as original:
            original.db.copy_to(partial / DATABASE_NAME)
        with Project(partial, points) as copy, copy.transaction():
            clear_work(copy.db)
            for item in copy.classes().values():
                copy.profile_table.refresh(item, 0)
            chosen = {tile.id for tile in pool}
            others = (tile for tile in copy.tiles() if tile.id not in chosen)
            edits.apply(copy, tile_edits.skip_tiles(copy, others), "")
        partial.rename(folder)
    return Project(folder, points)
