"""PCD, in its three encodings."""

import struct
import warnings
from pathlib import Path

import numpy as np

from engine.errors import LabelerError
from engine.formats.clouds.cloud import Cloud
from engine.formats.clouds.columns import cloud_of, require_readable_whole


def open_pcd(path: Path) -> Cloud:
    from pypcd4 import PointCloud

    require_readable_whole(path)
    try:
        with warnings.catch_warnings(action="ignore"):
            cloud = PointCloud.from_path(path)
    except (
        ValueError,
        TypeError,
        KeyError,
        RuntimeError,
        MemoryError,
        OverflowError,
        struct.error,
    ) as error:
        cause = str(error).partition("\n")[0] or "its header claims too many points"
        raise LabelerError(f"{path}: truncated, damaged or not PCD ({cause}).") from error
    points = np.atleast_1d(cloud.pc_data)
    named = {name: points[name] for name in points.dtype.names or ()}
    return cloud_of(path, named, cloud.metadata.points)


def write_pcd(path: Path, points: np.ndarray) -> None:
    """`points` are rows of x, y, z and intensity."""
    from pypcd4 import Encoding, PointCloud

    PointCloud.from_xyzi_points(points).save(path, Encoding.BINARY)
