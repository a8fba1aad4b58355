"""Every change by the analyst is a list of edits: committed at once, and undone by its inverse."""

import math
import uuid
from collections import Counter
from dataclasses import replace
from itertools import count

from engine.errors import LabelerError
from engine.formats.table import folded
from engine.geometry.box import MAX_SIDE
from engine.project.project import Project
from engine.project.records import (
    Change,
    CheckTile,
    ClassIds,
    Edit,
    Label,
    ObjectClass,
    PastLabel,
    Proposal,
    Record,
    Region,
    Removal,
    TileMark,
    now,
)
from engine.project.regions import mark_outside

MAX_CLASS_NAME = 100


class Conflict(LabelerError):
    """The record is no longer as the edit found it."""


def inverse(change: Change) -> list[Edit]:
    return [Edit(edit.after, edit.before) for edit in reversed(change)]


def signed(change: Change, author: str) -> list[Edit]:
    """The change as the author's, made now, with an id for each label that has none."""
    time = now()

    def sign(record: Record | None) -> Record | None:
        if isinstance(record, ObjectClass):
            return replace(record, time=time)
        if not isinstance(record, Label | Proposal | TileMark | CheckTile):
            return record
        if isinstance(record, Label) and not record.label_id:
            return replace(record, author=author, time=time, label_id=str(uuid.uuid4()))
        return replace(record, author=author, time=time)

    return [Edit(before, sign(after)) for before, after in change if before != after]


def apply(
    project: Project, change: Change, author: str, skipping: bool = False, merging: bool = False
) -> list[Edit]:
    """Commits the edits as they are, and returns them with ids for the records that are new.

    An edit that no longer fits the project refuses the whole change. With `skipping`, as for an
    undo, the rest is applied without it, and a class whose name has been taken gets a number.
    When `merging`, the changes are others' own, and come with their own past.
    """
    applied, time = list[Edit](), now()
    with project.transaction():
        classes = project.class_ids()
        for edit in change:
            if _fits(project, edit, classes):
                applied.append(_write(project, edit))
                if not merging:
                    _remember(project, edit, author, time)
                if isinstance(edit.record, ObjectClass):
                    classes = project.class_ids()
            elif not skipping:
                raise Conflict("That was changed meanwhile, by an import or in another window.")
        applied += _distinct_names(project, applied, skipping)
        _refresh_profiles(project, applied)
        if any(isinstance(edit.record, Region) for edit in applied):
            mark_outside(project)
    return applied


def check_name(name: str) -> None:
    if not 0 < len(name) <= MAX_CLASS_NAME:
        raise LabelerError(f"A class needs a name of 1 to {MAX_CLASS_NAME} characters.")


def _fits(project: Project, edit: Edit, classes: ClassIds) -> bool:
    before, after = edit
    if isinstance(after, Label) and after.class_id not in classes:
        return False
    if isinstance(after, CheckTile) and project.tile_tables.is_trained(after.id):
        return False
    if isinstance(before, ObjectClass) and after is None and project.work.has_labels(before.id):
        return False
    if before is None:
        return not project.work.holds_already(edit.record)
    return project.work.get(type(before), before.id) == before


def _remember(project: Project, edit: Edit, author: str, time: str) -> None:
    before, after = edit
    if isinstance(before, Label):
        project.work.add_past(PastLabel(before, after is None, author, time))
    elif isinstance(before, ObjectClass) and after is None:
        project.work.add(Removal(None, 0, before.first_name, time))
    elif isinstance(before, TileMark):
        grown = isinstance(after, TileMark) and after.done_for >= before.done_for
        if not grown:
            project.work.add(Removal(None, before.id, "", time))


def _write(project: Project, edit: Edit) -> Edit:
    before, after = edit
    if isinstance(after, ObjectClass):
        check_name(after.name)
    if isinstance(after, Label):
        sides = after.box[3:6]
        if not all(map(math.isfinite, after.box)) or min(sides) <= 0 or max(sides) > MAX_SIDE:
            raise LabelerError(f"A box's sides must be above 0 and at most {MAX_SIDE:g} m.")
    if after is None:
        project.work.delete(edit.record)
    elif before is None:
        return Edit(None, project.work.add(after))
    else:
        project.work.update(after)
    return edit


def _distinct_names(project: Project, applied: Change, renaming: bool) -> list[Edit]:
    """Checked last, since two classes may swap their names within one change."""
    written = {edit.after.id for edit in applied if isinstance(edit.after, ObjectClass)}
    if not written:
        return []
    names, renamed = dict[str, str](), []
    for item in sorted(project.classes().values(), key=lambda item: item.id in written):
        name = item.name
        if folded(name) in names:
            if not renaming:
                raise LabelerError(f"There is already a class called {names[folded(name)]}.")
            numbered = (f"{item.name[: MAX_CLASS_NAME - 6]} ({number})" for number in count(2))
            name = next(option for option in numbered if folded(option) not in names)
            renamed.append(Edit(item, replace(item, name=name)))
            project.work.update(renamed[-1].record)
        names[folded(name)] = name
    return renamed


def _refresh_profiles(project: Project, applied: Change) -> None:
    added = Counter[int | None]()
    for edit in applied:
        for record, sign in zip(edit, (-1, 1), strict=True):
            if isinstance(record, Label):
                added[record.class_id] += sign
            elif isinstance(record, ObjectClass):
                added[record.id] += 0
    for key, number in added.items():
        if kind := project.work.get(ObjectClass, key):
            project.profile_table.refresh(kind, number)
