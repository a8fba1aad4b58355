"""Copies of the analyst's work, made before each round and each migration."""

from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from engine.errors import LabelerError
from engine.project.database import BACKUP_FOLDER, BACKUP_NAME, Database
from engine.project.edits import Edit
from engine.project.project import Project
from engine.project.records import Label, ObjectClass, Proposal, Record, TileMark, select

KEPT = 30


class Backup(NamedTuple):
    path: Path
    made: datetime
    labels: int


def back_up(project: Project) -> None:
    project.db.copy_work()
    for path in _paths(project)[KEPT:]:
        path.unlink()


def backups(project: Project) -> list[Backup]:
    """Newest first, without any that can't be read."""
    found = []
    for path in _paths(project):
        try:
            made = datetime.strptime(path.name, BACKUP_NAME).replace(tzinfo=UTC)
            with Database.of_backup(path) as copy:
                found.append(Backup(path, made, copy.value("SELECT count(*) FROM labels")))
        except (LabelerError, ValueError):
            continue
    return found


def restore(project: Project, backup: Backup) -> list[Edit]:
    """The edits that put the labels back as they were. What they replace is backed up too."""
    kinds: tuple[type[Record], ...] = ObjectClass, Label, Proposal, TileMark
    with Database.of_backup(backup.path) as copy:
        then = {kind: set(select(copy, kind)) for kind in kinds}
        points = dict(copy.rows("SELECT id, points FROM tiles"))
    back_up(project)
    now = {kind: set(project.select(kind)) for kind in kinds}
    # A class may come back under a name that another has now, so the old ones all go first.
    if then[ObjectClass] != now[ObjectClass]:
        now_gone, back = now, then
    else:
        now_gone = {kind: now[kind] - then[kind] for kind in kinds}
        back = {kind: then[kind] - now[kind] for kind in kinds}
    change = [Edit(item, None) for kind in kinds[2::-1] for item in now_gone[kind]]
    change += [Edit(None, item) for kind in kinds[:3] for item in back[kind]]

    marks = {mark.id: mark for mark in then[TileMark]}
    for tile in project.tiles():
        # A tile that has gained points since was never finished as it is now.
        mark = marks[tile.id] if points.get(tile.id) == tile.points else tile.mark.reopened()
        if mark != tile.mark:
            change.append(Edit(tile.mark, mark))
    return change


def _paths(project: Project) -> list[Path]:
    return sorted((project.folder / BACKUP_FOLDER).glob("labels-*.sqlite"), reverse=True)
