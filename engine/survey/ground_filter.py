"""Finding bare earth in a raster of lowest points. Cells are about a metre; NaN means no data."""

import numpy as np
from numba import njit
from scipy import ndimage

# The radius of an opening, in cells, and how far a cell may stand above it and still be ground.
SMALL_OPENINGS = ((1, 0.3), (2, 0.5), (3, 0.7))
LARGE_OPENINGS = ((6, 1.0), (12, 1.6), (30, 2.5))
WALL_HEIGHT = 1.4
STRAY_DEPTH = 1.5


def bare_earth(lowest: np.ndarray) -> np.ndarray:
    """`lowest` without the cells that lie on something: a progressive morphological filter."""
    occupied = ~np.isnan(lowest)
    # A window may be centred only near data, or whatever stands at the edge would pass as ground.
    covered = ndimage.maximum_filter(occupied, 3)
    surface = np.where(occupied, lowest, np.inf)

    def opened(radius: int) -> np.ndarray:
        eroded = np.where(covered, ndimage.minimum_filter(surface, 2 * radius + 1), -np.inf)
        return ndimage.maximum_filter(eroded, 2 * radius + 1)

    small = [opened(radius) for radius, _ in SMALL_OPENINGS]
    unobstructed = occupied.copy()
    for level, (_, rise) in zip(small, SMALL_OPENINGS, strict=True):
        unobstructed &= lowest <= level + rise
    low_lying = unobstructed.copy()
    for radius, rise in LARGE_OPENINGS:
        low_lying &= lowest <= opened(radius) + rise

    # Large windows shave hilltops as well as roofs, but only a hill can be walked up.
    cleared = np.where(covered, small[-1], np.nan)
    steps = ndimage.morphological_gradient(np.nan_to_num(cleared, nan=1e6), 3)
    walkable = covered & (steps < WALL_HEIGHT)
    regions, count = ndimage.label(walkable)
    reached = np.zeros(count + 1, bool)
    reached[regions[low_lying & walkable]] = True
    # The edge of the data counts as a wall, so the cells along it follow their neighbours.
    hillside = unobstructed & ndimage.maximum_filter(reached[regions], 3)
    return np.where(low_lying | hillside, lowest, np.nan)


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
    filled = coarse.repeat(2, axis=0).repeat(2, axis=1)[: raster.shape[0], : raster.shape[1]]
    for _ in range(4):
        filled = ndimage.uniform_filter(np.where(known, raster, filled), 3, mode="nearest")
    return np.where(known, raster, filled)
