"""Applies an import of labels in short transactions, so that edits go on, yet whole or not at all.

Each batch is logged with what it changed. An import that fails or is killed is taken back.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from engine.errors import LabelerError
from engine.project import edits
from engine.project.database import RETRY_SECONDS
from engine.project.project import Project
from engine.project.records import Change, Edit, Record
from engine.project.tables.imports import ImportState

EDITS_AT_ONCE, MERGED_AT_ONCE = 500, 2000
PAUSE_SECONDS = 2 * RETRY_SECONDS  # between batches, since SQLite has no queue of writers

Tally = Counter[type[Record]]


class ImportLog:
    def __init__(self, project: Project, author: str) -> None:
        self._project, self._author = project, author
        self.id, self.tally = project.import_tables.begin(), Tally()

    def apply(self, change: Change, skipping: bool = False) -> list[Edit]:
        """As `edits.apply`, but in several transactions."""
        applied = []
        for start in range(0, len(change), EDITS_AT_ONCE):
            with self._project.transaction():
                batch = change[start : start + EDITS_AT_ONCE]
                batch = edits.apply(self._project, batch, self._author, skipping)
                self._project.import_tables.add_batch(self.id, batch)
            applied += batch
            time.sleep(PAUSE_SECONDS)
        self.tally.update(type(edit.record) for edit in applied)
        return applied


@contextmanager
def logged_import(project: Project, author: str) -> Iterator[ImportLog]:
    tables = project.import_tables
    with _alone(project, author):
        for key in tables.in_state(ImportState.UNDONE):
            tables.forget(key)
        log = ImportLog(project, author)
        try:
            yield log
            tables.set_state(log.id, ImportState.APPLIED) if log.tally else tables.forget(log.id)
        except BaseException:
            with suppress(LabelerError):  # on a full disk, the next to open the project does it
                _take_back(project, log.id, author)
            raise


def log_merge(project: Project, plan: Callable[[], Change], author: str) -> int | None:
    """Plans and applies a merge in one transaction. Returns its id, if it changed anything."""
    tables = project.import_tables
    with _alone(project, author), project.transaction():
        if not (change := edits.apply(project, plan(), author, skipping=True, merging=True)):
            return None
        tables.mark_as_merge(key := tables.begin())
        for start in range(0, len(change), MERGED_AT_ONCE):
            tables.add_batch(key, change[start : start + MERGED_AT_ONCE])
        tables.set_state(key, ImportState.APPLIED)
    return key


def take_back(project: Project, key: int, author: str) -> Tally:
    """All but what the analyst has changed since."""
    with _alone(project, author):
        if key not in project.import_tables.in_state(ImportState.APPLIED):
            return Tally()
        return _take_back(project, key, author)


def apply_again(project: Project, key: int, author: str) -> None:
    tables = project.import_tables
    with _alone(project, author):
        if key in tables.in_state(ImportState.UNDONE):
            tables.set_state(key, ImportState.PARTIAL)
            _apply_batches(project, key, tables.batches(key), author)
            tables.set_state(key, ImportState.APPLIED)


def latest_import(project: Project, merge: bool = False) -> int | None:
    applied = project.import_tables.in_state(ImportState.APPLIED)
    return max((k for k in applied if project.import_tables.is_merge(k) == merge), default=None)


def recover(project: Project, author: str) -> None:
    """Takes back what a killed import left. One that is still running holds the lock."""
    if project.db.writable and project.import_tables.in_state(ImportState.PARTIAL):
        with suppress(LabelerError), _alone(project, author):
            pass


@contextmanager
def _alone(project: Project, author: str) -> Iterator[None]:
    with project.transaction():
        pass  # a project that can't be written says so here
    try:
        held = FileLock(project.folder / "labels.lock").acquire(timeout=0)
    except Timeout as error:
        raise LabelerError(f"{project.folder}: labels are being imported already.") from error
    with held:
        for key in project.import_tables.in_state(ImportState.PARTIAL):
            _take_back(project, key, author)
        yield


def _take_back(project: Project, key: int, author: str) -> Tally:
    tables = project.import_tables
    tables.set_state(key, ImportState.PARTIAL)
    undoing = map(edits.inverse, tables.batches(key, newest_first=True))
    tally = _apply_batches(project, key, undoing, author)
    tables.set_state(key, ImportState.UNDONE)
    return tally


def _apply_batches(project: Project, key: int, batches: Iterable[Change], author: str) -> Tally:
    tally, merging = Tally(), project.import_tables.is_merge(key)
    for batch in batches:
        applied = edits.apply(project, batch, author, skipping=True, merging=merging)
        tally.update(type(edit.record) for edit in applied)
        time.sleep(PAUSE_SECONDS)
    return tally
