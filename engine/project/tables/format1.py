"""Reads what format 1 stored, in a project or a backup, as today's records."""

import json
import math
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from engine.geometry.box import Box
from engine.project.database import Database
from engine.project.records import (
    RECORD_COLUMNS,
    Answer,
    CheckTile,
    Edit,
    Label,
    ObjectClass,
    Proposal,
    Record,
    TileMark,
    TileState,
    own_spelling,
)

NAMESPACE = uuid.UUID("5b0f6d0e-8a57-4f0c-9b52-6c0a1d7e3f41")


class Format1:
    def __init__(self, db: Database, prefix: str, label_ids: Mapping[int, str]) -> None:
        """`label_ids` are those that the project's labels have already, by row."""
        self._db, self._prefix, self._label_ids = db, prefix, label_ids

    def classes(self) -> Iterator[ObjectClass]:
        return map(_class_from, self._rows("*", "classes"))

    def labels(self) -> Iterator[Label]:
        return map(self._label, self._rows("*", "labels"))

    def proposals(self) -> Iterator[Proposal]:
        """Format 1 had one flag for accepted and rejected. The first left a label in its place."""
        taken = self._rows("scene, x, y, dx, dy", "labels WHERE origin LIKE 'accepted%'")
        labels: dict[tuple[int, int, int], list[tuple[float, float, float]]] = {}
        for scene, x, y, dx, dy in taken:
            labels.setdefault((scene, x // 32, y // 32), []).append((x, y, min(dx, dy) / 2))
        for key, scene, class_id, *box, score, number, answered in self._rows("*", "proposals"):
            near = labels.get((scene, box[0] // 32, box[1] // 32), ())
            accepted = any(math.dist(box[:2], (x, y)) < radius for x, y, radius in near)
            answer = Answer.ACCEPTED if accepted else Answer.REJECTED
            proposal = Proposal(key, scene, class_id, Box(*box), score, number)
            yield replace(proposal, answer=answer) if answered else proposal

    def marks(self) -> Iterator[TileMark]:
        rows = self._rows("id, state, newest_class, points", "tiles")
        return filter(None, (_mark(*row) for row in rows))

    def check_tiles(self) -> Iterator[CheckTile]:
        return (CheckTile(key, None, None) for (key,) in self._rows("id", "tiles WHERE is_check"))

    def work(self) -> list[Iterable[Record]]:
        """In the order of `KINDS`."""
        return [self.classes(), self.labels(), self.proposals(), self.marks(), self.check_tiles()]

    def training_tiles(self) -> set[int]:
        """Those that a round would have learned from."""
        return {key for (key,) in self._rows("id", "tiles WHERE state = 'done' AND NOT is_check")}

    def imports(self) -> Iterator[list[Edit]]:
        """What each import of labels changed, oldest first. An import only added and finished."""
        points = dict(self._rows("id, points", "tiles"))
        for (text,) in self._rows("change", "label_imports ORDER BY id"):
            change = []
            for before, (table, row) in json.loads(text):
                if table == "classes":
                    change.append(Edit(None, _class_from(row)))
                elif table == "labels":
                    change.append(Edit(None, self._label(row)))
                else:
                    states = before[1], row
                    change.append(Edit(*(_mark(s[0], s[1], s[2], points[s[0]]) for s in states)))
                    checks = [CheckTile(row[0], None, None) if s[3] else None for s in states]
                    change.append(Edit(*checks))
            yield [edit for edit in change if edit.before != edit.after]

    def _label(self, row: Sequence[Any]) -> Label:
        key, scene, class_id, *box, doubtful, origin, extra = row
        # Copies that went on apart reuse row numbers for other objects, so the box counts too.
        derived = uuid.uuid5(NAMESPACE, repr((key, *(float(value) + 0.0 for value in box))))
        if any(name in extra.lower() for name in RECORD_COLUMNS):
            extra = json.dumps({own_spelling(k): text for k, text in json.loads(extra).items()})
        label_id = self._label_ids.get(key) or str(derived)
        return Label(key, scene, class_id, Box(*box), bool(doubtful), origin, extra, label_id)

    def _rows(self, columns: str, table: str) -> Iterator[Any]:
        return self._db.stream(f"SELECT {columns} FROM {self._prefix}{table}")


def _mark(key: int, state: str, newest_class: int, points: int) -> TileMark | None:
    """A done tile was done for every class up to the newest of its day."""
    if state == TileState.OPEN:
        return None
    done_for = frozenset(range(1, newest_class + 1) if state == TileState.DONE else ())
    return TileMark(key, TileState(state), done_for, points)


def _class_from(row: Sequence[Any]) -> ObjectClass:
    return ObjectClass.from_row([*row, None, None])
