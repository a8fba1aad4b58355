"""What the detector learns from: a snapshot of the finished ground and the boxes on it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from engine.survey.scene import Scene
from engine.survey.store import Cell

UNSURE = -1


@dataclass(frozen=True)
class Examples:
    scenes: Mapping[int, Scene]
    # For each done tile, by scene and cell: how many of the classes, in order, it was done for.
    done: Mapping[tuple[int, Cell], int]
    class_count: int
    boxes: np.ndarray  # (n, 7), with z above the ground
    classes: np.ndarray  # (n,); UNSURE for a box that is neither object nor background
    box_scenes: np.ndarray  # (n,)

    def of_class(self, index: int) -> np.ndarray:
        return self.boxes[self.classes == index]
