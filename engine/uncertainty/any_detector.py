"""LOCAL for any detector's passes, in 2D or 3D.

A pass is a pair of arrays: its boxes, and a row of class probabilities for each, background last.
A box is `x1 y1 x2 y2` in 2D, or `x y z dx dy dz yaw` in 3D.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from engine.errors import LabelerError, require_choice
from engine.uncertainty.detections import Detections
from engine.uncertainty.options import METRICS, Scoring
from engine.uncertainty.scores import match_sets, tile_scores

Pass = tuple[ArrayLike, ArrayLike]

FLAT = 1e-9  # the height of a 2D box: it has an IoU, but adds no variance


def match(passes: Sequence[Pass], match_iou: float = 0.5, matching: str = "fabricated") -> Any:
    """Shape (sets, passes): each member's row in its own pass, or -1 where the pass has none."""
    found, scoring = _detections([passes]), Scoring(match_iou=match_iou, matching=matching)
    members = match_sets(found, len(passes), scoring).members
    return np.where(members < 0, -1, members - np.searchsorted(found.passes, range(len(passes))))


def score_tiles(
    tiles: Sequence[Sequence[Pass]], metric: str = "local-mi", seed: int = 0, **options: Any
) -> np.ndarray:
    """A score for each tile. The options: match_iou, matching, aggregate, variance_weight."""
    require_choice("metric", metric, METRICS)
    if len(counts := {len(passes) for passes in tiles}) > 1:
        raise LabelerError("Every tile must have the same number of passes.")
    passes, rng = max(counts, default=1), np.random.default_rng(seed)
    return tile_scores(_detections(tiles), len(tiles), passes, Scoring(metric, **options), rng)


def _detections(tiles: Sequence[Sequence[Pass]]) -> Detections:
    parts = []
    for tile, passes in enumerate(tiles):
        for number, pair in enumerate(passes):
            boxes, vectors = (np.asarray(values, float) for values in pair)
            if boxes.size or vectors.size:
                where, count = f"Tile {tile}, pass {number}", len(boxes)
                boxes = _as_solids(boxes, where)
                if vectors.ndim != 2 or len(vectors) != count or vectors.shape[1] < 2:
                    raise LabelerError(f"{where}: each box needs a row of class probabilities.")
                if not ((vectors >= 0).all() and np.allclose(vectors.sum(axis=1), 1, atol=0.02)):
                    raise LabelerError(f"{where}: each row of probabilities must add up to 1.")
                parts.append(
                    Detections(boxes, vectors, np.full(count, number), np.full(count, tile))
                )
    if len(widths := {part.probabilities.shape[1] for part in parts}) > 1:
        raise LabelerError("Every pass must have the same classes.")
    return Detections.join(parts, max(widths, default=2) - 1)


def _as_solids(boxes: np.ndarray, where: str) -> np.ndarray:
    if boxes.ndim != 2 or boxes.shape[1] not in (4, 7):
        raise LabelerError(f"{where}: boxes must have the shape (n, 4) or (n, 7).")
    if boxes.shape[1] == 4:
        low, high, zeros = boxes[:, :2], boxes[:, 2:], np.zeros(len(boxes))
        boxes = np.column_stack([(low + high) / 2, zeros, high - low, zeros + FLAT, zeros])
    if not (np.isfinite(boxes).all() and (boxes[:, 3:6] > 0).all()):
        raise LabelerError(f"{where}: a box's sides must be finite and above 0.")
    return boxes
