"""The tables that rounds write: their records, their passes, and the project's settings."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import islice

from engine.project.database import Database
from engine.project.round_records import Accuracy, Round, Trend
from engine.project.tables.work import LISTED
from engine.settings import Settings

PASSES_AT_ONCE = 1000  # in one transaction, which an edit may have to wait for


class RoundTables:
    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self) -> list[Round]:
        return self._select("1")

    def get(self, number: int) -> Round | None:
        return next(iter(self._select("id = ?", number)), None)

    def current_id(self) -> int | None:
        return self._db.value("SELECT current_round FROM project")

    def next_id(self) -> int:
        return self._db.value("SELECT coalesce(max(id), 0) + 1 FROM rounds")

    def add(self, record: Round) -> None:
        fields = {k: v for k, v in asdict(record).items() if k not in ("id", "model_file")}
        values = record.id, record.model_file, json.dumps(fields)
        self._db.rows("INSERT OR REPLACE INTO rounds VALUES (?, ?, ?)", *values)

    def put_in_use(self, number: int) -> None:
        self._db.rows("UPDATE project SET current_round = ?", number)

    def settings(self) -> Settings:
        return Settings.from_json(self._db.value("SELECT settings FROM project"))

    def store_settings(self, settings: Settings) -> None:
        with self._db.transaction():
            self._db.rows("UPDATE project SET settings = ?", settings.to_json())

    def weights(self) -> list[float]:
        """What the terms of the ranking's scores were scaled by."""
        return json.loads(self._db.value("SELECT weights FROM project"))

    def store_weights(self, weights: Sequence[float]) -> None:
        self._db.rows("UPDATE project SET weights = ?", json.dumps(weights))

    def scored_tiles(self, number: int) -> set[int]:
        return {key for (key,) in self._db.rows("SELECT tile FROM passes WHERE round = ?", number)}

    def passes(self, number: int, tile_ids: Sequence[int]) -> dict[int, bytes]:
        chosen = f"SELECT tile, detections FROM passes WHERE round = ? AND tile {LISTED}"
        return dict(self._db.rows(chosen, number, json.dumps(tile_ids)))

    def store_passes(self, number: int, packed: Mapping[int, bytes]) -> None:
        """Nobody reads them until their round is in use."""
        rows = ((tile, number, detections) for tile, detections in packed.items())
        while batch := list(islice(rows, PASSES_AT_ONCE)):
            with self._db.transaction():
                self._db.many("INSERT OR REPLACE INTO passes VALUES (?, ?, ?)", batch)

    def clear_unused_passes(self) -> None:
        current = self.get(self.current_id() or 0)
        unused = "SELECT rowid FROM passes WHERE round IS NOT ?"
        rows = iter(self._db.rows(unused, current and current.passes_key))
        while batch := list(islice(rows, PASSES_AT_ONCE)):
            with self._db.transaction():
                self._db.many("DELETE FROM passes WHERE rowid = ?", batch)

    def _select(self, where: str, *values: object) -> list[Round]:
        rounds, query = [], f"SELECT id, model_file, record FROM rounds WHERE {where} ORDER BY id"
        for key, file, text in self._db.rows(query, *values):
            fields = json.loads(text)
            accuracy = Accuracy(
                **fields["accuracy"] | {"trend": Trend(fields["accuracy"]["trend"])}
            )
            rounds.append(Round(key, file, **fields | {"accuracy": accuracy}))
        return rounds
