"""A model takes a void, such as water or the edge of the data, for a dark object. This doesn't."""

import numpy as np
from numba import njit
from scipy.ndimage import maximum_filter

from engine.detector.grouping import FLOOR

NEAR_CELLS = 6
RAISED_SHARE = 0.15  # of a box's height, which some point in it must exceed


class Evidence:
    """The highest point at each anchor position. Positions count from the grid's corner."""

    def __init__(self, points: np.ndarray, shape: np.ndarray, pitch: float) -> None:
        self._tops, self._pitch = _tops(points, *shape.tolist(), pitch), pitch
        self.near_points = maximum_filter(self._tops > FLOOR, NEAR_CELLS + 1)

    def supports(self, boxes: np.ndarray) -> np.ndarray:
        """Whether something stands in each box. Their heights are above the ground."""
        return _supported(boxes, self._tops, self._pitch)


@njit(cache=True, nogil=True)
def _tops(points: np.ndarray, columns: int, rows: int, pitch: float) -> np.ndarray:
    tops = np.full((columns, rows), -np.inf, np.float32)
    for k in range(len(points)):
        i, j = int(points[k, 0] / pitch), int(points[k, 1] / pitch)
        if 0 < i < columns and 0 < j < rows:
            tops[i, j] = max(tops[i, j], points[k, 2])
    return tops


@njit(cache=True, nogil=True)
def _supported(boxes: np.ndarray, tops: np.ndarray, pitch: float) -> np.ndarray:
    result, (columns, rows) = np.zeros(len(boxes), np.bool_), tops.shape
    for k in range(len(boxes)):
        x, y, z, dx, dy, dz, yaw = boxes[k]
        cos, sin, radius = np.cos(yaw), np.sin(yaw), np.hypot(dx, dy) / 2 + pitch
        level = z + (RAISED_SHARE - 0.5) * dz
        for i in range(
            max(int((x - radius) / pitch), 0), min(int((x + radius) / pitch) + 1, columns)
        ):
            for j in range(
                max(int((y - radius) / pitch), 0), min(int((y + radius) / pitch) + 1, rows)
            ):
                east, north = (i + 0.5) * pitch - x, (j + 0.5) * pitch - y
                ahead, left = east * cos + north * sin, north * cos - east * sin
                inside = abs(ahead) < max(dx, pitch) / 2 and abs(left) < max(dy, pitch) / 2
                result[k] |= inside and tops[i, j] > level
    return result
