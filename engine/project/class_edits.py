"""Adding a class, and removing one with its labels or by merging it into another."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any

from engine.errors import LabelerError, require_choice
from engine.formats.table import folded
from engine.geometry.profile import Support
from engine.project.label_fields import checked_fields
from engine.project.project import Project
from engine.project.records import Edit, Label, ObjectClass, Proposal, TileMark

MAX_CLASSES = 200
# Warm and light colours, which stand out from the blues and greens of the points.
PALETTE = (
    *("#ffb000", "#ff6ec7", "#ffffff", "#ff7a33", "#d9c2ff"),
    *("#f0e442", "#ffd9b0", "#ff9d8a", "#d8ff9c"),
)


def new_classes(project: Project, names: Sequence[str]) -> list[Edit]:
    colours, change = [item.colour for item in project.classes().values()], []
    if names and len(colours) + len(names) > MAX_CLASSES:
        raise LabelerError(f"A project can have at most {MAX_CLASSES} classes.")
    taken = {folded(item.first_name) for item in project.classes().values()}
    for name in map(str.strip, names):
        colours.append(min(PALETTE, key=colours.count))
        first_name = next(n for k in count() if folded(n := name + "+" * k) not in taken)
        change.append(Edit(None, ObjectClass(None, name, colours[-1], first_name=first_name)))
    return change


def changed(before: ObjectClass, **fields: Any) -> ObjectClass:
    after = replace(before, **fields)
    if after.stands_on is not None:
        require_choice("support", after.stands_on, list(Support))
    if not re.fullmatch("#[0-9a-fA-F]{6}", after.colour):
        raise LabelerError(f"{after.colour!r} is not a colour such as #ffb000.")
    if after.threshold is not None and not 0 < after.threshold < 1:
        raise LabelerError("A threshold must be above 0 and below 1.")
    if after.las_code is not None and not 0 <= after.las_code <= 255:
        raise LabelerError("A LAS class code must be from 0 to 255.")
    support = after.stands_on and Support(after.stands_on)
    return replace(
        after,
        fields=checked_fields(after.fields),
        id=before.id,
        name=after.name.strip(),
        stands_on=support,
    )


def delete_class(project: Project, doomed: ObjectClass) -> list[Edit]:
    labels = project.work.of_class(Label, doomed.id)
    return [*(Edit(label, None) for label in labels), Edit(doomed, None)]


def merge_class(project: Project, source: ObjectClass, target: ObjectClass) -> list[Edit]:
    """The result has the target's name and colour.

    A class with no labels has said nothing, so the other one goes on as it was, model and all.
    Otherwise a tile stays done only if it was done for both: it may hold unboxed objects.
    """
    if source.id == target.id:
        raise LabelerError("A class can't be merged into itself.")
    if not project.work.has_labels(source.id):
        return [Edit(source, None)]
    if not project.work.has_labels(target.id):
        return [
            Edit(target, None),
            Edit(source, replace(source, name=target.name, colour=target.colour)),
        ]
    moved: list[Label | Proposal] = [
        *project.work.of_class(Label, source.id),
        *project.work.of_class(Proposal, source.id),
    ]
    change = [Edit(item, replace(item, class_id=target.id or 0)) for item in moved]
    for mark in project.work.all(TileMark):
        if target.id in mark.done_for and source.id not in mark.done_for:
            change.append(Edit(mark, replace(mark, done_for=mark.done_for - {target.id})))
    return [*change, Edit(source, None)]
