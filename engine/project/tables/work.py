"""The tables of the analyst's work: classes, labels and their past, proposals, marks and checks."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from engine.geometry.box import MAX_SIDE, as_array, reach
from engine.project.database import Database
from engine.project.records import Boxed, ClassIds, Label, PastLabel, Proposal, R, Record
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
        return [PastLabel(Label.from_row(r[:-3]), bool(r[-3]), r[-2], r[-1]) for r in rows]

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
        values = *past.label.to_row(), *past[1:]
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
