"""The point store: arrays that are written once, ordered by tile, and then memory-mapped."""

import math
import os
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from engine.errors import LabelerError

# x and y count from the south-west corner of the point's tile, which float32 can hold.
POINT = np.dtype(
    [(name, "<f4") for name in ("x", "y", "z", "intensity")]
    + [(name, "<u2") for name in ("red", "green", "blue")]
    + [(name, "u1") for name in ("classification", "return_number")]
)
# NumPy copies records field by field, but opaque bytes in one go, several times as fast.
_OPAQUE = np.dtype((np.void, POINT.itemsize))
TERRAIN_VERSION = 2  # raise it to have existing projects screened, and given new terrain

Cell = tuple[int, int]  # a tile's column and row on its scene's grid


class Run(NamedTuple):
    """The points that one cloud gave to one tile."""

    file: str
    start: int
    length: int
    has_ground: bool  # whether the cloud has a ground class
    normalised: bool = False  # whether its z is the height above the ground
    noise_file: str = ""  # a flag for each point of `file` that is never read; if there are any


class ArrayFolder:
    """Maps the arrays of one folder, keeping the latest few open."""

    def __init__(self, path: Path, older: Path | None = None) -> None:
        """An import has a folder of its own, and finds what was there before in `older`."""

        def find(name: str) -> Path:
            return older / name if older and not (path / name).exists() else path / name

        self.path = path
        self.array = lru_cache(maxsize=64)(lambda name: _map(find(Path(name).name)))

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
        path.unlink(missing_ok=True)
        self._file = path.open("xb")
        header = {"descr": npy.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
        npy.write_array_header_1_0(self._file, header)
        self._start, self._row_bytes = self._file.tell(), dtype.itemsize * math.prod(shape[1:])

    def __enter__(self) -> "ArrayWriter":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        with self._file:
            # The database is about to refer to this file, so it must outlast a power cut too.
            if not failure:
                self._file.flush()
                os.fsync(self._file.fileno())

    def write(self, row: int, data: memoryview) -> None:
        self._file.seek(self._start + row * self._row_bytes)
        self._file.write(data)


def take(points: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    return points.view(_OPAQUE)[chosen].view(POINT)


def join(parts: Iterable[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.zeros(0, _OPAQUE), *(p.view(_OPAQUE) for p in parts)]).view(POINT)
