"""Writes a cloud again as LAS or LAZ, with an object and a class for some of its points."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import laspy
import numpy as np
import pyproj
from laspy.vlrs.vlrlist import VLRList

from engine.cluster import read_ahead
from engine.errors import LabelerError
from engine.formats.clouds.cloud import CHUNK_POINTS, Chunk
from engine.formats.clouds.las import open_las
from engine.formats.clouds.readers import READERS, open_cloud

DIMENSIONS = {
    "object_id": ("u4", "As in the layer; 0 for none"),
    "object_class": ("u2", "See object_classes.csv"),
}


class Marks(NamedTuple):
    points: np.ndarray  # their rows, and for each:
    object_ids: np.ndarray
    class_ids: np.ndarray
    codes: np.ndarray  # its new classification, or -1


Marker = Callable[[Sequence[np.ndarray], np.ndarray], Marks]


def highest_code(path: Path) -> int:
    if not _is_las(path):
        return 255
    with laspy.open(path) as reader:
        return 255 if reader.header.point_format.id >= 6 else 31


def rewrite(
    source: Path, target: Path, marker: Marker, crs: str, advance: Callable[[int], None]
) -> None:
    """`crs` is only for a source that isn't LAS. `advance` hears how many points are written."""
    with ExitStack() as stack:
        if _is_las(source):
            reader = stack.enter_context(laspy.open(source))
            header, records = copy.deepcopy(reader.header), reader.chunk_iterator(CHUNK_POINTS)
        else:
            header, records = _as_las(source, crs)
        # The index of a COPC file points into the old one.
        header.vlrs = [record for record in header.vlrs if record.user_id != "copc"]
        trailing = VLRList(record for record in header.evlrs or () if record.user_id != "copc")
        for name, (kind, about) in DIMENSIONS.items():
            if name not in header.point_format.dimension_names:
                header.add_extra_dim(laspy.ExtraBytesParams(name, kind, about))
            elif header.point_format.dimension_by_name(name).dtype != np.dtype(kind):
                raise LabelerError(
                    f"{source}: it has a field {name} of its own, which would be lost."
                )
        writer, done = stack.enter_context(laspy.open(target, "w", header=header)), 0
        for points in read_ahead(_marked(part, header, marker) for part in records):
            writer.write_points(points)
            advance(done := done + len(points))
        if trailing:
            writer.write_evlrs(trailing)


def _is_las(path: Path) -> bool:
    return READERS.get(path.suffix.lower()) is open_las


def _marked(
    old: laspy.ScaleAwarePointRecord, header: laspy.LasHeader, marker: Marker
) -> laspy.ScaleAwarePointRecord:
    new = laspy.ScaleAwarePointRecord.zeros(len(old), header=header)
    # New fields come last, so the rest is copied as bytes.
    width = old.array.dtype.itemsize
    new.array.view(np.uint8).reshape(len(old), -1)[:, :width] = old.array.view(np.uint8).reshape(
        -1, width
    )
    classification = np.array(old.classification)
    marks = marker([np.asarray(old[axis]) for axis in "xyz"], classification)
    for name, values in zip(DIMENSIONS, marks[1:3], strict=True):
        new.array[name] = 0
        new.array[name][marks.points] = values
    if (coded := marks.codes >= 0).any():
        classification[marks.points[coded]] = marks.codes[coded]
        new.classification = classification
    return new


def _as_las(path: Path, crs: str) -> tuple[laspy.LasHeader, Iterator[laspy.ScaleAwarePointRecord]]:
    chunks = (chunk for chunk in map(Chunk.finite, open_cloud(path).chunks()) if len(chunk.x))
    first, header = next(chunks), laspy.LasHeader(point_format=7, version="1.4")
    header.offsets = np.round([np.median(axis) for axis in (first.x, first.y, first.z)])
    in_degrees = crs and pyproj.CRS(crs).is_geographic
    header.scales = np.array([1e-8, 1e-8, 0.001] if in_degrees else [0.001] * 3)
    if crs:
        header.add_crs(pyproj.CRS(crs))
    plain = copy.deepcopy(header)
    # Some formats hold intensity from 0 to 1, and LAS holds whole numbers.
    gain = 65535 if np.max(first.attributes.get("intensity", 2)) <= 1 else 1

    def record(chunk: Chunk) -> laspy.ScaleAwarePointRecord:
        points = laspy.ScaleAwarePointRecord.zeros(len(chunk.x), header=plain)
        try:
            points.x, points.y, points.z = chunk.x, chunk.y, chunk.z
        except OverflowError as error:
            raise LabelerError(f"{path}: its points lie too far apart for a LAS file.") from error
        for name, values in chunk.attributes.items():
            most = plain.point_format.dimension_by_name(name).max
            scaled = np.nan_to_num(values) * (float(gain) if name == "intensity" else 1.0)
            points[name] = scaled.clip(0, most).astype(np.uint16 if most > 255 else np.uint8)
        return points

    return header, map(record, chain([first], chunks))
