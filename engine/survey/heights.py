"""Heights above a tile's terrain.

A terrain has two layers of one raster, indexed [layer, x, y]: the ground, and the decks of bridges,
which are NaN elsewhere. The raster covers the tile's core and one cell around.
"""

import numpy as np
from numba import njit

GROUND_LAYER, DECK_LAYER = range(2)
DECK_THICKNESS = 1.0  # whatever lies deeper under a deck stands on the ground


@njit(cache=True, nogil=True, inline="always")
def _level(terrain: np.ndarray, layer: int, per_metre: float, x: float, y: float) -> float:
    last = terrain.shape[1] - 1.001
    u, v = min(last, max(0.0, x * per_metre + 0.5)), min(last, max(0.0, y * per_metre + 0.5))
    i, j = int(u), int(v)
    south_west, south_east = terrain[layer, i, j], terrain[layer, i + 1, j]
    west = south_west + (v - j) * (terrain[layer, i, j + 1] - south_west)
    east = south_east + (v - j) * (terrain[layer, i + 1, j + 1] - south_east)
    return west + (u - i) * (east - west)


@njit(cache=True, nogil=True, inline="always")
def _level_under(terrain: np.ndarray, per_metre: float, x: float, y: float, z: float) -> float:
    if len(terrain) > DECK_LAYER:
        deck = _level(terrain, DECK_LAYER, per_metre, x, y)
        if z > deck - DECK_THICKNESS:
            return deck
    return _level(terrain, GROUND_LAYER, per_metre, x, y)


@njit(cache=True, nogil=True)
def levels_under(
    terrain: np.ndarray, per_metre: float, x: np.ndarray, y: np.ndarray, z: np.ndarray
) -> np.ndarray:
    """The height of the surface beneath each position."""
    result = np.empty(len(x), np.float32)
    for k in range(len(x)):
        result[k] = _level_under(terrain, per_metre, x[k], y[k], z[k])
    return result


@njit(cache=True, nogil=True)
def above_ground(
    points: np.ndarray,
    more: np.ndarray,
    terrain: np.ndarray,
    per_metre: float,
    shift: np.ndarray,
    bounds: np.ndarray,
    result: np.ndarray,
) -> int:
    """Writes x, y, height and the row of `more` for each point in `bounds`, and counts them."""
    count, (west, south, east, north) = 0, bounds
    for k, point in enumerate(points):
        x, y = point.x + shift[0], point.y + shift[1]
        if west <= x < east and south <= y < north:
            height = point.z - _level_under(terrain, per_metre, point.x, point.y, point.z)
            result[count, 0], result[count, 1], result[count, 2] = x, y, height
            for column in range(more.shape[1]):
                result[count, 3 + column] = more[k, column]
            count += 1
    return count
