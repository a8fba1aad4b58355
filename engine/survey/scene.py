"""A scene: points that share one coordinate frame, on a grid of tiles, with their terrain."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from engine.errors import LabelerError
from engine.geometry.box import Box, as_array, reach
from engine.survey.appearance import appearance_of
from engine.survey.coordinates import CoordinateSystem
from engine.survey.heights import DECK_THICKNESS, above_ground, levels_under
from engine.survey.store import ArrayFolder, Cell, Run, join, take
from engine.survey.surface import surface_file

RAISED = 0.3  # metres above a surface at which a point is no longer part of it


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

    def contains(self, x: float, y: float) -> bool:
        return self.west <= x < self.east and self.south <= y < self.north

    def holds(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return (x >= self.west) & (x < self.east) & (y >= self.south) & (y < self.north)


def cells_of(xy: np.ndarray, tile_size: float) -> list[Cell]:
    """The cell that holds each row's x and y."""
    columns, rows = np.floor(xy[:, :2] / tile_size).astype(np.int64).T.tolist()
    return list(zip(columns, rows, strict=True))


def _by_cell(xy: np.ndarray, tile_size: float) -> Iterator[tuple[Cell, np.ndarray]]:
    cells = np.floor(xy[:, :2] / tile_size).astype(np.int64)
    order = np.argsort(cells[:, 0] * 2**30 + cells[:, 1], kind="stable")
    changes = np.flatnonzero(np.diff(cells[order], axis=0).any(axis=1)) + 1
    for rows in np.split(order, changes) if len(order) else ():
        yield (int(cells[rows[0], 0]), int(cells[rows[0], 1])), rows


def spacing_of(x: np.ndarray, y: np.ndarray) -> float:
    """The usual distance between points seen from above, where there are any. None is below 0."""
    counts = np.bincount((x / 2).astype(np.intp) * 1024 + (y / 2).astype(np.intp))
    return 2 / math.sqrt(np.median(counts[counts > 0])) if len(counts) else 1.0


class TerrainRef(NamedTuple):
    """Where a tile's terrain is. `engine.survey.heights` gives its form."""

    file: str
    row: int


