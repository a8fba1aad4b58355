"""Gives a footprint from a GIS its bottom and its top, from the points.

Nothing says what kind of thing a footprint holds, so the points have to. A roof lets no pulse
through, and its highest part is the top. A low layer that fills the footprint is an object,
whatever hangs over it. What is left is a tree.
"""

import math

import numpy as np
from scipy import ndimage

from engine.formats.clouds.cloud import BUILDING
from engine.geometry.box import Box, reach
from engine.geometry.fitting import CANOPY_GAP, CANOPY_HEIGHT, DEFAULT_HEIGHT, GROUND_CLUTTER
from engine.survey.heights import DECK_THICKNESS
from engine.survey.scene import Area, Patch, Scene

CELL_SPACINGS = 1.6
SMALLEST_CELL = 0.6
WIDEST_MARGIN = 0.4  # a footprint may be a little off, and take in its neighbour's wall
ROOF_BEND = 0.5
ROOF_SLOPE = 1.5
ROOF_SHARE = 0.2  # of the footprint
SMALLEST_ROOF = 4.0  # square metres
LOWEST_ROOF = 2.5
OBJECT_SHARE = 0.4
BUILDING_SHARE = 0.6
HEADROOM = 1.5


def with_heights(scene: Scene, box: Box) -> Box:
    """Fills in z, and dz, where they are NaN: it stands on the ground, as tall as its points."""
    if not math.isnan(box.dz):
        return scene.stand(box) if math.isnan(box.z) else box
    base = float(scene.bases(np.array([box]))[0])
    patch = scene.read(Area.around(box.x, box.y, float(reach(np.array(box))) + 2))
    cell = max(CELL_SPACINGS * patch.spacing(), SMALLEST_CELL)
    margin = min(0.1 * min(box.dx, box.dy), WIDEST_MARGIN)
    patch = patch.under(box._replace(dx=box.dx - 2 * margin, dy=box.dy - 2 * margin))
    if scene.has_deck_at(box.x, box.y):
        patch = patch.where(np.abs(patch.levels() - base) < 2 * DECK_THICKNESS)
    height, points = DEFAULT_HEIGHT, patch.points
    if np.count_nonzero(patch.heights > GROUND_CLUTTER) >= 3:
        xy = box.to_local(np.column_stack([points["x"], points["y"]]) + np.array(patch.area[:2]))
        height = max(_Columns(xy, patch, cell).top() - base, GROUND_CLUTTER)
    return box._replace(z=base + height / 2, dz=height)


class _Columns:
    """A footprint's points, in square cells of a few each."""

    def __init__(self, xy: np.ndarray, patch: Patch, cell: float) -> None:
        self.points, self.heights, self.cell = patch.points, patch.heights, cell
        # With an empty border, so that every cell has neighbours.
        self.cells = tuple(((xy - xy.min(axis=0)) / cell).astype(int).T + 1)
        self.lowest = np.full(np.max(self.cells, axis=1) + 2, np.nan)
        np.fmin.at(self.lowest, self.cells, self.heights)
        self.count = np.count_nonzero(~np.isnan(self.lowest))

    def top(self) -> float:
        z, building = self.points["z"], self.points["classification"] == BUILDING
        if np.count_nonzero(self._cells_of(building)) > BUILDING_SHARE * self.count:
            return float(np.quantile(z[building], 0.995))
        roof = self._roof()
        if roof.sum() >= ROOF_SHARE * self.count and self.lowest[roof].max() > LOWEST_ROOF:
            # A ridge lies next to the roof's even cells, no higher than their slopes take it.
            beside = ndimage.maximum_filter(np.where(roof, self.lowest, -np.inf), 3)
            return float(z[self.heights <= beside[self.cells] + ROOF_SLOPE * self.cell].max())
        if (low := self._low_object()).any():
            return float(np.quantile(z[low], 0.96))
        return float(z[self.heights > GROUND_CLUTTER].max())

    def _roof(self) -> np.ndarray:
        """The raised cells that are even or opaque, in patches of some size."""
        lowest, straight = self.lowest, np.zeros(self.lowest.shape, int)
        for i, j in ((1, 0), (0, 1), (1, 1), (1, -1)):
            sides = np.roll(lowest, (i, j), (0, 1)) + np.roll(lowest, (-i, -j), (0, 1))
            straight += np.abs(sides - 2 * lowest) < ROOF_BEND
        porous = self.heights > lowest[self.cells] + ROOF_SLOPE * self.cell
        porous |= self.points["return_number"] > 1
        opaque = ndimage.binary_opening(~self._cells_of(porous) & (lowest > LOWEST_ROOF))
        patches, _ = ndimage.label((straight >= 3) & (lowest > GROUND_CLUTTER) | opaque)
        areas = np.bincount(patches.ravel()) * self.cell**2
        return (patches > 0) & (areas[patches] >= SMALLEST_ROOF)

    def _low_object(self) -> np.ndarray:
        """The layers of points from the ground up to the first that hangs over another."""
        heights, none = self.heights, np.zeros(len(self.heights), bool)
        raised = np.sort(heights[heights > GROUND_CLUTTER])
        tops = raised[np.diff(raised, append=np.inf) > CANOPY_GAP]
        hanging = heights > self.lowest[self.cells] + 1
        chosen = none
        for top in tops[tops < CANOPY_HEIGHT]:
            layer = (heights > GROUND_CLUTTER) & (heights <= top) & ~chosen
            if self._is_filled_by(chosen) and (layer.sum() < 3 or hanging[layer].mean() > 0.5):
                break
            chosen = chosen | layer
        if not self._is_filled_by(chosen):
            return none
        # Low branches and walls fill a footprint too, but they go on above it.
        gaps = heights - heights[chosen].max()
        above, below = (gaps > 0) & (gaps < HEADROOM), (gaps > -HEADROOM) & chosen
        return chosen if above.sum() < below.sum() / 3 else none

    def _is_filled_by(self, chosen: np.ndarray) -> bool:
        if np.count_nonzero(chosen) < 3:
            return False
        covered = np.count_nonzero(self._cells_of(chosen))
        bare = np.count_nonzero(self.lowest <= GROUND_CLUTTER)
        # Few pulses get through a dense tree, but an object under it stops most of them.
        return bool(covered >= OBJECT_SHARE * self.count or covered >= bare)

    def _cells_of(self, chosen: np.ndarray) -> np.ndarray:
        result = np.zeros(self.lowest.shape, bool)
        result[self.cells[0][chosen], self.cells[1][chosen]] = True
        return result
