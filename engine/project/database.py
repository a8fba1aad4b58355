"""The SQLite file: its schema, its format version and its transactions."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from engine.errors import LabelerError
from engine.geometry.box import Box

APPLICATION_ID = 0x4C4F434C  # "LOCL"
BACKUP_FOLDER, BACKUP_NAME = "backups", "labels-%Y%m%d-%H%M%S-%f.sqlite"
BOX_COLUMNS = ", ".join(f"{name} REAL NOT NULL" for name in Box._fields)

# Step N takes a project from format N to N + 1. A released step never changes; add another.
MIGRATIONS = (
    f"""
    CREATE TABLE project (
        tile_size REAL NOT NULL, current_round INTEGER,
        settings TEXT NOT NULL, weights TEXT NOT NULL);
    CREATE TABLE scenes (
        id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, shared INTEGER NOT NULL,
        crs TEXT NOT NULL, xy_unit REAL NOT NULL, z_unit REAL NOT NULL, meridian REAL);
    CREATE TABLE clouds (
        id INTEGER PRIMARY KEY, scene INTEGER NOT NULL REFERENCES scenes, name TEXT NOT NULL,
        digest TEXT NOT NULL UNIQUE, file TEXT NOT NULL, points INTEGER NOT NULL,
        has_ground INTEGER NOT NULL,
        xmin REAL, ymin REAL, zmin REAL, xmax REAL, ymax REAL, zmax REAL);
    CREATE TABLE tiles (
        id INTEGER PRIMARY KEY, scene INTEGER NOT NULL REFERENCES scenes,
        col INTEGER NOT NULL, row INTEGER NOT NULL,
        state TEXT NOT NULL DEFAULT 'open', newest_class INTEGER NOT NULL DEFAULT 0,
        is_check INTEGER NOT NULL DEFAULT 0,
        points INTEGER NOT NULL DEFAULT 0, structure INTEGER NOT NULL, relief REAL NOT NULL,
        score REAL, reason TEXT NOT NULL DEFAULT '',
        terrain_file TEXT NOT NULL, terrain_row INTEGER NOT NULL, UNIQUE (scene, col, row));
    CREATE TABLE runs (
        tile INTEGER NOT NULL REFERENCES tiles, cloud INTEGER NOT NULL REFERENCES clouds,
        start INTEGER NOT NULL, length INTEGER NOT NULL, PRIMARY KEY (tile, cloud)) WITHOUT ROWID;
    CREATE TABLE classes (
        id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, colour TEXT NOT NULL);
    CREATE TABLE labels (
        id INTEGER PRIMARY KEY AUTOINCREMENT, scene INTEGER NOT NULL REFERENCES scenes,
        class_id INTEGER NOT NULL REFERENCES classes, {BOX_COLUMNS},
        doubtful INTEGER NOT NULL, origin TEXT NOT NULL, extra TEXT NOT NULL);
    CREATE INDEX labels_by_place ON labels (scene, x, y);
    CREATE INDEX labels_by_class ON labels (class_id);
    CREATE TABLE proposals (
        id INTEGER PRIMARY KEY AUTOINCREMENT, scene INTEGER NOT NULL REFERENCES scenes,
        class_id INTEGER NOT NULL, {BOX_COLUMNS},
        score REAL NOT NULL, round INTEGER NOT NULL, answered INTEGER NOT NULL);
    CREATE INDEX proposals_by_place ON proposals (scene, x, y);
    CREATE TABLE label_imports (id INTEGER PRIMARY KEY, change TEXT NOT NULL);
    CREATE TABLE rounds (id INTEGER PRIMARY KEY, model_file TEXT NOT NULL, record TEXT NOT NULL);
    CREATE TABLE passes (tile INTEGER PRIMARY KEY REFERENCES tiles, detections BLOB NOT NULL)
    """,
    """
    ALTER TABLE clouds ADD COLUMN normalised INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE clouds ADD COLUMN noise_file TEXT NOT NULL DEFAULT '';
    ALTER TABLE clouds ADD COLUMN terrain_version INTEGER NOT NULL DEFAULT 0
    """,
)
FORMAT_VERSION = len(MIGRATIONS)


class Database:
    """One connection, for one thread. Readers never wait for a writer."""

    def __init__(self, path: Path, options: str) -> None:
        self.path, address = path, f"{path.resolve().as_uri()}?{options}"
        with self._reporting():
            self._connection = sqlite3.connect(address, 15, isolation_level=None, uri=True)

    @classmethod
    def of_project(cls, path: Path, create: bool = False) -> Self:
        # Where it can't make its journal, SQLite reads only if told that nothing will change.
        frozen = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
        database = cls(path, "immutable=1" if frozen else "mode=rwc" if create else "mode=rw")
        try:
            database._prepare(create)
        except BaseException:
            database.close()
            raise
        return database

    @classmethod
    def of_backup(cls, path: Path) -> closing[Self]:
        return closing(cls(path, "immutable=1"))

    def copy_to(self, path: Path) -> None:
        self.rows("VACUUM INTO ?", str(path))

    def copy_work(self) -> None:
        """Backs up the tables that hold the analyst's work, whatever the format's version."""
        folder = self.path.parent / BACKUP_FOLDER
        folder.mkdir(exist_ok=True)
        partial = folder / "partial"
        partial.unlink(missing_ok=True)
        self.rows("ATTACH ? AS copy", str(partial.resolve()))
        try:
            self.rows("PRAGMA copy.journal_mode = OFF")
            with self.transaction(write=False):
                for table in ("classes", "labels", "proposals", "tiles"):
                    self.rows(f"CREATE TABLE copy.{table} AS SELECT * FROM main.{table}")
        finally:
            self.rows("DETACH copy")
        partial.replace(folder / datetime.now(UTC).strftime(BACKUP_NAME))

    def close(self) -> None:
        self._connection.close()

    def rows(self, sql: str, *values: object) -> list[Any]:
        with self._reporting():
            return self._connection.execute(sql, values).fetchall()

    def stream(self, sql: str, *values: object) -> Iterator[Any]:
        """For more rows than should be held at once."""
        with self._reporting():
            yield from iter(self._connection.execute(sql, values).fetchone, None)

    def value(self, sql: str, *values: object) -> Any:
        """The first value of the first row, or None."""
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        with self._reporting():
            self._connection.executemany(sql, rows)

    @contextmanager
    def transaction(self, write: bool = True) -> Iterator[None]:
        """All or nothing, on one view of the data. An inner one is part of the outer."""
        if self._connection.in_transaction:
            yield
            return
        self.rows("BEGIN IMMEDIATE" if write else "BEGIN")
        try:
            yield
            self.rows("COMMIT")
        finally:
            self._connection.rollback()

    def _prepare(self, create: bool) -> None:
        if create:
            self.rows(f"PRAGMA application_id = {APPLICATION_ID}")
            self.rows("PRAGMA journal_mode = WAL")
        if self.value("PRAGMA application_id") != APPLICATION_ID:
            raise LabelerError(f"{self.path}: damaged, or not a LOCAL Labeler database.")
        version = self.value("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise LabelerError(
                f"{self.path}: made by a newer LOCAL Labeler (format {version}; this one reads "
                f"up to {FORMAT_VERSION}). Upgrade to open it."
            )
        for pragma in ("synchronous = FULL", "foreign_keys = ON", "trusted_schema = OFF"):
            self.rows(f"PRAGMA {pragma}")
        if version < FORMAT_VERSION:
            if version:
                self.copy_work()
            with self.transaction():
                for step in MIGRATIONS[self.value("PRAGMA user_version") :]:
                    for statement in step.split(";"):
                        self.rows(statement)
                self.rows(f"PRAGMA user_version = {FORMAT_VERSION}")

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.ProgrammingError:
            raise
        except sqlite3.DatabaseError as error:
            raise LabelerError(f"{self.path}: {error}.") from error
