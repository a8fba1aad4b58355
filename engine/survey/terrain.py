"""Terrain for a scene's tiles, from the ground class where there is one, or else estimated."""

import math
import os
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
from numba import njit
from scipy import ndimage

from engine.cluster import HERE
from engine.formats.clouds.cloud import (
    BRIDGE_DECK,
    GROUND,
    HIGH_NOISE,
    IGNORED_GROUND,
    KEY_POINT,
    LOW_NOISE,
    RAIL,
    ROAD,
    WATER,
)
from engine.journal import Journal, Part, name_for
from engine.progress import Progress
from engine.survey.ground_filter import bare_earth, fill_gaps, without_strays
from engine.survey.heights import DECK_LAYER, GROUND_LAYER
from engine.survey.scene import Scene, TerrainRef
from engine.survey.store import TERRAIN_VERSION, ArrayWriter, Cell
from engine.survey.surface import count_things, surface_file, surface_of

RASTER = np.dtype("<f4")
BLOCK_METRES = 512
CONTEXT_METRES = 64
OTHER_GROUND = (KEY_POINT, WATER, RAIL, ROAD, IGNORED_GROUND)
WIDEST_DECK_GAP = 7  # cells; a lorry hides less
GROUND_THICKNESS = 0.1
LOWEST, HIGHEST, LATER_RETURNS, GROUND_SUM, GROUND_COUNT = range(5)


