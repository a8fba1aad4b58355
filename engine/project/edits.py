"""Every change by the analyst is a list of edits: committed at once, and undone by its inverse."""

import json
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, get_args

from engine.errors import LabelerError
from engine.formats.table import folded
from engine.geometry.box import MAX_SIDE
from engine.project.project import Project
from engine.project.records import Label, ObjectClass, Record, Tile, TileMark, TileState

MAX_CLASSES = 200
MAX_CLASS_NAME = 100
# Warm and light colours, which stand out from the blues and greens of the points.
PALETTE = (
    "#ffb000",
    "#ff6ec7",
    "#ffffff",
    "#fe6100",
    "#c9a7ff",
    "#f0e442",
    "#7fe3ff",
    "#ff9d8a",
    "#b8f28c",
)


class Conflict(LabelerError):
    """The record is no longer as the edit found it."""


class Edit(NamedTuple):
    """Nothing before means that a record is added; nothing after, that it is deleted."""

    before: Record | None
    after: Record | None


Change = Sequence[Edit]


def inverse(change: Change) -> list[Edit]:
    return [Edit(edit.after, edit.before) for edit in reversed(change)]


def apply(project: Project, change: Change) -> list[Edit]:
    """Commits all the edits or none, and returns them with ids for the records that are new."""
    with project.db.transaction():
        return [_apply_one(project, edit) for edit in change]


def is_applicable(project: Project, edit: Edit) -> bool:
    """False if the record was changed meanwhile, or is a class to delete that has labels."""
    before, after = edit
    if before is None:
        return True
    if isinstance(before, ObjectClass) and after is None and project.recent_labels(before.id or 0):
        return False
    return project.select(type(before), "id = ?", before.id) == [before]


def new_class(project: Project, name: str) -> Edit:
    taken = [item.colour for item in project.classes().values()]
    if len(taken) >= MAX_CLASSES:
        raise LabelerError(f"A project can have at most {MAX_CLASSES} classes.")
    return Edit(None, ObjectClass(None, name.strip(), min(PALETTE, key=taken.count)))


def mark_tile(tile: Tile, state: TileState, newest_class: int = 0, check: bool = False) -> Edit:
    """A check tile stays one."""
    return Edit(tile.mark, TileMark(tile.id, state, newest_class, check or tile.is_check))


def to_json(change: Change) -> str:
    return json.dumps([[item and (item.TABLE, item.to_row()) for item in edit] for edit in change])


def from_json(text: str) -> list[Edit]:
    kinds = {kind.TABLE: kind for kind in get_args(Record)}
    return [
        Edit(*(item and kinds[item[0]].from_row(item[1]) for item in edit))
        for edit in json.loads(text)
    ]


def _apply_one(project: Project, edit: Edit) -> Edit:
    before, after = edit
    if not is_applicable(project, edit):
        raise Conflict("That was changed meanwhile, by an import or in another window.")
    if after is None:
        assert before is not None
        project.db.rows(f"DELETE FROM {before.TABLE} WHERE id = ?", before.id)
        return edit
    _validate(project, after)
    key, *values = after.to_row()
    columns, marks = ", ".join(after.COLUMNS), ", ".join("?" * len(values))
    if before is None:
        insert = f"INSERT INTO {after.TABLE} (id, {columns}) VALUES (?, {marks}) RETURNING id"
        return Edit(None, replace(after, id=project.db.value(insert, key, *values)))
    project.db.rows(f"UPDATE {after.TABLE} SET ({columns}) = ({marks}) WHERE id = ?", *values, key)
    return edit


def _validate(project: Project, record: Record) -> None:
    if isinstance(record, Label):
        sides = record.box[3:6]
        if not all(map(math.isfinite, record.box)) or min(sides) <= 0 or max(sides) > MAX_SIDE:
            raise LabelerError(f"A box's sides must be above 0 and at most {MAX_SIDE:g} m.")
    if isinstance(record, ObjectClass):
        if not 0 < len(record.name) <= MAX_CLASS_NAME:
            raise LabelerError(f"A class needs a name of 1 to {MAX_CLASS_NAME} characters.")
        for other in project.classes().values():
            if other.id != record.id and folded(other.name) == folded(record.name):
                raise LabelerError(f"There is already a class called {other.name}.")
