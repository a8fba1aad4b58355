"""LAS and LAZ, read in chunks."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import laspy
import lazrs
import numpy as np

from engine.errors import LabelerError
from engine.formats.clouds.cloud import (
    ATTRIBUTES,
    CHUNK_POINTS,
    Chunk,
    Cloud,
    Georeference,
    digest_of,
    truncated,
)
from engine.formats.clouds.las_crs import georeference_of

UNCHUNKED_LASZIP = b"\x01\x00"
_WANTED = (
    laspy.DecompressionSelection.base()
    .decompress_z()
    .decompress_intensity()
    .decompress_classification()
    .decompress_flags()
    .decompress_rgb()
)


def open_las(path: Path) -> Cloud:
    with _reading(path) as reader:
        header = reader.header
        if header.point_count == 0:
            raise LabelerError(f"{path}: the file holds no points.")
        # lazrs panics on these, and prints its own trace.
        for record in header.vlrs.get("LasZipVlr"):
            if record.record_data[:2] == UNCHUNKED_LASZIP:
                raise LabelerError(f"{path}: compressed by LASzip 1. Save it again as LAS or LAZ.")
        room = (path.stat().st_size - header.offset_to_point_data) // header.point_format.size
        if not header.are_points_compressed and room < header.point_count:
            raise truncated(path, max(room, 0), header.point_count)
        georeference = georeference_of(header)
    chunks = partial(_chunks, path)
    return Cloud(str(path), digest_of(path), header.point_count, georeference, chunks, chunks)


def _chunks(path: Path, skipped: int = 0) -> Iterator[Chunk]:
    with _reading(path) as reader:
        present = set(reader.header.point_format.dimension_names)
        if (count := skipped * CHUNK_POINTS) >= reader.header.point_count:
            return
        if count:
            reader.seek(count)
        for points in reader.chunk_iterator(CHUNK_POINTS):
            count += len(points)
            x, y, z = (np.asarray(points[axis]) for axis in "xyz")
            attributes = {n: np.asarray(points[n]) for n in ATTRIBUTES if n in present}
            withheld = np.asarray(points.withheld, bool)
            yield Chunk(x, y, z, attributes, int(np.count_nonzero(withheld))).where(~withheld)
        if count < reader.header.point_count:
            raise truncated(path, count, reader.header.point_count)


@contextmanager
def _reading(path: Path) -> Iterator[laspy.LasReader]:
    try:
        with laspy.open(path, decompression_selection=_WANTED) as reader:
            yield reader
    except BaseException as error:
        unreadable = laspy.LaspyException, lazrs.LazrsError, ValueError, struct.error, MemoryError
        # A Rust panic is no Exception, and its class can't be imported.
        if isinstance(error, unreadable) or type(error).__name__ == "PanicException":
            cause = f"truncated, damaged or not LAS or LAZ ({error})"
            raise LabelerError(f"{path}: {cause}.") from error
        raise


def las_georeference(path: Path) -> Georeference:
    with _reading(path) as reader:
        return georeference_of(reader.header)
