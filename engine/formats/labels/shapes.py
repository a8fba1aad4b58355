"""The shapes of a vector file as they are, for areas of interest and reference layers."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import shapely

from engine.errors import LabelerError
from engine.formats.labels import geojson, geopackage
from engine.formats.labels.driver import LabelFile, ReadOptions
from engine.formats.labels.features import WGS84, Features, credible_crs
from engine.formats.labels.records import read_text, reading

ENDINGS = (".gpkg", ".shp", ".zip", ".sqlite", ".fgb", ".geojson", ".json", ".kml")
MAX_FEATURES = 1_000_000


def read_shapes(path: Path) -> Iterator[Features]:
    """Of all its layers."""
    ending, count = path.suffix.lower(), 0
    if ending not in ENDINGS:
        raise LabelerError(f"{path}: not a kind of vector file that is read ({' '.join(ENDINGS)}).")
    module = geojson if ending.endswith("json") else geopackage
    with reading(path, "a vector file"):
        file = LabelFile(path, ReadOptions())
        for features in _kml(path) if ending == ".kml" else module.all_features(file):
            if (count := count + len(features.shapes)) > MAX_FEATURES:
                raise LabelerError(
                    f"{path}: it has more than the limit of {MAX_FEATURES:,} shapes."
                )
            yield features._replace(crs=credible_crs(features))


def _kml(path: Path) -> Iterator[Features]:
    """Not by GDAL, which would choose its reader by the content, and might use the network."""

    def corners(part: ElementTree.Element) -> list[list[tuple[float, ...]]]:
        texts = (element.text or "" for element in part.iterfind(".//{*}coordinates"))
        return [[tuple(map(float, word.split(",")[:2])) for word in t.split()] for t in texts]

    try:
        marks = ElementTree.fromstring(read_text(path)).findall(".//{*}Placemark")
        shapes = [
            shapely.GeometryCollection(
                [
                    shapely.Polygon((c := corners(k))[0], c[1:])
                    for k in mark.iterfind(".//{*}Polygon")
                ]
                + [shapely.LineString(corners(k)[0]) for k in mark.iterfind(".//{*}LineString")]
                + [shapely.Point(corners(k)[0][0]) for k in mark.iterfind(".//{*}Point")]
            )
            for mark in marks
        ]
    except (ElementTree.ParseError, shapely.errors.ShapelyError) as error:
        raise LabelerError(f"{path}: damaged, or not KML ({error}).") from error
    names = [mark.findtext("{*}name") for mark in marks]
    yield Features(0, np.array(shapes, object), {"name": names}, WGS84)
