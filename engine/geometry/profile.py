"""What a class's objects are like. The fitter, the detector and the queue all go by this."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

ROUNDISH = 1.6  # length over width
ALONG_AXES_SHARE = 0.8
# A box whose bottom is further than this above the terrain stands on something else.
CLEARANCE = 2.0


class Support(StrEnum):
    GROUND = "ground"
    STRUCTURE = "structure"  # such as a roof or a deck


class Size(NamedTuple):
    length: float
    width: float
    height: float


class Profile(NamedTuple):
    size: Size | None = None  # the usual one; unknown until the class has a box
    has_heading: bool = True  # if not, its boxes lie along the map's axes, like tree crowns
    stands_on: Support = Support.GROUND


def profile_of(boxes: np.ndarray, clearance: float = 0.0, own: np.ndarray | None = None) -> Profile:
    """`clearance` is how far the boxes usually are above the terrain.

    `own` marks those that aren't accepted proposals, whose headings only echo an earlier profile.
    """
    if len(boxes) == 0:
        return Profile()
    sides = np.column_stack([boxes[:, 3:5].max(axis=1), boxes[:, 3:5].min(axis=1), boxes[:, 5]])
    size = Size(*np.median(sides, axis=0).tolist())
    yaws = boxes[own, 6] if own is not None and own.any() else boxes[:, 6]
    along_axes = np.mean(np.abs(np.sin(2 * yaws)) < 0.002) > ALONG_AXES_SHARE
    # Cars in a street that runs east are all along the axes too, but they are long.
    unturned = along_axes and size.length < ROUNDISH * size.width
    return Profile(
        size, not unturned, Support.STRUCTURE if clearance > CLEARANCE else Support.GROUND
    )
