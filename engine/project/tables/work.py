"""The tables of the analyst's work: classes, labels and their past, proposals, marks and checks."""

import json
import secrets
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import Any

import numpy as np

from engine.geometry.box import MAX_SIDE, Box, as_array, reach
from engine.project.database import Database
from engine.project.records import (
    Boxed,
    ClassIds,
    Label,
    MergedPast,
    PastLabel,
    Proposal,
    R,
    Record,
)
from engine.project.tables.schema import IS_LARGE, LARGE_SIDES
from engine.survey.scene import Area

CENTRED_IN = "scene = ? AND x >= ? AND y >= ? AND x <= ? AND y <= ?"
LISTED = "IN (SELECT value FROM json_each(?))"


class WorkTables:
    """Anyone may read them, but only `edits.apply` writes."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self, kind: type[R]) -> list[R]:
        return self._select(kind, "1")

    def all_as_stored(self, kind: type[R]) -> list[R]:
        """From a table that may be of an earlier format."""
        build: Any = kind.from_row
        return [build(row) for row in self._db.rows(f"SELECT * FROM {kind.TABLE} ORDER BY id")]

    def get(self, kind: type[R], key: int | None) -> R | None:
        return next(iter(self._select(kind, "id = ?", key)), None)

    def of_class(self, kind: type[Boxed], class_id: int | None) -> list[Boxed]:
        return self._select(kind, "class_id = ?", class_id)

    def touching(self, kind: type[Boxed], scene: int, area: Area) -> list[Boxed]:
        """Those that may reach into the area, however far off their centres are."""
        small, large = area.grown(LARGE_SIDES / 2), area.grown(MAX_SIDE / 2**0.5)
        near = self._select(kind, f"{CENTRED_IN} AND NOT {IS_LARGE}", scene, *small)
        near += self._select(kind, f"{CENTRED_IN} AND {IS_LARGE}", scene, *large)
        boxes = as_array(item.box for item in near)
        within = np.flatnonzero(area.distance(boxes[:, 0], boxes[:, 1]) < reach(boxes))
        return sorted((near[k] for k in within.tolist()), key=lambda item: item.id or 0)

    def labels_by_scene(self) -> Iterator[Label]:
        return map(Label.from_row, self._db.stream(f"{_select_from(Label)} ORDER BY scene, id"))

    def extra_columns(self) -> Iterator[dict[str, str]]:
        rows = self._db.stream("SELECT extra FROM labels WHERE extra != '{}'")
        return (json.loads(text) for (text,) in rows)

    def labels_with_ids(self, label_ids: Sequence[str]) -> list[Label]:
        return self._select(Label, f"label_id {LISTED}", json.dumps(label_ids))

    def labels_centred_near(self, labels: Iterable[Label], gap: float) -> list[Label]:
        """Stored labels whose centres lie within `gap` of one of these, along x and y."""
        spots = json.dumps([(label.scene, *label.box[:2]) for label in labels])
        scene, x, y = (f"json_extract(value, '$[{index}]')" for index in range(3))
        near = (
            f"SELECT near.id FROM json_each(?1) CROSS JOIN labels AS near ON scene = {scene}"
            f" AND x BETWEEN {x} - ?2 AND {x} + ?2 AND y BETWEEN {y} - ?2 AND {y} + ?2"
        )
        return self._select(Label, f"id IN ({near})", spots, gap)

    def past_of(self, label_id: str) -> list[PastLabel]:
        """Oldest first. Each was replaced by the next, and the last by the label as it is now."""
        columns = f"id, {', '.join(Label.COLUMNS)}, deleted, ended_by, ended_at"
        rows = self._db.rows(
            f"SELECT {columns} FROM past_labels WHERE label_id = ? ORDER BY turn", label_id
        )
        own = [PastLabel(Label.from_row(r[:-3]), bool(r[-3]), r[-2], r[-1]) for r in rows]
        merged = self._select(MergedPast, "label_id = ?", label_id)
        own += [PastLabel(k.label, bool(k.deleted), k.ended_by, k.ended_at) for k in merged]
        return sorted(own, key=lambda past: past.ended_at) if merged else own

    def all_pasts(self) -> dict[str, list[MergedPast]]:
        """By the label's id: every change to it that this copy knows of."""
        columns = f"event, label_id, deleted, ended_by, ended_at, id, {', '.join(Label.COLUMNS)}"
        rows = self._db.stream(f"SELECT {columns} FROM past_labels ORDER BY turn")
        own = (MergedPast(None, r[0], r[1], json.dumps(r[5:]), *r[2:5]) for r in rows)
        pasts: dict[str, list[MergedPast]] = {}
        for past in chain(self.all(MergedPast), own):
            pasts.setdefault(past.label_id, []).append(past)
        return pasts

    def events_of(self, label_id: str) -> set[str]:
        query = "SELECT event FROM past_labels WHERE label_id = ?1 UNION"
        rows = self._db.rows(f"{query} SELECT event FROM merged_past WHERE label_id = ?1", label_id)
        return {event for (event,) in rows}

    def label_table(self) -> np.ndarray:
        """A row of scene, class and box for each sure label: quicker than records."""
        query = f"SELECT scene, class_id, {', '.join(Box._fields)} FROM labels WHERE NOT doubtful"
        return np.array(self._db.rows(query), float).reshape(-1, 9)

    def some_extras(self, class_id: int, most: int) -> list[dict[str, str]]:
        query = "SELECT extra FROM labels WHERE class_id = ? AND extra != '{}' LIMIT ?"
        return [json.loads(text) for (text,) in self._db.rows(query, class_id, most)]

    def next_id(self, kind: type[Record]) -> int:
        return 1 + (
            self._db.value("SELECT seq FROM sqlite_sequence WHERE name = ?", kind.TABLE) or 0
        )

    def sure_labels_of(self, class_id: int) -> int:
        return self._db.value(
            "SELECT count(*) FROM labels WHERE class_id = ? AND doubtful = 0", class_id
        )

    def count(self, kind: type[Record]) -> int:
        return self._db.value(f"SELECT count(*) FROM {kind.TABLE}")

    def class_ids(self) -> ClassIds:
        return frozenset(key for (key,) in self._db.rows("SELECT id FROM classes"))

    def has_labels(self, class_id: int | None) -> bool:
        return bool(self._db.value("SELECT 1 FROM labels WHERE class_id = ? LIMIT 1", class_id))

    def holds_already(self, record: Record) -> bool:
        """Whether adding the record would store one thing twice."""
        if record.id is not None and self.get(type(record), record.id):
            return True
        if isinstance(record, Label):
            return bool(self._db.value("SELECT 1 FROM labels WHERE label_id = ?", record.label_id))
        if isinstance(record, Proposal):
            same = "scene = ? AND x = ? AND y = ? AND class_id = ? AND round = ?"
            values = record.scene, *record.box[:2], record.class_id, record.round
            return bool(self._select(Proposal, same, *values))
        return False

    def add(self, record: R) -> R:
        """Returns it with its id."""
        key = self._db.insert(_insert_into(record.TABLE, record.COLUMNS), *record.to_row())
        return record if record.id else replace(record, id=key)

    def add_all(self, kind: type[R], records: Iterable[R]) -> None:
        self._db.many(
            _insert_into(kind.TABLE, kind.COLUMNS), (record.to_row() for record in records)
        )

    def update(self, record: Record) -> None:
        key, *values = record.to_row()
        columns = f"({', '.join(record.COLUMNS)}) = ({_marks(values)})"
        self._db.rows(f"UPDATE {record.TABLE} SET {columns} WHERE id = ?", *values, key)

    def delete(self, record: Record) -> None:
        self._db.rows(f"DELETE FROM {record.TABLE} WHERE id = ?", record.id)

    def add_past(self, past: PastLabel) -> None:
        values = *past.label.to_row(), *past[1:], secrets.token_hex(8)
        self._db.rows(f"INSERT INTO past_labels VALUES (NULL, {_marks(values)})", *values)

    def _select(self, kind: type[R], where: str, *values: object) -> list[R]:
        build: Any = kind.from_row
        # With the plus, SQLite picks an index for the condition rather than for the order.
        rows = self._db.rows(f"{_select_from(kind)} WHERE {where} ORDER BY +id", *values)
        return [build(row) for row in rows]


def _marks(values: Collection[object]) -> str:
    return ", ".join("?" * len(values))


def _select_from(kind: type[R]) -> str:
    return f"SELECT id, {', '.join(kind.COLUMNS)} FROM {kind.TABLE}"


@cache
def _insert_into(table: str, columns: tuple[str, ...]) -> str:
    return f"INSERT INTO {table} (id, {', '.join(columns)}) VALUES (?, {_marks(columns)})"
