"""Recognises a cloud whose z is already the height above the ground."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from engine.survey.scene import spacing_of

AT_ZERO = 0.3
HIGHEST_CUT = 3.5  # tools that remove the ground take everything up to some height with it
HIGHEST_CROWN_BASE = 20.0
GAP_SHARE = 0.15
ROOF_SHARE = 0.35  # of the points, in a cloud that is nearly all gaps
SHEET_CELLS = 5
SHEET_HOLES = 2
SHEET_RELIEF = 1.0
SHEET_THICKNESS = 0.4
SHEET_SHARE = 0.08
FEWEST_POINTS = 30


class _Bottom(NamedTuple):
    """What lies lowest in a tile."""

    level: float
    points: int
    at_zero: int = 0  # points in a wide, even sheet at zero
    elsewhere: int = 0  # and in one at another height
    gaps: float = 0.0  # the share of the tile that is empty


def is_normalised(tiles: Sequence[np.ndarray]) -> bool:
    """Land near sea level starts near zero too, but its ground is a sheet at some other height."""
    bottoms = np.array([_bottom(points) for points in tiles if len(points) >= FEWEST_POINTS])
    if not len(bottoms):
        return False
    levels, low = bottoms[:, 0], bottoms[:, 0] <= HIGHEST_CUT
    if np.quantile(levels, 0.1) < -2 * AT_ZERO or np.median(levels) > HIGHEST_CROWN_BASE:
        return False
    # The bottom of a tile may be a roof, which proves nothing if the others reach lower.
    judged = bottoms[low] if low.mean() >= 1 / 3 else bottoms
    points, at_zero, elsewhere = judged[:, 1:4].sum(axis=0)
    if at_zero > SHEET_SHARE * points:
        # With its ground, it can as well be estimated, so it has to be at zero throughout.
        return bool((levels < 2 * AT_ZERO).all() and elsewhere < 0.05 * at_zero)
    # Where the ground has been removed, much is empty, and low roofs are the only sheets.
    if (gaps := judged[:, 4].mean()) > GAP_SHARE:
        return bool(elsewhere < ROOF_SHARE * gaps * points)
    return bool(low.mean() >= 1 / 3 and elsewhere < SHEET_SHARE / 3 * points)


def _bottom(points: np.ndarray) -> _Bottom:
    x, y, z = points["x"] - points["x"].min(), points["y"] - points["y"].min(), points["z"]
    level = float(np.quantile(z, 0.005))
    size = max(1.0, 2 * spacing_of(x, y))
    cells = (x / size).astype(int), (y / size).astype(int)
    lowest = np.full(np.max(cells, axis=1) + 1, np.inf)
    np.minimum.at(lowest, cells, z)
    # A sheet may have a few holes, and a few cells in which no pulse got down to it.
    floor = ndimage.minimum_filter(lowest, SHEET_CELLS)
    upper = ndimage.rank_filter(lowest, -1 - SHEET_HOLES, SHEET_CELLS, mode="constant", cval=np.inf)
    even = upper < floor + SHEET_RELIEF * size
    # Higher up, a sheet is a roof.
    sheet = ndimage.maximum_filter(even, SHEET_CELLS) & (lowest < level + 2)
    in_sheet = sheet[cells] & (z < lowest[cells] + SHEET_THICKNESS)
    at_zero = np.count_nonzero(in_sheet & (np.abs(lowest[cells]) < AT_ZERO))
    elsewhere = np.count_nonzero(in_sheet) - at_zero
    return _Bottom(level, len(z), int(at_zero), int(elsewhere), float(np.isinf(lowest).mean()))
