"""Footprints for a GIS: GeoPackage and GeoJSON both ways, and shapefiles in."""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.geometry import shape

from engine.errors import LabelerError
from engine.formats.labels.records import (
    FLAGS,
    KNOWN_COLUMNS,
    Batches,
    BoxRecord,
    Columns,
    other_cells,
    read_json,
    reading,
    rounded,
    write_long_json,
)
from engine.geometry.box import Box

WGS84 = "EPSG:4326"
CLASS_FIELDS = ("class", "class_name", "label", "category", "type")
SIGNATURES = {".gpkg": b"SQLite format 3\0", ".shp": b"\0\0\x27\x0a"}
FIELD_TYPES = {str: object, int: np.int32, float: float}


def read_layers(path: Path) -> list[BoxRecord]:
    import pyogrio

    # GDAL goes by content, and some of its other formats fetch from the network.
    with path.open("rb") as file:
        if not file.read(16).startswith(tuple(SIGNATURES.values())):
            raise LabelerError(f"{path}: not a GeoPackage or a shapefile.")
    records: list[BoxRecord] = []
    try:
        with warnings.catch_warnings(action="ignore"), reading(path, "a layer of polygons"):
            for layer, kind in pyogrio.list_layers(path):
                if kind is not None:
                    about, _, shapes, fields = pyogrio.raw.read(path, layer=layer)
                    for k, outline in enumerate(shapely.from_wkb(shapes)):
                        values = dict(zip(about["fields"], (f[k] for f in fields), strict=True))
                        records += _records(path, k, outline, values, about["crs"] or "")
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise LabelerError(f"{path}: truncated or damaged ({error}).") from error
    return records


def read_geojson(path: Path) -> list[BoxRecord]:
    content, records = read_json(path), list[BoxRecord]()
    with reading(path, "GeoJSON"):
        crs = content["crs"]["properties"]["name"] if content.get("crs") else WGS84
        for k, feature in enumerate([content] if "geometry" in content else content["features"]):
            try:
                outline = shape(feature["geometry"]) if feature["geometry"] else None
            except shapely.errors.ShapelyError as error:
                raise ValueError(error) from error
            # Many files hold map coordinates without saying so.
            on_map = crs == WGS84 and outline and max(map(abs, outline.bounds)) > 360
            records += _records(
                path, k, outline, feature.get("properties") or {}, crs * (not on_map)
            )
    return records


def _records(
    path: Path, index: int, outline: Any, values: Mapping[str, Any], crs: str
) -> Iterator[BoxRecord]:
    """Parameters that the feature lacks are NaN."""
    where = f"feature {index + 1}"
    if outline is None or not outline.area > 0:
        raise LabelerError(f"{path}, {where}: not a polygon with an area.")
    texts = {k: str(v).strip() for k, v in values.items() if v is not None and v == v}
    known = {key.lower(): text for key, text in texts.items() if text}
    class_field = next((key for key in CLASS_FIELDS if key in known), "")
    box = Box(*(float(known.get(name, math.nan)) for name in Box._fields))
    if (doubtful := FLAGS.get(known.get("ignore", "").lower().removesuffix(".0"))) is None:
        raise LabelerError(f"{path}, {where}: ignore is {known['ignore']!r}; it must be 0 or 1.")
    extra = {k: v for k, v in texts.items() if v and k.lower() not in {*KNOWN_COLUMNS, class_field}}
    name, scene = known.get(class_field, "object"), known.get("scene", "")
    for part in shapely.get_parts(outline):
        corners = shapely.get_coordinates(part)
        yield BoxRecord(name, box, scene, doubtful, extra, where, outline=corners, crs=crs)


def write_geopackage(path: Path, batches: Batches, columns: Columns) -> None:
    """A layer for each coordinate system. A batch has one or more boxes, all in one system."""
    # These two names belong to the format.
    columns = {name: kind for name, kind in columns.items() if name.lower() not in ("fid", "geom")}
    layers: dict[str, str] = {}
    for records in batches:
        crs = records[0].crs
        begun = crs in layers
        layers.setdefault(crs, f"boxes_{len(layers) + 1}" if layers else "boxes")
        _write_layer(path, records, columns, layer=layers[crs], crs=crs or None, append=begun)
    if not layers:
        _write_layer(path, [], columns, layer="boxes")


def _write_layer(
    path: Path, records: Sequence[BoxRecord], columns: Columns, **options: object
) -> None:
    import pyogrio

    rows = [_fields(record, columns) for record in records]
    kinds = {"class": str, **dict.fromkeys(Box._fields, float), **columns}
    fields = [np.array([row[n] for row in rows], FIELD_TYPES[kind]) for n, kind in kinds.items()]
    shapes = shapely.to_wkb(shapely.polygons(np.reshape([r.outline for r in records], (-1, 4, 2))))
    try:
        with warnings.catch_warnings(action="ignore"):
            pyogrio.raw.write(
                path, shapes, fields, list(kinds), driver="GPKG", geometry_type="Polygon", **options
            )
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise OSError(0, str(error)) from error


def write_geojson(path: Path, batches: Batches, columns: Columns) -> None:
    """The outlines must be in WGS 84."""

    def feature(record: BoxRecord) -> dict[str, Any]:
        ring = np.round(np.asarray(record.outline)[[0, 1, 2, 3, 0]], 9).tolist()
        geometry = {"type": "Polygon", "coordinates": [ring]}
        return {"type": "Feature", "properties": _fields(record, columns), "geometry": geometry}

    parts = (list(map(feature, records)) for records in batches)
    write_long_json(path, {"type": "FeatureCollection", "features": []}, parts)


def _fields(record: BoxRecord, columns: Columns) -> dict[str, Any]:
    fields: dict[str, Any] = {"class": record.class_name, **rounded(record.box)._asdict()}
    for (name, kind), text in zip(columns.items(), other_cells(record, columns), strict=True):
        fields[name] = kind(text) if text else None
    return fields
