"""Adding a class, and removing one with its labels or by merging it into another."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from engine.errors import LabelerError, require_choice
from engine.geometry.profile import Support
from engine.project.project import Project
from engine.project.records import Edit, Label, ObjectClass, Proposal, TileMark

MAX_CLASSES = 200
# Warm and light colours, which stand out from the blues and greens of the points.
PALETTE = (
    *("#ffb000", "#ff6ec7", "#ffffff", "#fe6100", "#c9a7ff"),
    *("#f0e442", "#7fe3ff", "#ff9d8a", "#b8f28c"),
)


def new_classes(project: Project, names: Sequence[str]) -> list[Edit]:
    colours, change = [item.colour for item in project.classes().values()], []
    if names and len(colours) + len(names) > MAX_CLASSES:
        raise LabelerError(f"A project can have at most {MAX_CLASSES} classes.")
    for name in names:
        colours.append(min(PALETTE, key=colours.count))
        change.append(Edit(None, ObjectClass(None, name.strip(), colours[-1])))
    return change


def changed(before: ObjectClass, **fields: Any) -> ObjectClass:
    after = replace(before, **fields)
    if after.stands_on is not None:
        require_choice("support", after.stands_on, list(Support))
    if not re.fullmatch("#[0-9a-fA-F]{6}", after.colour):
        raise LabelerError(f"{after.colour!r} is not a colour such as #ffb000.")
    support = after.stands_on and Support(after.stands_on)
    return replace(after, id=before.id, name=after.name.strip(), stands_on=support)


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
