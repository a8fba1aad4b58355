"""From the boxes of several passes to one box for each object."""

from dataclasses import dataclass

import numpy as np

from engine.geometry.box import wrap
from engine.geometry.overlap import nms
from engine.uncertainty.detections import Detections
from engine.uncertainty.matching import match_bsas

MERGE_IOU = 0.5
SAME_OBJECT_IOU = 0.15


@dataclass(frozen=True)
class Merged:
    """Best first. A score is the class's mean probability, a pass that missed counting as 0."""

    boxes: np.ndarray
    classes: np.ndarray
    scores: np.ndarray
    frames: np.ndarray


def merge(found: Detections, passes: int, min_score: float) -> Merged:
    clusters = match_bsas(found, passes, MERGE_IOU, same_class=True)
    boxes = clusters.mean(clusters.boxes)
    boxes[:, 6] = wrap(boxes[:, 6])
    seeds = found[clusters.seeds]
    scores = clusters.mean(clusters.probabilities)[:, :-1].max(axis=1)
    scores *= clusters.counted.mean(axis=1)
    # Passes that disagree on an object's class or shape leave rival clusters on it.
    kept = nms(boxes, scores, SAME_OBJECT_IOU, seeds.frames)
    kept = kept[scores[kept] >= min_score]
    return Merged(boxes[kept], seeds.classes[kept], scores[kept], seeds.frames[kept])
