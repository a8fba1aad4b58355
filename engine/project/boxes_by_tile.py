"""Any number of boxes, sorted on disk by the tile that owns them."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from engine.formats.labels.records import BoxRecord
from engine.geometry.box import Box
from engine.project.database import Database
from engine.survey.scene import Scene
from engine.survey.store import Cell


class BoxesByTile:
    def __init__(self, scratch: Path) -> None:
        self._db = Database(scratch, "mode=rwc")
        self._db.rows("PRAGMA synchronous = OFF")
        self._db.rows("CREATE TABLE boxes (scene, col, row, fields)")
        self._db.rows("CREATE INDEX by_tile ON boxes (scene, col, row)")

    def add(self, scene: Scene, records: Sequence[BoxRecord]) -> None:
        rows = (
            (
                scene.id,
                *scene.nearest_cell(np.array(r.box)),
                json.dumps([r.class_name, r.box, r.doubtful, r.extra]),
            )
            for r in records
        )
        with self._db.transaction():
            self._db.many("INSERT INTO boxes VALUES (?, ?, ?, ?)", rows)

    def occupied(self, scene: Scene) -> set[Cell]:
        return set(self._db.rows("SELECT DISTINCT col, row FROM boxes WHERE scene = ?", scene.id))

    def of(self, scene: Scene, cells: Iterable[Cell]) -> list[BoxRecord]:
        query = "SELECT fields FROM boxes WHERE scene = ? AND col = ? AND row = ? ORDER BY rowid"
        texts = (text for cell in cells for (text,) in self._db.rows(query, scene.id, *cell))
        return [
            BoxRecord(name, Box(*box), scene.name, doubtful, extra)
            for name, box, doubtful, extra in map(json.loads, texts)
        ]

    def close(self) -> None:
        self._db.close()
