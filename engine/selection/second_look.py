"""Done tiles that deserve another look."""

from collections.abc import Sequence
from dataclasses import replace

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


def disputed_tiles(project: Project, record: Round, tiles: Sequence[Tile]) -> set[int]:
    """Those in which the model is sure of an object with no such label, or misses a label."""
    found, _ = results.read_passes(project, record, tiles)
    scenes = np.array([tile.scene for tile in tiles])
    merged = merge(found, record.sampling.passes, 0)
    merged = replace(merged, frames=scenes[merged.frames])
    answers: list[Label | Proposal] = [*project.labels(), *project.select(Proposal, "answered")]
    boxes, frames = as_array(a.box for a in answers), np.array([a.scene for a in answers], int)
    firm = np.array([isinstance(a, Label) and not a.doubtful for a in answers], bool)
    classes = np.array([a.class_id for a in answers], int)

    pairs = overlaps(merged.boxes, boxes, from_top=True, groups=(merged.frames, frames))
    pairs = pairs.where(pairs.iou >= SAME_PLACE_IOU)
    alike = np.array(record.class_ids)[merged.classes[pairs.a]] == classes[pairs.b]
    unlabelled = merged.scores >= CONFIDENT
    unlabelled[pairs.a[alike | ~firm[pairs.b]]] = False
    missed = firm & np.isin(classes, record.class_ids)
    missed[pairs.b] = False

    where = np.vstack([merged.boxes[unlabelled], boxes[missed]])
    in_scenes = np.append(merged.frames[unlabelled], frames[missed]).tolist()
    places = set(zip(in_scenes, cells_of(where, project.tile_size), strict=True))
    return {tile.id for tile in tiles if tile.place in places}
