"""Boxes from gestures: drawn along a line, or pulled by a side."""

import numpy as np

from engine.geometry.box import MAX_SIDE, MIN_SIDE, Box, rotate
from engine.geometry.profile import Size

DEFAULT_ASPECT = 0.43


def box_along(back: np.ndarray, front: np.ndarray, size: Size | None) -> Box:
    """A footprint from `back` to `front`, in the proportions of the class's usual size."""
    run = front[:2] - back[:2]
    length = np.hypot(*run)
    aspect = size.width / size.length if size else DEFAULT_ASPECT
    x, y = ((back[:2] + front[:2]) / 2).tolist()
    dx, dy = np.clip([length, length * aspect], MIN_SIDE, MAX_SIDE).tolist()
    return Box(x, y, 0.0, dx, dy, 1.0, float(np.arctan2(run[1], run[0])))


def pull_sides(box: Box, signs: tuple[int, int, int], shift: np.ndarray) -> Box:
    """Moves the sides named by `signs` (ahead, left, up) by a map `shift`; the others stay put."""
    size, direction = np.array(box[3:6]), np.array(signs)
    growth = np.append(rotate(shift[:2], -box.yaw), shift[2]) * direction
    pulled = np.clip(size + growth, MIN_SIDE, MAX_SIDE)
    moved = (pulled - size) * direction / 2
    return Box._make(map(float, (*box.from_local(moved[:2]), box.z + moved[2], *pulled, box.yaw)))


def with_height(box: Box, height: float) -> Box:
    """The box with another height and the same bottom."""
    height = min(max(height, MIN_SIDE), MAX_SIDE)
    return box._replace(z=box.bottom + height / 2, dz=height)
