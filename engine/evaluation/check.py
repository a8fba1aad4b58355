"""A model's accuracy on the check tiles, which it never trains on."""

from collections.abc import Sequence

import numpy as np

from engine.evaluation.average_precision import Truth, mean_average_precision
from engine.geometry.box import as_array
from engine.project.records import Accuracy, Label, Tile
from engine.survey.scene import cells_of
from engine.uncertainty.merging import Merged


def check_accuracy(
    found: Merged,
    class_ids: Sequence[int],
    tiles: Sequence[Tile],
    labels: Sequence[Label],
    tile_size: float,
) -> Accuracy:
    newest = {(tile.scene, tile.cell): tile.newest_class for tile in tiles}

    def judged(boxes: np.ndarray, scenes: np.ndarray, ids: np.ndarray) -> np.ndarray:
        """Whether each box lies in a check tile that was done for its class."""
        places = zip(scenes.tolist(), cells_of(boxes, tile_size), strict=True)
        return ids <= np.array([newest.get(place, 0) for place in places], int)

    boxes = as_array(label.box for label in labels)
    ids, scenes, doubtful = (
        np.array([getattr(label, name) for label in labels], int)
        for name in ("class_id", "scene", "doubtful")
    )
    # A label just outside counts as doubtful, so that a box on it from inside is no false alarm.
    counted = judged(boxes, scenes, ids) & (doubtful == 0)
    found_ids = np.array(class_ids)[found.classes]
    kept = judged(found.boxes, found.frames, found_ids)
    inside = Merged(found.boxes[kept], found_ids[kept], found.scores[kept], found.frames[kept])
    ap50 = mean_average_precision(Truth(boxes, ids, ~counted, scenes), inside)
    return Accuracy(len(tiles), int(counted.sum()), ap50)
