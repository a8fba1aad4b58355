"""Tells roofs of any size from terraces and hills, by the walls around them.

The surface is cut into regions that can be walked across. A roof is a region that a straight line
enters by a wall up and leaves by a wall down. A terrace rises on one side, and a quarry's top
bench lies around its walls, so no line does that.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import ndimage

CELL = 2.0  # metres
STEP = 0.9  # the most that a walkable cell departs from the slope of its neighbours
STEEPEST = 1.3 * CELL
WALL = 2.0
TALL_WALL = 3.5
HIDDEN_SLOPE = 0.1  # by which the ground may fall where a wall's foot can't be seen
FEWEST_CELLS = 6
OPEN_GROUND_CELLS = 60
STOREYS = 5  # roofs on roofs are taken off one by one
DIRECTIONS = ((1, 0), (0, 1), (1, 1), (1, -1), (2, 1), (2, -1), (1, 2), (1, -2))


class Regions(NamedTuple):
    labels: np.ndarray  # 0 where the surface is rough or missing
    is_roof: np.ndarray  # by label
    is_open_ground: np.ndarray  # large, and no roof

    def roofed(self, surface: np.ndarray) -> np.ndarray:
        """The roofs' cells, with the parapets and machines on them that belong to no region."""
        if not self.is_roof.any():
            return np.zeros(surface.shape, bool)
        nearest = tuple(
            ndimage.distance_transform_cdt(
                self.labels == 0, return_distances=False, return_indices=True
            )
        )
        # The nearest may be an upper storey, and the cell belong to the one below.
        eaves = ndimage.minimum_filter(np.where(self.is_roof[self.labels], surface, np.inf), 9)
        return self.is_roof[self.labels[nearest]] & (surface > eaves[nearest] - WALL)


def find_regions(surface: np.ndarray) -> Regions:
    """`surface` is the lowest point in each cell, or NaN."""
    labels, count = ndimage.label(_walkable(surface))
    labels[np.bincount(labels.ravel())[labels] < FEWEST_CELLS] = 0
    for _ in range(2):
        labels = _with_rims(labels, surface)
    areas = np.bincount(labels.ravel(), minlength=count + 1)
    is_roof, standing = np.zeros(count + 1, bool), labels
    for _ in range(STOREYS):
        walled, tall, below = _between_walls(standing, surface, areas)
        # A building that the data's edge cuts shows only a corner. Land between ditches or pits
        # has walls too, but they are low, or it is far larger than what lies below them.
        small = areas < 4 * below
        found = (walled > 0.5 * areas) & small | (tall > 0.6 * areas)
        found |= (tall > 0.12 * areas) & small
        found |= _wings(labels, surface, areas, is_roof) & small
        if not found.any():
            break
        is_roof |= found
        standing = np.where(is_roof[labels], 0, labels)
    is_open_ground = ~is_roof & (areas >= OPEN_GROUND_CELLS) & (walled < 0.25 * areas)
    is_open_ground[0] = False
    return Regions(labels, is_roof, is_open_ground)


def _wings(
    labels: np.ndarray, surface: np.ndarray, areas: np.ndarray, is_roof: np.ndarray
) -> np.ndarray:
    """The regions that adjoin a roof of their own size at about its height."""
    contacts = np.zeros(len(areas), int)
    if is_roof.any():
        for regions, heights in ((labels, surface), (labels.T, surface.T)):
            level = np.abs(heights[3:] - heights[:-3]) < TALL_WALL
            for own, other in ((regions[3:], regions[:-3]), (regions[:-3], regions[3:])):
                touching = level & is_roof[other] & (areas[own] < 5 * areas[other])
                contacts += np.bincount(own[touching], minlength=len(areas))
    return (contacts > np.sqrt(areas) / 2) & ~is_roof


@njit(cache=True, nogil=True)
def _walkable(surface: np.ndarray) -> np.ndarray:
    result = np.zeros(surface.shape, np.bool_)
    for i in range(1, surface.shape[0] - 1):
        for j in range(1, surface.shape[1] - 1):
            smooth = True
            for u, v in DIRECTIONS[:4]:
                ahead = surface[i + u, j + v] - surface[i, j]
                behind = surface[i, j] - surface[i - u, j - v]
                steepest = max(abs(ahead), abs(behind))
                even = abs(ahead - behind) < STEP and steepest < STEEPEST * np.hypot(u, v)
                smooth &= even or (abs(ahead) < STEP and abs(behind) < STEP)
            result[i, j] = smooth
    return result


@njit(cache=True, nogil=True)
def _with_rims(labels: np.ndarray, surface: np.ndarray) -> np.ndarray:
    """A cell next to a wall joins the region that is level with it."""
    result = labels.copy()
    width, height = labels.shape
    for i in range(width):
        for j in range(height):
            if labels[i, j]:
                continue
            least = STEP
            for u in range(max(i - 1, 0), min(i + 2, width)):
                for v in range(max(j - 1, 0), min(j + 2, height)):
                    gap = abs(surface[u, v] - surface[i, j])
                    if labels[u, v] and gap < least:
                        result[i, j], least = labels[u, v], gap
    return result


@njit(cache=True, nogil=True)
def _between_walls(
    labels: np.ndarray, surface: np.ndarray, areas: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each region: its cells between two walls down, those between two tall ones, and the
    area of the largest region at the foot of a wall."""
    width, height = labels.shape
    drops, below = np.zeros(labels.shape, np.float32), np.zeros(len(areas), np.int64)
    line, places = np.empty((max(width, height), 2), np.int64), np.empty(max(width, height))
    for u, v in DIRECTIONS:
        for start_i in range(width):
            for start_j in range(height):
                if start_i >= u and 0 <= start_j - v < height:
                    continue
                i, j, count, place = start_i, start_j, 0, 0.0
                while i < width and 0 <= j < height:
                    if labels[i, j]:
                        line[count, 0], line[count, 1], places[count] = i, j, place
                        count += 1
                    i, j, place = i + u, j + v, place + CELL * (u * u + v * v) ** 0.5
                _follow(line[:count], places, labels, surface, areas, drops, below)
    walled, tall = np.zeros_like(below), np.zeros_like(below)
    for i in range(width):
        for j in range(height):
            walled[labels[i, j]] += drops[i, j] > WALL
            tall[labels[i, j]] += drops[i, j] > TALL_WALL
    return walled, tall, below


@njit(cache=True, nogil=True)
def _follow(
    line: np.ndarray,
    places: np.ndarray,
    labels: np.ndarray,
    surface: np.ndarray,
    areas: np.ndarray,
    drops: np.ndarray,
    below: np.ndarray,
) -> None:
    """Raises `drops`, along each stretch of one region, to the lower of the walls at its ends."""
    first, climbed = 0, 0.0
    for k in range(1, len(line)):
        before, here = (line[k - 1, 0], line[k - 1, 1]), (line[k, 0], line[k, 1])
        if labels[before] == labels[here]:
            continue
        rise, slack = surface[here] - surface[before], HIDDEN_SLOPE * (places[k] - places[k - 1])
        if abs(rise) - slack > WALL:
            upper, lower = (here, before) if rise > 0 else (before, here)
            below[labels[upper]] = max(below[labels[upper]], areas[labels[lower]])
        drop = min(climbed, -rise - slack)
        if drop > WALL:
            for n in range(first, k):
                drops[line[n, 0], line[n, 1]] = max(drops[line[n, 0], line[n, 1]], drop)
        first, climbed = k, rise - slack
