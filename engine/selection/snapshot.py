"""What a round learns from and is checked on, as the project stands at one moment."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from engine.detector.examples import UNSURE, Examples, Spots
from engine.errors import LabelerError
from engine.geometry.box import as_array
from engine.project.project import Project
from engine.project.records import Answer, Label, Proposal, Tile, TileState
from engine.selection.proposals import left_unanswered
from engine.survey.blocks import Place
from engine.survey.scene import Area


class Snapshot(NamedTuple):
    examples: Examples
    class_ids: list[int]  # of the classes that have examples, in the model's order
    training_tiles: list[int]  # finished, or with answered proposals
    finished_tiles: int  # of those
    check_tiles: list[Tile]  # finished, and kept out of the examples
    labels: list[Label]
    tiles: list[Tile]  # all of them


def snapshot(project: Project) -> Snapshot:
    with project.transaction(write=False):
        scenes, labels, tiles = project.scenes(), project.labels(), project.tiles()
        profiles, stored = project.profiles(), project.work.all(Proposal)
        placed: list[Label | Proposal] = [*labels, *left_unanswered(stored, labels)]
    finished = [tile for tile in tiles if tile.is_finished]
    done = {tile.place: tile for tile in finished if not tile.is_check}
    checks = {tile.place for tile in tiles if tile.is_check}

    def place_of(item: Label | Proposal) -> Place:
        size = project.tile_size
        return item.scene, (int(item.box.x // size), int(item.box.y // size))

    def clear_of_checks(item: Label | Proposal) -> bool:
        around = Area.around(*item.box[:2], math.hypot(*item.box[3:5]) / 2)
        cells = scenes[item.scene].cells_in(around) if checks else ()
        return not any((item.scene, cell) in checks for cell in cells)

    # Where a proposal was answered, no check tile can be drawn, so labels there are free to teach.
    answered = {place_of(item) for item in stored if item.answer}
    teaching = [
        isinstance(item, Label)
        and not item.doubtful
        and ((place := place_of(item)) in answered or _teaches_in(done.get(place), item.class_id))
        and clear_of_checks(item)
        for item in placed
    ]
    if not any(teaching):
        raise LabelerError(f"Nothing to learn from: {_why_nothing(labels, finished)}")
    ids, boxes, box_scenes = _columns(placed)
    for key in np.unique(box_scenes).tolist():
        boxes[box_scenes == key, 2] -= scenes[key].ground(boxes[box_scenes == key])
    class_ids = np.unique(ids[teaching]).tolist()
    named = np.where(np.isin(ids, class_ids), np.searchsorted(class_ids, ids), UNSURE)

    said = [k for k in compress(placed, teaching) if place_of(k) in answered]
    said += [k for k in stored if k.answer is Answer.REJECTED and clear_of_checks(k)]
    spot_ids, spot_boxes, spot_scenes = _columns(said)
    rejected = np.array([isinstance(item, Proposal) for item in said], bool)
    spots = Spots(spot_boxes, spot_ids, spot_scenes, rejected).of_classes(class_ids)

    whole = {p: t for p, t in done.items() if any(_teaches_in(t, key) for key in class_ids)}
    touched = whole.keys() | set(map(place_of, said))
    learned = [tile for tile in tiles if tile.place in touched]
    masks = {ids: np.isin(class_ids, list(ids)) for ids in {tile.done_for for tile in learned}}
    examples = Examples(
        scenes,
        {tile.place: masks[tile.done_for] for tile in learned},
        [profiles[key] for key in class_ids],
        boxes,
        np.where(teaching, named, UNSURE),
        named,
        box_scenes,
        spots,
    )
    check_tiles, trained = (
        [t for t in finished if t.is_check and not t.outside],
        [tile.id for tile in learned],
    )
    return Snapshot(examples, class_ids, trained, len(whole), check_tiles, labels, tiles)


def _columns(items: Sequence[Label | Proposal]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Their classes' ids, their boxes and their scenes."""
    ids, scenes = np.array([(k.class_id, k.scene) for k in items], int).reshape(-1, 2).T
    return ids, as_array(item.box for item in items), scenes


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
