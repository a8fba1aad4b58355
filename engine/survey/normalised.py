"""Recognises a cloud whose z is already the height above the ground."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from engine.survey.scene import spacing_of

AT_ZERO = 0.3
HIGHEST_CUT = 3.5  # tools that remove the ground take everything up to some height with it
SHEET_METRES = 2.0
SHEET_RELIEF = 0.8
FEWEST_POINTS = 30


class _Bottom(NamedTuple):
    """What lies lowest in a tile. The last three count cells."""

    level: float
    occupied: int
    at_zero: int  # covered by a wide, even sheet of points at zero
    elsewhere: int  # or by one at another small height


def is_normalised(tiles: Sequence[np.ndarray]) -> bool:
    """Land near sea level starts near zero too, but its ground is a sheet at some other height."""
    bottoms = [_bottom(points) for points in tiles if len(points) >= FEWEST_POINTS]
    if not bottoms:
        return False
    levels, occupied, at_zero, elsewhere = np.array(bottoms).T
    if np.quantile(levels, 0.1) < -2 * AT_ZERO or levels.min() > HIGHEST_CUT:
        return False
    if at_zero.sum() > 0.2 * occupied.sum():
        # With its ground, it can as well be estimated, so it has to be at zero throughout.
        return bool((levels < AT_ZERO).all() and elsewhere.sum() < 0.02 * at_zero.sum())
    mostly_low = np.mean(levels <= HIGHEST_CUT) >= 1 / 3
    return bool(mostly_low and elsewhere.sum() < 0.06 * occupied.sum())


def _bottom(points: np.ndarray) -> _Bottom:
    x, y, z = (points[axis] for axis in "xyz")
    level = float(np.quantile(z, 0.005))
    if abs(level) > 2 * HIGHEST_CUT:
        return _Bottom(level, 0, 0, 0)
    size = max(SHEET_METRES, 2 * spacing_of(x, y))
    cells = (x / size).astype(int), (y / size).astype(int)
    lowest = np.full((cells[0].max() + 1, cells[1].max() + 1), np.inf)
    np.minimum.at(lowest, cells, z)
    occupied = np.isfinite(lowest)
    highest = ndimage.maximum_filter(lowest, 3, mode="constant", cval=np.inf)
    sheet = occupied & (highest < ndimage.minimum_filter(lowest, 3) + SHEET_RELIEF)
    sheet = ndimage.maximum_filter(sheet, 3) & (lowest < min(level + 2, HIGHEST_CUT + 1))
    at_zero = np.abs(lowest) < AT_ZERO
    return _Bottom(level, occupied.sum(), (sheet & at_zero).sum(), (sheet & ~at_zero).sum())
