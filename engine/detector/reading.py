"""The points that a network reads, with heights from whatever its objects stand on."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from engine.detector.examples import Examples
from engine.detector.spec import Spec
from engine.survey.scene import Area, Scene

MOST_PER_PILLAR = 24  # more points than this only cost time
CELLS_IN_SPAN = 5
LOWEST_ROOF = 1.5


class Roofs(NamedTuple):
    """The height of the roofs and decks above the terrain, and 0 elsewhere."""

    levels: np.ndarray
    corner: np.ndarray
    pitch: float

    def at(self, xy: np.ndarray) -> np.ndarray:
        cells = ((xy[:, :2] - self.corner) / self.pitch).astype(int)
        return self.levels[tuple(cells.clip(0, np.subtract(self.levels.shape, 1)).T)]


class Reading(NamedTuple):
    """A point has x and y from the origin, its height, its cues, and whether it is on a roof."""

    points: np.ndarray
    roofs: Roofs | None


def point_columns(spec: Spec) -> int:
    return 3 + len(spec.cues) + bool(spec.roof_span)


def read_points(scene: Scene, origin: np.ndarray, area: Area, spec: Spec) -> Reading:
    span, density = spec.roof_span, MOST_PER_PILLAR / spec.cell**2
    points = scene.heights_from(origin, around := area.grown(span), spec.cues, density)
    if not span:
        return Reading(points, None)
    # The raster lies on the map's own grid, so that every reading of a place agrees.
    pitch = span / CELLS_IN_SPAN
    corner = np.floor(np.divide(around[:2], pitch)) * pitch
    shape = [math.ceil(side / pitch) + 1 for side in around[2:] - corner]
    roofs = _roofs_of(points, corner - origin, shape, pitch)
    points = points[area.holds(points[:, 0] + origin[0], points[:, 1] + origin[1])]
    levels = roofs.at(points)
    points[:, 2] -= levels
    return Reading(np.column_stack([points, np.minimum(levels / LOWEST_ROOF, 1)]), roofs)


def box_as_read(examples: Examples, index: int, spec: Spec) -> np.ndarray:
    """That box, with its z counted as the points' heights are."""
    box, scene = examples.boxes[index].copy(), examples.scenes[examples.box_scenes[index]]
    if spec.roof_span and (
        roofs := read_points(scene, box[:2], Area.around(box[0], box[1], 0), spec).roofs
    ):
        box[2] -= roofs.at(np.zeros((1, 2)))[0]
    return box


def _roofs_of(points: np.ndarray, corner: np.ndarray, shape: list[int], pitch: float) -> Roofs:
    """An opening of the lowest points keeps what is wide and opaque, and drops what is on it."""
    lowest = np.full(shape, np.inf, np.float32)
    cells = ((points[:, :2] - corner) / pitch).astype(int).clip(0, np.subtract(shape, 1))
    np.minimum.at(lowest, tuple(cells.T), points[:, 2])
    eroded = ndimage.minimum_filter(lowest, CELLS_IN_SPAN, mode="nearest")
    levels = ndimage.maximum_filter(np.nan_to_num(eroded, posinf=0), CELLS_IN_SPAN, mode="nearest")
    return Roofs(levels * (levels > LOWEST_ROOF), corner, pitch)
