"""The tables of each format. Released statements never change; a new format adds its own."""

from engine.geometry.box import Box
from engine.project.database import Database

BOX_COLUMNS = ", ".join(f"{name} REAL NOT NULL" for name in Box._fields)
STAMP = "author TEXT NOT NULL, time TEXT NOT NULL"

FORMAT_1 = f"""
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
"""

# Boxes are found by their centres. The few that reach far from theirs have an index of their own.
LARGE_SIDES = 32
IS_LARGE = f"dx + dy > {LARGE_SIDES}"
# The lowest set bit of a hash of the id. A class's labels with the highest are a fair sample of
# it, yet new labels go to only a few places in the index, which keeps a large import quick.
SAMPLE_RANK = "((id * 2654435761) >> 16) & -((id * 2654435761) >> 16)"

# These tables of format 1 are set aside as old_NAME, made anew, and filled by `format1`.
REBUILT_IN_FORMAT_2 = ("tiles", "classes", "labels", "proposals", "label_imports", "passes")
FORMAT_2 = f"""
    ALTER TABLE project ADD commits INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE project ADD survey_revision INTEGER NOT NULL DEFAULT 0;
    UPDATE project SET survey_revision = (SELECT count(*) FROM clouds);
    ALTER TABLE clouds ADD normalised INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE clouds ADD noise_file TEXT NOT NULL DEFAULT '';
    ALTER TABLE clouds ADD terrain_version INTEGER NOT NULL DEFAULT 0;
    CREATE TABLE tiles (
        id INTEGER PRIMARY KEY, scene INTEGER NOT NULL REFERENCES scenes,
        col INTEGER NOT NULL, row INTEGER NOT NULL, trained INTEGER NOT NULL DEFAULT 0,
        points INTEGER NOT NULL DEFAULT 0, structure INTEGER NOT NULL, relief REAL NOT NULL,
        terrain_file TEXT NOT NULL, terrain_row INTEGER NOT NULL, UNIQUE (scene, col, row));
    CREATE TABLE tile_marks (
        id INTEGER PRIMARY KEY REFERENCES tiles, state TEXT NOT NULL, done_for TEXT NOT NULL,
        points INTEGER NOT NULL, {STAMP});
    CREATE TABLE check_tiles (
        id INTEGER PRIMARY KEY REFERENCES tiles, chance REAL, pool INTEGER, {STAMP});
    CREATE TABLE classes (
        id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, colour TEXT NOT NULL,
        has_heading INTEGER, stands_on TEXT);
    CREATE TABLE profiles (
        id INTEGER PRIMARY KEY REFERENCES classes ON DELETE CASCADE, labels INTEGER NOT NULL,
        length REAL, width REAL, height REAL,
        has_heading INTEGER NOT NULL, stands_on TEXT NOT NULL);
    CREATE TABLE labels (
        id INTEGER PRIMARY KEY AUTOINCREMENT, scene INTEGER NOT NULL REFERENCES scenes,
        class_id INTEGER NOT NULL REFERENCES classes, {BOX_COLUMNS},
        doubtful INTEGER NOT NULL, origin TEXT NOT NULL, extra TEXT NOT NULL,
        label_id TEXT NOT NULL UNIQUE, {STAMP});
    CREATE INDEX labels_by_centre ON labels (scene, x, y);
    CREATE INDEX large_labels ON labels (scene, x, y) WHERE {IS_LARGE};
    CREATE INDEX labels_of_class ON labels (class_id, doubtful, {SAMPLE_RANK});
    CREATE TABLE past_labels (
        turn INTEGER PRIMARY KEY, id INTEGER NOT NULL, scene INTEGER NOT NULL,
        class_id INTEGER NOT NULL, {BOX_COLUMNS},
        doubtful INTEGER NOT NULL, origin TEXT NOT NULL, extra TEXT NOT NULL,
        label_id TEXT NOT NULL, {STAMP},
        deleted INTEGER NOT NULL, ended_by TEXT NOT NULL, ended_at TEXT NOT NULL);
    CREATE INDEX past_by_label ON past_labels (label_id);
    CREATE TABLE proposals (
        id INTEGER PRIMARY KEY AUTOINCREMENT, scene INTEGER NOT NULL REFERENCES scenes,
        class_id INTEGER NOT NULL, {BOX_COLUMNS},
        score REAL NOT NULL, round INTEGER NOT NULL, answer INTEGER NOT NULL, {STAMP});
    CREATE INDEX proposals_by_centre ON proposals (scene, x, y);
    CREATE INDEX large_proposals ON proposals (scene, x, y) WHERE {IS_LARGE};
    CREATE TABLE label_imports (id INTEGER PRIMARY KEY AUTOINCREMENT, state TEXT NOT NULL);
    CREATE TABLE import_batches (
        id INTEGER PRIMARY KEY, import INTEGER NOT NULL REFERENCES label_imports,
        change BLOB NOT NULL);
    CREATE INDEX batches_by_import ON import_batches (import);
    CREATE TABLE passes (
        tile INTEGER NOT NULL REFERENCES tiles, round INTEGER NOT NULL, detections BLOB NOT NULL,
        PRIMARY KEY (tile, round));
    CREATE TABLE ranking (scores BLOB NOT NULL)
"""

