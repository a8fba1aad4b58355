"""Finding bare earth in a raster of lowest points. Cells are about a metre; NaN means no data."""

import numpy as np
from numba import njit
from scipy import ndimage

from engine.survey.roofs import STEEPEST, find_regions

# The radius of an opening, in metres, and how far a cell may stand above it and still be ground.
SMALL_OPENINGS = ((1, 0.3), (2, 0.5), (3, 0.7))
LARGE_OPENINGS = ((6, 1.0), (12, 1.6), (30, 2.5))
STRAY_DEPTH = 1.5
PIT_DEPTH = 0.5
GROWTH_STEPS = 4
SKIRT_CELLS = 3
SKIRT_HEIGHT = 1.0
BEND = 0.15  # the change of slope, from one cell to the next, at which the ground ends
SIDES = ((1, 0), (-1, 0), (0, 1), (0, -1))
CORNERS = ((1, 1), (1, -1), (-1, 1), (-1, -1))


def bare_earth(lowest: np.ndarray) -> np.ndarray:
    """`lowest` without the cells that lie on something.

    A progressive morphological filter takes off what is small. Its large windows would shave
    hilltops and terraces and still miss the largest roofs, so the walls decide about those.
    """
    lowest = _without_pits(without_strays(lowest))
    coarse = _halved(lowest)
    unobstructed = _under_openings(lowest, SMALL_OPENINGS, 1)
    low_lying = _under_openings(coarse, LARGE_OPENINGS, 2)

    # In a sparse cloud, an empty cell is no gap in the surface.
    nearby = ndimage.minimum_filter(np.nan_to_num(coarse, nan=np.inf), 3)
    surface = np.where(np.isnan(coarse) & np.isfinite(nearby), nearby, coarse)
    regions = find_regions(surface)
    labels, roofed, count = regions.labels, regions.roofed(surface), len(regions.is_roof)
    areas = np.bincount(labels.ravel(), minlength=count)
    mostly_low = np.bincount(labels[low_lying], minlength=count) > areas / 4
    mostly_low[0] = False
    earth = (regions.is_open_ground | mostly_low)[labels] | low_lying

    uncovered = np.where(_doubled(roofed, lowest.shape), np.nan, lowest)
    ground = unobstructed & _doubled(earth & ~roofed, lowest.shape)
    ground &= lowest < _doubled(coarse, lowest.shape) + STEEPEST
    return np.where(_grown(_without_skirts(ground, lowest), uncovered), lowest, np.nan)


