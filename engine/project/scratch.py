"""A throwaway copy of a project, to replay its labeling in."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from engine.project.project import DATABASE_NAME, POINTS_NAME, Project, is_project
from engine.project.records import Tile


def blank_copy(source: Path, folder: Path, pool: Sequence[Tile]) -> Project:
    """With the source's points and classes, no labels or rounds, and only the pool open."""
    if not is_project(folder):
        partial = folder.with_name(folder.name + ".partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        with Project(source) as original:
            original.db.copy_to(partial / DATABASE_NAME)
        with Project(partial) as copy, copy.db.transaction():
            for table in ("labels", "proposals", "label_imports", "passes", "rounds"):
                copy.db.rows(f"DELETE FROM {table}")
            copy.db.rows("UPDATE project SET current_round = NULL")
            copy.db.rows("UPDATE tiles SET state = 'skipped', is_check = 0, score = NULL")
            copy.db.many("UPDATE tiles SET state = 'open' WHERE id = ?", ([t.id] for t in pool))
        partial.rename(folder)
    return Project(folder, points=source / POINTS_NAME)
