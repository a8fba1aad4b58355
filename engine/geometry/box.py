"""The box: `x y z dx dy dz yaw`, about its geometric centre, with dx along the heading."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

MIN_SIDE = 0.05
MAX_SIDE = 500.0
MAX_COORDINATE = 1e9

# Front left, back left, back right, front right: counter-clockwise from above.
CORNER_SIGNS = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]], dtype=float)


class Box(NamedTuple):
    """Metres, z up, yaw in radians counter-clockwise from +x."""

    x: float
    y: float
    z: float
    dx: float
    dy: float
    dz: float
    yaw: float

    @property
    def bottom(self) -> float:
        return self.z - self.dz / 2

    @property
    def top(self) -> float:
        return self.z + self.dz / 2

    def to_local(self, xy: ArrayLike) -> np.ndarray:
        """Map positions as distances ahead of, and to the left of, the centre."""
        return rotate(np.asarray(xy) - (self.x, self.y), -self.yaw)

    def from_local(self, offsets: ArrayLike) -> np.ndarray:
        return rotate(offsets, self.yaw) + np.array([self.x, self.y])

    def covers(self, xy: ArrayLike) -> np.ndarray:
        return (np.abs(self.to_local(xy)) <= (self.dx / 2, self.dy / 2)).all(axis=-1)


def as_array(boxes: Iterable[Box]) -> np.ndarray:
    """Boxes travel in bulk as float64 arrays of shape (n, 7)."""
    return np.array(list(boxes), dtype=np.float64).reshape(-1, 7)


def rotate(xy: ArrayLike, angle: ArrayLike) -> np.ndarray:
    xy, cos, sin = np.asarray(xy), np.cos(angle), np.sin(angle)
    x, y = xy[..., 0], xy[..., 1]
    return np.stack([x * cos - y * sin, x * sin + y * cos], axis=-1)


def wrap(angle: ArrayLike) -> np.ndarray:
    """The same direction, from -π up to π."""
    return (np.asarray(angle) + np.pi) % (2 * np.pi) - np.pi


def reach(boxes: np.ndarray) -> np.ndarray:
    """How far each footprint extends from its centre."""
    return np.hypot(boxes[..., 3], boxes[..., 4]) / 2


def covering(boxes: np.ndarray, xy: ArrayLike) -> np.ndarray:
    """Whether each footprint holds the position."""
    local = rotate(np.asarray(xy) - boxes[:, :2], -boxes[:, 6])
    return np.asarray((np.abs(local) <= boxes[:, 3:5] / 2).all(axis=1))


def footprints(boxes: np.ndarray) -> np.ndarray:
    """Shape (n, 4, 2), in the order of `CORNER_SIGNS`."""
    return rotate(CORNER_SIGNS * boxes[:, None, 3:5] / 2, boxes[:, None, 6]) + boxes[:, None, :2]


def corners(boxes: np.ndarray) -> np.ndarray:
    """Shape (n, 8, 3): the bottom face, then the top."""
    heights = boxes[:, None, 2] + boxes[:, None, 5] * np.repeat([-0.5, 0.5], 4)
    return np.dstack([np.tile(footprints(boxes), (1, 2, 1)), heights])


def align(boxes: np.ndarray, yaw: ArrayLike) -> np.ndarray:
    """The same solids, described with the quarter turn that brings their yaw nearest `yaw`."""
    turns = np.round((np.asarray(yaw) - boxes[..., 6]) / (np.pi / 2))
    aligned = boxes.copy()
    aligned[..., 6] += turns * (np.pi / 2)
    aligned[..., 3:5] = np.where(turns[..., None] % 2 == 1, boxes[..., 4:2:-1], boxes[..., 3:5])
    return aligned
