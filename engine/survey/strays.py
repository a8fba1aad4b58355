"""Stray points: those that lie on no surface, as multipath, haze and false matches leave them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from engine.survey.scene import spacing_of

CELL_SPACINGS = 1.67  # so that three cells by three hold about 25 points
SMALLEST_CELL = 0.3
WIDE_CELLS = 4  # the radius of the second, wider search
LAYER = 0.5  # metres up and down within which two points lie on one surface
LONELY_GAP = 2.0
REMOTE_GAP = 25.0
DEPTH = 10.0  # metres under a point, over which the density of strays is measured
FEWEST_AROUND = 30
BURIED_SHARE = 0.9
MOST_COMPARED = 256  # of a row of cells; more would make the densest scans take quadratic time
NOISY_SHARE = 0.001  # of lonely points; wires, poles and bare twigs stay below it
FEWEST_LONELY = 5

# Each is further from other points than the one before.
SUPPORTED, ISOLATED, LONELY, REMOTE = range(4)  # lonely: far from others, or under a surface


class Isolation(NamedTuple):
    """How far from the others each point is."""

    grades: np.ndarray
    lonely: int  # first returns only: a later one may be all that reached a forest's floor

    @staticmethod
    def of_tile(points: np.ndarray) -> "Isolation":
        x, y, z = (np.ascontiguousarray(points[axis]) for axis in "xyz")
        if not len(x):
            return Isolation(np.zeros(0, np.uint8), 0)
        grades = _grades(x, y, z, max(CELL_SPACINGS * spacing_of(x, y), SMALLEST_CELL))
        # Points too sparse to show a surface show no strays either.
        if np.count_nonzero(grades) > len(grades) / 2:
            grades[grades < REMOTE] = SUPPORTED
        first = points["return_number"][grades >= LONELY] <= 1
        return Isolation(grades, int(np.count_nonzero(first)))

    @staticmethod
    def of_all(parts: Sequence["Isolation"]) -> "Isolation":
        return Isolation(np.concatenate([p.grades for p in parts]), sum(p.lonely for p in parts))

    def is_noisy(self) -> bool:
        return self.lonely >= max(NOISY_SHARE * len(self.grades), FEWEST_LONELY)

    def strays(self, noisy: bool) -> np.ndarray:
        """In a clean cloud an isolated point is a twig or a wire, and stays."""
        return self.grades >= (ISOLATED if noisy else REMOTE)


@njit(cache=True, nogil=True)
def may_hold_remote(points: np.ndarray) -> bool:
    """Whether some heights are far from all the others. Far quicker than an `Isolation`."""
    lowest, highest, band = np.inf, -np.inf, REMOTE_GAP / 2
    for point in points:
        lowest, highest = min(lowest, point.z), max(highest, point.z)
    if highest - lowest < REMOTE_GAP:
        return False
    if highest - lowest > 100 * band:
        return True
    occupied = np.zeros(int((highest - lowest) / band) + 1, np.bool_)
    for point in points:
        occupied[int((point.z - lowest) / band)] = True
    return not occupied.all()


@njit(cache=True, nogil=True, inline="always")
def _some(start: int, end: int) -> range:
    return range(start, end, (end - start) // MOST_COMPARED + 1)


@njit(cache=True, nogil=True)
def _grades(x: np.ndarray, y: np.ndarray, z: np.ndarray, cell: float) -> np.ndarray:
    # The heights are sorted by cell, with a border, so a row of cells is one slice of them.
    side = int(max(x.max(), y.max()) / cell) + 2 * WIDE_CELLS + 1
    keys, starts = np.empty(len(x), np.int64), np.zeros(side * side + 2, np.int64)
    for k in range(len(x)):
        keys[k] = (int(x[k] / cell) + WIDE_CELLS) * side + int(y[k] / cell) + WIDE_CELLS
        starts[keys[k] + 2] += 1
    starts, heights = np.cumsum(starts), np.empty_like(z)
    for k in range(len(x)):
        heights[starts[keys[k] + 1]] = z[k]
        starts[keys[k] + 1] += 1

    grades = np.zeros(len(x), np.uint8)
    for k, key in enumerate(keys):
        # The denser the cloud, the likelier that strays meet by chance.
        missing = 3 + min(starts[key + 2] - starts[key - 1], MOST_COMPARED) // 16
        for middle in (key, key - side, key + side):
            for n in _some(starts[middle - 1], starts[middle + 2]):
                missing -= abs(heights[n] - z[k]) < LAYER
            if missing <= 0:
                break
        if missing > 0:
            grades[k] = _wide_grade(heights, starts, side, key, z[k])
    return grades


@njit(cache=True, nogil=True)
def _wide_grade(heights: np.ndarray, starts: np.ndarray, side: int, key: int, z: float) -> int:
    around, level, near, within_reach, under, just_over = -1, -1, -1, -1, 0, 0
    for middle in range(key - WIDE_CELLS * side, key + WIDE_CELLS * side + 1, side):
        for n in _some(starts[middle - WIDE_CELLS], starts[middle + WIDE_CELLS + 1]):
            depth = z - heights[n]
            around += 1
            level += abs(depth) < LAYER
            near += abs(depth) < LONELY_GAP
            within_reach += abs(depth) < REMOTE_GAP
            under += (depth >= LAYER) & (depth < DEPTH)
            just_over += (depth <= -LAYER) & (depth > -2 * LONELY_GAP)
    # The few pulses that reach a forest's floor agree with each other, and have nothing below.
    if level >= 3 + 10 * under / DEPTH:
        return SUPPORTED
    if around < FEWEST_AROUND or (near and just_over < BURIED_SHARE * around):
        return ISOLATED
    return LONELY if within_reach else REMOTE
