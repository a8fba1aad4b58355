"""Boxes from gestures: drawn along a line, pulled by a side, fitted to the points in height."""

import numpy as np

from engine.geometry.box import MAX_SIDE, MIN_SIDE, Box

GROUND_CLUTTER = 0.3
CANOPY_GAP = 1.0
DEFAULT_HEIGHT = 1.5
DEFAULT_ASPECT = 0.43


def box_along(back: np.ndarray, front: np.ndarray, earlier: np.ndarray) -> Box:
    """A footprint from `back` to `front`, in the proportions of the class's `earlier` boxes."""
    run = front[:2] - back[:2]
    length = np.hypot(*run)
    aspect = np.median(earlier[:, 4] / earlier[:, 3]) if len(earlier) else DEFAULT_ASPECT
    x, y = ((back[:2] + front[:2]) / 2).tolist()
    dx, dy = np.clip([length, length * aspect], MIN_SIDE, MAX_SIDE).tolist()
    return Box(x, y, 0.0, dx, dy, DEFAULT_HEIGHT, float(np.arctan2(run[1], run[0])))


def object_height(heights: np.ndarray, earlier: np.ndarray) -> float:
    """How tall the object is, from the heights above ground of the points in its footprint."""
    usual = float(np.median(earlier[:, 5])) if len(earlier) else None
    ceiling = 2 * usual if usual else MAX_SIDE
    raised = np.sort(heights[(heights > GROUND_CLUTTER) & (heights < ceiling)])
    if len(raised) < 3:
        return usual or DEFAULT_HEIGHT
    # The lowest layer that holds a fair share is the object; what hangs above it is canopy.
    layers = np.split(raised, np.flatnonzero(np.diff(raised) > CANOPY_GAP) + 1)
    fair_share = 0.3 * max(len(layer) for layer in layers)
    return float(next(layer for layer in layers if len(layer) >= fair_share)[-1])


def pull_sides(box: Box, signs: tuple[int, int], shift: np.ndarray) -> Box:
    """Moves the sides named by `signs` (ahead, left) by a map `shift`; the others stay put."""
    size, direction = np.array([box.dx, box.dy]), np.array(signs)
    growth = box.to_local(shift[:2] + np.array([box.x, box.y])) * direction
    pulled = np.clip(size + growth, MIN_SIDE, MAX_SIDE)
    x, y = box.from_local((pulled - size) * direction / 2).tolist()
    return box._replace(x=x, y=y, dx=float(pulled[0]), dy=float(pulled[1]))


def with_height(box: Box, height: float) -> Box:
    """The box with another height and the same bottom."""
    height = min(max(height, MIN_SIDE), MAX_SIDE)
    return box._replace(z=box.bottom + height / 2, dz=height)
