"""Neighbouring tiles go through the network together, so that they share their margins."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from engine.survey.scene import Area, Scene
from engine.survey.store import Cell

BLOCK_CELLS = 384  # of the network's grid: small enough to stay in the CPU's cache
RIM = 2.0  # metres beyond a tile in which an object may still be another pass's match
CONTEXT_CELLS = 32  # how far the network looks to either side, in effect
MARGIN_CELLS = CONTEXT_CELLS + 16  # with room for the terrain under boxes at the edge

Place = tuple[int, Cell]  # a scene's id, and a cell of its grid


class Block(NamedTuple):
    """All that a worker needs: the scene holds only the tiles in and around the block."""

    scene: Scene
    cells: list[Cell]

    def areas(self, cell_size: float) -> Iterator[Area]:
        """They cover the tiles and their rims. With small objects, even one tile is cut up."""
        whole = self.scene.extent(self.cells).grown(RIM)
        low, high = np.array(whole[:2]), np.array(whole[2:])
        cuts = np.ceil((high - low) / (1.6 * BLOCK_CELLS * cell_size)).astype(int)
        xs, ys = (np.linspace(low[axis], high[axis], cuts[axis] + 1).tolist() for axis in (0, 1))
        for i, j in np.ndindex(*cuts):
            yield Area(xs[i], ys[j], xs[i + 1], ys[j + 1])


class Blocks:
    """The places grouped into blocks, in the order of each block's first place."""

    def __init__(
        self, scenes: Mapping[int, Scene], places: Iterable[Place], cell_sizes: Sequence[float]
    ) -> None:
        """The model has a network for each of the `cell_sizes`."""
        self._scenes, self._margin = scenes, MARGIN_CELLS * max(cell_sizes) + RIM
        # A coarse network looks far around each block, so its blocks must not be tiny.
        cell_size = max(min(cell_sizes), max(cell_sizes) / 8)
        tile_size = next(iter(scenes.values())).tile_size
        span = max(round(BLOCK_CELLS * cell_size / tile_size), 1)
        self._side, self._groups = span * tile_size, dict[tuple[int, int, int], list[Cell]]()
        for key, (column, row) in places:
            self._groups.setdefault((key, column // span, row // span), []).append((column, row))

    def __len__(self) -> int:
        return len(self._groups)

    def __iter__(self) -> Iterator[Block]:
        for (key, _, _), cells in self._groups.items():
            scene = self._scenes[key]
            yield Block(scene.cropped(scene.extent(cells).grown(self._margin)), cells)

    def sweep(self) -> list["Front"]:
        """Puts the blocks in columns from the south-west, and says where each leaves the sweep."""
        self._groups = dict(sorted(self._groups.items()))
        return [Front(*key, self._side) for key in self._groups]


class Front(NamedTuple):
    """The latest block of a sweep."""

    scene: int
    column: int
    row: int
    side: float

    def has_passed(self, scenes: np.ndarray, corners: np.ndarray) -> np.ndarray:
        """Whether no later block sees anything to the south-west of each corner."""
        columns, rows = np.floor((corners + RIM) / self.side).T
        behind = (columns < self.column) | (columns == self.column) & (rows <= self.row)
        return behind | (scenes < self.scene)
