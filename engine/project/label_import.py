"""Adds boxes from files to a project, as one change that can be undone."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import numpy as np

from engine.errors import LabelerError
from engine.formats.box_csv import BoxRecord, read_boxes
from engine.formats.readers import cloud_paths, open_cloud
from engine.geometry.box import Box, as_array, reach
from engine.progress import counted
from engine.project import edits
from engine.project.edits import Edit
from engine.project.project import Project
from engine.project.records import Label, Tile, TileMark, TileState
from engine.survey.scene import Area, Scene


@dataclass
class LabelImport:
    change: list[Edit] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    completed: bool = False

    def __str__(self) -> str:
        labels, tiles = _tally(self.change)
        marked = f" and marked {counted(tiles, 'tile')} done" if self.completed else ""
        return f"Imported {counted(labels, 'label')}{marked}."


def import_labels(
    project: Project,
    paths: Sequence[Path],
    complete: bool = False,
    within: Sequence[Path] = (),
    hold_out: float = 0.0,
) -> LabelImport:
    """Any bad row stops the whole import. `complete` marks tiles done, all or `within` clouds.

    The share `hold_out` of those tiles become check tiles.
    """
    if not 0 <= hold_out < 1:
        raise LabelerError("The share to hold out must be at least 0 and below 1.")
    files = {path: read_boxes(path) for path in paths}
    return add_labels(
        project, files, _tiles_within(project, within) if within else None, complete, hold_out
    )


def add_labels(
    project: Project,
    files: Mapping[Path, Sequence[BoxRecord]],
    tiles: Sequence[Tile] | None,
    complete: bool,
    hold_out: float = 0.0,
) -> LabelImport:
    if not project.scenes():
        raise LabelerError(f"{project.folder}: import point clouds before their labels.")
    result = LabelImport(completed=complete)
    with project.db.transaction():
        classes = {item.name.casefold(): key for key, item in project.classes().items()}
        known = {_identity(label) for label in project.labels()}
        for path, records in files.items():
            placed, labels = _place(project, path, records), []
            for record, scene, box in placed:
                if (name := record.class_name.casefold()) not in classes:
                    result.change += _add_class(project, path, record)
                    classes[name] = project.newest_class()
                extra = json.dumps(record.extra)
                label = Label(None, scene, classes[name], box, record.doubtful, "imported", extra)
                if _identity(label) not in known:
                    known.add(_identity(label))
                    labels.append(Edit(None, label))
            result.change += edits.apply(project, labels)
            if astray := len(records) - len(placed):
                result.warnings.append(
                    f"{path}: left out {counted(astray, 'box', 'boxes')} lying on no cloud. "
                    "Check the coordinates, or import those clouds and then this file again."
                )
            if repeats := len(placed) - len(labels):
                result.warnings.append(f"{path}: {counted(repeats, 'box', 'boxes')} already there.")
        if complete:
            newest = project.newest_class()
            chosen = project.tiles() if tiles is None else tiles
            # Only open tiles can be held out: a model may already have learned from a done one.
            unseen = [tile.id for tile in chosen if tile.state is TileState.OPEN]
            held = set(Random(0).sample(unseen, math.ceil(hold_out * len(unseen))))
            marks = [edits.mark_tile(t, TileState.DONE, newest, t.id in held) for t in chosen]
            result.change += edits.apply(project, [m for m in marks if m.before != m.after])
        if result.change:
            insert = "INSERT INTO label_imports VALUES (NULL, ?)"
            project.db.rows(insert, edits.to_json(result.change))
    return result


def undo_label_import(project: Project) -> str:
    """Takes back the latest import, except for what the analyst has changed since."""
    with project.db.transaction():
        latest = "id = (SELECT max(id) FROM label_imports)"
        stored = project.db.value(f"DELETE FROM label_imports WHERE {latest} RETURNING change")
        if stored is None:
            raise LabelerError(f"{project.folder}: there is no label import to undo.")
        undone = []
        for edit in edits.inverse(edits.from_json(stored)):
            if edits.is_applicable(project, edit):
                undone += edits.apply(project, [edit])
    labels, tiles = _tally(undone)
    return f"Removed {counted(labels, 'label')} and put back {counted(tiles, 'tile')}."


def _tally(change: edits.Change) -> tuple[int, int]:
    kinds = [type(edit.before or edit.after) for edit in change]
    return kinds.count(Label), kinds.count(TileMark)


def _identity(label: Label) -> tuple[float, ...]:
    return label.scene, label.class_id, *(round(value, 3) for value in label.box)


def _add_class(project: Project, path: Path, record: BoxRecord) -> list[Edit]:
    try:
        return edits.apply(project, [edits.new_class(project, record.class_name)])
    except LabelerError as error:
        raise LabelerError(f"{path}, line {record.line}: {error}") from error


def _place(
    project: Project, path: Path, records: Sequence[BoxRecord]
) -> list[tuple[BoxRecord, int, Box]]:
    """Each box that lies on a cloud, with its scene, in metres."""
    scenes = project.scenes()
    names = {scene.name: key for key, scene in scenes.items()}
    # A scene name from another project means nothing here, and the position decides.
    named = np.array([names.get(record.scene, 0) for record in records], int)
    boxes = as_array(record.box for record in records)
    fits: dict[int, tuple[int, Box]] = {}
    for key, *bounds in project.db.rows(
        "SELECT scene, min(xmin), min(ymin), max(xmax), max(ymax) FROM clouds GROUP BY scene"
    ):
        candidates = np.flatnonzero((named == key) | (named == 0))
        in_metres = scenes[key].system.boxes_to_metres(boxes[candidates])
        for hit in _lying_on(scenes[key], Area(*bounds), in_metres):
            index = int(candidates[hit])
            if index in fits:
                raise LabelerError(
                    f"{path}, line {records[index].line}: the box lies on both "
                    f"{scenes[fits[index][0]].name} and {scenes[key].name}. "
                    "Say which in a scene column."
                )
            fits[index] = key, Box(*in_metres[hit].tolist())
    return [(records[index], *fits[index]) for index in sorted(fits)]


def _lying_on(scene: Scene, bounds: Area, boxes: np.ndarray) -> list[int]:
    x, y, radii = boxes[:, 0], boxes[:, 1], reach(boxes)
    return [
        index
        for index in np.flatnonzero(bounds.distance(x, y) < radii).tolist()
        if any(scene.cells_in(Area.around(x[index], y[index], radii[index])))
    ]


def _tiles_within(project: Project, clouds: Sequence[Path]) -> list[Tile]:
    """The tiles with no points from any other cloud, whose objects would pass as background."""
    chosen = set()
    for path in cloud_paths(clouds):
        if path.exists():
            rows = project.db.rows(
                "SELECT id FROM clouds WHERE digest = ?", open_cloud(path).digest
            )
        else:
            rows = project.db.rows("SELECT id FROM clouds WHERE name = ?", path.name)
        if len(rows) != 1:
            raise LabelerError(
                f"{path}: not {'just one' if rows else 'one'} of the project's clouds."
            )
        chosen.add(rows[0][0])
    runs = project.db.rows("SELECT tile, cloud FROM runs")
    shared = {tile for tile, cloud in runs if cloud not in chosen}
    return [tile for tile in project.tiles() if tile.id not in shared]