@dataclass(frozen=True)
class Patch:
    """The points of an area. Their x and y count from its south-west corner."""

    area: Area
    points: np.ndarray
    heights: np.ndarray  # above ground

    def spacing(self) -> float:
        return spacing_of(self.points["x"], self.points["y"])

    def under(self, box: Box) -> "Patch":
        """The points in the box's footprint."""
        local = box._replace(x=box.x - self.area.west, y=box.y - self.area.south)
        x, y, radius = self.points["x"], self.points["y"], math.hypot(box.dx, box.dy) / 2
        near = np.flatnonzero(Area.around(local.x, local.y, radius).holds(x, y))
        return self.where(near[local.covers(np.column_stack([x[near], y[near]]))])

    def heights_under(self, box: Box) -> np.ndarray:
        return self.under(box).heights

    def where(self, chosen: np.ndarray) -> "Patch":
        return Patch(self.area, take(self.points, chosen), self.heights[chosen])

    def levels(self) -> np.ndarray:
        """The height of the surface beneath each point."""
        return self.points["z"] - self.heights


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

    def extent(self, cells: Iterable[Cell]) -> Area:
        columns, rows = zip(*cells, strict=True)
        first, last = self.core((min(columns), min(rows))), self.core((max(columns), max(rows)))
        return Area(first.west, first.south, last.east, last.north)

    def cropped(self, area: Area) -> "Scene":
        """A scene of only the tiles that touch the area."""
        cells = list(self.cells_in(area))
        return replace(
            self, runs={c: self.runs[c] for c in cells}, terrain={c: self.terrain[c] for c in cells}
        )

    def cells_in(self, area: Area) -> Iterator[Cell]:
        """The cells that touch the area and hold points."""
        size = self.tile_size
        for column in range(math.floor(area.west / size), math.ceil(area.east / size)):
            for row in range(math.floor(area.south / size), math.ceil(area.north / size)):
                if (column, row) in self.runs:
                    yield column, row

    def run_points(self, run: Run, chosen: slice = slice(None)) -> np.ndarray:
        """Every reader comes through here, and so gets no noise."""
        rows = slice(run.start, run.start + run.length)
        points = self.folder.array(run.file)[rows][chosen]
        if run.noise_file and (noise := self.folder.array(run.noise_file)[rows][chosen]).any():
            return take(points, ~noise)
        return points

    def tile_points(self, cell: Cell, chosen: slice = slice(None)) -> np.ndarray:
        parts = [self.run_points(run, chosen) for run in self.runs[cell]]
        return parts[0] if len(parts) == 1 else join(parts)

    def heights_from(
        self, origin: np.ndarray, area: Area, cues: Sequence[int] = (), density: float = math.inf
    ) -> np.ndarray:
        """A float32 row for each point in the area: x and y from `origin`, height, and the cues.

        A tile with several times `density` points to the square metre is thinned.
        """
        parts = []
        for cell in self.cells_in(area):
            runs = self.runs[cell]
            step = max(int(sum(run.length for run in runs) / self.tile_size**2 / density), 1)
            parts += [(cell, self.run_points(run, slice(None, None, step))) for run in runs]
        result = np.empty((sum(len(points) for _, points in parts), 3 + len(cues)), np.float32)
        bounds, count = np.subtract(area, np.tile(origin, 2)), 0
        for cell, points in parts:
            more, shift = appearance_of(points, cues), self.core(cell)[:2] - origin
            count += above_ground(points, more, *self._raster(cell), shift, bounds, result[count:])
        return result[:count]

    def estimate_points(self, area: Area) -> int:
        total = 0.0
        for cell in self.cells_in(area):
            core = self.core(cell)
            shared = np.minimum(core[2:], area[2:]) - np.maximum(core[:2], area[:2])
            total += shared.prod() / self.tile_size**2 * sum(run.length for run in self.runs[cell])
        return int(total)

    def read(self, area: Area, chosen: slice = slice(None)) -> Patch:
        parts, heights = [], [np.zeros(0, np.float32)]
        for cell in self.cells_in(area):
            points, core = self.tile_points(cell, chosen), self.core(cell)
            east, north = core.west - area.west, core.south - area.south
            local = Area(-east, -north, area.east - core.west, area.north - core.south)
            points = take(points, local.holds(points["x"], points["y"]))
            heights.append(self._heights(cell, points))
            points["x"] += east
            points["y"] += north
            parts.append(points)
        return Patch(area, join(parts), np.concatenate(heights))

    def ground(self, places: np.ndarray) -> np.ndarray:
        """The height of the surface beneath each row's x, y and z; with no z, of the upper one.

        Off the survey, that of its nearest edge.
        """
        result = np.zeros(len(places))
        heights = places[:, 2] if places.shape[1] > 2 else np.full(len(places), np.inf)
        for cell, indices in _by_cell(places, self.tile_size):
            nearest = cell if cell in self.terrain else self.nearest_cell(places[indices[0]])
            x, y = (places[indices, :2] - self.core(nearest)[:2]).T.astype(np.float32, order="C")
            z = heights[indices].astype(np.float32)
            result[indices] = levels_under(*self._raster(nearest), x, y, z)
        return result

    def surface(self, area: Area) -> np.ndarray:
        """Its bytes for each square metre from the area's corner, indexed [x, y]."""
        shape = [math.ceil(side) for side in np.subtract(area[2:], area[:2])]
        xy = np.indices(shape).reshape(2, -1).T + np.add(area[:2], 0.5)
        result = np.zeros(len(xy), np.uint8)
        for cell, rows in _by_cell(xy, self.tile_size):
            if cell in self.terrain:
                file, row = self.terrain[cell]
                with suppress(LabelerError):  # an earlier format has none until it is upgraded
                    top = self.folder.array(surface_file(file))[row]
                    at = ((xy[rows] - self.core(cell)[:2]) * len(top) / self.tile_size).astype(int)
                    result[rows] = top[tuple(at.clip(0, len(top) - 1).T)]
        return result.reshape(shape)

    def has_deck_at(self, x: float, y: float) -> bool:
        upper, lower = self.ground(np.array([(x, y, math.inf), (x, y, -math.inf)]))
        return bool(upper > lower)

    def bases(self, boxes: np.ndarray) -> np.ndarray:
        """What each box stands on, whatever its z. At a bridge, the points in it decide."""
        upper = self.ground(boxes[:, :2])
        lower = self.ground(np.column_stack([boxes[:, :2], upper - 2 * DECK_THICKNESS]))
        for index in np.flatnonzero(lower < upper):
            box, middle = Box(*boxes[index].tolist()), (upper[index] + lower[index]) / 2
            patch = self.read(Area.around(box.x, box.y, float(reach(boxes[index])))).under(box)
            levels = patch.levels()[(patch.heights > RAISED) & ~(patch.heights > 1.2 * box.dz)]
            if np.count_nonzero(levels < middle) > 2 * np.count_nonzero(levels > middle):
                upper[index] = lower[index]
        return upper

    def stand(self, box: Box, clearance: float = 0.0) -> Box:
        """The box with its bottom `clearance` above the terrain under its centre."""
        return box._replace(z=float(self.bases(as_array([box]))[0]) + clearance + box.dz / 2)

    def clearance(self, box: Box) -> float:
        """How far the box's bottom is above the surface beneath it."""
        return box.bottom - float(self.ground(np.array([box]))[0])

    def slid(self, before: Box, after: Box) -> Box:
        """`after`, as high above the ground as `before` was, and on the same side of a deck."""
        places = [before[:3], (*before[:2], -math.inf), (*after[:2], before.z)]
        was, lowest, level = self.ground(np.array(places)).tolist()
        if was > lowest:  # a deck may climb above where the box was
            level = float(self.ground(np.array([after[:2]]))[0])
        return after._replace(z=level + before.bottom - was + after.dz / 2)

    def nearest_cell(self, xy: np.ndarray) -> Cell:
        """The tile that holds the position, or off the survey the nearest one."""
        if (cell := self.cells_of(xy[None])[0]) in self.terrain:
            return cell
        around = Area.around(xy[0], xy[1], 2 * self.tile_size)
        centre = (xy[:2] / self.tile_size - 0.5).tolist()
        return min(list(self.cells_in(around)) or self.terrain, key=lambda c: math.dist(c, centre))

    def _heights(self, cell: Cell, points: np.ndarray) -> np.ndarray:
        x, y, z = (points[axis].copy() for axis in "xyz")
        return z - levels_under(*self._raster(cell), x, y, z)

    def _raster(self, cell: Cell) -> tuple[np.ndarray, float]:
        """The tile's terrain, and its cells to a metre."""
        file, row = self.terrain[cell]
        raster = self.folder.array(file)[row]
        if raster.ndim == 2:  # without decks
            raster = raster[None]
        return raster, (raster.shape[1] - 2) / self.tile_size
