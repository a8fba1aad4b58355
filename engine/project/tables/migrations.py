"""Brings a project of an earlier format up to date, in one transaction."""

import json
import secrets
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

from engine.errors import LabelerError
from engine.project.project_file import FORMAT_VERSION, ProjectFile
from engine.project.records import KINDS, ObjectClass, Reason
from engine.project.round_records import LEAST_LEARNED, Trend
from engine.project.tables import backup_files, schema
from engine.project.tables.format1 import Format1
from engine.project.tables.imports import ImportState, ImportTables
from engine.project.tables.profiles import ProfileTable
from engine.project.tables.tiles import TileTables, pack_ranking
from engine.project.tables.work import WorkTables

EDITS_IN_A_BATCH = 1000


def migrate(db: ProjectFile, profiles: ProfileTable) -> None:
    if db.version == FORMAT_VERSION:
        return
    if not db.writable:
        db.use_passing_copy()
    elif db.value("SELECT count(*) FROM tiles"):
        partial, name = backup_files.write_backup(db, f"{secrets.token_hex(4)}.partial")
        partial.replace(name)
    with db.transaction():
        # Another process may have been at it while we waited.
        for step in MIGRATIONS[db.version - 1 :]:
            step(db, profiles)
        db.rows(f"PRAGMA user_version = {FORMAT_VERSION}")


def _to_format_2(db: ProjectFile, profiles: ProfileTable) -> None:
    db.rows("PRAGMA legacy_alter_table = ON")  # or other tables' references would follow
    for table in schema.REBUILT_IN_FORMAT_2:
        db.rows(f"ALTER TABLE {table} RENAME TO old_{table}")
    schema.run_statements(db, schema.FORMAT_2)
    # The ids of deleted rows stay unused, since backups and imports still refer to them.
    db.rows(
        "INSERT INTO sqlite_sequence SELECT substr(name, 5), seq FROM sqlite_sequence"
        " WHERE name LIKE 'old%'"
    )
    columns = "id, scene, col, row, points, structure, relief, terrain_file, terrain_row"
    db.rows(f"INSERT INTO tiles ({columns}) SELECT {columns} FROM old_tiles")
    db.rows(
        "INSERT INTO passes SELECT tile, current_round, detections FROM old_passes, project"
        " WHERE current_round NOT NULL"
    )
    old, work, tiles = Format1(db, "old_", {}), WorkTables(db), TileTables(db)
    classes, *others = old.work()
    db.many("INSERT INTO classes VALUES (?, ?, ?, ?, ?)", (k.to_row()[:5] for k in classes))
    for kind, records in zip(KINDS[1:], others, strict=True):
        work.add_all(kind, records)
    counts = dict(db.rows("SELECT class_id, count(*) FROM labels GROUP BY class_id"))
    for item in work.all_as_stored(ObjectClass):
        profiles.refresh(item, counts.get(item.id, 0))
    tiles.mark_trained(_trained_tiles(db, old))

    reasons = {reason.text: reason for reason in Reason}
    scored = db.rows("SELECT id, points, score, reason FROM old_tiles")
    packed = pack_ranking([(*r[:3], reasons.get(r[3], Reason.NONE)) for r in scored])
    db.rows("INSERT INTO ranking VALUES (?)", packed)
    _convert_rounds(db)
    imports = ImportTables(db)
    for change in old.imports():
        key = imports.begin()
        for start in range(0, len(change), EDITS_IN_A_BATCH):
            imports.add_batch(key, change[start : start + EDITS_IN_A_BATCH])
        imports.set_state(key, ImportState.APPLIED)
    for table in schema.REBUILT_IN_FORMAT_2:
        db.rows(f"DROP TABLE old_{table}")


def _trained_tiles(db: ProjectFile, old: Format1) -> set[int]:
    """Format 1 didn't record them, but it backed up the tiles' states before each round."""
    rounds = [json.loads(text) for (text,) in db.rows("SELECT record FROM rounds ORDER BY id")]
    if not rounds:
        return set()
    last, trained, found = datetime.fromisoformat(rounds[-1]["finished"]), set[int](), 0
    for path in backup_files.backup_paths(db.path.parent):
        with suppress(LabelerError, ValueError), backup_files.open_backup(path) as backup:
            if backup_files.made_at(path).replace(microsecond=0) <= last:
                trained |= Format1(backup, "", {}).training_tiles()
                found += 1
    if found >= len(rounds):
        return trained
    # Without a backup for each round, any tile that is done or holds a label may have taught.
    size = db.value("SELECT tile_size FROM project")
    boxed = {(k.scene, k.box.x // size, k.box.y // size) for k in old.labels()}
    others = db.rows("SELECT id, scene, col, row FROM old_tiles WHERE NOT is_check")
    return trained | old.training_tiles() | {row[0] for row in others if row[1:] in boxed}


def _convert_rounds(db: ProjectFile) -> None:
    for key, text in db.rows("SELECT id, record FROM rounds"):
        record = json.loads(text)
        accuracy, trend = record["accuracy"], Trend.UNKNOWN
        if accuracy.pop("levelled"):
            trend = Trend.LEVELLED if accuracy["ap50"] >= LEAST_LEARNED else Trend.NOT_LEARNED
        accuracy["trend"] = trend
        db.rows("UPDATE rounds SET record = ? WHERE id = ?", json.dumps(record), key)


def _to_format_3(db: ProjectFile, _: ProfileTable) -> None:
    schema.run_statements(db, schema.FORMAT_3)


# Step N takes a project from format N to N + 1.
MIGRATIONS: tuple[Callable[[ProjectFile, ProfileTable], None], ...] = (_to_format_2, _to_format_3)
