"""What a file's rows mean for the stored labels: which are new, which update, which repeat."""

import json
import math
import re
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from engine.formats.labels.attributes import same_value
from engine.geometry.box import Box
from engine.project.project import Project
from engine.project.records import (
    AUTHOR_COLUMN,
    ID_COLUMN,
    RECORD_COLUMNS,
    TIME_COLUMN,
    Edit,
    Label,
    now,
    own_spelling,
)

SAME_METRES = 0.006  # as far as files round
UNMOVED_METRES = 0.0005


class Incoming(NamedTuple):
    """A row of a file, in its scene's metres."""

    scene: int
    class_name: str
    box: Box
    doubtful: bool | None  # None if the file doesn't say
    cells: Mapping[str, str]  # its other columns


class Matcher:
    """Each batch must be stored before the next is matched."""

    def __init__(
        self, project: Project, author: str, class_ids: Mapping[str, int], coming: set[int]
    ) -> None:
        """`coming` holds the `id_in` of every row. Each is taken out when its row comes."""
        self._project, self._author, self._class_ids = project, author, class_ids
        self._time, self._coming = now(), coming
        self.repeats = 0
        # In order from a random start, since scattered ids would rewrite their index in each batch.
        self._new_ids = count(uuid.uuid4().int, 1 << 24)

    def edits_for(self, rows: Sequence[Incoming]) -> list[Edit]:
        labels = [self._label(row) for row in rows]
        work = self._project.work
        known = {k.label_id: k for k in work.labels_with_ids([k.label_id for k in labels])}
        change = [
            Edit(stored, _updated(stored, label, row))
            for label, row in zip(labels, rows, strict=True)
            if (stored := known.get(label.label_id))
        ]
        others = [label for label in labels if label.label_id not in known]
        # A label that has a row of its own may be about to move, so nothing repeats it as stored.
        near = [
            k
            for k in work.labels_centred_near(others, SAME_METRES)
            if k.label_id not in known and uuid.UUID(k.label_id).int not in self._coming
        ]
        change = _with_twins([*change, *(Edit(k, k) for k in near)], others)
        change = [self._signed(edit) for edit in change if edit.before != edit.after]
        self.repeats += len(rows) - len(change)
        return change

    def _label(self, row: Incoming) -> Label:
        own = {_record_column(name): text for name, text in row.cells.items()}
        label_id = id_in(row.cells)
        extra = _other_cells(row.cells)
        author, time = self._author, self._time
        if label_id and own.get(TIME_COLUMN):
            author, time = own.get(AUTHOR_COLUMN, ""), own[TIME_COLUMN]
        # A row that was copied in a spreadsheet or a GIS is another object.
        if label_id and label_id.int in self._coming:
            self._coming.remove(label_id.int)
        else:
            label_id = uuid.UUID(int=next(self._new_ids))
        class_id, doubtful = self._class_ids[row.class_name], bool(row.doubtful)
        details = "imported", _merged("{}", extra), str(label_id), author, time
        return Label(None, row.scene, class_id, row.box, doubtful, *details)

    def _signed(self, edit: Edit) -> Edit:
        if edit.before and isinstance(edit.after, Label):
            return Edit(edit.before, replace(edit.after, author=self._author, time=self._time))
        return edit


@lru_cache(256)
def _record_column(name: str) -> str | None:
    """Which of ours the column is, however it is spaced. A shapefile cuts names to ten letters."""
    plain = re.sub(r"[\W_]", "", name.lower())
    return next(
        (c for c in RECORD_COLUMNS if plain in (c.replace("_", ""), c[:10].replace("_", ""))), None
    )


def id_in(cells: Mapping[str, str]) -> uuid.UUID | None:
    for name, text in cells.items():
        if _record_column(name) == ID_COLUMN:
            with suppress(ValueError):
                return uuid.UUID(text.strip())
    return None


def _other_cells(cells: Mapping[str, str]) -> dict[str, str]:
    """Another program's ids, such as 1, 2, 3, would clash between files. They are only a column."""
    others = {}
    for name, text in cells.items():
        if (column := _record_column(name)) is None:
            others[name] = text
        elif column == ID_COLUMN and text and id_in(cells) is None:
            others[own_spelling(name)] = text
    return others


def _merged(extra: str, cells: Mapping[str, str]) -> str:
    """The stored columns with these cells, in any letter case. An empty cell clears its column."""
    if not cells:
        return extra
    before = json.loads(extra)
    spellings = {name.lower(): name for name in before}
    cells = {spellings.get(name.lower(), name): text for name, text in cells.items()}
    after = before | {
        k: text for k, text in cells.items() if not same_value(before.get(k, ""), text)
    }
    after = {name: text for name, text in after.items() if text}
    return extra if after == before else json.dumps(after)


def _updated(stored: Label, label: Label, row: Incoming) -> Label:
    moved = np.abs(np.diff(_keys([stored, label])[:, 2:], axis=0)).max() > UNMOVED_METRES
    return replace(
        stored,
        scene=label.scene,
        class_id=label.class_id,
        box=label.box if moved else stored.box,
        doubtful=stored.doubtful if row.doubtful is None else row.doubtful,
        extra=_merged(stored.extra, _other_cells(row.cells)),
    )


def _with_twins(stored: Sequence[Edit], labels: Sequence[Label]) -> list[Edit]:
    """Adds the labels. One that repeats a stored or an earlier one gives that its columns."""
    change: list[Edit | None] = [*stored, *(Edit(None, label) for label in labels)]
    both = [edit.after for edit in change if edit and isinstance(edit.after, Label)]
    pairs = cKDTree(_keys(both)).query_pairs(SAME_METRES, np.inf, output_type="ndarray")
    for first, second in pairs[np.lexsort(pairs.T)].tolist():
        if second >= len(stored) and (kept := change[first]) and change[second]:
            extra = _merged(both[first].extra, json.loads(both[second].extra))
            both[first] = replace(both[first], extra=extra)
            change[first], change[second] = Edit(kept.before, both[first]), None
    return [edit for edit in change if edit]


def _keys(labels: Sequence[Label]) -> np.ndarray:
    rows = [
        (k.scene, k.class_id, *k.box[:6], math.cos(k.box.yaw), math.sin(k.box.yaw)) for k in labels
    ]
    return np.array(rows).reshape(-1, 10)
