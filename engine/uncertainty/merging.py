"""From the boxes of several passes to one probabilistic detection for each object."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.geometry.box import align, wrap
from engine.geometry.overlap import SAME_OBJECT_IOU, nms
from engine.uncertainty.detections import Detections
from engine.uncertainty.matching import Sets, match_bsas

MERGE_IOU = 0.5


@dataclass(frozen=True)
class Merged:
    """Best first. A score is the class's mean probability, a pass that missed counting as 0."""

    boxes: np.ndarray  # (n, 7)
    covariances: np.ndarray  # (n, 7, 7)
    probabilities: np.ndarray  # (n, classes + 1), background last
    scores: np.ndarray
    members: np.ndarray  # how many passes found it
    groups: np.ndarray

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, chosen: np.ndarray) -> "Merged":
        return Merged(*(values[chosen] for values in vars(self).values()))

    @property
    def classes(self) -> np.ndarray:
        return self.probabilities[:, :-1].argmax(axis=1)

    @property
    def deviations(self) -> np.ndarray:
        """Shape (n, 7): the standard deviation of each parameter."""
        return np.sqrt(self.covariances.diagonal(axis1=1, axis2=2))

    def without_rivals(self) -> "Merged":
        """Passes that disagree on a class or a shape, and blocks that meet, leave rivals."""
        return self[nms(self.boxes, self.scores, SAME_OBJECT_IOU, self.groups)]

    @staticmethod
    def join(parts: Sequence["Merged"], classes: int) -> "Merged":
        nothing = merge(Detections.join([], classes), 1, 0)
        columns = zip(*(vars(part).values() for part in (nothing, *parts)), strict=True)
        return Merged(*map(np.concatenate, columns)).without_rivals()


def merge(found: Detections, passes: int, min_score: float) -> Merged:
    """BSAS, among detections of the same class."""
    return _summarise(found, match_bsas(found, passes, MERGE_IOU, same_class=True), min_score)


def merge_by_anchor(found: Detections, passes: int, min_score: float) -> Merged:
    """Pre-NMS averaging. Every pass must report the same anchors, in the same order."""
    members = np.argsort(found.passes, kind="stable").reshape(passes, -1).T
    boxes = align(found.boxes[members], found.boxes[members[:, :1], 6])
    sets = Sets(members[:, 0], members, boxes, found.probabilities[members], members >= 0)
    return _summarise(found, sets, min_score)


def _summarise(found: Detections, sets: Sets, min_score: float) -> Merged:
    boxes, probabilities = sets.mean(sets.boxes), sets.mean(sets.probabilities)
    members = sets.counted.sum(axis=1)
    offsets = (sets.boxes - boxes[:, None]) * sets.counted[..., None]
    covariances = offsets.mT @ offsets / members[:, None, None]
    # Members are aligned as solids, so the front is whichever end most of them chose.
    agreement = np.cos(found.boxes[sets.members, 6] - boxes[:, 6:]) * sets.counted
    boxes[:, 6] = wrap(boxes[:, 6] + np.pi * (agreement.sum(axis=1) < -0.5))
    scores = probabilities[:, :-1].max(axis=1) * sets.counted.mean(axis=1)
    merged = Merged(boxes, covariances, probabilities, scores, members, found.groups[sets.seeds])
    return merged[scores >= min_score].without_rivals()
