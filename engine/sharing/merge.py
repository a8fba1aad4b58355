"""Takes another copy's work in: classes, labels, answers, finished tiles and check tiles."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from engine.errors import LabelerError
from engine.formats.table import folded
from engine.progress import Progress, counted
from engine.project import import_log
from engine.project.class_edits import MAX_CLASSES
from engine.project.project import Project
from engine.project.records import (
    CheckTile,
    Edit,
    Label,
    ObjectClass,
    Proposal,
    Removal,
    Tile,
    TileMark,
    TileState,
    TrainedElsewhere,
)
from engine.sharing.label_merge import LabelMerge
from engine.sharing.other_project import Translation, copy_of, same_scenes

Removals = Mapping[int | str, str]  # the latest time, by a tile's id or a class's first name


@dataclass
class MergeReport:
    id: int | None = None  # by which it is undone; None if it changed nothing
    added: int = 0
    changed: int = 0
    deleted: int = 0
    conflicts: int = 0  # that this merge found
    tiles: int = 0
    warnings: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        if not self.id:
            return "There was nothing new to merge."
        return (
            f"Merged: {counted(self.added, 'box', 'boxes')} added, {self.changed:,} changed, "
            f"{self.deleted:,} deleted, {counted(self.tiles, 'tile')} updated, "
            f"{counted(self.conflicts, 'conflict')}."
        )


def merge(project: Project, folder: Path, author: str, progress: Progress) -> MergeReport:
    if folder.resolve() == project.folder.resolve():
        raise LabelerError(f"{folder}: a project can't be merged into itself.")
    progress.advance("Merging", 0.0)
    with copy_of(folder) as theirs:
        merger = _Merger(project, theirs, folder, progress)
        merger.report.id = import_log.log_merge(project, merger.plan, author)
    return merger.report


class _Merger:
    def __init__(self, ours: Project, theirs: Project, folder: Path, progress: Progress) -> None:
        self._ours, self._theirs, self._folder, self._progress = ours, theirs, folder, progress
        self._scenes, self._classes = same_scenes(ours, theirs, folder), dict[int, int]()
        self._source, self.report = folder.resolve().name, MergeReport()

    def plan(self) -> list[Edit]:
        ours, theirs, report, size = self._ours, self._theirs, self.report, self._ours.tile_size
        self._our_removals, self._their_removals = _removals(ours), _removals(theirs)
        tiles = {tile.place: tile for tile in ours.tiles()}

        def on_our_ground(item: Label | Proposal) -> bool:
            column, row = int(item.box.x // size), int(item.box.y // size)
            return any(
                (item.scene, (column + i, row + j)) in tiles for i in (0, -1, 1) for j in (0, -1, 1)
            )

        classes, dormant = self._class_edits()
        labels = LabelMerge(ours, theirs, Translation(self._scenes, self._classes), self._source)
        change = labels.plan(on_our_ground)
        self._progress.advance("Merging", 0.4)
        # A class that we deleted comes back only for a box that needs it.
        boxes = (getattr(edit.after, "theirs", edit.after) for edit in change) if dormant else ()
        needed = {box.class_id for box in boxes if isinstance(box, Label)}
        classes += [Edit(None, item) for item in dormant if item.id in needed]
        known = ours.class_ids() | {edit.record.id or 0 for edit in classes}
        if len(known) > MAX_CLASSES:
            raise LabelerError(f"{self._folder}: together there are over {MAX_CLASSES} classes.")
        self._classes = {theirs: key for theirs, key in self._classes.items() if key in known}

        answers = [k for k in self._answers() if on_our_ground(k)]
        change += self._answer_edits(answers)
        seen = {
            (k.scene, (int(k.box.x // size), int(k.box.y // size)))
            for k in (*answers, *ours.work.all(Proposal))
        }
        pairs = ((tiles.get((self._scenes.get(t.scene, 0), t.cell)), t) for t in theirs.tiles())
        change += self._tile_edits([(a, b, a.place in seen) for a, b in pairs if a])
        for name in ("added", "changed", "deleted", "conflicts"):
            setattr(report, name, getattr(labels, name))
        if labels.astray:
            boxes_there = counted(labels.astray, "box", "boxes")
            report.warnings.append(
                f"{self._folder}: left out {boxes_there} on ground that we lack."
            )
        self._progress.advance("Merging", 0.5)
        return [*classes, *change, *self._class_removals()]

    def _class_edits(self) -> tuple[list[Edit], list[ObjectClass]]:
        """Also returns those that we have deleted, as they would come back."""
        own, change, dormant = self._ours.classes(), list[Edit](), list[ObjectClass]()
        by_first = {folded(item.first_name): item for item in own.values()}
        theirs, new_ids = self._theirs.classes(), count(self._ours.work.next_id(ObjectClass))
        claimed = {folded(item.first_name) for item in theirs.values()}
        by_name = {folded(k.name): k for first, k in by_first.items() if first not in claimed}
        for key, item in theirs.items():
            if ours := by_first.get(folded(item.first_name)) or by_name.get(folded(item.name)):
                newer, older = (item, ours) if item.time > ours.time else (ours, item)
                after = replace(
                    newer, id=ours.id, first_name=ours.first_name, fields=_fields(newer, older)
                )
                change += [Edit(ours, after)] if after != ours else []
            else:
                after = replace(item, id=next(new_ids))
                deleted = self._our_removals.get(folded(item.first_name), "") > item.time
                dormant.append(after) if deleted else change.append(Edit(None, after))
            self._classes[key] = after.id or 0
        return change, dormant

    def _class_removals(self) -> Iterator[Edit]:
        """One that still has boxes here is skipped when the edits are applied."""
        kept = set(self._classes.values())
        for key, item in self._ours.classes().items():
            if (
                key not in kept
                and self._their_removals.get(folded(item.first_name), "") > item.time
            ):
                yield Edit(item, None)
        for name, time in self._their_removals.items():
            if isinstance(name, str) and time > self._our_removals.get(name, ""):
                yield Edit(None, Removal(None, 0, name, time))

    def _answers(self) -> Iterator[Proposal]:
        for item in self._theirs.work.all(Proposal):
            if item.scene in self._scenes and item.class_id in self._classes:
                scene, class_id = self._scenes[item.scene], self._classes[item.class_id]
                yield replace(item, id=None, scene=scene, class_id=class_id)

    def _answer_edits(self, answers: list[Proposal]) -> Iterator[Edit]:
        own = {(k.scene, k.class_id, k.box): k for k in self._ours.work.all(Proposal)}
        for item in answers:
            ours = own.get((item.scene, item.class_id, item.box))
            if ours is None or (bool(item.answer), item.time) > (bool(ours.answer), ours.time):
                yield Edit(ours, replace(item, id=ours.id if ours else None))

    def _tile_edits(self, pairs: list[tuple[Tile, Tile, bool]]) -> Iterator[Edit]:
        """Each pair is our tile, theirs, and whether either has answered proposals there."""
        marks, checks = (
            [{k.id: k for k in side.work.all(kind)} for side in (self._ours, self._theirs)]
            for kind in (TileMark, CheckTile)
        )
        other_points = 0
        for ours, theirs, answered in pairs:
            own, their = (
                self._our_removals.get(ours.id, ""),
                self._their_removals.get(theirs.id, ""),
            )
            if their > own:
                yield Edit(None, Removal(None, ours.id, "", their))
            stored, offered = marks[0].get(ours.id), marks[1].get(theirs.id)
            if isinstance(offered, TileMark) and offered.points != ours.points:
                other_points, offered = other_points + (offered.points == theirs.points), None
            # A mark gives way to a later reopening that its side hasn't heard of.
            standing = [
                mark
                for mark, heard, reopened in (
                    (stored, own, their),
                    (offered and self._mark(offered, ours), their, own),
                )
                if isinstance(mark, TileMark) and not (reopened > heard and reopened >= mark.time)
            ]
            if (after := _joined(standing)) != stored:
                self.report.tiles += 1
                yield Edit(stored, after)

            if theirs.trained and not ours.trained:
                yield from [Edit(checks[0][ours.id], None)] if ours.is_check else []
                yield Edit(None, TrainedElsewhere(ours.id, self._source))
            elif ours.is_check and answered and not theirs.is_check:
                yield Edit(checks[0][ours.id], None)
            elif theirs.is_check and not (ours.is_check or ours.trained or answered):
                yield Edit(None, replace(checks[1][theirs.id], id=ours.id))
        if other_points:
            tiles = counted(other_points, "finished tile")
            self.report.warnings.append(
                f"{self._folder}: left {tiles} open, whose points differ from ours."
            )

    def _mark(self, mark: object, ours: Tile) -> TileMark:
        assert isinstance(mark, TileMark)
        done_for = frozenset(self._classes[k] for k in mark.done_for if k in self._classes)
        return replace(mark, id=ours.id, done_for=done_for)


def _joined(marks: list[TileMark]) -> TileMark | None:
    if len(marks) < 2 or marks[0].points != marks[1].points:
        return marks[-1] if marks else None
    ours, theirs = marks
    state = min(
        ours.state, theirs.state, key=[TileState.DONE, TileState.SKIPPED, TileState.OPEN].index
    )
    if (state, done_for := ours.done_for | theirs.done_for) == (ours.state, ours.done_for):
        return ours
    return replace(theirs, state=state, done_for=done_for, time=max(ours.time, theirs.time))


def _fields(newer: ObjectClass, older: ObjectClass) -> tuple:
    """Both sides' fields, and both sides' choices for a field that they share."""
    fields = {folded(item.name): item for item in newer.fields}
    for item in older.fields:
        kept = fields.get(folded(item.name), item)
        fields[folded(item.name)] = kept._replace(
            choices=(*dict.fromkeys(kept.choices + item.choices),)
        )
    return (*fields.values(),)


def _removals(project: Project) -> Removals:
    records = sorted(project.work.all(Removal), key=lambda item: item.time)
    return {item.tile or folded(item.first_name): item.time for item in records}
