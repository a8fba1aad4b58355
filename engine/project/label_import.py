"""Adds boxes from files to a project, as one change that can be undone."""

import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import numpy as np
from scipy.spatial import cKDTree

from engine.errors import LabelerError
from engine.formats.clouds.readers import cloud_paths, open_cloud
from engine.formats.labels.records import BoxRecord
from engine.formats.table import folded
from engine.progress import counted
from engine.project import edits
from engine.project.edits import Edit
from engine.project.label_files import ReadOptions
from engine.project.placing import Placed, PlacedBatch, place_records, read_and_place
from engine.project.project import Project
from engine.project.records import Label, Tile, TileMark, TileState

SAME_METRES = 0.006
ASTRAY = (
    "left out {} lying on no cloud. Check the coordinates, or import those clouds and then "
    "the labels again."
)
TILTED = "stood {} upright, dropping roll and pitch."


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
    format_name: str | None = None,
    options: ReadOptions | None = None,
) -> LabelImport:
    """Any bad row stops the whole import. `complete` marks tiles done, all or `within` clouds.

    The share `hold_out` of those tiles become check tiles.
    """
    if not 0 <= hold_out < 1:
        raise LabelerError("The share to hold out must be at least 0 and below 1.")
    batches = list(read_and_place(project, paths, options or ReadOptions(format_name)))
    tiles = _tiles_within(project, within) if within else None
    return _add(project, batches, tiles, complete, hold_out)


def add_labels(
    project: Project,
    files: Mapping[Path, Sequence[BoxRecord]],
    tiles: Sequence[Tile] | None,
    complete: bool,
    hold_out: float = 0.0,
) -> LabelImport:
    batches = [b for path, r in files.items() for b in place_records(project, str(path), r)]
    return _add(project, batches, tiles, complete, hold_out)


def _add(
    project: Project,
    batches: Sequence[PlacedBatch],
    tiles: Sequence[Tile] | None,
    complete: bool,
    hold_out: float,
) -> LabelImport:
    if not project.scenes():
        raise LabelerError(f"{project.folder}: import point clouds before their labels.")
    result, labels = LabelImport(completed=complete), []
    placed: dict[Path, list[Placed]] = {}
    astray = Counter[Path]()
    for batch in batches:
        placed.setdefault(batch.path, []).extend(batch.boxes)
        astray[batch.path] += batch.astray
    with project.db.transaction():
        classes = {folded(item.name): key for key, item in project.classes().items()}
        for path, boxes in placed.items():
            for record, scene, box in boxes:
                if (name := folded(record.class_name)) not in classes:
                    result.change += _add_class(project, path, record)
                    classes[name] = project.newest_class()
                extra = json.dumps(record.extra)
                labels.append(
                    Label(None, scene, classes[name], box, record.doubtful, "imported", extra)
                )
        new = _unseen(labels, project.labels())
        result.change += edits.apply(project, [Edit(None, label) for label in new])
        if complete:
            result.change += _finish(project, project.tiles() if tiles is None else tiles, hold_out)
        if result.change:
            insert = "INSERT INTO label_imports VALUES (NULL, ?)"
            project.db.rows(insert, edits.to_json(result.change))

    tilted = {path: sum(record.tilted for record, _, _ in placed[path]) for path in placed}
    for counts, warning in ((astray, ASTRAY), (tilted, TILTED)):
        if concerned := [path for path, count in counts.items() if count]:
            others = f" and {counted(len(concerned) - 1, 'other file')}" * (len(concerned) > 1)
            boxes_text = counted(sum(counts.values()), "box", "boxes")
            result.warnings.append(f"{concerned[0]}{others}: {warning.format(boxes_text)}")
    if repeats := len(labels) - len(new):
        result.warnings.append(f"{counted(repeats, 'box', 'boxes')} already there.")
    return result


def _unseen(labels: Sequence[Label], stored: Sequence[Label]) -> list[Label]:
    """Those that repeat neither a stored label nor an earlier one, as far as files round."""
    both = [*stored, *labels]
    keys = np.array(
        [(k.scene, k.class_id, *k.box[:6], math.cos(k.box.yaw), math.sin(k.box.yaw)) for k in both]
    ).reshape(-1, 10)
    distinct, firsts = np.unique(keys, axis=0, return_index=True)
    twins = firsts[cKDTree(distinct).query_pairs(SAME_METRES, np.inf, output_type="ndarray")]
    kept = np.setdiff1d(firsts, twins.max(axis=1))
    return [both[index] for index in kept[kept >= len(stored)].tolist()]


def _finish(project: Project, tiles: Sequence[Tile], hold_out: float) -> list[Edit]:
    # Only open tiles can be held out: a model may already have learned from a done one.
    unseen = [tile.id for tile in tiles if tile.state is TileState.OPEN]
    held = set(Random(0).sample(unseen, math.ceil(hold_out * len(unseen))))
    # Imported labels all train, so a check tile that was only waiting is one no longer.
    held |= {tile.id for tile in tiles if tile.is_check and tile.state is TileState.DONE}
    newest = project.newest_class()
    marks = [Edit(t.mark, TileMark(t.id, TileState.DONE, newest, t.id in held)) for t in tiles]
    return edits.apply(project, [mark for mark in marks if mark.before != mark.after])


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


def _add_class(project: Project, path: Path, record: BoxRecord) -> list[Edit]:
    try:
        return edits.apply(project, [edits.new_class(project, record.class_name)])
    except LabelerError as error:
        raise LabelerError(f"{path}, {record.where}: {error}") from error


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
