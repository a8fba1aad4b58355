"""GeoJSON: footprints in WGS 84, or in the CRS that an older file names."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import shapely
from shapely.geometry import shape

from engine.formats.labels.driver import Contents, Coordinates, FileDriver, LabelFile, Layer
from engine.formats.labels.features import (
    FEATURES_AT_ONCE,
    WGS84,
    Features,
    crs_label,
    declared_crs,
    fields_of,
    geometry_of,
    records_of,
)
from engine.formats.labels.fields import choose_class_field, class_candidates, usual_class_field
from engine.formats.labels.records import Batches, BoxRecord, write_long_json


def all_features(file: LabelFile) -> Iterator[Features]:
    features, crs = _features(file), _crs(file)
    names = _field_names(features)[0]
    for start in range(0, len(features), FEATURES_AT_ONCE):
        some = features[start : start + FEATURES_AT_ONCE]
        shapes = np.array([_shape(feature["geometry"]) for feature in some], object)
        properties = [feature.get("properties") or {} for feature in some]
        fields = {name: [values.get(name) for values in properties] for name in names}
        yield Features(start, shapes, fields, crs.srs if crs else "")


def _read(file: LabelFile) -> Iterator[BoxRecord | None]:
    class_field = choose_class_field(file.path, *_field_names(_features(file)), file.options)
    for stretch in all_features(file):
        yield from records_of(file.path, stretch, class_field, file.options.class_name)


def _layers(file: LabelFile) -> list[Layer]:
    features, crs = _features(file), crs_label(_crs(file))
    names, candidates = _field_names(features)
    geometry = geometry_of({item["geometry"]["type"] for item in features if item["geometry"]})
    usual = usual_class_field(names)
    return [Layer(file.path.stem, geometry, len(features), crs, candidates, usual, True)]


def _write(path: Path, batches: Batches, contents: Contents) -> None:
    def feature(record: BoxRecord) -> dict[str, Any]:
        ring = np.round(np.asarray(record.outline)[[0, 1, 2, 3, 0]], 9).tolist()
        properties = fields_of(record, contents.columns)
        geometry = {"type": "Polygon", "coordinates": [ring]}
        return {"type": "Feature", "properties": properties, "geometry": geometry}

    parts = (list(map(feature, records)) for records in batches)
    write_long_json(path, {"type": "FeatureCollection", "features": []}, parts)


def _features(file: LabelFile) -> list[Any]:
    return [file.json] if "geometry" in file.json else file.json["features"]


def _crs(file: LabelFile) -> pyproj.CRS | None:
    named = file.json.get("crs")
    return declared_crs(file.path, named["properties"]["name"] if named else WGS84)


def _field_names(features: list[Any]) -> tuple[list[str], list[str]]:
    """All of them, and those that could hold a class."""
    worded: dict[str, bool] = {}
    for feature in features:
        for name, value in (feature.get("properties") or {}).items():
            worded[name] = worded.get(name) or isinstance(value, str | int)
    return list(worded), class_candidates(name for name in worded if worded[name])


def _shape(geometry: Any) -> Any:
    try:
        return shape(geometry) if geometry else None
    except shapely.errors.ShapelyError as error:
        raise ValueError(error) from error


DRIVER = FileDriver(
    read=_read,
    recognises=lambda file: file.has_key("features") or file.has_key("geometry"),
    layers=_layers,
    write=_write,
    coordinates=Coordinates.SOURCE_WITH_WGS84_OUTLINES,
)
