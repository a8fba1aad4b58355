"""Empties a copy of a project of all but its survey and its classes."""

from engine.project.database import Database

WORK_AND_RESULTS = (
    *("labels", "past_labels", "proposals", "tile_marks", "check_tiles"),
    *("import_batches", "label_imports", "passes", "ranking", "rounds", "profiles", "regions"),
    *("merged_past", "conflicts", "removals", "trained_elsewhere"),
)


def clear_work(db: Database) -> None:
    with db.transaction():
        for table in WORK_AND_RESULTS:
            db.rows(f"DELETE FROM {table}")
        db.rows("UPDATE project SET current_round = NULL")
        db.rows("UPDATE tiles SET trained = 0, outside = 0")
