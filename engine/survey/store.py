"""The point store: arrays that are written once, ordered by tile, and then memory-mapped."""

import math
import os
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.lib import format as npy

from engine.errors import LabelerError
from engine.formats.clouds.cloud import ATTRIBUTES, GROUND, Chunk
from engine.geometry.box import MAX_COORDINATE
from engine.survey.coordinates import CoordinateSystem

# x and y count from the south-west corner of the point's tile, which float32 can hold.
POINT = np.dtype(
    [(name, "<f4") for name in ("x", "y", "z", "intensity")]
    + [(name, "<u2") for name in ("red", "green", "blue")]
    + [(name, "u1") for name in ("classification", "return_number")]
)
# NumPy copies records field by field, but opaque bytes in one go, several times as fast.
_OPAQUE = np.dtype((np.void, POINT.itemsize))
MAX_TILES = 1_000_000
MIN_GROUND_SHARE = 0.002

Cell = tuple[int, int]  # a tile's column and row on its scene's grid


class Run(NamedTuple):
    """The points that one cloud gave to one tile."""

    file: str
    start: int
    length: int
    has_ground: bool  # whether the cloud has a ground class


@dataclass(frozen=True)
class StoredCloud:
    file: str
    points: int
    bounds: tuple[float, ...]
    has_ground: bool
    runs: dict[Cell, Run]


def new_file_name() -> str:
    return f"{secrets.token_hex(8)}.npy"


class ArrayFolder:
    """Maps the arrays of one folder, keeping the latest few open."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.array = lru_cache(maxsize=64)(lambda name: _map(path / Path(name).name))

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's worker gets the path, and maps the files for itself."""
        return ArrayFolder, (self.path.resolve(),)


def _map(path: Path) -> np.ndarray:
    try:
        return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))
    except (OSError, ValueError, EOFError) as error:
        raise LabelerError(f"{path}: this part of the project is missing or damaged.") from error


class ArrayWriter:
    """Fills a .npy file by plain writes: on a full disk, a mapped write would kill the process."""

    def __init__(self, path: Path, dtype: np.dtype, shape: tuple[int, ...]) -> None:
        self._file = path.open("xb")
        header = {"descr": npy.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
        npy.write_array_header_1_0(self._file, header)
        self._start, self._row_bytes = self._file.tell(), dtype.itemsize * math.prod(shape[1:])

    def __enter__(self) -> "ArrayWriter":
        return self

    def __exit__(self, *_: object) -> None:
        # The database is about to refer to this file, so it must outlast a power cut too.
        with self._file:
            self._file.flush()
            os.fsync(self._file.fileno())

    def write(self, row: int, data: bytes) -> None:
        self._file.seek(self._start + row * self._row_bytes)
        self._file.write(data)


def take(points: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    return points.view(_OPAQUE)[chosen].view(POINT)


def join(parts: Iterable[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.zeros(0, _OPAQUE), *(p.view(_OPAQUE) for p in parts)]).view(POINT)


def store_cloud(
    name: str, chunks: Iterable[Chunk], system: CoordinateSystem, tile_size: float, folder: Path
) -> StoredCloud:
    """Sorts a cloud of any size into one new file: each chunk in memory, then all by merging."""
    totals: dict[Cell, int] = {}
    layouts: list[tuple[np.ndarray, np.ndarray]] = []
    low, high, ground = np.full(3, np.inf), np.full(3, -np.inf), 0
    with TemporaryFile(dir=folder) as spool:
        for chunk in chunks:
            xyz = system.to_metres(chunk.x, chunk.y, chunk.z)
            low = np.minimum(low, [axis.min() for axis in xyz])
            high = np.maximum(high, [axis.max() for axis in xyz])
            if not (np.abs([low, high]) < MAX_COORDINATE).all():
                raise LabelerError(
                    f"{name}: it has coordinates that are not numbers or lie beyond "
                    f"{MAX_COORDINATE:g} m. Its header may be damaged."
                )
            points, cells, counts = _sort_by_tile(xyz, chunk, tile_size)
            spool.write(points.view(np.uint8).data)
            layouts.append((cells, counts))
            ground += int(np.count_nonzero(points["classification"] == GROUND))
            for (column, row), count in zip(cells.tolist(), counts.tolist(), strict=True):
                totals[column, row] = totals.get((column, row), 0) + count
            if len(totals) > MAX_TILES:
                raise LabelerError(f"{name}: it covers more than the limit of {MAX_TILES:,} tiles.")

        file, total, runs = new_file_name(), sum(totals.values()), {}
        has_ground, start = ground > MIN_GROUND_SHARE * total, 0
        for cell in sorted(totals):
            runs[cell] = Run(file, start, totals[cell], has_ground)
            start += totals[cell]
        spool.seek(0)
        with ArrayWriter(folder / file, POINT, (total,)) as target:
            filled = {cell: run.start for cell, run in runs.items()}
            for cells, counts in layouts:
                for (column, row), count in zip(cells.tolist(), counts.tolist(), strict=True):
                    target.write(filled[column, row], spool.read(count * POINT.itemsize))
                    filled[column, row] += count
    return StoredCloud(file, total, (*low.tolist(), *high.tolist()), has_ground, runs)


def _sort_by_tile(
    xyz: tuple[np.ndarray, ...], chunk: Chunk, tile_size: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points in the order of their tiles, those tiles' cells, and how many each has."""
    x, y, z = xyz
    keys = _tile_keys(x, y, tile_size)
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
def _tile_keys(x: np.ndarray, y: np.ndarray, size: float) -> np.ndarray:
    west, south = np.floor(x.min() / size), np.floor(y.min() / size)
    rows, keys = int(np.floor(y.max() / size) - south) + 1, np.empty(len(x), np.int64)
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
