"""PCD, in its three encodings."""

import struct
from pathlib import Path

import numpy as np

from engine.errors import LabelerError
from engine.formats.clouds.body import ascii_cloud, binary_cloud, header_of
from engine.formats.clouds.cloud import Cloud
from engine.formats.clouds.columns import by_name, cloud_of

DAMAGE = ValueError, TypeError, LookupError, RuntimeError, MemoryError, OverflowError, struct.error


def open_pcd(path: Path) -> Cloud:
    from pypcd4 import Encoding, MetaData, PointCloud

    try:
        lines, offset = header_of(path, "DATA")
        # COUNT may be left out, and is then 1 for each field.
        ones = ["COUNT" + " 1" * len(line.split()[1:]) for line in lines if line.startswith("SIZE")]
        about = MetaData.parse_header(ones + lines)
        if not about.points:
            raise LabelerError(f"{path}: the file holds no points.")
        if reader := {Encoding.ASCII: ascii_cloud, Encoding.BINARY: binary_cloud}.get(about.data):
            return reader(path, offset, about.build_dtype(), about.points)
        # It is compressed as one block, of at most 4 GB.
        return cloud_of(path, by_name(PointCloud.from_path(path).pc_data))
    except DAMAGE as error:
        cause = str(error).partition("\n")[0] or "its header claims too many points"
        raise LabelerError(f"{path}: truncated, damaged or not PCD ({cause}).") from error


def write_pcd(path: Path, points: np.ndarray) -> None:
    """`points` are rows of x, y, z and intensity."""
    from pypcd4 import Encoding, PointCloud

    PointCloud.from_xyzi_points(points).save(path, Encoding.BINARY)
