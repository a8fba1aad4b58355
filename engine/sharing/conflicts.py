"""The conflicts that merges have left, and settling them."""

import json
import secrets
import uuid
from dataclasses import replace
from typing import NamedTuple

from engine.errors import LabelerError, require_choice
from engine.project.project import Project
from engine.project.records import Edit, Label, MergeConflict, MergedPast, now

CHOICES = ("ours", "theirs", "both")


class Conflict(NamedTuple):
    record: MergeConflict
    ours: Label | None  # None where that side deleted it
    theirs: Label | None

    @property
    def boxed_twice(self) -> bool:
        return self.record.our_id != self.record.their_id

    @property
    def cause(self) -> str:
        if self.boxed_twice:
            return "both boxed it"
        if self.ours and self.theirs:
            return "both changed it"
        return "they deleted it" if self.ours else "we deleted it"


def conflicts(project: Project) -> list[Conflict]:
    records = project.work.all(MergeConflict)
    ours = {k.label_id: k for k in project.work.labels_with_ids([k.our_id for k in records])}
    return [Conflict(record, ours.get(record.our_id), record.theirs) for record in records]


def settle(project: Project, record: MergeConflict, keep: str, author: str) -> list[Edit]:
    """It is an event of its own, so that other copies follow it, or conflict if they differ."""
    require_choice("side to keep", keep, CHOICES)
    stored = {k.label_id: k for k in project.work.labels_with_ids([record.our_id, record.their_id])}
    ours, theirs, time = stored.get(record.our_id), record.theirs, now()
    if theirs and keep != "ours" and theirs.class_id not in project.class_ids():
        raise LabelerError("Their box's class has been removed. Undo that, or keep ours.")

    def event(label: Label, deleted: bool) -> Edit:
        form = json.dumps(replace(label, id=None, time=time).to_row())
        details = label.label_id, form, deleted, author, time
        return Edit(None, MergedPast(None, secrets.token_hex(8), *details))

    known = project.work.events_of(record.their_id)
    change = [
        Edit(record, None),
        *(Edit(None, k) for k in record.their_past if k.event not in known),
    ]
    if record.our_id == record.their_id:
        change += [event(label, False) for label in (theirs or ours,) if label]
        if keep == "theirs" or (keep == "both" and not ours):
            change.append(Edit(ours, theirs and replace(theirs, id=ours.id if ours else None)))
        elif keep == "both" and theirs:
            change.append(Edit(None, replace(theirs, label_id=str(uuid.uuid4()))))
    elif theirs:
        change += [
            event(label, label is theirs and keep == "ours") for label in (ours, theirs) if label
        ]
        if keep != "ours" and record.their_id not in stored:
            change.append(Edit(None, theirs))
        if keep == "theirs":
            change.append(Edit(ours, None))
    return [edit for edit in change if edit.before != edit.after]
