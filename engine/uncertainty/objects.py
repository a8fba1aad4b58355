"""Each object that any pass saw, with its doubts on like scales that ignore its size."""

from dataclasses import dataclass

import numpy as np

from engine.uncertainty.detections import Detections
from engine.uncertainty.matching import Sets, match_bsas

LOOSE_IOU = 0.2
WIDE_SPREAD = 0.2  # of the box's own size, or in radians: as unsure of a position as can be


@dataclass(frozen=True)
class Objects:
    sets: Sets
    presence: np.ndarray  # (n,), the chance that something is there
    classes: np.ndarray  # (n, classes), if something is
    doubts: np.ndarray  # (n, 4): of its class, of being an object, of its position, and flicker

    @property
    def chances(self) -> np.ndarray:
        """Shape (n, classes): that an object of each class is there."""
        return self.presence[:, None] * self.classes


def find_objects(found: Detections, passes: int) -> Objects:
    sets = match_bsas(found, passes, LOOSE_IOU)
    chances = sets.mean(sets.probabilities)[:, :-1]
    seen = chances.sum(axis=1)
    classes, presence = chances / seen.clip(min=1e-9)[:, None], seen * sets.counted.mean(axis=1)

    boxes = sets.mean(sets.boxes)
    side, height = np.sqrt(boxes[:, 3] * boxes[:, 4]), boxes[:, 5]
    sizes = np.column_stack([side, side, height, boxes[:, 3:6], np.ones(len(boxes))])
    spread = np.sqrt(sets.mean(((sets.boxes - boxes[:, None]) / sizes[:, None]) ** 2).sum(axis=1))
    # Doubt about its presence is flicker if a pass missed it.
    unsure, missed = 4 * presence * (1 - presence), ~sets.counted.all(axis=1)
    rivals, position = (
        (2 * (1 - classes.max(axis=1))).clip(max=1),
        (spread / WIDE_SPREAD).clip(max=1),
    )
    doubts = np.column_stack([rivals, unsure * ~missed, position, unsure * missed])
    return Objects(sets, presence, classes, doubts.clip(min=0))
