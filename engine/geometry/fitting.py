"""Heights and sides for boxes drawn by hand. Points are rows of x, y and height above ground."""

from typing import NamedTuple

import numpy as np

from engine.geometry.box import MAX_SIDE, MIN_SIDE, Box
from engine.geometry.profile import CLEARANCE

GROUND_CLUTTER = 0.3
CANOPY_GAP = 0.4
CANOPY_HEIGHT = 4.5
DEFAULT_HEIGHT = 1.5


class NearbyPoints(NamedTuple):
    points: np.ndarray
    spacing: float


def object_height(heights: np.ndarray, usual: float | None) -> float:
    """How tall the object is, from the heights above ground of the points in its footprint."""
    low, high = (0.3 * usual, 2.2 * usual) if usual else (GROUND_CLUTTER, MAX_SIDE)
    raised = np.sort(heights[(heights > low) & (heights < high)])
    # Few pulses get through a tree, but an object under it stops more than reach the ground.
    if not usual and np.sum(raised < CANOPY_HEIGHT) >= max(np.sum(heights <= low) / 2, 3):
        raised = raised[raised < CANOPY_HEIGHT]
    if len(raised) < 3:
        return usual or DEFAULT_HEIGHT
    # The lowest layer that holds a fair share is the object; what hangs above it is canopy.
    gap = np.maximum(CANOPY_GAP, 0.2 * raised[:-1])
    layers = np.split(raised, np.flatnonzero(np.diff(raised) > gap) + 1)
    fair_share = 0.3 * max(len(layer) for layer in layers)
    return float(next(layer for layer in layers if len(layer) >= fair_share)[-1])


def support_level(heights: np.ndarray) -> float:
    """The roof or deck among these heights: the lowest raised level that many of them share."""
    raised = np.sort(heights[heights > CLEARANCE])
    if len(raised) < 0.25 * len(heights) or len(raised) == 0:
        return 0.0
    level = np.searchsorted(raised, raised + GROUND_CLUTTER) - np.arange(len(raised))
    start = int(np.argmax(level >= level.max() / 2))
    return float(np.median(raised[start : start + level[start]]))


def snap_side(nearby: NearbyPoints, box: Box, axis: int, sign: int) -> Box:
    """Moves one side, or the top, in or out to where the object's points end. z is a height."""
    local = np.column_stack([box.to_local(nearby.points[:, :2]), nearby.points[:, 2] - box.z])
    within = np.abs(local) <= np.array(box[3:6]) / 2 + (0, 0, 0.1)
    raised = nearby.points[:, 2] > box.bottom + 0.22 * box.dz
    line = np.sort(sign * local[raised & np.delete(within, axis, axis=1).all(axis=1), axis])
    half = box[3 + axis] / 2
    if (start := np.searchsorted(line, half) - 1) < 0 or line[start] < -half:
        return box
    gaps = np.diff(line[start:], append=np.inf) > 1.5 * nearby.spacing
    side = min(max(line[start + gaps.argmax()] + half, MIN_SIDE), MAX_SIDE)
    shift = np.eye(3)[axis] * sign * (side - 2 * half) / 2
    x, y = box.from_local(shift[:2]).tolist()
    return box._replace(x=x, y=y, z=box.z + shift[2], **{Box._fields[3 + axis]: float(side)})
