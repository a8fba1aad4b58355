"""Cuts labelled objects out of the survey, and sets them down elsewhere."""

import numpy as np
from numba import njit

from engine.detector.examples import Examples
from engine.geometry.box import Box, reach
from engine.survey.scene import Area

SURROUND = 0.15  # of the width: the ground or the shadow around an object comes with it
MIN_BARE_SHARE = 0.6
SIZE_SPREAD = np.array([0.12, 0.07, 0.12])  # of the logarithms of length, width and height
TILT_SPREAD = 0.04  # an object may stand level on a slope, or the terrain under it be off
GROUND_SHARE = 0.2  # of the height: lower points are the ground, and don't tilt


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


def vary(
    cutout: np.ndarray, box: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Another object of its kind, and its box: of other proportions, tilted, perhaps mirrored."""
    factors = np.exp(rng.standard_normal(3) * SIZE_SPREAD)
    points, box = cutout * factors, box.copy()
    box[2:6] *= factors[2], *factors
    if rng.random() < 0.5:
        points[:, 1] *= -1
    raised = points[:, 2] > GROUND_SHARE * box[5]
    points[:, 2] += points[:, :2] @ rng.normal(0, TILT_SPREAD, 2) * raised
    return points, box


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
