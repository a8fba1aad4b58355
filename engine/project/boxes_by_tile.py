"""Any number of boxes, sorted on disk by the tile that owns them."""

import json
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from engine.formats.labels.frames import SKIN
from engine.formats.labels.records import BoxRecord
from engine.geometry.box import Box
from engine.project.database import Database
from engine.survey.scene import Area, Scene
from engine.survey.store import Cell

_AT = "scene = ? AND col = ? AND row = ?"


def area_of(box: Box) -> Area:
    return Area.around(box.x, box.y, math.hypot(box.dx, box.dy) / 2 + SKIN)


class BoxesByTile:
    def __init__(self, scratch: Path) -> None:
        self._db = Database(scratch, "mode=rwc")
        self._db.rows("PRAGMA synchronous = OFF")
        self._db.rows("CREATE TABLE boxes (id INTEGER PRIMARY KEY, scene, col, row, fields)")
        self._db.rows("CREATE INDEX by_tile ON boxes (scene, col, row)")
        # The other tiles that each box reaches into.
        self._db.rows("CREATE TABLE overhangs (scene, col, row, box)")
        self._db.rows("CREATE INDEX by_overhang ON overhangs (scene, col, row)")
        self._count = 0

    def add(self, scene: Scene, records: Sequence[BoxRecord]) -> None:
        rows, overhangs = [], []
        for key, r in enumerate(records, self._count):
            owner = scene.nearest_cell(np.array(r.box))
            fields = json.dumps([r.class_name, r.box, r.doubtful, r.extra])
            rows.append((key, scene.id, *owner, fields))
            cells = scene.cells_in(area_of(r.box))
            overhangs += [(scene.id, *cell, key) for cell in cells if cell != owner]
        self._count += len(records)
        with self._db.transaction():
            self._db.many("INSERT INTO boxes VALUES (?, ?, ?, ?, ?)", rows)
            self._db.many("INSERT INTO overhangs VALUES (?, ?, ?, ?)", overhangs)

    def occupied(self, scene: Scene) -> set[Cell]:
        return set(self._db.rows("SELECT DISTINCT col, row FROM boxes WHERE scene = ?", scene.id))

    def owned_by(self, scene: Scene, cells: Iterable[Cell]) -> dict[int, BoxRecord]:
        """By a number that tells each box from the others."""
        return self._select(f"SELECT id, fields FROM boxes WHERE {_AT} ORDER BY id", scene, cells)

    def touching(self, scene: Scene, area: Area) -> dict[int, BoxRecord]:
        """All that may reach into the area, from however far away."""
        cells = list(scene.cells_in(area))
        query = f"SELECT id, fields FROM boxes WHERE id IN (SELECT box FROM overhangs WHERE {_AT})"
        return self.owned_by(scene, cells) | self._select(query, scene, cells)

    def _select(self, query: str, scene: Scene, cells: Iterable[Cell]) -> dict[int, BoxRecord]:
        found = {}
        for key, text in (row for c in cells for row in self._db.rows(query, scene.id, *c)):
            name, box, doubtful, extra = json.loads(text)
            found[key] = BoxRecord(name, Box(*box), scene.name, doubtful, extra)
        return found

    def close(self) -> None:
        self._db.close()
