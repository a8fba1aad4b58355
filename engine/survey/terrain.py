"""Terrain for a scene's tiles, from the ground class where there is one, or else estimated."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from numba import njit

from engine.formats.cloud import GROUND, HIGH_NOISE, LOW_NOISE
from engine.progress import Progress
from engine.survey.ground_filter import bare_earth, fill_gaps, without_strays
from engine.survey.scene import Area, Scene, TerrainRef
from engine.survey.store import ArrayWriter, Cell, new_file_name

BLOCK_METRES = 512
CONTEXT_METRES = 64
OBJECT_HEIGHTS = (0.6, 4.0)
LOWEST, HIGHEST, GROUND_SUM, GROUND_COUNT = range(4)


def update_terrain(scene: Scene, changed: Iterable[Cell], progress: Progress) -> dict[Cell, int]:
    """Gives new terrain to the changed tiles and their neighbours, in `scene.terrain`.

    Returns each one's structure: the number of terrain cells roofed at an object's height.
    """
    cells = {near for cell in changed for near in scene.cells_in(scene.core(cell).grown(1))}
    span = math.ceil(BLOCK_METRES / scene.tile_size)
    blocks: dict[Cell, list[Cell]] = {}
    for column, row in sorted(cells):
        blocks.setdefault((column // span, row // span), []).append((column, row))

    file, side = new_file_name(), round(scene.tile_size)
    structure: dict[Cell, int] = {}
    shape = (len(cells), side + 2, side + 2)
    with ArrayWriter(scene.folder.path / file, np.dtype("<f4"), shape) as target:
        for block in blocks.values():
            progress.advance("Estimating terrain", len(structure) / len(cells))
            for cell, raster, roofed in _block_terrain(scene, block, side):
                scene.terrain[cell] = TerrainRef(file, len(structure))
                target.write(len(structure), raster.astype("<f4").tobytes())
                structure[cell] = roofed
    return structure


def _block_terrain(
    scene: Scene, block: list[Cell], side: int
) -> Iterator[tuple[Cell, np.ndarray, int]]:
    first, last = scene.core(np.min(block, 0).tolist()), scene.core(np.max(block, 0).tolist())
    area = Area(first.west, first.south, last.east, last.north).grown(CONTEXT_METRES)
    context = list(scene.cells_in(area))
    origin = np.min(context, axis=0)

    def window(cell: Cell, border: int = 0) -> tuple[slice, slice]:
        i, j = (cell - origin) * side + 1
        return slice(i - border, i + side + border), slice(j - border, j + side + border)

    shape = (np.ptp(context, axis=0) + 1) * side + 2
    summary = np.empty((*shape, 4))
    summary[:] = np.inf, -np.inf, 0, 0
    unclassified = np.zeros(shape, bool)
    for cell in context:
        for run in scene.runs[cell]:
            points = scene.run_points(run)
            _summarise(points, side / scene.tile_size, run.has_ground, summary[window(cell)])
            unclassified[window(cell)] |= not run.has_ground

    terrain = _terrain(summary, unclassified)
    if terrain is None:
        terrain = np.full(shape, float(np.median(scene.tile_points(block[0])["z"])))
    low, high = summary[..., LOWEST] - terrain, summary[..., HIGHEST] - terrain
    roofed = (low > OBJECT_HEIGHTS[0]) & (low <= high) & (high < OBJECT_HEIGHTS[1])
    for cell in block:
        yield cell, terrain[window(cell, border=1)], int(roofed[window(cell)].sum())


def _terrain(summary: np.ndarray, unclassified: np.ndarray) -> np.ndarray | None:
    """None if there is nothing but noise."""
    counts = summary[..., GROUND_COUNT]
    ground = without_strays(summary[..., GROUND_SUM] / np.where(counts, counts, np.nan))
    if not counts.any():
        unclassified = np.ones_like(unclassified)
    if unclassified.any():
        lowest = np.where(np.isfinite(summary[..., LOWEST]), summary[..., LOWEST], np.nan)
        estimate = bare_earth(without_strays(lowest))
        ground = np.where(unclassified & np.isnan(ground), estimate, ground)
    return None if np.isnan(ground).all() else fill_gaps(ground)


@njit(cache=True, nogil=True)
def _summarise(points: np.ndarray, per_metre: float, has_ground: bool, cells: np.ndarray) -> None:
    last = len(cells) - 1
    for point in points:
        if point.classification == LOW_NOISE or point.classification == HIGH_NOISE:
            continue
        i = max(min(int(point.x * per_metre), last), 0)
        j = max(min(int(point.y * per_metre), last), 0)
        cells[i, j, LOWEST] = min(cells[i, j, LOWEST], point.z)
        cells[i, j, HIGHEST] = max(cells[i, j, HIGHEST], point.z)
        if has_ground and point.classification == GROUND:
            cells[i, j, GROUND_SUM] += point.z
            cells[i, j, GROUND_COUNT] += 1
