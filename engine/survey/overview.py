"""A whole scene on one small map."""

import math
from collections.abc import Sequence

import numpy as np

from engine.survey.heights import GROUND_LAYER
from engine.survey.scene import Scene
from engine.survey.store import Cell

MAX_PIXELS = 1600
WIDEST_GAP = 4  # in tiles; plots that lie kilometres apart would otherwise be specks


class Overview:
    """The map's unit is a square: one tile, or several in a scene too wide for that."""

    def __init__(self, scene: Scene) -> None:
        self.scene, self.cells = scene, list(scene.terrain)
        axes = np.array(self.cells).T
        closed = np.column_stack([_closed_up(axis) for axis in axes])
        self.closes_gaps = bool((closed.max(axis=0) < np.ptp(axes, axis=1)).any())
        self.squares = closed // math.ceil((closed.max() + 1) / MAX_PIXELS)
        self.shape = tuple((self.squares.max(axis=0) + 1).tolist())
        self._rows = {cell: row for row, cell in enumerate(self.cells)}

    def squares_of(self, cells: Sequence[Cell]) -> np.ndarray:
        return self.squares[[self._rows[cell] for cell in cells]]

    def cell_at(self, x: float, y: float) -> Cell | None:
        hits = np.flatnonzero((self.squares == np.floor([x, y])).all(axis=1))
        return self.cells[hits[0]] if len(hits) else None

    def relief(self) -> np.ndarray:
        """The terrain lit from the north-west, from 0 to 1 and indexed [x, y]. NaN where none."""
        side = round(self.scene.tile_size)
        detail = min(max(MAX_PIXELS // max(self.shape), 1), side)
        at = 1 + ((np.arange(detail) + 0.5) * side / detail).astype(int)
        image = np.full((self.shape[0], self.shape[1], detail, detail), np.nan, np.float32)
        files, rows = map(np.array, zip(*self.scene.terrain.values(), strict=True))
        for file in np.unique(files).tolist():
            rasters, here = self.scene.folder.array(file), files == file
            ground = rasters[:, GROUND_LAYER] if rasters.ndim == 4 else rasters
            tile, x, y = rows[here, None, None], at[:, None], at
            east = ground[tile, x + 1, y] - ground[tile, x - 1, y]
            north = ground[tile, x, y + 1] - ground[tile, x, y - 1]
            image[tuple(self.squares[here].T)] = 0.5 + 0.5 * np.tanh(2 * (east - north))
        return image.transpose(0, 2, 1, 3).reshape(np.multiply(self.shape, detail))


def _closed_up(positions: np.ndarray) -> np.ndarray:
    distinct, which = np.unique(positions, return_inverse=True)
    return np.cumsum(np.diff(distinct, prepend=distinct[0]).clip(max=WIDEST_GAP))[which]
