"""A scene: points that share one coordinate frame, on a grid of tiles, with their terrain."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numba import njit

from engine.geometry.box import Box
from engine.survey.coordinates import CoordinateSystem
from engine.survey.store import ArrayFolder, Cell, Run, join, take


class Area(NamedTuple):
    west: float
    south: float
    east: float
    north: float

    @staticmethod
    def around(x: float, y: float, radius: float) -> "Area":
        return Area(x - radius, y - radius, x + radius, y + radius)

    def grown(self, margin: float) -> "Area":
        return Area(
            self.west - margin, self.south - margin, self.east + margin, self.north + margin
        )

    def distance(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """How far outside each position is, along x or y; negative inside."""
        return np.max([self.west - x, self.south - y, x - self.east, y - self.north], axis=0)

    def holds(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return (x >= self.west) & (x < self.east) & (y >= self.south) & (y < self.north)


def cells_of(xy: np.ndarray, tile_size: float) -> list[Cell]:
    """The cell that holds each row's x and y."""
    columns, rows = np.floor(xy[:, :2] / tile_size).astype(np.int64).T.tolist()
    return list(zip(columns, rows, strict=True))


class TerrainRef(NamedTuple):
    """Where a tile's terrain is: a raster of its core and one cell around, indexed [x, y]."""

    file: str
    row: int


@dataclass(frozen=True)
class Patch:
    """The points of an area. Their x and y count from its south-west corner."""

    area: Area
    points: np.ndarray
    heights: np.ndarray  # above ground

    def spacing(self) -> float:
        """The usual distance between points seen from above, where there are any."""
        squares = (self.points["x"] / 2).astype(np.intp) * 256 + (self.points["y"] / 2).astype(
            np.intp
        )
        counts = np.bincount(squares)
        return 2 / math.sqrt(np.median(counts[counts > 0])) if len(counts) else 1.0

    def heights_under(self, box: Box) -> np.ndarray:
        local = box._replace(x=box.x - self.area.west, y=box.y - self.area.south)
        x, y, radius = self.points["x"], self.points["y"], math.hypot(box.dx, box.dy) / 2
        near = np.flatnonzero(Area.around(local.x, local.y, radius).holds(x, y))
        return self.heights[near[local.covers(np.column_stack([x[near], y[near]]))]]


@dataclass
class Scene:
    id: int
    name: str
    system: CoordinateSystem
    shared: bool  # whether later clouds in the same system join it
    tile_size: float
    folder: ArrayFolder
    runs: dict[Cell, list[Run]] = field(default_factory=dict)
    terrain: dict[Cell, TerrainRef] = field(default_factory=dict)

    def cells_of(self, xy: np.ndarray) -> list[Cell]:
        return cells_of(xy, self.tile_size)

    def core(self, cell: Cell) -> Area:
        west, south = cell[0] * self.tile_size, cell[1] * self.tile_size
        return Area(west, south, west + self.tile_size, south + self.tile_size)

    def cells_in(self, area: Area) -> Iterator[Cell]:
        """The cells that touch the area and hold points."""
        size = self.tile_size
        for column in range(math.floor(area.west / size), math.ceil(area.east / size)):
            for row in range(math.floor(area.south / size), math.ceil(area.north / size)):
                if (column, row) in self.runs:
                    yield column, row

    def run_points(self, run: Run) -> np.ndarray:
        return self.folder.array(run.file)[run.start : run.start + run.length]

    def tile_points(self, cell: Cell) -> np.ndarray:
        parts = [self.run_points(run) for run in self.runs[cell]]
        return parts[0] if len(parts) == 1 else join(parts)

    def tile_heights(self, cell: Cell, corner: tuple[float, float] = (0.0, 0.0)) -> np.ndarray:
        """Shape (n, 3), float32: x and y with the core's corner at `corner`, and height."""
        points = self.tile_points(cell)
        x, y = points["x"] + np.float32(corner[0]), points["y"] + np.float32(corner[1])
        return np.column_stack([x, y, self._heights(cell, points)])

    def read(self, area: Area) -> Patch:
        parts, heights = [], [np.zeros(0, np.float32)]
        for cell in self.cells_in(area):
            points, core = self.tile_points(cell), self.core(cell)
            east, north = core.west - area.west, core.south - area.south
            local = Area(-east, -north, area.east - core.west, area.north - core.south)
            points = take(points, local.holds(points["x"], points["y"]))
            heights.append(self._heights(cell, points))
            points["x"] += east
            points["y"] += north
            parts.append(points)
        return Patch(area, join(parts), np.concatenate(heights))

    def ground(self, xy: np.ndarray) -> np.ndarray:
        """The terrain's height at each row's x and y; off the survey, that of its nearest edge."""
        result = np.zeros(len(xy))
        members: dict[Cell, list[int]] = {}
        for index, cell in enumerate(self.cells_of(xy)):
            members.setdefault(cell, []).append(index)
        for cell, indices in members.items():
            nearest = cell if cell in self.terrain else self._nearest_cell(xy[indices[0]])
            core = self.core(nearest)
            x, y = (xy[indices, :2] - (core.west, core.south)).T.astype(np.float32, order="C")
            result[indices] = self._terrain_at(nearest, x, y)
        return result

    def stand(self, box: Box, clearance: float = 0.0) -> Box:
        """The box with its bottom `clearance` above the terrain under its centre."""
        return box._replace(z=float(self.ground(np.array([box]))[0]) + clearance + box.dz / 2)

    def _nearest_cell(self, xy: np.ndarray) -> Cell:
        around = Area.around(xy[0], xy[1], 2 * self.tile_size)
        centre = (xy[:2] / self.tile_size - 0.5).tolist()
        return min(list(self.cells_in(around)) or self.terrain, key=lambda c: math.dist(c, centre))

    def _heights(self, cell: Cell, points: np.ndarray) -> np.ndarray:
        return points["z"] - self._terrain_at(cell, points["x"].copy(), points["y"].copy())

    def _terrain_at(self, cell: Cell, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        file, row = self.terrain[cell]
        raster = self.folder.array(file)[row]
        return _bilinear(raster, (len(raster) - 2) / self.tile_size, x, y)


@njit(cache=True, nogil=True)
def _bilinear(raster: np.ndarray, per_metre: float, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    result = np.empty(len(x), np.float32)
    last = len(raster) - 1.001
    for k in range(len(x)):
        u = min(last, max(0.0, x[k] * per_metre + 0.5))
        v = min(last, max(0.0, y[k] * per_metre + 0.5))
        i, j = int(u), int(v)
        west = raster[i, j] + (v - j) * (raster[i, j + 1] - raster[i, j])
        east = raster[i + 1, j] + (v - j) * (raster[i + 1, j + 1] - raster[i + 1, j])
        result[k] = west + (u - i) * (east - west)
    return result
