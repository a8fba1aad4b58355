"""A tile's top surface, a byte to the square metre, and a count of the things that stand on it.

The map is drawn from the first. The second orders the queue before there is a model.
"""

import numpy as np
from numba import njit

ENDING = ".top.npy"  # beside each file of terrain, with the same rows
# A byte is 0 where there is no point. Its low bits hold the root of the height above the ground.
FOLIAGE, HEIGHT_BITS, STEPS_PER_ROOT = 128, 127, 14
RAISED, TALL = 0.6, 3.3
AREAS = (2.5, 24.0, 300.0)  # square metres, between four bands of size
KINDS = 16  # of thing: by size, by height, and solid or leafy
FREE_EDGE = 0.6  # the share of a thing's edge beside which the surface must be far lower
CELLS_PER_THING = 150  # a wood or a hall counts in each tile that it covers


def surface_file(terrain_file: str) -> str:
    return terrain_file.removesuffix(".npy") + ENDING


def heights_of(surface: np.ndarray) -> np.ndarray:
    return (((surface & HEIGHT_BITS).clip(min=1) - np.float32(1)) / STEPS_PER_ROOT) ** 2


def kinds_like(length: float, width: float, height: float) -> list[int]:
    """The kinds that an object of this size may be counted as."""
    areas = np.array([0.6, 1.2]) * (length + 0.5) * (width + 0.5)
    sizes = range(int(np.searchsorted(AREAS, areas[0])), int(np.searchsorted(AREAS, areas[1])) + 1)
    tall = {share * height > TALL for share in (0.8, 1.1)}
    return [4 * size + 2 * high + leafy for size in sizes for high in tall for leafy in (0, 1)]


@njit(cache=True, nogil=True)
def surface_of(low: np.ndarray, high: np.ndarray, later_returns: np.ndarray) -> np.ndarray:
    """From each cell's lowest and highest point. Foliage is what has no solid top beside it."""
    columns, rows = high.shape
    solid, surface = np.zeros(high.shape, np.bool_), np.zeros(high.shape, np.uint8)
    for i in range(columns):
        for j in range(rows):
            thin = high[i, j] - low[i, j] < min(0.3 + 0.15 * high[i, j], 1.3)
            solid[i, j] = high[i, j] > RAISED and thin and later_returns[i, j] == 0
    for i in range(1, columns - 1):
        for j in range(1, rows - 1):
            top = high[i, j]
            if top < -1e9:
                continue
            code = min(1 + int(STEPS_PER_ROOT * np.sqrt(max(top, 0.0)) + 0.5), HEIGHT_BITS)
            if top > RAISED:
                # A pulse that grazes the eaves returns twice, so a roof's solid part ends early.
                beside, far = 0, 2 if top > TALL else 1
                for u in range(max(i - far, 0), min(i + far + 1, columns)):
                    for v in range(max(j - far, 0), min(j + far + 1, rows)):
                        if solid[u, v] and abs(high[u, v] - top) < min(0.5 + 0.25 * top, 2.0):
                            beside += 1
                if beside < (3 if top > TALL else 1):
                    code += FOLIAGE
            surface[i, j] = code
    return surface


@njit(cache=True, nogil=True)
def count_things(surface: np.ndarray, side: int) -> np.ndarray:
    """Shape (columns, rows, KINDS). The surface has a cell of border around its tiles."""
    columns, rows = surface.shape
    counts = np.zeros((columns // side, rows // side, KINDS), np.float32)
    seen, cells = np.zeros(surface.shape, np.bool_), np.empty((surface.size, 2), np.int64)
    lowest, tall = 1 + STEPS_PER_ROOT * RAISED**0.5, 1 + STEPS_PER_ROOT * TALL**0.5
    for i in range(1, columns - 1):
        for j in range(1, rows - 1):
            if seen[i, j] or surface[i, j] & HEIGHT_BITS <= lowest:
                continue
            leafy, seen[i, j] = surface[i, j] >= FOLIAGE, True
            cells[0, 0], cells[0, 1] = i, j
            area, taken, edge, free, heights, x, y = 1, 0, 0, 0, 0.0, 0.0, 0.0
            while taken < area:
                u, v = cells[taken, 0], cells[taken, 1]
                own, taken = float(surface[u, v] & HEIGHT_BITS), taken + 1
                heights, x, y = heights + own, x + u, y + v
                for a, b in ((u - 1, v), (u + 1, v), (u, v - 1), (u, v + 1)):
                    other = float(surface[a, b] & HEIGHT_BITS)
                    level = abs(other - own) < (0.35 if leafy else 0.2) * max(own, other)
                    if other > lowest and level and (surface[a, b] >= FOLIAGE) == leafy:
                        if not seen[a, b]:
                            seen[a, b], cells[area, 0], cells[area, 1] = True, a, b
                            area += 1
                    elif leafy or surface[a, b] < FOLIAGE:
                        edge, free = edge + 1, free + (other < 0.7 * own)
            size = (area > AREAS[0]) + (area > AREAS[1]) + (area > AREAS[2])
            kind = 4 * size + 2 * (heights / area > tall) + leafy
            if size == len(AREAS):
                for k in range(area):
                    column, row = (cells[k, 0] - 1) // side, (cells[k, 1] - 1) // side
                    counts[column, row, kind] += 1 / CELLS_PER_THING
            elif free >= FREE_EDGE * edge:
                counts[int(x / area - 1) // side, int(y / area - 1) // side, kind] += 1
    return counts
