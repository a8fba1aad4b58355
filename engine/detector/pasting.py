"""Cuts labelled objects out of the survey, and sets them down elsewhere."""

import numpy as np
from numba import njit

from engine.detector.examples import Examples
from engine.detector.reading import box_as_read, read_points
from engine.detector.spec import Spec
from engine.geometry.box import Box, reach
from engine.survey.scene import Area

SURROUND = 0.15  # of the width: the ground or the shadow around an object comes with it
MIN_BARE_SHARE = 0.6
SIZE_SPREAD = np.array([0.12, 0.07, 0.12])  # of the logarithms of length, width and height
TILT_SPREAD = 0.04  # an object may stand level on a slope, or the terrain under it be off
GROUND_SHARE = 0.2  # of the height: lower points are the ground, and don't tilt


def cut_out(examples: Examples, index: int, spec: Spec) -> np.ndarray:
    """The object's points as the network reads them, but ahead of and to the left of its centre."""
    box = Box(*box_as_read(examples, index, spec))
    border = SURROUND * min(box.dx, box.dy)
    grown = box._replace(x=0, y=0, dx=box.dx + 2 * border, dy=box.dy + 2 * border)
    area = Area.around(box.x, box.y, float(reach(np.array(grown))))
    scene = examples.scenes[examples.box_scenes[index]]
    points = read_points(scene, np.array(box[:2]), area, spec).points
    points = points[grown.covers(points[:, :2]) & (points[:, 2] < box.top + border)]
    points[:, :2] = grown.to_local(points[:, :2])
    return points


def vary(
    cutout: np.ndarray, box: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Another object of its kind, and its box: of other proportions, tilted, perhaps mirrored."""
    factors = np.exp(rng.standard_normal(3) * SIZE_SPREAD)
    points, box = cutout.copy(), box.copy()
    points[:, :3] *= factors
    box[2:6] *= factors[2], *factors
    if rng.random() < 0.5:
        points[:, 1] *= -1
    raised = points[:, 2] > GROUND_SHARE * box[5]
    points[:, 2] += points[:, :2] @ rng.normal(0, TILT_SPREAD, 2) * raised
    return points, box


@njit(cache=True, nogil=True)
def paste(
    points: np.ndarray, cutout: np.ndarray, box: np.ndarray, kept: float, roofs: bool
) -> np.ndarray:
    """The points with a share of `cutout` at `box`; none at all if the place isn't bare ground.

    With `roofs`, the last column says whether a point is on one.
    """
    x, y, z, dx, dy, dz, yaw = box
    cos, sin, border = np.cos(yaw), np.sin(yaw), SURROUND * min(dx, dy)
    result = np.zeros((len(points) + len(cutout), points.shape[1]), np.float32)
    count, covered, bare = 0, 0, 0
    for k in range(len(points)):
        east, north, height = points[k, 0] - x, points[k, 1] - y, points[k, 2]
        ahead, left = east * cos + north * sin, north * cos - east * sin
        if abs(ahead) < dx / 2 + border and abs(left) < dy / 2 + border and height < z + dz:
            covered += 1
            bare += height < 0.25 * dz and not (roofs and points[k, -1] > 0)
        else:
            for column in range(points.shape[1]):
                result[count, column] = points[k, column]
            count += 1
    if bare < max(MIN_BARE_SHARE * covered, 1):
        return result[:0]
    for k in range(len(cutout)):
        # Multiples of the golden ratio spread evenly, and need no generator.
        if k * 0.6180339887 % 1 < kept:
            ahead, left = cutout[k, 0], cutout[k, 1]
            result[count, 0] = x + ahead * cos - left * sin
            result[count, 1] = y + ahead * sin + left * cos
            for column in range(2, points.shape[1] - roofs):
                result[count, column] = cutout[k, column]
            count += 1
    return result[:count]
