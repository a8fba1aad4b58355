"""Copies of the analyst's work, made before each round, restore and migration."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from engine.errors import LabelerError
from engine.project.project import Project
from engine.project.records import KINDS, CheckTile, Edit, Label, ObjectClass, Record
from engine.project.tables import backup_files
from engine.project.tables.format1 import Format1
from engine.project.tables.work import WorkTables

KEPT = 30


class Backup(NamedTuple):
    path: Path
    made: datetime
    labels: int


def backups(project: Project) -> list[Backup]:
    """Newest first, without any that can't be read."""
    found = []
    for path in backup_files.backup_paths(project.folder):
        with suppress(LabelerError, ValueError), backup_files.open_backup(path) as copy:
            found.append(Backup(path, backup_files.made_at(path), backup_files.label_count(copy)))
    return found


@contextmanager
def before_round(project: Project) -> Iterator[Callable[[], None]]:
    """Copies the work now. It counts, and an old one goes, only if the function given is called."""
    partial, name = backup_files.write_backup(project.db, "round.partial")

    def keep() -> None:
        partial.replace(name)
        _prune(project)

    try:
        yield keep
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def before_restore(project: Project) -> Iterator[None]:
    """The copy counts at once, since it may soon be the only one. No old one goes until success."""
    partial, name = backup_files.write_backup(project.db, "restore.partial")
    partial.replace(name)
    try:
        yield
    except LabelerError:
        name.unlink()
        raise
    _prune(project)


def restoring(project: Project, backup: Backup) -> list[Edit]:
    """The edits that put the work back as it was.

    Check tiles that were drawn since stay drawn, and one that a model has learned since is none.
    """
    now = [{record.id: record for record in project.work.all(kind)} for kind in KINDS]
    then = _work_in(project, backup)
    removed, written = list[Edit](), list[Edit]()
    for kind, present, past in zip(KINDS, now, then, strict=True):
        if kind is CheckTile:
            past = {k: r for k, r in past.items() if not project.tile_tables.is_trained(k or 0)}
        written += [Edit(present.get(key), record) for key, record in past.items()]
        if kind is not CheckTile:
            removed += [Edit(record, None) for key, record in present.items() if key not in past]
    # A class can go only when its labels have gone, or have gone back to another class.
    classes = [edit for edit in removed if isinstance(edit.before, ObjectClass)]
    change = [*removed[len(classes) :], *written, *classes]
    return [edit for edit in change if edit.before != edit.after]


def _work_in(project: Project, backup: Backup) -> list[dict[int | None, Record]]:
    with backup_files.open_backup(backup.path) as copy:
        if backup_files.format_of(copy) == 1:
            known = {label.id or 0: label.label_id for label in project.work.all(Label)}
            work = Format1(copy, "", known).work()
        else:
            work = [WorkTables(copy).all_as_stored(kind) for kind in KINDS]
        return [{record.id: record for record in records} for records in work]


def _prune(project: Project) -> None:
    for path in backup_files.backup_paths(project.folder)[KEPT:]:
        path.unlink(missing_ok=True)
