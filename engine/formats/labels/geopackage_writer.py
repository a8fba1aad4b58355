"""Writes a GeoPackage: footprints, and for a delivery also their centres and a style for QGIS."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import shapely

from engine.formats.labels.driver import Contents
from engine.formats.labels.features import fields_of
from engine.formats.labels.records import Batches, BoxRecord, Columns
from engine.geometry.box import Box

BOXES, CENTRES = "boxes", "centres"


def write(path: Path, batches: Batches, contents: Contents) -> None:
    """A layer for each coordinate system. A batch has one or more boxes, all in one system."""
    endings: dict[str, str] = {}
    for records in batches:
        crs = records[0].crs
        begun = crs in endings
        endings.setdefault(crs, f"_{len(endings) + 1}" if endings else "")
        _write_boxes(path, records, contents, endings[crs], crs=crs or None, append=begun)
    if not endings:
        crs = next((system["crs"] for system in contents.systems.values()), "")
        _write_boxes(path, [], contents, endings.setdefault(crs, ""), crs=crs or None)
    if contents.styled:
        _write_styles(path, list(endings.values()), contents)


def _write_boxes(
    path: Path, records: Sequence[BoxRecord], contents: Contents, ending: str, **options: object
) -> None:
    columns = contents.columns
    rows = [fields_of(record, columns) for record in records]
    kinds = {"class": str, **dict.fromkeys(Box._fields, float), **columns}
    table = {name: ([row[name] for row in rows], kind) for name, kind in kinds.items()}
    corners = np.reshape([record.outline for record in records], (-1, 4, 2))
    own = {"FID": _unused("fid", columns), "GEOMETRY_NAME": _unused("geom", columns)}
    options["layer_options"] = own
    shapes = shapely.to_wkb(shapely.polygons(corners))
    _write_table(path, BOXES + ending, shapes, table, geometry_type="Polygon", **options)
    if contents.styled:
        shapes = shapely.to_wkb(shapely.points(corners.mean(axis=1)))
        _write_table(path, CENTRES + ending, shapes, table, geometry_type="Point", **options)


def _write_table(
    path: Path,
    name: str,
    shapes: np.ndarray | None,
    table: Mapping[str, tuple[list[Any], type]],
    **options: object,
) -> None:
    import pyogrio

    fields = [
        np.array(values, object) if kind is str else np.array([v or 0 for v in values], kind)
        for values, kind in table.values()
    ]
    empty = [np.array([value is None for value in values], bool) for values, _ in table.values()]
    options["dataset_options"] = {"VERSION": "1.2"}  # an older QGIS warns of later ones
    try:
        with warnings.catch_warnings(action="ignore"):
            pyogrio.raw.write(
                path, shapes, fields, list(table), empty, layer=name, driver="GPKG", **options
            )
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise OSError(0, str(error)) from error


def _write_styles(path: Path, endings: Sequence[str], contents: Contents) -> None:
    """QGIS takes a layer's default style from this table."""
    geometry = _unused("geom", contents.columns)
    rows = [
        {
            **{"f_table_catalog": "", "f_table_schema": "", "f_table_name": layer + ending},
            **{"f_geometry_column": geometry, "styleName": "by class", "styleSLD": ""},
            **{"styleQML": _style(contents.colours, layer == CENTRES), "useAsDefault": True},
            **{"description": "", "owner": "", "ui": "", "update_time": ""},
        }
        for ending in endings
        for layer in (BOXES, CENTRES)
    ]
    table = {name: ([row[name] for row in rows], type(first)) for name, first in rows[0].items()}
    _write_table(path, "layer_styles", None, table, layer_options={"FID": "id"})


def _style(colours: Mapping[str, str], points: bool) -> str:
    root = Element("qgis", version="3.22", styleCategories="Symbology")
    renderer = SubElement(root, "renderer-v2", type="categorizedSymbol", attr="class")
    categories, symbols = SubElement(renderer, "categories"), SubElement(renderer, "symbols")
    for number, (name, colour) in enumerate(colours.items()):
        key, rgb = str(number), ",".join(map(str, bytes.fromhex(colour[1:])))
        SubElement(categories, "category", value=name, label=name, symbol=key, render="true")
        symbol = SubElement(symbols, "symbol", name=key, type="marker" if points else "fill")
        layer = SubElement(symbol, "layer", {"class": "SimpleMarker" if points else "SimpleFill"})
        looks = {"color": f"{rgb},{255 if points else 150}", "outline_color": "40,40,40,255"}
        options = SubElement(layer, "Option", type="Map")
        for option, value in (looks | {"outline_width": "0.2", "size": "1.4"}).items():
            SubElement(options, "Option", name=option, value=value, type="QString")
    return tostring(root, "unicode")


def _unused(name: str, columns: Columns) -> str:
    """The format's own columns give way to the user's."""
    while name in map(str.lower, columns):
        name += "_"
    return name
