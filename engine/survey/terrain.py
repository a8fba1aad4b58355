"""Terrain for a scene's tiles, from the ground class where there is one, or else estimated."""

import math
import os
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from numba import njit

from engine.cluster import HERE
from engine.formats.clouds.cloud import GROUND, HIGH_NOISE, LOW_NOISE
from engine.journal import Journal, Part, name_for
from engine.progress import Progress
from engine.survey.ground_filter import bare_earth, fill_gaps, without_strays
from engine.survey.scene import Scene, TerrainRef
from engine.survey.store import ArrayWriter, Cell

RASTER = np.dtype("<f4")
BLOCK_METRES = 512
CONTEXT_METRES = 64
OBJECT_HEIGHTS = (0.6, 4.0)
ROUGHEST_ROOF = 0.3
LOWEST, HIGHEST, GROUND_SUM, GROUND_COUNT, LATER_RETURNS = range(5)


class Structure(NamedTuple):
    """The ground in a tile that is covered by something smooth and solid, at an object's height."""

    area: int
    height: float


def update_terrain(
    scene: Scene, changed: Iterable[Cell], progress: Progress
) -> dict[Cell, Structure]:
    """Gives new terrain to the changed tiles and their neighbours, in `scene.terrain`."""
    cells = {near for cell in changed for near in scene.cells_in(scene.core(cell).grown(1))}
    span = math.ceil(BLOCK_METRES / scene.tile_size)
    blocks: dict[Cell, list[Cell]] = {}
    for column, row in sorted(cells):
        blocks.setdefault((column // span, row // span), []).append((column, row))

    # The scene's clouds are named after their content.
    clouds = sorted({run.file for runs in scene.runs.values() for run in runs})
    job, side = (scene.id, clouds, blocks), round(scene.tile_size)
    file, structure = f"{name_for(job)}.npy", dict[Cell, Structure]()

    def blocks_after(done: int) -> Iterator[Part]:
        return HERE.map(
            lambda block: _block_terrain(scene, block, side),
            islice(blocks.values(), done, None),
            lambda: progress.advance("Estimating terrain", len(structure) / len(cells)),
            min(os.cpu_count() or 1, 4),
        )

    parts = Journal(scene.folder.path, job).resume(blocks_after)
    shape = (len(cells), side + 2, side + 2)
    with ArrayWriter(scene.folder.path / file, RASTER, shape) as target:
        for block, (rasters, areas, heights) in zip(blocks.values(), parts, strict=True):
            target.write(len(structure), rasters.data)
            for cell, area, height in zip(block, areas.tolist(), heights.tolist(), strict=True):
                scene.terrain[cell] = TerrainRef(file, len(structure))
                structure[cell] = Structure(area, height)
    return structure


def _block_terrain(scene: Scene, block: list[Cell], side: int) -> Part:
    """For each tile: its raster, and the two fields of its `Structure`."""
    context = list(scene.cells_in(scene.extent(block).grown(CONTEXT_METRES)))
    origin = np.min(context, axis=0).tolist()

    def window(cell: Cell, border: int = 0) -> tuple[slice, slice]:
        i, j = (cell[0] - origin[0]) * side + 1, (cell[1] - origin[1]) * side + 1
        return slice(i - border, i + side + border), slice(j - border, j + side + border)

    shape = (np.ptp(context, axis=0) + 1) * side + 2
    summary = np.empty((*shape, 5))
    summary[:] = np.inf, -np.inf, 0, 0, 0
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
    roofed &= (high - low < ROUGHEST_ROOF) & (summary[..., LATER_RETURNS] == 0)
    tops = [high[window(cell)][roofed[window(cell)]] for cell in block]
    areas = np.array([len(heights) for heights in tops])
    rasters = np.array([terrain[window(cell, border=1)] for cell in block], RASTER)
    return rasters, areas, np.array([heights.sum() for heights in tops]) / areas.clip(min=1)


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
        cells[i, j, LATER_RETURNS] += point.return_number > 1
        if has_ground and point.classification == GROUND:
            cells[i, j, GROUND_SUM] += point.z
            cells[i, j, GROUND_COUNT] += 1
