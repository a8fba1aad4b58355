"""Between a GIS's features and boxes, whichever format holds them."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyproj
import shapely

from engine.errors import LabelerError
from engine.formats.labels.attributes import FLAGS, typed
from engine.formats.labels.records import (
    KNOWN_COLUMNS,
    BoxRecord,
    Columns,
    other_cells,
    rounded,
)
from engine.geometry.box import Box

WGS84 = "EPSG:4326"
FEATURES_AT_ONCE = 20_000
NO_CLASS = "object"
_GEOMETRIES = {"Polygon": "polygons", "Surface": "polygons", "Point": "points", "Line": "lines"}


class Features(NamedTuple):
    """A stretch of one layer."""

    start: int  # how many came before
    shapes: np.ndarray  # of shapely's geometries, or None
    fields: Mapping[str, Sequence[Any]]  # None or NaN where a cell is empty
    crs: str


def records_of(
    path: Path, features: Features, class_field: str | None, fallback: str | None
) -> Iterator[BoxRecord | None]:
    """One for each polygon or point, with NaN for the parameters that its fields lack."""
    count, fields = len(features.shapes), features.fields
    known = {name.lower(): values for name, values in fields.items()}
    empty = [None] * count
    boxes = np.column_stack([_numbers(path, features, n, known.get(n, empty)) for n in Box._fields])
    others = [name for name in fields if name.lower() not in KNOWN_COLUMNS and name != class_field]
    cells = [_texts(fields[name]) for name in others]
    names = _texts(map(_whole, fields[class_field] if class_field else empty))
    flags = _texts(map(_whole, known.get("ignore", empty)))
    scenes, has_flag = _texts(map(_whole, known.get("scene", empty))), "ignore" in known
    outlines, crs = _outlines(features.shapes), credible_crs(features)
    for k, box in enumerate(map(Box._make, boxes.tolist())):
        where = f"feature {features.start + k + 1}"
        if (doubtful := FLAGS.get(flags[k].lower())) is None:
            raise LabelerError(f"{path}, {where}: ignore is {flags[k]!r}; it must be 0 or 1.")
        if not outlines[k]:
            yield None
        for outline in outlines[k]:
            yield BoxRecord(
                names[k] or fallback or NO_CLASS,
                box,
                scenes[k],
                doubtful,
                {name: column[k] for name, column in zip(others, cells, strict=True)},
                where,
                outline=outline,
                crs=crs,
                states_doubtful=has_flag,
            )


def fields_of(record: BoxRecord, columns: Columns) -> dict[str, Any]:
    fields: dict[str, Any] = {"class": record.class_name, **rounded(record.box)._asdict()}
    for (name, kind), text in zip(columns.items(), other_cells(record, columns), strict=True):
        fields[name] = typed(text, kind)
    return fields


def geometry_of(types: Iterable[str]) -> str:
    """One plain word for a layer's types, such as "MultiPolygon Z"."""
    words = {next((w for key, w in _GEOMETRIES.items() if key in t), "mixed") for t in types}
    return words.pop() if len(words) == 1 else "mixed"


def declared_crs(path: Path, text: str | None) -> pyproj.CRS | None:
    """None also for the placeholders that a GeoPackage has as srs_id 0 and -1."""
    try:
        crs = pyproj.CRS(text) if text else None
    except pyproj.exceptions.CRSError as error:
        raise LabelerError(f"{path}: its coordinate system is unknown ({text!s:.60}).") from error
    if crs is None or crs.is_engineering or crs.name.lower().startswith("undefined"):
        return None
    return crs


def crs_label(crs: pyproj.CRS | None) -> str:
    if crs is None:
        return ""
    return ":".join(code) if (code := crs.to_authority()) else crs.name


def credible_crs(features: Features) -> str:
    """Many files hold map coordinates, and say degrees only by default."""
    in_degrees = features.crs and pyproj.CRS(features.crs).is_geographic
    if in_degrees and (np.abs(shapely.bounds(features.shapes)) > 360).any():
        return ""
    return features.crs


def _outlines(shapes: np.ndarray) -> list[list[np.ndarray]]:
    """For each feature, the corners of each of its polygons, and each of its points."""
    parts, owners = shapes, np.arange(len(shapes))
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts, within = shapely.get_parts(parts, return_index=True)
        owners = owners[within]
    is_point = (shapely.get_type_id(parts) == shapely.GeometryType.POINT) & ~shapely.is_empty(parts)
    with np.errstate(invalid="ignore"):
        usable = is_point | (shapely.area(parts) > 0)
    corners = shapely.get_coordinates(parts[usable])
    ends = np.cumsum(shapely.get_num_coordinates(parts[usable])).tolist()
    result: list[list[np.ndarray]] = [[] for _ in shapes]
    for owner, start, end in zip(owners[usable].tolist(), [0, *ends], ends, strict=False):
        result[owner].append(corners[start:end])
    return result


def _numbers(path: Path, features: Features, name: str, values: Sequence[Any]) -> list[float]:
    numbers = []
    for number, value in enumerate(values, features.start + 1):
        try:
            numbers.append(math.nan if value is None or value == "" else float(value))
        except (TypeError, ValueError) as error:
            cause = f"{name} is {value!r}, which is not a plain number such as 1234.5"
            raise LabelerError(f"{path}, feature {number}: {cause}.") from error
    return numbers


def _texts(values: Iterable[Any]) -> list[str]:
    return ["" if value is None or value != value else str(value).strip() for value in values]


def _whole(value: Any) -> Any:
    """A code that is stored as a real number, as in many shapefiles, has no decimals."""
    return int(value) if isinstance(value, float) and value.is_integer() else value
