"""Boxes in bulk, and the model's boxes on the ground that isn't done."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from engine.geometry.box import as_array
from engine.geometry.overlap import SAME_CLASS_IOU, nms, overlaps, same_object
from engine.journal import Journal
from engine.prediction import Predictor
from engine.project.project import Project
from engine.project.records import Label, Proposal, Tile, TileState
from engine.project.results import read_passes
from engine.selection.proposals import offered
from engine.selection.ranking import TILES_AT_ONCE
from engine.settings import Detecting

SAME_FOOTPRINT_IOU = 0.3  # from the top and within a class, whatever the heights


class Boxes(NamedTuple):
    boxes: np.ndarray
    scenes: np.ndarray
    class_ids: np.ndarray
    scores: np.ndarray

    @staticmethod
    def of(items: Sequence[Label | Proposal]) -> "Boxes":
        scenes, ids = np.array([(k.scene, k.class_id) for k in items], int).reshape(-1, 2).T
        return Boxes(as_array(item.box for item in items), scenes, ids, np.ones(len(items)))

    @staticmethod
    def join(parts: Iterable["Boxes"]) -> "Boxes":
        return Boxes(*map(np.concatenate, zip(Boxes.of([]), *parts, strict=True)))

    def where(self, chosen: np.ndarray) -> "Boxes":
        return Boxes(*(column[chosen] for column in self))

    def by_class(self) -> np.ndarray:
        """A number that only boxes of one scene and class share."""
        return self.scenes * 1_000_003 + self.class_ids


def find(predictor: Predictor, tiles: Sequence[Tile], journal: Journal | None = None) -> Boxes:
    """With raw scores."""
    ids, places, parts = np.array(predictor.record.class_ids), [tile.place for tile in tiles], []
    for found in predictor.all_boxes(predictor.project.scenes(), Detecting(), journal, places):
        parts.append(Boxes(found.boxes, found.groups, ids[found.classes], found.scores))
    joined = Boxes.join(parts)
    return joined.where(nms(joined.boxes, joined.scores, SAME_CLASS_IOU, joined.by_class()))


def sure_labels(project: Project) -> Boxes:
    table = project.work.label_table()
    scenes, ids = table[:, :2].T.astype(int)
    return Boxes(np.ascontiguousarray(table[:, 2:]), scenes, ids, np.ones(len(table)))


def proposed(project: Project, tiles: Sequence[Tile], labels: Boxes, least: float) -> Boxes:
    """What the open tiles would show, from the stored passes, without running the network."""
    if (record := project.current_round()) is None:
        return Boxes.of([])
    pool = [t for t in tiles if t.score and t.state is TileState.OPEN and not t.is_check]
    ids, parts = np.array(record.class_ids), []
    for start in range(0, len(pool), TILES_AT_ONCE):
        chunk = pool[start : start + TILES_AT_ONCE]
        found = offered(read_passes(project, record, chunk)[0], record)
        scenes, *cells = np.array([(t.scene, *t.cell) for t in chunk])[found.groups].T
        own = (found.boxes[:, :2].T // project.tile_size == cells).all(axis=0) & (
            found.scores >= least
        )
        parts.append(Boxes(found.boxes, scenes, ids[found.classes], found.scores).where(own))
    answered, joined = (
        Boxes.of([k for k in project.work.all(Proposal) if k.answer]),
        Boxes.join(parts),
    )
    return joined.where(unanswered(joined, labels, answered))


def owners(found: Boxes, tiles: Sequence[Tile], tile_size: float) -> np.ndarray:
    """The place among `tiles` of the one that holds each box's centre, or -1."""
    places = {(tile.scene, *tile.cell): number for number, tile in enumerate(tiles)}
    cells = np.column_stack([found.scenes, (found.boxes[:, :2] // tile_size).astype(int)])
    return np.array([places.get((*cell,), -1) for cell in cells.tolist()], int)


def unanswered(found: Boxes, labels: Boxes, answered: Boxes) -> np.ndarray:
    """Whether each is of an object that the analyst has neither boxed nor rejected."""
    is_open, said = np.ones(len(found.boxes), bool), Boxes.join([labels, answered])
    pairs = overlaps(found.boxes, said.boxes, groups=(found.scenes, said.scenes))
    alike = found.class_ids[pairs.a] == said.class_ids[pairs.b]
    is_label = pairs.b < len(labels.boxes)
    is_open[pairs.a[same_object(pairs.iou, alike) & (alike | is_label)]] = False
    groups = found.by_class(), said.by_class()
    pairs = overlaps(found.boxes, said.boxes, from_top=True, groups=groups)
    # A car under a deck is another than the one on it.
    gaps = np.abs(found.boxes[pairs.a, 2] - said.boxes[pairs.b, 2])
    level = gaps < (found.boxes[pairs.a, 5] + said.boxes[pairs.b, 5]) / 2
    is_open[pairs.a[level & (pairs.iou >= SAME_FOOTPRINT_IOU)]] = False
    return is_open
