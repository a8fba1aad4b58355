"""Sorts a cloud of any size into one file of the point store."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numba import njit

from engine.cluster import read_ahead
from engine.errors import LabelerError
from engine.formats.clouds.cloud import ATTRIBUTES, CHUNK_POINTS, Chunk, Cloud
from engine.geometry.box import MAX_COORDINATE
from engine.journal import Journal, Part, name_for
from engine.survey.scene import Scene
from engine.survey.screening import Screening, screen_cloud
from engine.survey.store import POINT, ArrayWriter, Cell, Run

MAX_TILES = 1_000_000
READING_SHARE, MERGING_SHARE = 0.75, 0.15  # of the time; the rest is screening


@dataclass(frozen=True)
class StoredCloud:
    file: str
    points: int
    bounds: tuple[float, ...]
    runs: dict[Cell, Run]
    screening: Screening
    withheld: int  # these two count points that were not stored
    at_origin: int


def store_cloud(
    cloud: Cloud,
    chunks_after: Callable[[int], Iterable[Chunk]],
    scene: Scene,
    far_from_origin: bool,
    advance: Callable[[float], None],
) -> StoredCloud:
    """Sorts each chunk in memory, then all by merging. Resumes what a stopped call began."""
    folder = scene.folder.path
    job = cloud.digest, scene.system, scene.tile_size, CHUNK_POINTS, far_from_origin
    path = folder / f"{name_for(job)}.npy"
    spool, layout = Journal(folder, "chunks", job), Journal(folder, "layout", job)
    if not path.exists():
        layout.discard()

    def sorted_after(done: int) -> Iterator[Part]:
        for chunk in map(Chunk.finite, chunks_after(done)):
            valid = chunk.off_origin() if far_from_origin else chunk
            dropped = np.array([chunk.withheld, len(chunk.x) - len(valid.x)])
            yield *_sorted_chunk(cloud.name, valid, scene), dropped

    def sort() -> Part:
        totals, *summary = _tally(cloud, spool.resume(sorted_after), advance)
        _merge(read_ahead(spool.again()), totals, path, advance)
        return np.array(list(totals)), np.array(list(totals.values())), *summary

    def advance_screening(fraction: float) -> None:
        advance(1 - (1 - READING_SHARE - MERGING_SHARE) * (1 - fraction))

    cells, counts, bounds, dropped = layout.once(sort)
    spool.discard()
    table = np.column_stack([cells, np.cumsum(counts) - counts, counts]).tolist()
    runs = {(column, row): Run(path.name, start, n, False) for column, row, start, n in table}
    screening = screen_cloud(scene.folder, list(runs.values()), scene.tile_size, advance_screening)
    runs = {cell: screening.applied_to(run) for cell, run in runs.items()}
    return StoredCloud(
        path.name, int(counts.sum()), tuple(bounds.tolist()), runs, screening, *dropped.tolist()
    )


def _sorted_chunk(name: str, chunk: Chunk, scene: Scene) -> Part:
    """The points in the order of their tiles, those tiles' cells and counts, and two corners."""
    if not len(chunk.x):
        return np.zeros(0, POINT), np.zeros((0, 2), int), np.zeros(0, int), np.zeros((0, 3))
    xyz = scene.system.to_metres(chunk.x, chunk.y, chunk.z)
    corners = np.array([(axis.min(), axis.max()) for axis in xyz]).T
    if not (np.abs(corners) < MAX_COORDINATE).all():
        raise LabelerError(
            f"{name}: it has coordinates that are not numbers or lie beyond "
            f"{MAX_COORDINATE:g} m. Its header may be damaged."
        )
    return *_sort_by_tile(xyz, corners, chunk, scene.tile_size), corners


