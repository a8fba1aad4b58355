"""Done tiles that deserve another look."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from engine.geometry.box import as_array
from engine.geometry.overlap import overlaps, same_object
from engine.project import results
from engine.project.project import Project
from engine.project.records import ClassIds, Label, Proposal, Reason, Tile, TileState
from engine.project.round_records import Round
from engine.survey.scene import cells_of
from engine.uncertainty.merging import merge

CONFIDENT = 0.6


def second_look(tile: Tile, classes: ClassIds) -> Reason:
    """Why, if at all. A done tile says nothing about a class that was added after it."""
    if tile.state is not TileState.DONE:
        return Reason.NONE
    if not classes <= tile.done_for:
        return Reason.NEW_CLASS
    return tile.reason if tile.reason is Reason.MODEL_DISAGREES else Reason.NONE


class Answers(NamedTuple):
    """All that the analyst has said: labels, and the proposals that were answered."""

    boxes: np.ndarray
    scenes: np.ndarray
    classes: np.ndarray
    firm: np.ndarray  # a label that isn't doubtful
    doubtful: np.ndarray
    tiles: np.ndarray  # the id of the tile that owns it, or 0

    @staticmethod
    def of(project: Project, tiles: Sequence[Tile]) -> "Answers":
        said: list[Label | Proposal] = [*project.labels()]
        said += [proposal for proposal in project.work.all(Proposal) if proposal.answer]
        boxes, scenes = as_array(a.box for a in said), [a.scene for a in said]
        ids = {tile.place: tile.id for tile in tiles}
        owners = [
            ids.get(place, 0)
            for place in zip(scenes, cells_of(boxes, project.tile_size), strict=True)
        ]
        firm = np.array([isinstance(a, Label) and not a.doubtful for a in said], bool)
        doubtful = np.array([isinstance(a, Label) and a.doubtful for a in said], bool)
        classes = np.array([a.class_id for a in said], int)
        return Answers(boxes, np.array(scenes, int), classes, firm, doubtful, np.array(owners, int))


def disputed_tiles(
    project: Project, record: Round, tiles: Sequence[Tile], answers: Answers
) -> set[int]:
    """Those in which the model is sure of an object with no such label, or misses a label."""
    merged = merge(results.read_passes(project, record, tiles)[0], record.sampling.passes, 0)
    ids, scenes, *cells = np.array([(tile.id, tile.scene, *tile.cell) for tile in tiles])[
        merged.groups
    ].T
    pairs = overlaps(merged.boxes, answers.boxes, groups=(scenes, answers.scenes))
    alike = np.array(record.class_ids)[merged.classes[pairs.a]] == answers.classes[pairs.b]
    same = same_object(pairs.iou, alike)
    pairs, alike = pairs.where(same), alike[same]

    in_core = (merged.boxes[:, :2].T // project.tile_size == cells).all(axis=0)
    unlabelled = in_core & (merged.scores >= CONFIDENT)
    unlabelled[pairs.a[alike | answers.doubtful[pairs.b]]] = False
    missed = answers.firm & np.isin(answers.classes, record.class_ids)
    missed[pairs.b] = False
    return {*ids[unlabelled].tolist(), *answers.tiles[missed].tolist()} & {
        tile.id for tile in tiles
    }
