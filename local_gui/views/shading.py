"""Depth shading: a point darkens by how far its neighbours on the screen stand in front of it."""

import numpy as np
from numba import njit

HALF_DARK_METRES = 2.5
DARKEST = 0.45


@njit(cache=True, nogil=True, fastmath=True)
def shaded(
    colours: np.ndarray, depths: np.ndarray, metres: float, reach: int, target: np.ndarray
) -> None:
    """Also turns OpenGL's picture the right way up. `metres` is the span of the depths."""
    height, width = depths.shape
    strength = np.float32(metres / HALF_DARK_METRES)
    for y in range(height):
        row, above, below = depths[y], depths[min(y + reach, height - 1)], depths[max(y - reach, 0)]
        for x in range(width):
            depth, light = row[x], 256
            if depth < 1:
                left, right = row[max(x - reach, 0)], row[min(x + reach, width - 1)]
                hidden = max(depth - left, 0) + max(depth - right, 0)
                hidden += max(depth - above[x], 0) + max(depth - below[x], 0)
                light = int(256 * (DARKEST + (1 - DARKEST) / (1 + strength * hidden)))
            red, green, blue = colours[y, x, 0], colours[y, x, 1], colours[y, x, 2]
            target[height - 1 - y, x] = (
                0xFF000000
                | (red * light >> 8) << 16
                | (green * light >> 8) << 8
                | blue * light >> 8
            )
