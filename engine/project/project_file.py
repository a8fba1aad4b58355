"""A project's own database: who may open it, and whether it is still the file that we opened."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from engine.errors import Displaced, LabelerError
from engine.project.database import Database, error_code
from engine.project.presence import Presence

APPLICATION_ID = 0x4C4F434C  # "LOCL"
FORMAT_VERSION = 3
OUT_OF_ROOM = sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN


class ProjectFile(Database):
    """Readers never wait for a writer. Where nothing can be written, it can still be read."""

    def __init__(self, path: Path, create: bool = False) -> None:
        self.path, self._log = path, Path(f"{path.resolve()}-wal")
        self._watched = path.resolve(), self._log
        self._presence: Presence | None = None
        self._identities: list[tuple[int, int] | None] = []
        self._commits = self._modified = 0
        with ExitStack() as undo:
            with suppress(OSError):
                self._presence = Presence(path.parent)
                undo.callback(self._presence.leave)
            self._open(create)
            undo.callback(lambda: self._connection.close())
            self._check_format()
            for pragma in ("synchronous = FULL", "fullfsync = ON", "trusted_schema = OFF"):
                self.rows(f"PRAGMA {pragma}")
            undo.pop_all()

    @property
    def version(self) -> int:
        return self.value("PRAGMA user_version")

    def close(self) -> None:
        super().close()
        if self._presence:
            self._presence.leave()

    def outside_changes(self) -> int:
        """Differs from its last value if another thread or process has written since."""
        return self.value("PRAGMA data_version")

    def commits(self) -> int:
        """Rises with every change, whoever makes it."""
        return self.value("SELECT commits FROM project")

    def copy_to(self, path: Path) -> None:
        self.rows("VACUUM INTO ?", str(path))

    def use_passing_copy(self) -> None:
        """So that an older format can be brought up to date where its file can't be written."""
        copy = sqlite3.connect(":memory:", isolation_level=None)
        self._connection.backup(copy)
        self._connection.close()
        self._connection = copy

    def guard(self) -> None:
        """From now on, a write is refused unless it would reach the file that others will find."""
        self.rows("PRAGMA foreign_keys = ON")
        if self.writable:
            self._identities = [_identity(path) for path in self._watched]
            self.verify()
        else:
            self.rows("PRAGMA query_only = ON")

    def verify(self) -> None:
        """SQLite would go on writing to a file that was moved or replaced, and report success."""
        if not self._identities:
            return
        if [_identity(path) for path in self._watched] != self._identities:
            raise self._displaced()
        if self._presence:
            self._presence.confirm()
        # A file that is overwritten in place keeps its identity, but its count of commits falls.
        if self._modified != (modified := self._watched[0].stat().st_mtime_ns):
            self.rows("PRAGMA shrink_memory")
            self._modified = modified
        if (commits := self.commits()) < self._commits:
            raise self._displaced()
        self._commits = commits

    def settle(self) -> None:
        """Empties the log into the main file unless it is busy, so that a copy of that is whole."""
        self.verify()
        if self._identities and self._identities[1] and self._log.stat().st_size:
            # On a full disk this fails, and the log still holds everything.
            with self.impatient(), suppress(LabelerError):
                self.rows("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def transaction(self, write: bool = True) -> Iterator[None]:
        guarded = write and bool(self._identities) and not self._connection.in_transaction
        if guarded:
            self.verify()
        with super().transaction(write):
            yield
            if guarded:
                self.rows("UPDATE project SET commits = commits + 1")
        if guarded:
            self.verify()

    def _open(self, create: bool) -> None:
        self.writable = create or all(os.access(p, os.W_OK) for p in (self.path, self.path.parent))
        if not self.writable and not self._log.exists():
            # Where it can't make its log, SQLite reads only if told that nothing will change.
            return self._connect("immutable=1")
        self._connect("mode=rwc" if create else "mode=rw")
        try:
            if create:
                self.rows(f"PRAGMA application_id = {APPLICATION_ID}")
                self.rows("PRAGMA journal_mode = WAL")
            self.rows("PRAGMA application_id")
        except LabelerError as error:
            self._connection.close()
            if create or error_code(error) not in OUT_OF_ROOM:
                raise
            # The log's index needs a file, unless we have the database to ourselves.
            self.writable = False
            self._connect("mode=rw")
            self.rows("PRAGMA locking_mode = EXCLUSIVE")

    def _check_format(self) -> None:
        if self.value("PRAGMA application_id") != APPLICATION_ID:
            raise LabelerError(f"{self.path}: damaged, or not a LOCAL Labeler database.")
        if self.version > FORMAT_VERSION:
            raise LabelerError(
                f"{self.path}: made by a newer LOCAL Labeler (format {self.version}; this one "
                f"reads up to {FORMAT_VERSION}). Upgrade to open it."
            )

    def _displaced(self) -> Displaced:
        return Displaced(
            f"{self.path.parent}: the project was moved, or another program replaced its files. "
            "Open it again from where it is now."
        )


def _identity(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None