def update_terrain(scene: Scene, changed: Iterable[Cell], progress: Progress) -> dict[Cell, bytes]:
    """Gives new terrain to the changed tiles and their neighbours, in `scene.terrain`.

    Returns their counts of things.
    """
    cells = {near for cell in changed for near in scene.cells_in(scene.core(cell).grown(1))}
    span = math.ceil(BLOCK_METRES / scene.tile_size)
    blocks: dict[Cell, list[Cell]] = {}
    for column, row in sorted(cells):
        blocks.setdefault((column // span, row // span), []).append((column, row))

    # The scene's files are named after their content.
    clouds = sorted({(run.file, *run[3:]) for runs in scene.runs.values() for run in runs})
    job, side = (TERRAIN_VERSION, scene.id, clouds, blocks), round(scene.tile_size)
    file, things = f"{name_for(job)}.npy", dict[Cell, bytes]()

    def blocks_after(done: int) -> Iterator[Part]:
        return HERE.map(
            lambda block: _block_terrain(scene, block, side),
            islice(blocks.values(), done, None),
            lambda: progress.advance("Estimating terrain", len(things) / len(cells)),
            min(os.cpu_count() or 1, 4),
        )

    parts = Journal(scene.folder.path, job).resume(blocks_after)
    folder, count = scene.folder.path, len(cells)
    with (
        ArrayWriter(folder / file, RASTER, (count, 2, side + 2, side + 2)) as terrain,
        ArrayWriter(folder / surface_file(file), np.dtype("u1"), (count, side, side)) as surface,
    ):
        for block, (rasters, tops, counts) in zip(blocks.values(), parts, strict=True):
            terrain.write(len(things), rasters.data)
            surface.write(len(things), tops.data)
            for cell, own in zip(block, counts, strict=True):
                scene.terrain[cell] = TerrainRef(file, len(things))
                things[cell] = own.tobytes()
    return things


def _block_terrain(scene: Scene, block: list[Cell], side: int) -> Part:
    """For each tile: its terrain, its surface and its counts of things."""
    context = list(scene.cells_in(scene.extent(block).grown(CONTEXT_METRES)))
    origin = np.min(context, axis=0).tolist()

    def window(cell: Cell, border: int = 0) -> tuple[slice, slice]:
        i, j = (cell[0] - origin[0]) * side + 1, (cell[1] - origin[1]) * side + 1
        return slice(i - border, i + side + border), slice(j - border, j + side + border)

    shape = (np.ptp(context, axis=0) + 1) * side + 2
    per_metre, summary, decks = side / scene.tile_size, np.empty((*shape, 5)), np.zeros((*shape, 2))
    summary[:] = np.inf, -np.inf, 0, 0, 0
    (unclassified, normalised), deck_points = np.zeros((2, *shape), bool), 0
    for cell in context:
        at = window(cell)
        for run in scene.runs[cell]:
            points = scene.run_points(run)
            deck_points += _summarise(points, per_metre, run.has_ground, summary[at], decks[at])
            if not run.has_ground:
                (normalised if run.normalised else unclassified)[at] = True

    ground = without_strays(_mean(summary[..., GROUND_SUM:]))
    ground[normalised & np.isnan(ground)] = 0.0
    if np.isnan(ground).all():
        unclassified[:] = True
    if unclassified.any():
        tiles = [(cell, window(cell)) for cell in context]
        estimate = _estimate(scene, tiles, summary[..., LOWEST], per_metre)
        ground = np.where(unclassified & np.isnan(ground), estimate, ground)
    if np.isnan(ground).all():  # there is next to nothing but noise
        run = scene.runs[block[0]][0]._replace(noise_file="")
        ground[:] = np.median(scene.run_points(run)["z"])
    terrain = np.full((2, *shape), np.nan, RASTER)
    terrain[GROUND_LAYER] = upper = fill_gaps(ground)
    if deck_points:
        terrain[DECK_LAYER] = _decks(_mean(decks))
        upper = np.fmax(upper, terrain[DECK_LAYER])

    low, high = summary[..., LOWEST] - upper, summary[..., HIGHEST] - upper
    surface = surface_of(low, high, summary[..., LATER_RETURNS])
    counts = count_things(surface, side)[tuple(np.subtract(block, origin).T)]
    return (
        np.array([terrain[:, *window(cell, border=1)] for cell in block], RASTER),
        np.array([surface[window(cell)] for cell in block]),
        counts.round().clip(max=255).astype(np.uint8),
    )


def _mean(sums_and_counts: np.ndarray) -> np.ndarray:
    counts = sums_and_counts[..., 1]
    return sums_and_counts[..., 0] / np.where(counts, counts, np.nan)


def _estimate(
    scene: Scene,
    tiles: list[tuple[Cell, tuple[slice, slice]]],
    lowest: np.ndarray,
    per_metre: float,
) -> np.ndarray:
    """The ground in the cells where it shows. `tiles` come with their place in the raster."""
    bottom = bare_earth(np.where(np.isfinite(lowest), lowest, np.nan))
    # The lowest point of a cell lies under the ground by the noise, and by the slope.
    ceiling, layer = bottom + _thickness(bottom), np.zeros((*lowest.shape, 2))
    for cell, at in tiles:
        _sum_between(scene.tile_points(cell), per_metre, bottom[at], ceiling[at], layer[at])
    return _mean(layer)


def _thickness(bottom: np.ndarray) -> np.ndarray:
    """How far above each cell's lowest point its other ground points lie."""
    bends = np.abs(np.diff(bottom[:, ::4], 2, axis=0))
    bends = bends[~np.isnan(bends)]
    # For about ten points in a cell, the median bend is as large as the noise's sigma.
    noise = float(np.median(bends)) if len(bends) else 0.0
    east, north = (np.nan_to_num(np.abs(slope)) for slope in np.gradient(bottom))
    return GROUND_THICKNESS + 3 * noise + np.minimum(east + north, 1.5)


def _decks(seen: np.ndarray) -> np.ndarray:
    """With the holes that vehicles leave filled, and a cell wider, as it is interpolated."""
    closed = ndimage.grey_closing(~np.isnan(seen), WIDEST_DECK_GAP)
    return np.where(ndimage.maximum_filter(closed, 3), fill_gaps(seen), np.nan)


@njit(cache=True, nogil=True, inline="always")
def _cell_of(point: np.record, per_metre: float, side: int) -> tuple[int, int]:
    i, j = int(point.x * per_metre), int(point.y * per_metre)
    return max(min(i, side - 1), 0), max(min(j, side - 1), 0)


@njit(cache=True, nogil=True)
def _summarise(
    points: np.ndarray, per_metre: float, has_ground: bool, cells: np.ndarray, decks: np.ndarray
) -> int:
    """Returns how many of the points lie on a deck."""
    on_deck = 0
    for point in points:
        kind = point.classification
        if kind in (LOW_NOISE, HIGH_NOISE):  # in a cloud that has not been screened yet
            continue
        i, j = _cell_of(point, per_metre, len(cells))
        cells[i, j, LOWEST] = min(cells[i, j, LOWEST], point.z)
        cells[i, j, HIGHEST] = max(cells[i, j, HIGHEST], point.z)
        cells[i, j, LATER_RETURNS] += point.return_number > 1
        if (has_ground and kind == GROUND) or kind in OTHER_GROUND:
            cells[i, j, GROUND_SUM] += point.z
            cells[i, j, GROUND_COUNT] += 1
        elif kind == BRIDGE_DECK:
            decks[i, j, 0] += point.z
            decks[i, j, 1] += 1
            on_deck += 1
    return on_deck


@njit(cache=True, nogil=True)
def _sum_between(
    points: np.ndarray, per_metre: float, low: np.ndarray, high: np.ndarray, cells: np.ndarray
) -> None:
    for point in points:
        i, j = _cell_of(point, per_metre, len(cells))
        if low[i, j] <= point.z <= high[i, j]:
            cells[i, j, 0] += point.z
            cells[i, j, 1] += 1
