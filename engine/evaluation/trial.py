"""A model's boxes and the labels on some done tiles, side by side."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from engine.evaluation.average_precision import Truth
from engine.geometry.box import as_array
from engine.project.records import Label, Tile
from engine.survey.scene import cells_of
from engine.uncertainty.merging import Merged


class Trial(NamedTuple):
    """Classes are numbered as in the model; those that it doesn't know come after them."""

    truth: Truth
    found: Merged
    class_ids: list[int]
    truth_tiles: np.ndarray  # positions in the list of tiles
    found_tiles: np.ndarray

    @property
    def boxes(self) -> int:
        return int(np.count_nonzero(~self.truth.doubtful))


def make_trial(
    found: Merged,
    class_ids: Sequence[int],
    tiles: Sequence[Tile],
    labels: Sequence[Label],
    tile_size: float,
) -> Trial:
    positions = {tile.place: index for index, tile in enumerate(tiles)}
    newest = np.array([*(tile.newest_class for tile in tiles), 0])

    def tiles_of(boxes: np.ndarray, scenes: np.ndarray, ids: np.ndarray) -> np.ndarray:
        """-1 unless the box lies in one of the tiles, and that was done for its class."""
        places = zip(scenes.tolist(), cells_of(boxes, tile_size), strict=True)
        owners = np.array([positions.get(place, -1) for place in places], int)
        return np.where(ids <= newest[owners], owners, -1)

    boxes = as_array(label.box for label in labels)
    ids, scenes, doubtful = (
        np.array([getattr(label, name) for label in labels], int)
        for name in ("class_id", "scene", "doubtful")
    )
    order = list(dict.fromkeys([*class_ids, *ids.tolist()]))
    classes = np.array([order.index(key) for key in ids.tolist()], int)
    truth_tiles = tiles_of(boxes, scenes, ids)
    found_tiles = tiles_of(found.boxes, found.groups, np.array(class_ids)[found.classes])
    # A label just outside counts as doubtful, so that a box on it from inside is no false alarm.
    truth = Truth(boxes, classes, (truth_tiles < 0) | (doubtful > 0), scenes)
    return Trial(truth, found[found_tiles >= 0], order, truth_tiles, found_tiles[found_tiles >= 0])
