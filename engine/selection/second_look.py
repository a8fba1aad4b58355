"""Done tiles that deserve another look."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from engine.geometry.box import as_array
from engine.geometry.overlap import overlaps
from engine.project import results
from engine.project.project import Project
from engine.project.records import Label, Proposal, Round, Tile, TileState
from engine.survey.scene import cells_of
from engine.uncertainty.merging import merge

DISAGREES, NEW_CLASS = "model disagrees", "new class"
CONFIDENT = 0.6
SAME_PLACE_IOU = 0.15


def second_look(tile: Tile, newest_class: int) -> str:
    """Why, or nothing. A done tile says nothing about a class that was added after it."""
    if tile.state is not TileState.DONE:
        return ""
    return NEW_CLASS if tile.newest_class < newest_class else DISAGREES * (tile.reason == DISAGREES)


class Answers(NamedTuple):
    """All that the analyst has said: labels, and the proposals that were answered."""

    boxes: np.ndarray
    scenes: np.ndarray
    classes: np.ndarray
    firm: np.ndarray  # a label that isn't doubtful
    tiles: np.ndarray  # the id of the tile that owns it, or 0

    @staticmethod
    def of(project: Project, tiles: Sequence[Tile]) -> "Answers":
        said: list[Label | Proposal] = [*project.labels(), *project.select(Proposal, "answered")]
        boxes, scenes = as_array(a.box for a in said), [a.scene for a in said]
        ids = {tile.place: tile.id for tile in tiles}
        owners = [
            ids.get(place, 0)
            for place in zip(scenes, cells_of(boxes, project.tile_size), strict=True)
        ]
        firm = np.array([isinstance(a, Label) and not a.doubtful for a in said], bool)
        classes = np.array([a.class_id for a in said], int)
        return Answers(boxes, np.array(scenes, int), classes, firm, np.array(owners, int))


def disputed_tiles(
    project: Project, record: Round, tiles: Sequence[Tile], answers: Answers
) -> set[int]:
    """Those in which the model is sure of an object with no such label, or misses a label."""
    merged = merge(results.read_passes(project, record, tiles)[0], record.sampling.passes, 0)
    ids, scenes, *cells = np.array([(tile.id, tile.scene, *tile.cell) for tile in tiles])[
        merged.groups
    ].T
    pairs = overlaps(merged.boxes, answers.boxes, from_top=True, groups=(scenes, answers.scenes))
    pairs = pairs.where(pairs.iou >= SAME_PLACE_IOU)
    alike = np.array(record.class_ids)[merged.classes[pairs.a]] == answers.classes[pairs.b]

    in_core = (merged.boxes[:, :2].T // project.tile_size == cells).all(axis=0)
    unlabelled = in_core & (merged.scores >= CONFIDENT)
    unlabelled[pairs.a[alike | ~answers.firm[pairs.b]]] = False
    missed = answers.firm & np.isin(answers.classes, record.class_ids)
    missed[pairs.b] = False
    return {*ids[unlabelled].tolist(), *answers.tiles[missed].tolist()} & {
        tile.id for tile in tiles
    }
