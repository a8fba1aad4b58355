"""Cuts a copy of a project down to some of its tiles."""

import json
from collections.abc import Collection, Iterable

from engine.project.database import Database
from engine.project.tables.work import LISTED


def keep_only(
    db: Database, tiles: Collection[int], labels: Collection[int], proposals: Collection[int]
) -> None:
    """What is left out leaves no trace, so that a merge doesn't take it for deleted."""
    ids = json.dumps(list(tiles))
    for table in ("import_batches", "label_imports", "conflicts", "regions", "layers"):
        db.rows(f"DELETE FROM {table}")
    for table, column in (
        *((name, "id") for name in ("tile_marks", "check_tiles", "trained_elsewhere")),
        *((name, "tile") for name in ("runs", "passes")),
        ("tiles", "id"),
    ):
        db.rows(f"DELETE FROM {table} WHERE {column} NOT {LISTED}", ids)
    db.rows(f"DELETE FROM removals WHERE tile AND tile NOT {LISTED}", ids)
    db.rows(f"DELETE FROM labels WHERE id NOT {LISTED}", json.dumps(list(labels)))
    db.rows(f"DELETE FROM proposals WHERE id NOT {LISTED}", json.dumps(list(proposals)))
    for table in ("past_labels", "merged_past"):
        db.rows(f"DELETE FROM {table} WHERE label_id NOT IN (SELECT label_id FROM labels)")
    db.rows("DELETE FROM clouds WHERE id NOT IN (SELECT cloud FROM runs)")
    db.rows("DELETE FROM scenes WHERE id NOT IN (SELECT scene FROM tiles)")
    db.rows("DELETE FROM rounds WHERE id IS NOT (SELECT current_round FROM project)")
    db.rows("UPDATE clouds SET path = ''")
    db.rows(
        "UPDATE profiles SET labels = (SELECT count(*) FROM labels WHERE class_id = profiles.id)"
    )


def runs_by_file(db: Database) -> dict[tuple[int, str, str], list[tuple[int, int, int]]]:
    """By a cloud's id and its files of points and noise: each run's tile, start and length."""
    runs: dict[tuple[int, str, str], list[tuple[int, int, int]]] = {}
    query = (
        "SELECT cloud, file, noise_file, tile, start, length FROM runs JOIN clouds ON id = cloud"
    )
    for row in db.rows(f"{query} ORDER BY start"):
        runs.setdefault(row[:3], []).append(row[3:])
    return runs


def terrain_by_file(db: Database) -> dict[str, list[tuple[int, int]]]:
    """Each tile's id and row."""
    rows: dict[str, list[tuple[int, int]]] = {}
    for row in db.rows("SELECT terrain_file, id, terrain_row FROM tiles"):
        rows.setdefault(row[0], []).append(row[1:])
    return rows


def move_runs(db: Database, cloud: int, starts: Iterable[tuple[int, int]]) -> None:
    """Each pair is a start and a tile."""
    db.many("UPDATE runs SET start = ? WHERE tile = ? AND cloud = ?", ((*k, cloud) for k in starts))
    db.rows("UPDATE clouds SET points = (SELECT sum(length) FROM runs WHERE cloud = id)")


def move_terrain(db: Database, tiles: Iterable[int]) -> None:
    db.many("UPDATE tiles SET terrain_row = ? WHERE id = ?", enumerate(tiles))


def compact(db: Database) -> None:
    """Deleted rows would otherwise linger in the file."""
    db.rows("PRAGMA journal_mode = WAL")
    db.rows("VACUUM")
