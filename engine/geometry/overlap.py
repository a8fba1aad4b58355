"""Rotated IoU and non-maximum suppression, at a cost that follows the number of neighbours."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import ArrayLike
from scipy.spatial import cKDTree

from engine.errors import LabelerError
from engine.geometry.box import reach

MAX_PAIRS = 20_000_000
# In 3D. Boxes of two classes must agree better, since a car may stand under a tree.
SAME_CLASS_IOU, SAME_OBJECT_IOU = 0.15, 0.3


class Overlaps(NamedTuple):
    """Box `a[k]` of one array meets box `b[k]` of another with `iou[k]`."""

    a: np.ndarray
    b: np.ndarray
    iou: np.ndarray

    def where(self, chosen: np.ndarray) -> "Overlaps":
        return Overlaps(self.a[chosen], self.b[chosen], self.iou[chosen])


def same_object(iou: ArrayLike, same_class: ArrayLike) -> np.ndarray:
    """Whether two boxes with this 3D IoU are taken to be of one object."""
    return np.asarray(iou) >= np.where(same_class, SAME_CLASS_IOU, SAME_OBJECT_IOU)


def overlaps(
    a: np.ndarray,
    b: np.ndarray,
    *,
    from_top: bool = False,
    groups: tuple[np.ndarray, np.ndarray] | None = None,
) -> Overlaps:
    """Every pair that intersects. With `groups`, only boxes of the same whole number can meet."""
    if len(a) == 0 or len(b) == 0:
        return Overlaps(np.zeros(0, int), np.zeros(0, int), np.zeros(0))
    groups = groups or (np.zeros(len(a)), np.zeros(len(b)))
    spacing = 2 * (reach(a).max() + reach(b).max()) + 1
    parts, budget = [], MAX_PAIRS
    for (rows_a, tree_a, reach_a), (rows_b, tree_b, reach_b) in product(
        _by_size(a, groups[0] * spacing), _by_size(b, groups[1] * spacing)
    ):
        if len(a) * len(b) > MAX_PAIRS:
            budget -= tree_a.count_neighbors(tree_b, reach_a + reach_b)
        if budget < 0:
            raise LabelerError(f"The boxes are too crowded: over {MAX_PAIRS:,} pairs lie together.")
        near = tree_a.sparse_distance_matrix(tree_b, reach_a + reach_b, output_type="ndarray")
        i, j = rows_a[near["i"]], rows_b[near["j"]]
        iou = paired_iou(a, b, i, j, from_top)
        parts.append(Overlaps(i, j, iou).where(iou > 0))
    return Overlaps(*map(np.concatenate, zip(*parts, strict=True)))


def iou_with(box: ArrayLike, others: np.ndarray) -> np.ndarray:
    """The 3D IoU of one box with each of a few others."""
    rows = np.arange(len(others))
    return paired_iou(np.array([box], float), np.ascontiguousarray(others), 0 * rows, rows, False)


def _by_size(boxes: np.ndarray, levels: np.ndarray) -> Iterator[tuple[np.ndarray, cKDTree, float]]:
    """A tree for each band of sizes, so that one huge box doesn't widen every search."""
    reaches = reach(boxes)
    bands = np.floor(np.log2(reaches.clip(min=1)) / 2)
    for band in np.unique(bands):
        rows = np.flatnonzero(bands == band)
        yield rows, cKDTree(np.column_stack([boxes[rows, :2], levels[rows]])), reaches[rows].max()


def nms(
    boxes: np.ndarray, scores: np.ndarray, threshold: float, groups: np.ndarray | None = None
) -> np.ndarray:
    """The indices, best first, of boxes that no better survivor overlaps by more than a 3D IoU."""
    order = np.argsort(-scores, kind="stable")
    ranked = boxes[order]
    pairs = overlaps(ranked, ranked, groups=None if groups is None else (groups[order],) * 2)
    pairs = pairs.where((pairs.a < pairs.b) & (pairs.iou > threshold))
    pairs = pairs.where(np.argsort(pairs.a))
    alive = [True] * len(boxes)
    for better, worse in zip(pairs.a.tolist(), pairs.b.tolist(), strict=True):
        if alive[better]:
            alive[worse] = False
    return order[np.array(alive, dtype=bool)]


@njit(cache=True, nogil=True)
def paired_iou(
    a: np.ndarray, b: np.ndarray, i: np.ndarray, j: np.ndarray, from_top: bool
) -> np.ndarray:
    result = np.zeros(len(i))
    polygon, spare = np.empty((16, 2)), np.empty((16, 2))
    for k in range(len(i)):
        p, q = a[i[k]], b[j[k]]
        shared = _shared_area(p, q, polygon, spare)
        size_p, size_q = p[3] * p[4], q[3] * q[4]
        if not from_top:
            rise = q[2] - p[2]
            shared *= max(min(p[5] / 2, rise + q[5] / 2) - max(-p[5] / 2, rise - q[5] / 2), 0.0)
            size_p, size_q = size_p * p[5], size_q * q[5]
        if shared > 0:
            result[k] = min(shared / (size_p + size_q - shared), 1.0)
    return result


@njit(cache=True, nogil=True)
def _shared_area(p: np.ndarray, q: np.ndarray, polygon: np.ndarray, spare: np.ndarray) -> float:
    """Clips q in p's own frame, where p's sides are exact, so coincident edges are harmless."""
    cos, sin = np.cos(p[6]), np.sin(p[6])
    centre_x = (q[0] - p[0]) * cos + (q[1] - p[1]) * sin
    centre_y = (q[1] - p[1]) * cos - (q[0] - p[0]) * sin
    cos, sin = np.cos(q[6] - p[6]), np.sin(q[6] - p[6])
    for corner in range(4):
        ahead = q[3] / 2 if corner == 0 or corner == 3 else -q[3] / 2
        left = q[4] / 2 if corner < 2 else -q[4] / 2
        polygon[corner, 0] = centre_x + ahead * cos - left * sin
        polygon[corner, 1] = centre_y + ahead * sin + left * cos
    count = 4
    for side in range(4):
        axis, sign, kept = side % 2, 1.0 if side < 2 else -1.0, 0
        for i in range(count):
            j = (i + 1) % count
            inside_i = p[3 + axis] / 2 - sign * polygon[i, axis]
            inside_j = p[3 + axis] / 2 - sign * polygon[j, axis]
            if inside_i >= 0:
                spare[kept, 0], spare[kept, 1] = polygon[i, 0], polygon[i, 1]
                kept += 1
            if inside_i * inside_j < 0:
                along = inside_i / (inside_i - inside_j)
                for c in range(2):
                    spare[kept, c] = polygon[i, c] + along * (polygon[j, c] - polygon[i, c])
                kept += 1
        polygon, spare, count = spare, polygon, kept
    area = 0.0
    for i in range(count):
        j = (i + 1) % count
        area += polygon[i, 0] * polygon[j, 1] - polygon[j, 0] * polygon[i, 1]
    return abs(area) / 2
