"""All-point average precision, with doubtful boxes as neither hits nor misses."""

from typing import NamedTuple

import numpy as np

from engine.geometry.overlap import overlaps
from engine.uncertainty.merging import Merged

DOUBTFUL_OVERLAP = 0.1


class Truth(NamedTuple):
    boxes: np.ndarray
    classes: np.ndarray
    doubtful: np.ndarray
    frames: np.ndarray


def mean_average_precision(
    truth: Truth, found: Merged, threshold: float = 0.5, from_top: bool = False
) -> float | None:
    """The mean over the true classes, or None if there are none. `found` is best first."""
    span = max(truth.classes.max(initial=0), found.classes.max(initial=0)) + 1
    groups = found.frames * span + found.classes, truth.frames * span + truth.classes
    pairs = overlaps(found.boxes, truth.boxes, from_top=from_top, groups=groups)
    excused = pairs.a[truth.doubtful[pairs.b] & (pairs.iou >= DOUBTFUL_OVERLAP)]
    pairs = pairs.where(~truth.doubtful[pairs.b] & (pairs.iou >= threshold))
    pairs = pairs.where(np.lexsort((-pairs.iou, pairs.a)))
    hit, taken = np.zeros(len(found.boxes), bool), np.zeros(len(truth.boxes), bool)
    for detection, true_box in zip(pairs.a.tolist(), pairs.b.tolist(), strict=True):
        if not hit[detection] and not taken[true_box]:
            hit[detection] = taken[true_box] = True
    judged = hit | ~np.isin(np.arange(len(hit)), excused)

    results = []
    for index, count in zip(
        *np.unique(truth.classes[~truth.doubtful], return_counts=True), strict=True
    ):
        hits = hit[judged & (found.classes == index)]
        precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
        results.append(np.maximum.accumulate(precision[::-1])[::-1] @ hits / count)
    return float(np.mean(results)) if results else None