def _under_openings(
    lowest: np.ndarray, openings: tuple[tuple[int, float], ...], cell: int
) -> np.ndarray:
    result = ~np.isnan(lowest)
    # A window may be centred only near data, or whatever stands at the edge would pass as ground.
    covered = ndimage.maximum_filter(result, 3)
    surface = np.where(result, lowest, np.inf)
    for radius, rise in openings:
        size = 2 * (radius // cell) + 1
        eroded = np.where(covered, ndimage.minimum_filter(surface, size), -np.inf)
        result &= lowest <= ndimage.maximum_filter(eroded, size) + rise
    return result


def _halved(lowest: np.ndarray) -> np.ndarray:
    padded = np.pad(lowest, [(0, side % 2) for side in lowest.shape], constant_values=np.nan)
    return np.fmin.reduce([padded[i::2, j::2] for i in (0, 1) for j in (0, 1)])


def _doubled(coarse: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return coarse.repeat(2, axis=0).repeat(2, axis=1)[: shape[0], : shape[1]]


@njit(cache=True, nogil=True)
def _grown(ground: np.ndarray, lowest: np.ndarray) -> np.ndarray:
    """Adds the cells that carry on the ground's slope: ridges, and the upper edge of the data."""
    width, height = ground.shape
    for _ in range(GROWTH_STEPS):
        before = ground.copy()
        for i in range(width):
            for j in range(height):
                if before[i, j] or np.isnan(lowest[i, j]):
                    continue
                for u, v in SIDES:
                    inside = 0 <= i + 4 * u < width and 0 <= j + 4 * v < height
                    if inside and before[i + u, j + v] and before[i + 4 * u, j + 4 * v]:
                        slope = (lowest[i + u, j + v] - lowest[i + 4 * u, j + 4 * v]) / 3
                        ground[i, j] |= abs(lowest[i, j] - lowest[i + u, j + v] - slope) < BEND
    return ground


@njit(cache=True, nogil=True)
def _without_skirts(ground: np.ndarray, lowest: np.ndarray) -> np.ndarray:
    """Drops the cells that curve up into an object. Image matching rounds the foot of a wall."""
    width, height = ground.shape
    for _ in range(SKIRT_CELLS):
        before = ground.copy()
        for i in range(width):
            for j in range(height):
                if not before[i, j]:
                    continue
                for u, v in SIDES + CORNERS:
                    inside = min(i - 4 * u, j - 4 * v, i + u, j + v) >= 0
                    inside &= max(i - 4 * u, i + u) < width and max(j - 4 * v, j + v) < height
                    if not inside or before[i - u, j - v]:
                        continue
                    at_foot = False
                    for k in range(1, 5):
                        at_foot |= lowest[i - k * u, j - k * v] > lowest[i, j] + SKIRT_HEIGHT
                    if not at_foot:
                        continue
                    slope, inside = 0.0, 0 <= i + 7 * u < width and 0 <= j + 7 * v < height
                    if inside and before[i + 3 * u, j + 3 * v] and before[i + 7 * u, j + 7 * v]:
                        slope = (lowest[i + 3 * u, j + 3 * v] - lowest[i + 7 * u, j + 7 * v]) / 4
                    if lowest[i, j] - lowest[i + u, j + v] > max(slope, 0.0) + BEND:
                        ground[i, j] = False
    return ground


@njit(cache=True, nogil=True)
def _without_pits(lowest: np.ndarray) -> np.ndarray:
    """Drops single cells that lie under an even surface, where a stray point has got through."""
    result = lowest.copy()
    for i in range(1, lowest.shape[0] - 1):
        for j in range(1, lowest.shape[1] - 1):
            higher, first = 0, np.nan
            for u, v in ((1, 0), (0, 1), (1, 1), (1, -1)):
                between = (lowest[i + u, j + v] + lowest[i - u, j - v]) / 2
                if between > lowest[i, j] + PIT_DEPTH:
                    first = first if higher else between
                    higher += abs(between - first) < PIT_DEPTH / 2
            if higher >= 3:
                result[i, j] = np.nan
    return result


@njit(cache=True, nogil=True)
def without_strays(lowest: np.ndarray) -> np.ndarray:
    """Drops cells that lie far below nearly all of a well-filled neighbourhood."""
    result = lowest.copy()
    width, height = lowest.shape
    for i in range(width):
        for j in range(height):
            if np.isnan(lowest[i, j]):
                continue
            neighbours, level = -1, -1
            for u in range(max(i - 6, 0), min(i + 7, width)):
                for v in range(max(j - 6, 0), min(j + 7, height)):
                    neighbours += not np.isnan(lowest[u, v])
                    level += lowest[u, v] < lowest[i, j] + STRAY_DEPTH
                if level >= 4:
                    break
            if level < 4 and neighbours >= 20:
                result[i, j] = np.nan
    return result


def fill_gaps(raster: np.ndarray) -> np.ndarray:
    """Fills each gap smoothly from ever coarser copies of the raster, which must hold some data."""
    known = ~np.isnan(raster)
    if known.all():
        return raster
    padding = [(0, side % 2) for side in raster.shape]
    sums, counts = (
        sum(padded[i::2, j::2] for i in (0, 1) for j in (0, 1))
        for padded in (np.pad(np.nan_to_num(raster), padding), np.pad(known * 1.0, padding))
    )
    coarse = fill_gaps(sums / np.where(counts, counts, np.nan))
    filled = _doubled(coarse, raster.shape)
    for _ in range(4):
        filled = ndimage.uniform_filter(np.where(known, raster, filled), 3, mode="nearest")
    return np.where(known, raster, filled)
