"""Recognises a cloud whose z is already the height above the ground.

Land near sea level starts near zero too. But its ground is a sheet: a wide, even surface at the
bottom of the cloud. A normalised cloud has a sheet at zero, or, without its ground, none.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from engine.survey.scene import spacing_of

AT_ZERO = 0.3
HIGHEST_CUT = 3.5  # tools that remove the ground take everything up to some height with it
HIGHEST_CROWN_BASE = 20.0
BOTTOM_DEPTH = 1.0
SHEET_CELLS = 5
SHEET_HOLES = 2
SHEET_RELIEF = 1.0
SHEET_THICKNESS = 0.4
SHEET_SHARE = 0.08  # of the points
GAP_SHARE = 0.15
SLOPE_SHARE = 0.55
ROOF_SHARE = 0.35  # of the points, in a cloud that is nearly all gaps
SCATTERED_SHARE = 0.2  # of its tiles' area, which a cloud of separate objects covers at most
FEWEST_POINTS = 30
SMALLEST_SURVEY = 50.0  # square metres; the scan of a table top also lies near zero


class _Bottoms(NamedTuple):
    """What lies lowest in each tile."""

    level: np.ndarray
    points: np.ndarray
    at_zero: np.ndarray  # points in a sheet at zero
    elsewhere: np.ndarray  # and in one at another height
    area: np.ndarray  # of the points' bounds
    gaps: np.ndarray  # the part of it that is empty
    even: np.ndarray  # and the part that is even, at any slope


def is_normalised(tiles: Sequence[np.ndarray], tile_size: float) -> bool:
    rows = [_bottom(points) for points in tiles if len(points) >= FEWEST_POINTS]
    if not rows:
        return False
    level, points, at_zero, elsewhere, area, gaps, even = _Bottoms(*np.array(rows).T)
    if area.sum() < SMALLEST_SURVEY:
        return False
    if np.quantile(level, 0.1) < -2 * AT_ZERO or np.median(level) > HIGHEST_CROWN_BASE:
        return False
    # The bottom of a tile may be a roof, which proves nothing if the others reach lower.
    low, lowest = level <= HIGHEST_CUT, level < level.min() + BOTTOM_DEPTH
    judged = low if low.mean() >= 1 / 3 else np.ones_like(low)
    scattered = (area - gaps).mean() < SCATTERED_SHARE * tile_size**2
    if scattered and (lowest <= low).all() and points[lowest].sum() > points.sum() / 5:
        judged = lowest
    total, empty = points[judged].sum(), (gaps / area)[judged].mean()
    if at_zero.sum() > SHEET_SHARE * total:
        # With its ground, it can as well be estimated, so it has to be at zero throughout.
        return bool((level < 2 * AT_ZERO).all() and elsewhere.sum() < 0.05 * at_zero.sum())
    if even[judged].sum() > SLOPE_SHARE * area[judged].sum():
        return False  # a hillside
    # Where the ground has been removed, much is empty, and low roofs are the only sheets.
    if empty > GAP_SHARE:
        return bool(elsewhere[judged].sum() < ROOF_SHARE * empty * total)
    return bool(low.mean() >= 1 / 3 and elsewhere[judged].sum() < SHEET_SHARE / 3 * total)


def _bottom(points: np.ndarray) -> tuple[float, ...]:
    """A row of `_Bottoms`."""
    x, y, z = points["x"] - points["x"].min(), points["y"] - points["y"].min(), points["z"]
    level, size = float(np.quantile(z, 0.005)), max(1.0, 2 * spacing_of(x, y))
    cells = (x / size).astype(int), (y / size).astype(int)
    lowest = np.full(np.max(cells, axis=1) + 1, np.inf)
    np.minimum.at(lowest, cells, z)
    # A sheet may have a few cells in which no pulse got down to it. Higher up, it is a roof.
    upper = ndimage.rank_filter(lowest, -1 - SHEET_HOLES, SHEET_CELLS, mode="constant", cval=np.inf)
    flat = upper < ndimage.minimum_filter(lowest, SHEET_CELLS) + SHEET_RELIEF * size
    sheet = ndimage.maximum_filter(flat, SHEET_CELLS) & (lowest < level + 2 * BOTTOM_DEPTH)
    in_sheet = sheet[cells] & (z < lowest[cells] + SHEET_THICKNESS)
    at_zero = int(np.count_nonzero(in_sheet & (np.abs(lowest[cells]) < AT_ZERO)))

    empty = np.isinf(lowest)
    bends = [np.abs(np.diff(np.where(empty, np.nan, lowest), 2, axis)) for axis in (0, 1)]
    even = np.count_nonzero(np.maximum(bends[0][:, 1:-1], bends[1][1:-1]) < SHEET_RELIEF)
    areas = [float(cells * size**2) for cells in (lowest.size, empty.sum(), even)]
    return level, len(z), at_zero, int(in_sheet.sum()) - at_zero, *areas
