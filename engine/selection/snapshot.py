"""What a round learns from and is checked on, as the project stands at one moment."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from engine.detector.examples import UNSURE, Examples
from engine.errors import LabelerError
from engine.geometry.box import as_array, reach
from engine.project.project import Project
from engine.project.records import Label, Proposal, Tile, TileState
from engine.selection.proposals import left_unanswered
from engine.survey.scene import Area


class Snapshot(NamedTuple):
    examples: Examples
    class_ids: list[int]  # of the classes that have examples, in the model's order
    training_tiles: list[int]
    check_tiles: list[Tile]  # finished, and kept out of the examples
    labels: list[Label]


def snapshot(project: Project) -> Snapshot:
    with project.transaction(write=False):
        scenes, labels, tiles = project.scenes(), project.labels(), project.tiles()
        profiles = project.profiles()
        placed: list[Label | Proposal] = [*labels, *left_unanswered(project, labels)]
    finished = [tile for tile in tiles if tile.is_finished]
    done = {tile.place: tile for tile in finished if not tile.is_check}
    checks = {(tile.scene, tile.cell) for tile in tiles if tile.is_check}

    ids = [item.class_id for item in placed]
    boxes = as_array(item.box for item in placed)
    box_scenes = np.array([item.scene for item in placed], int)
    teaches = np.array([isinstance(item, Label) and not item.doubtful for item in placed], bool)
    for key in np.unique(box_scenes).tolist():
        scene, here = scenes[key], np.flatnonzero(box_scenes == key)
        boxes[here, 2] -= scene.ground(boxes[here])
        owners = (done.get((key, cell)) for cell in scene.cells_of(boxes[here]))
        teaches[here] &= [_teaches_in(t, ids[k]) for t, k in zip(owners, here, strict=True)]
        for index in here[teaches[here]] if checks else ():
            around = Area.around(boxes[index, 0], boxes[index, 1], float(reach(boxes[index])))
            teaches[index] = not any((key, cell) in checks for cell in scene.cells_in(around))
    if not teaches.any():
        raise LabelerError(f"Nothing to learn from: {_why_nothing(labels, finished)}")

    class_ids = np.unique(np.array(ids)[teaches]).tolist()
    named = np.where(np.isin(ids, class_ids), np.searchsorted(class_ids, ids), UNSURE)
    classes = np.where(teaches, named, UNSURE)
    learned = [t for t in done.values() if any(_teaches_in(t, key) for key in class_ids)]
    masks = {ids: np.isin(class_ids, list(ids)) for ids in {tile.done_for for tile in learned}}
    done_for = {tile.place: masks[tile.done_for] for tile in learned}
    examples = Examples(
        scenes, done_for, [profiles[k] for k in class_ids], boxes, classes, named, box_scenes
    )
    check_tiles = [tile for tile in finished if tile.is_check]
    return Snapshot(examples, class_ids, [tile.id for tile in learned], check_tiles, labels)


def _teaches_in(tile: Tile | None, class_id: int) -> bool:
    """A label teaches in a done tile, and in an open one that is done for the label's class."""
    return tile is not None and (tile.state is TileState.DONE or class_id in tile.done_for)


def _why_nothing(labels: Sequence[Label], finished: Sequence[Tile]) -> str:
    if not labels and finished:
        return "the finished tiles are all empty. Box at least one object."
    if not labels:
        return "there are no labels. Box the objects in a tile and finish it."
    if all(label.doubtful for label in labels):
        return "every label is marked doubtful."
    besides = ", clear of the check tiles" if any(tile.is_check for tile in finished) else ""
    return (
        f"no label lies in a finished tile{besides}. Finish the tiles that hold your boxes "
        "(Enter in the window, or import-labels --complete)."
    )
