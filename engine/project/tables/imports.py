"""What each import of labels changed, in batches, so that it can be taken back."""

import json
import zlib
from collections.abc import Iterator
from enum import StrEnum

from engine.project.database import Database
from engine.project.records import ALL_KINDS, Change, Edit


class ImportState(StrEnum):
    PARTIAL = "partial"  # being applied or taken back; if nobody is at it, it must be taken back
    APPLIED = "applied"
    UNDONE = "undone"


class ImportTables:
    def __init__(self, db: Database) -> None:
        self._db = db

    def begin(self) -> int:
        with self._db.transaction():
            return self._db.insert(
                "INSERT INTO label_imports (state) VALUES (?)", ImportState.PARTIAL
            )

    def mark_as_merge(self, key: int) -> None:
        self._db.rows("UPDATE label_imports SET is_merge = 1 WHERE id = ?", key)

    def is_merge(self, key: int) -> bool:
        return bool(self._db.value("SELECT is_merge FROM label_imports WHERE id = ?", key))

    def in_state(self, state: ImportState) -> list[int]:
        rows = self._db.rows("SELECT id FROM label_imports WHERE state = ? ORDER BY id", state)
        return [key for (key,) in rows]

    def set_state(self, key: int, state: ImportState) -> None:
        with self._db.transaction():
            self._db.rows("UPDATE label_imports SET state = ? WHERE id = ?", state, key)

    def add_batch(self, key: int, change: Change) -> None:
        rows = [[item and (item.TABLE, item.to_row()) for item in edit] for edit in change]
        packed = zlib.compress(json.dumps(rows).encode(), 1)
        self._db.rows("INSERT INTO import_batches VALUES (NULL, ?, ?)", key, packed)

    def batches(self, key: int, newest_first: bool = False) -> Iterator[list[Edit]]:
        kinds, ids = {kind.TABLE: kind for kind in ALL_KINDS}, self._batch_ids(key)
        for batch in ids[::-1] if newest_first else ids:
            packed = self._db.value("SELECT change FROM import_batches WHERE id = ?", batch)
            yield [
                Edit(*(item and kinds[item[0]].from_row(item[1]) for item in edit))
                for edit in json.loads(zlib.decompress(packed))
            ]

    def forget(self, key: int) -> None:
        with self._db.transaction():
            self._db.rows("DELETE FROM import_batches WHERE import = ?", key)
            self._db.rows("DELETE FROM label_imports WHERE id = ?", key)

    def _batch_ids(self, key: int) -> list[int]:
        rows = self._db.rows("SELECT id FROM import_batches WHERE import = ? ORDER BY id", key)
        return [batch for (batch,) in rows]
