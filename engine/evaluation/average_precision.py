"""All-point average precision, with doubtful boxes as neither hits nor misses."""

from typing import NamedTuple

import numpy as np

from engine.geometry.overlap import overlaps
from engine.uncertainty.merging import Merged

MATCH_IOU = 0.5
DOUBTFUL_OVERLAP = 0.1


class Truth(NamedTuple):
    boxes: np.ndarray
    classes: np.ndarray
    doubtful: np.ndarray
    groups: np.ndarray


class Verdicts(NamedTuple):
    """For each detection, best first."""

    classes: np.ndarray
    hit: np.ndarray
    judged: np.ndarray  # False for one that lies on a doubtful box

    def average_precisions(
        self, truth: Truth, weights: tuple[np.ndarray, np.ndarray] | None = None
    ) -> dict[int, float]:
        """For each true class. `weights` say how many times each detection and true box counts."""
        of_found, of_truth = weights or (np.ones(len(self.hit)), np.ones(len(truth.boxes)))
        totals, result = np.bincount(truth.classes, of_truth * ~truth.doubtful), {}
        for index in np.flatnonzero(totals).tolist():
            own = self.judged & (self.classes == index) & (of_found > 0)
            hits = self.hit[own] * of_found[own]
            precision = np.cumsum(hits) / np.cumsum(of_found[own])
            result[index] = float(
                np.maximum.accumulate(precision[::-1])[::-1] @ hits / totals[index]
            )
        return result

    def mean(self, truth: Truth, weights: tuple[np.ndarray, np.ndarray] | None = None) -> float:
        """NaN if there is no true box."""
        values = self.average_precisions(truth, weights).values()
        return sum(values) / len(values) if values else np.nan


def judge(
    truth: Truth, found: Merged, threshold: float = MATCH_IOU, from_top: bool = False
) -> Verdicts:
    span = max(truth.classes.max(initial=0), found.classes.max(initial=0)) + 1
    groups = found.groups * span + found.classes, truth.groups * span + truth.classes
    pairs = overlaps(found.boxes, truth.boxes, from_top=from_top, groups=groups)
    excused = pairs.a[truth.doubtful[pairs.b] & (pairs.iou >= DOUBTFUL_OVERLAP)]
    pairs = pairs.where(~truth.doubtful[pairs.b] & (pairs.iou >= threshold))
    pairs = pairs.where(np.lexsort((-pairs.iou, pairs.a)))
    hit, taken = np.zeros(len(found), bool), np.zeros(len(truth.boxes), bool)
    for detection, true_box in zip(pairs.a.tolist(), pairs.b.tolist(), strict=True):
        if not hit[detection] and not taken[true_box]:
            hit[detection] = taken[true_box] = True
    return Verdicts(found.classes, hit, hit | ~np.isin(np.arange(len(hit)), excused))
