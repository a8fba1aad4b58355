"""Removing a class, with its labels or by merging them into another."""

from dataclasses import replace

from engine.project.edits import Edit
from engine.project.project import Project
from engine.project.records import Label, ObjectClass


def delete_class(project: Project, doomed: ObjectClass) -> list[Edit]:
    labels = project.select(Label, "class_id = ?", doomed.id)
    return [*(Edit(label, None) for label in labels), Edit(doomed, None)]


def merge_class(project: Project, source: ObjectClass, target: ObjectClass) -> list[Edit]:
    """The result has the target's name and colour, and the id of the newer of the two.

    A tile that was finished between them holds unboxed objects of the newer one, so it can't
    count as done for the merged class.
    """
    older, newer = sorted((source, target), key=lambda item: item.id or 0)
    labels = project.select(Label, "class_id = ?", older.id)
    moved = [Edit(label, replace(label, class_id=newer.id or 0)) for label in labels]
    return [*moved, Edit(older, None), Edit(newer, replace(target, id=newer.id))]
