"""A backup is an SQLite file with the tables of the analyst's work, in the format of its day."""

import os
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from engine.project.database import Database
from engine.project.project_file import ProjectFile
from engine.project.records import KINDS

FOLDER, NAME, PATTERN = "backups", "labels-%Y%m%d-%H%M%S-%f.sqlite", "labels-*.sqlite"
FORMAT_1_TABLES = ("classes", "labels", "proposals", "tiles")


def backup_paths(project_folder: Path) -> list[Path]:
    """Newest first."""
    return sorted((project_folder / FOLDER).glob(PATTERN), reverse=True)


def made_at(path: Path) -> datetime:
    return datetime.strptime(path.name, NAME).replace(tzinfo=UTC)


def write_backup(db: ProjectFile, partial_name: str) -> tuple[Path, Path]:
    """Returns where it is, and the name by which it will count as a backup."""
    folder = db.path.parent / FOLDER
    db.verify()
    folder.mkdir(exist_ok=True)
    (partial := folder / partial_name).unlink(missing_ok=True)
    db.rows("ATTACH ? AS copy", str(partial.resolve()))
    try:
        db.rows("PRAGMA copy.journal_mode = OFF")
        with db.transaction(write=False):
            version = db.version
            for table in FORMAT_1_TABLES if version == 1 else [kind.TABLE for kind in KINDS]:
                db.rows(f"CREATE TABLE copy.{table} AS SELECT * FROM main.{table}")
            db.rows(f"PRAGMA copy.user_version = {version}")
    finally:
        db.rows("DETACH copy")
    with partial.open("r+b") as file:
        os.fsync(file.fileno())
    return partial, folder / datetime.now(UTC).strftime(NAME)


def open_backup(path: Path) -> closing[Database]:
    return closing(Database(path, "immutable=1"))


def format_of(backup: Database) -> int:
    return backup.value("PRAGMA user_version") or 1  # format 1 wrote none


def label_count(backup: Database) -> int:
    return backup.value("SELECT count(*) FROM labels")
