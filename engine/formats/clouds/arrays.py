"""Bare arrays: KITTI's .bin and NumPy's .npy."""

from pathlib import Path
from tokenize import TokenError

import numpy as np

from engine.errors import LabelerError
from engine.formats.clouds.cloud import Cloud
from engine.formats.clouds.columns import by_name, cloud_of

COLUMNS = ("x", "y", "z", "intensity")


def open_bin(path: Path) -> Cloud:
    width = 5 if path.name.lower().endswith(".pcd.bin") else 4  # nuScenes adds the ring
    if path.stat().st_size % (4 * width) == 0:
        points = np.memmap(path, "<f4", "r").reshape(-1, width)
        # With any other width, coordinates would drift through the intensity's column.
        if not (points[:10_000, 3] < 0).any():
            return cloud_of(path, dict(zip(COLUMNS, points.T, strict=False)))
    raise LabelerError(f"{path}: truncated, or not float32 rows of x, y, z and intensity.")


def open_npy(path: Path) -> Cloud:
    try:
        points = np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError, OverflowError, SyntaxError, TokenError) as error:
        raise LabelerError(f"{path}: truncated, damaged or not a plain array ({error}).") from error
    if points.dtype.names:
        return cloud_of(path, by_name(points))
    if points.ndim != 2 or not 3 <= points.shape[1] <= 32 or points.dtype.kind not in "fiu":
        raise LabelerError(
            f"{path}: its shape is {points.shape}, not a row of numbers for each point."
        )
    # Six columns are colours or normals as often as not, so there the fourth is no intensity.
    return cloud_of(
        path, dict(zip(COLUMNS[: 3 if points.shape[1] == 6 else 4], points.T, strict=False))
    )