FORMAT_3 = f"""
    ALTER TABLE tiles ADD things BLOB NOT NULL DEFAULT x'{"00" * 16}';
    ALTER TABLE tiles ADD outside INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE ranking ADD odds BLOB NOT NULL DEFAULT x'';
    ALTER TABLE clouds ADD path TEXT NOT NULL DEFAULT '';
    ALTER TABLE clouds ADD bytes INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE classes ADD threshold REAL;
    ALTER TABLE classes ADD las_code INTEGER;
    ALTER TABLE classes ADD fields TEXT NOT NULL DEFAULT '[]';
    ALTER TABLE classes ADD first_name TEXT NOT NULL DEFAULT '';
    ALTER TABLE classes ADD time TEXT NOT NULL DEFAULT '';
    UPDATE classes SET first_name = name;
    CREATE TABLE regions (
        id INTEGER PRIMARY KEY AUTOINCREMENT, scene INTEGER NOT NULL REFERENCES scenes,
        name TEXT NOT NULL, outline TEXT NOT NULL);
    CREATE TABLE layers (
        id INTEGER PRIMARY KEY AUTOINCREMENT, address TEXT NOT NULL,
        is_photo INTEGER NOT NULL, shown INTEGER NOT NULL);
    ALTER TABLE label_imports ADD is_merge INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE past_labels ADD event TEXT NOT NULL DEFAULT '';
    UPDATE past_labels SET event = turn || ' ' || ended_at;
    CREATE TABLE merged_past (
        id INTEGER PRIMARY KEY AUTOINCREMENT, event TEXT NOT NULL, label_id TEXT NOT NULL,
        form TEXT NOT NULL, deleted INTEGER NOT NULL,
        ended_by TEXT NOT NULL, ended_at TEXT NOT NULL);
    CREATE INDEX merged_past_by_label ON merged_past (label_id);
    CREATE TABLE conflicts (
        id INTEGER PRIMARY KEY AUTOINCREMENT, our_id TEXT NOT NULL, their_id TEXT NOT NULL,
        form TEXT NOT NULL, past TEXT NOT NULL, source TEXT NOT NULL);
    CREATE TABLE removals (
        id INTEGER PRIMARY KEY AUTOINCREMENT, tile INTEGER NOT NULL, first_name TEXT NOT NULL,
        time TEXT NOT NULL);
    CREATE TABLE trained_elsewhere (id INTEGER PRIMARY KEY REFERENCES tiles, source TEXT NOT NULL)
"""


def run_statements(db: Database, statements: str) -> None:
    """Within the caller's transaction, which sqlite3's own `executescript` would commit."""
    for statement in statements.split(";"):
        db.rows(statement)


def create(db: Database, tile_size: float, settings: str) -> None:
    """An empty project of format 1, which the migrations then bring up to date like any other."""
    with db.transaction():
        run_statements(db, FORMAT_1)
        db.rows("INSERT INTO project VALUES (?, NULL, ?, '[]')", tile_size, settings)
        db.rows("PRAGMA user_version = 1")
