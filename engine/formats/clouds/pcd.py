"""PCD, in its three encodings."""

import io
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
        lines = _with_plain_counts(lines)
        about = MetaData.parse_header(lines)
        if not about.points:
            raise LabelerError(f"{path}: the file holds no points.")
        if reader := {Encoding.ASCII: ascii_cloud, Encoding.BINARY: binary_cloud}.get(about.data):
            return reader(path, offset, about.build_dtype(), about.points)
        # It is compressed as one block, of at most 4 GB.
        header = "".join(f"{line}\n" for line in lines).encode()
        whole = io.BytesIO(header + path.read_bytes()[offset:])
        return cloud_of(path, by_name(PointCloud.from_fileobj(whole).pc_data))
    except DAMAGE as error:
        cause = str(error).partition("\n")[0] or "its header claims too many points"
        raise LabelerError(f"{path}: truncated, damaged or not PCD ({cause}).") from error


def _with_plain_counts(lines: list[str]) -> list[str]:
    """COUNT may be left out, and is then 1 for each field. A field of COUNT 0 holds nothing."""
    rows = {words[0]: words[1:] for words in map(str.split, lines) if words and words[0][0] != "#"}
    counts = rows.get("COUNT") or ["1"] * len(rows.get("SIZE", []))
    rows = {"COUNT": counts} | rows
    for key in rows.keys() & {"FIELDS", "SIZE", "TYPE", "COUNT"}:
        rows[key] = [word for k, word in enumerate(rows[key]) if counts[k : k + 1] != ["0"]]
    return [" ".join([key, *words]) for key, words in rows.items()]


def write_pcd(path: Path, points: np.ndarray) -> None:
    """`points` are rows of x, y, z and intensity."""
    from pypcd4 import Encoding, PointCloud

    PointCloud.from_xyzi_points(points).save(path, Encoding.BINARY)
