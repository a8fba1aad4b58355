"""Tiles as they stand: the survey's grid, joined with the analyst's marks and the ranking."""

import json
from collections.abc import Collection, Sequence

import numpy as np

from engine.project.database import Database
from engine.project.records import Reason, Tile, TileState, class_ids_from
from engine.project.tables.work import LISTED, WorkTables

# The ranking is one array, with a row for each tile's id, so that storing it holds up no edit.
# A score stands only while the tile has the points that were scored.
RANKED = np.dtype([("points", "<i8"), ("score", "<f8"), ("reason", "u1")])
TRAINED = "trained OR tiles.id IN (SELECT id FROM trained_elsewhere)"
NO_CLASSES: frozenset[int] = frozenset()


def pack_ranking(tiles: Sequence[Sequence[float | None]]) -> bytes:
    """From each tile's id, points, score and reason."""
    columns = np.array(tiles, float).reshape(-1, 4).T
    ids = columns[0].astype(int)
    ranking = np.zeros(ids.max(initial=0) + 1, RANKED)
    for name, column in zip(RANKED.names or (), columns[1:], strict=True):
        ranking[name][ids] = column
    return ranking.tobytes()


class TileTables:
    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self) -> list[Tile]:
        return self._select("1")

    def with_ids(self, ids: Collection[int]) -> list[Tile]:
        return self._select(f"tiles.id {LISTED}", json.dumps(list(ids)))

    def id_at(self, scene: int, cell: tuple[int, int]) -> int | None:
        return self._db.value(
            "SELECT id FROM tiles WHERE scene = ? AND col = ? AND row = ?", scene, *cell
        )

    def is_trained(self, tile_id: int) -> bool:
        return bool(self._db.value(f"SELECT {TRAINED} FROM tiles WHERE id = ?", tile_id))

    def mark_trained(self, ids: Collection[int]) -> None:
        """One that became a check tile while the model trained is none after all."""
        update = f"UPDATE tiles SET trained = 1 WHERE NOT trained AND id {LISTED}"
        self._db.rows(update, json.dumps(list(ids)))
        self._db.rows(
            "DELETE FROM check_tiles WHERE (SELECT trained FROM tiles WHERE id = check_tiles.id)"
        )

    def store_ranking(self, packed: bytes, odds: np.ndarray) -> None:
        self._db.rows("DELETE FROM ranking")
        self._db.rows("INSERT INTO ranking VALUES (?, ?)", packed, odds.astype("<f4").tobytes())

    def check_odds(self) -> np.ndarray:
        """By a tile's id: how much labeling it would narrow the counts. 0 if that isn't known."""
        packed = self._db.value("SELECT odds FROM ranking") or b""
        return np.nan_to_num(np.frombuffer(packed, "<f4", len(packed) // 4), posinf=0).clip(min=0)

    def places(self) -> np.ndarray:
        """A row of id, scene, column and row for each tile."""
        return np.array(self._db.rows("SELECT id, scene, col, row FROM tiles"), int).reshape(-1, 4)

    def store_outside(self, ids: Collection[int]) -> None:
        listed = json.dumps(list(ids))
        self._db.rows(
            f"UPDATE tiles SET outside = NOT outside WHERE outside != (id {LISTED})", listed
        )

    def _select(self, where: str, *values: object) -> list[Tile]:
        with self._db.transaction(write=False):
            classes = WorkTables(self._db).class_ids()
            packed = self._db.value("SELECT scores FROM ranking") or b""
            rows = self._db.rows(
                f"SELECT tiles.id, scene, col, row, state, done_for, check_tiles.id, {TRAINED},"
                " tiles.points, outside, things FROM tiles"
                " LEFT JOIN tile_marks AS mark ON mark.id = tiles.id AND mark.points = tiles.points"
                f" LEFT JOIN check_tiles ON check_tiles.id = tiles.id WHERE {where}"
                " ORDER BY tiles.id",
                *values,
            )
        ranking = np.frombuffer(packed, RANKED, len(packed) // RANKED.itemsize)
        ranking = np.append(ranking, np.zeros(1, RANKED))  # for the tiles that came after it
        ranked = ranking.take([row[0] for row in rows], mode="clip").tolist() if rows else []
        tiles, reasons = [], list(Reason)
        for fields, (scored_points, score, reason) in zip(rows, ranked, strict=True):
            key, scene, column, row, marked, listed, check, trained, points, out, things = fields
            state, done_for = TileState.OPEN, NO_CLASSES
            if marked:
                done_for = class_ids_from(listed)
                state = TileState.DONE if classes and classes <= done_for else TileState(marked)
            if scored_points != points or reason >= len(reasons):
                score, reason = None, 0
            # fmt: off
            tiles.append(Tile(
                key, scene, (column, row), state, done_for, check is not None, trained > 0,
                points, out > 0, things, score if score == score else None, reasons[reason],
            ))
            # fmt: on
        return tiles
