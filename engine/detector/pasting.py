"""Cuts labelled objects out of the survey, and sets them down elsewhere."""

import numpy as np
from numba import njit

from engine.detector.examples import Examples
from engine.geometry.box import Box, reach
from engine.survey.scene import Area

SURROUND = 0.15  # of the width: the ground or the shadow around an object comes with it
MIN_BARE_SHARE = 0.6


def cut_out(examples: Examples, index: int) -> np.ndarray:
    """The object's points, ahead of and to the left of its centre, and above the ground."""
    box = Box(*examples.boxes[index])
    border = SURROUND * min(box.dx, box.dy)
    grown = box._replace(dx=box.dx + 2 * border, dy=box.dy + 2 * border)
    area = Area.around(box.x, box.y, float(reach(np.array(grown))))
    patch = examples.scenes[examples.box_scenes[index]].read(area)
    xy = np.column_stack([patch.points["x"], patch.points["y"]]) + np.array(area[:2])
    chosen = grown.covers(xy) & (patch.heights < box.top + border)
    return np.column_stack([box.to_local(xy[chosen]), patch.heights[chosen]]).astype(np.float32)


@njit(cache=True, nogil=True)
def paste(points: np.ndarray, cutout: np.ndarray, box: np.ndarray, kept: float) -> np.ndarray:
    """The points with a share of `cutout` at `box`; none at all if the place isn't bare ground."""
    x, y, z, dx, dy, dz, yaw = box
    cos, sin, border = np.cos(yaw), np.sin(yaw), SURROUND * min(dx, dy)
    result = np.empty((len(points) + len(cutout), 3), np.float32)
    count, covered, bare = 0, 0, 0
    for k in range(len(points)):
        east, north, height = points[k, 0] - x, points[k, 1] - y, points[k, 2]
        ahead, left = east * cos + north * sin, north * cos - east * sin
        if abs(ahead) < dx / 2 + border and abs(left) < dy / 2 + border and height < z + dz:
            covered += 1
            bare += height < 0.25 * dz
        else:
            result[count, 0], result[count, 1], result[count, 2] = points[k]
            count += 1
    if bare < max(MIN_BARE_SHARE * covered, 1):
        return result[:0]
    for k in range(len(cutout)):
        # Multiples of the golden ratio spread evenly, and need no generator.
        if k * 0.6180339887 % 1 < kept:
            ahead, left, height = cutout[k]
            result[count, 0] = x + ahead * cos - left * sin
            result[count, 1] = y + ahead * sin + left * cos
            result[count, 2] = height
            count += 1
    return result[:count]
