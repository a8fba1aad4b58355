"""A model's boxes and the labels on some done tiles, side by side."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from engine.evaluation.average_precision import MATCH_IOU, Truth
from engine.geometry.box import as_array
from engine.geometry.overlap import overlaps
from engine.project.records import Label, Tile
from engine.survey.blocks import RIM, Place
from engine.survey.scene import Area, Scene, cells_of
from engine.uncertainty.calibration import USUAL, Calibration, usual_for
from engine.uncertainty.merging import Merged


class Trial(NamedTuple):
    """Classes are numbered as in the model; those that it doesn't know come after them."""

    truth: Truth
    found: Merged
    class_ids: list[int]
    truth_tiles: np.ndarray  # positions in the list of tiles
    found_tiles: np.ndarray
    weights: np.ndarray  # how many tiles each stands for
    taught_scores: Sequence[float] = ()  # as in the round's record

    def index_of(self, class_id: int | None) -> int:
        return self.class_ids.index(class_id) if class_id in self.class_ids else -1

    def usual_calibration(self, index: int) -> Calibration:
        """Before any check tile has had its say."""
        return (
            usual_for(self.taught_scores[index]) if 0 <= index < len(self.taught_scores) else USUAL
        )

    def box_weights(self, times: np.ndarray | int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Of each detection and each true box, if each tile counts so many `times`."""
        weights = np.append(self.weights * times, 0)
        return weights[self.found_tiles], weights[self.truth_tiles]

    @property
    def boxes(self) -> int:
        return int(np.count_nonzero(~self.truth.doubtful))


def trial_places(
    scenes: Mapping[int, Scene], tiles: Sequence[Tile], labels: Sequence[Label]
) -> list[Place]:
    """The tiles, and the neighbours in which a hit on a large label of theirs could be centred."""
    own = dict.fromkeys(tile.place for tile in tiles)
    places = own.copy()
    for label in labels:
        scene, box = scenes[label.scene], label.box
        slack = max(box.dx, box.dy) / 3  # any further off, and the IoU is under a half
        if slack > RIM and (scene.id, *scene.cells_of(np.array([box]))) in own:
            cells = scene.cells_in(Area.around(box.x, box.y, slack - RIM))
            places |= dict.fromkeys((scene.id, cell) for cell in cells)
    return list(places)


def make_trial(
    found: Merged,
    class_ids: Sequence[int],
    tiles: Sequence[Tile],
    labels: Sequence[Label],
    tile_size: float,
) -> Trial:
    positions = {tile.place: index for index, tile in enumerate(tiles)}

    def tiles_of(boxes: np.ndarray, scenes: np.ndarray, ids: np.ndarray) -> np.ndarray:
        """-1 unless the box lies in one of the tiles, and that is done for its class."""
        places = zip(scenes.tolist(), cells_of(boxes, tile_size), strict=True)
        owners = zip((positions.get(place, -1) for place in places), ids.tolist(), strict=True)
        return np.array(
            [k if k >= 0 and key in tiles[k].done_for else -1 for k, key in owners], int
        )

    boxes = as_array(label.box for label in labels)
    ids, scenes, doubtful = (
        np.array([getattr(label, name) for label in labels], int)
        for name in ("class_id", "scene", "doubtful")
    )
    order = list(dict.fromkeys([*class_ids, *ids.tolist()]))
    classes = np.array([order.index(key) for key in ids.tolist()], int)
    truth_tiles = tiles_of(boxes, scenes, ids)
    found_tiles = tiles_of(found.boxes, found.groups, np.array(class_ids)[found.classes])
    # At an edge, a detection goes with the label that it fits, whichever side its centre is on.
    pairs = overlaps(found.boxes, boxes, from_top=True, groups=(found.groups, scenes))
    alike = (found.classes[pairs.a] == classes[pairs.b]) & (doubtful[pairs.b] == 0)
    pairs = pairs.where(alike & (pairs.iou >= MATCH_IOU))
    pairs = pairs.where(np.argsort(pairs.iou))  # so that the best is written last
    found_tiles[pairs.a] = truth_tiles[pairs.b]
    # A label just outside counts as doubtful, so that a box on it from inside is no false alarm.
    truth = Truth(boxes, classes, (truth_tiles < 0) | (doubtful > 0), scenes)
    kept = found_tiles >= 0
    return Trial(truth, found[kept], order, truth_tiles, found_tiles[kept], np.ones(len(tiles)))