def _tally(
    cloud: Cloud, parts: Iterable[Part], advance: Callable[[float], None]
) -> tuple[dict[Cell, int], np.ndarray, np.ndarray]:
    """The points of each tile, in the tiles' order; their bounds; and those dropped."""
    totals, extremes, read = Counter[Cell](), list[np.ndarray](), 0
    all_dropped = np.zeros(2, np.int64)
    for points, cells, counts, corners, dropped in parts:
        totals.update(dict(zip(map(tuple, cells.tolist()), counts.tolist(), strict=True)))
        if len(totals) > MAX_TILES:
            raise LabelerError(
                f"{cloud.name}: it covers more than the limit of {MAX_TILES:,} tiles."
            )
        extremes += list(corners)
        all_dropped += dropped
        read += len(points)
        advance(READING_SHARE * min(read / cloud.points, 1))
    bounds = np.concatenate([np.min(extremes, axis=0), np.max(extremes, axis=0)])
    return dict(sorted(totals.items())), bounds, all_dropped


def _merge(
    parts: Iterable[Part], totals: dict[Cell, int], path: Path, advance: Callable[[float], None]
) -> None:
    *starts, total = np.cumsum([0, *totals.values()]).tolist()
    filled, merged = dict(zip(totals, starts, strict=True)), 0
    with ArrayWriter(path, POINT, (total,)) as target:
        for points, cells, counts, *_ in parts:
            data, start = points.view(np.uint8).data, 0
            for (column, row), count in zip(cells.tolist(), counts.tolist(), strict=True):
                end = start + count * POINT.itemsize
                target.write(filled[column, row], data[start:end])
                filled[column, row], start = filled[column, row] + count, end
            merged += len(points)
            advance(READING_SHARE + MERGING_SHARE * merged / total)


def _sort_by_tile(
    xyz: tuple[np.ndarray, ...], corners: np.ndarray, chunk: Chunk, tile_size: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points in the order of their tiles, those tiles' cells, and how many each has."""
    x, y, z = xyz
    keys = _tile_keys(x, y, corners, tile_size)
    # Keys of 16 bits or fewer, the usual case, get a radix sort.
    order = np.argsort(keys.astype(np.min_scalar_type(keys.max())), kind="stable")
    absent = np.zeros(len(x), np.uint8)
    attributes = [chunk.attributes.get(n, absent).astype(POINT[n]) for n in ATTRIBUTES]
    points, starts = np.empty(len(x), POINT), np.zeros(len(x), bool)
    _pack(points, starts, order, keys, tile_size, x, y, z, *attributes)
    firsts = np.flatnonzero(starts)
    cells = np.floor(np.column_stack([x[order[firsts]], y[order[firsts]]]) / tile_size)
    return points, cells.astype(np.int64), np.diff(firsts, append=len(x))


@njit(cache=True, nogil=True)
def _tile_keys(x: np.ndarray, y: np.ndarray, corners: np.ndarray, size: float) -> np.ndarray:
    west, south = np.floor(corners[0, 0] / size), np.floor(corners[0, 1] / size)
    rows, keys = int(np.floor(corners[1, 1] / size) - south) + 1, np.empty(len(x), np.int64)
    for k in range(len(x)):
        keys[k] = int(np.floor(x[k] / size) - west) * rows + int(np.floor(y[k] / size) - south)
    return keys


@njit(cache=True, nogil=True)
def _pack(
    points: np.ndarray,
    starts: np.ndarray,
    order: np.ndarray,
    keys: np.ndarray,
    size: float,
    *columns: np.ndarray,
) -> None:
    x, y, z, intensity, red, green, blue, classification, return_number = columns
    for n, k in enumerate(order):
        point, starts[n] = points[n], n == 0 or keys[k] != keys[order[n - 1]]
        point.x, point.y = x[k] - np.floor(x[k] / size) * size, y[k] - np.floor(y[k] / size) * size
        point.z, point.intensity = z[k], intensity[k]
        point.red, point.green, point.blue = red[k], green[k], blue[k]
        point.classification, point.return_number = classification[k], return_number[k]
