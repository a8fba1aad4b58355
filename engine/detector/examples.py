"""What the detector learns from: a snapshot of the finished ground and the boxes on it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from engine.survey.scene import Area, Scene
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

    def spacing(self) -> float:
        """The usual distance between the points around the labels."""
        chosen = np.flatnonzero(self.classes != UNSURE)
        patches = (
            self.scenes[self.box_scenes[index]].read(
                Area.around(self.boxes[index, 0], self.boxes[index, 1], 5)
            )
            for index in chosen[:: len(chosen) // 16 + 1]
        )
        return float(np.median([patch.spacing() for patch in patches]))

    def of_class(self, index: int) -> np.ndarray:
        return self.boxes[self.classes == index]
