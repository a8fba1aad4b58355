"""What the detector learns from: a snapshot of the finished ground and the boxes on it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from engine.geometry.profile import Profile
from engine.survey.scene import Area, Patch, Scene
from engine.survey.store import Cell

UNSURE = -1


class Spots(NamedTuple):
    """Footprints that are known for one class, though their tiles may not be finished."""

    boxes: np.ndarray
    classes: np.ndarray
    scenes: np.ndarray
    rejected: np.ndarray  # no object of the class is there; otherwise a label is

    def of_classes(self, indices: Sequence[int]) -> "Spots":
        """Numbered by their place in the ascending `indices`."""
        own = Spots(*(column[np.isin(self.classes, indices)] for column in self))
        return own._replace(classes=np.searchsorted(indices, own.classes))


@dataclass(frozen=True)
class Examples:
    scenes: Mapping[int, Scene]
    # For each finished tile, by scene and cell: whether it is done for each class.
    done: Mapping[tuple[int, Cell], np.ndarray]
    profiles: Sequence[Profile]  # one for each class
    boxes: np.ndarray  # (n, 7), with z above the ground
    classes: np.ndarray  # (n,); UNSURE for a box that is neither object nor background
    named: np.ndarray  # (n,); the class that each box has, even if it is in doubt
    box_scenes: np.ndarray  # (n,)
    spots: Spots

    def spacing(self) -> float:
        """The usual distance between the points around the labels."""
        return float(np.median([patch.spacing() for patch in self._patches()]))

    def _patches(self) -> Iterator[Patch]:
        chosen = np.flatnonzero(self.classes != UNSURE)
        for index in chosen[:: len(chosen) // 16 + 1]:
            x, y = self.boxes[index, :2]
            yield self.scenes[self.box_scenes[index]].read(Area.around(x, y, 5))
