"""The detections of several passes, as parallel arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Detections:
    boxes: np.ndarray  # (n, 7)
    probabilities: np.ndarray  # (n, classes + 1), background last
    passes: np.ndarray  # (n,), counted from 0
    groups: np.ndarray  # (n,); a scene or a tile: boxes can overlap only within one group

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, chosen: np.ndarray) -> "Detections":
        return Detections(
            self.boxes[chosen], self.probabilities[chosen], self.passes[chosen], self.groups[chosen]
        )

    @property
    def classes(self) -> np.ndarray:
        return self.probabilities[:, :-1].argmax(axis=1)

    @property
    def confidence(self) -> np.ndarray:
        """The probability of the likeliest object class."""
        return self.probabilities[:, :-1].max(axis=1)

    @property
    def objectness(self) -> np.ndarray:
        return 1 - self.probabilities[:, -1]

    @staticmethod
    def join(parts: Sequence["Detections"], classes: int) -> "Detections":
        return Detections(
            np.concatenate([np.zeros((0, 7)), *(part.boxes for part in parts)]),
            np.concatenate([np.zeros((0, classes + 1)), *(part.probabilities for part in parts)]),
            np.concatenate([np.zeros(0, int), *(part.passes for part in parts)]),
            np.concatenate([np.zeros(0, int), *(part.groups for part in parts)]),
        )
