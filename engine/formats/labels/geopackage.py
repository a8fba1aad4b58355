"""Reads GeoPackages, and what GDAL reads alike: shapefiles, SpatiaLite and zips of them."""

import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import shapely

from engine.errors import LabelerError
from engine.formats.labels.driver import Coordinates, FileDriver, LabelFile, Layer
from engine.formats.labels.features import (
    FEATURES_AT_ONCE,
    Features,
    crs_label,
    declared_crs,
    geometry_of,
    records_of,
)
from engine.formats.labels.fields import choose_class_field, class_candidates, usual_class_field
from engine.formats.labels.geopackage_writer import BOXES, CENTRES, write
from engine.formats.labels.records import BoxRecord
from engine.geometry.box import Box

SQLITE, SHAPEFILE, ZIP = b"SQLite format 3\0", b"\0\0\x27\x0a", b"PK"
FLATGEOBUF = b"fgb\x03fgb"
DATASETS = (".gpkg", ".sqlite", ".shp")
SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg")
MAX_UNZIPPED_BYTES = 4 * 2**30


class _Source(NamedTuple):
    """A layer, and what it takes to read it."""

    layer: Layer
    dataset: Path
    table: str
    fields: list[str]
    crs: str


def _read(file: LabelFile) -> Iterator[BoxRecord | None]:
    path, options = file.path, file.options
    with _sources(path) as sources:
        for source in _chosen(path, sources, options.layer):
            field = choose_class_field(path, source.fields, source.layer.class_fields, options)
            for features in _stretches(path, source):
                yield from records_of(path, features, field, options.class_name)


def all_features(file: LabelFile) -> Iterator[Features]:
    with _sources(file.path) as sources:
        for source in sources:
            yield from _stretches(file.path, source)


def _layers(file: LabelFile) -> list[Layer]:
    with _sources(file.path) as sources:
        return [source.layer for source in sources]


def _chosen(path: Path, sources: Sequence[_Source], wanted: str | None) -> list[_Source]:
    names = [source.layer.name for source in sources]
    if wanted is None:
        chosen = [source for source in sources if source.layer.read_unasked]
        if chosen or not any(source.layer.features for source in sources):
            return chosen
        raise LabelerError(f"{path}: it has several layers. Name one with --layer: {_list(names)}")
    if wanted in names:
        return [sources[names.index(wanted)]]
    if alike := [source for source in sources if source.layer.name.lower() == wanted.lower()]:
        return alike[:1]
    raise LabelerError(f"{path}: no layer is called {wanted}. For --layer: {_list(names)}")


def _list(names: Sequence[str]) -> str:
    return ", ".join(names) + "."


@contextmanager
def _sources(path: Path) -> Iterator[list[_Source]]:
    with _datasets(path) as datasets:
        found = [source for dataset in datasets for source in _sources_in(path, dataset)]
        if not found:
            raise LabelerError(f"{path}: it holds no layer of polygons or points.")
        filled = [source for source in found if source.layer.features]
        if any(source.table.startswith(BOXES) for source in filled):
            filled = [source for source in filled if not source.table.startswith(CENTRES)]
        # Our own export has a layer for each CRS. Any other second layer may be a study area.
        clear = len(filled) == 1 or all(set(Box._fields) <= set(s.fields) for s in filled)
        yield [
            s._replace(layer=s.layer._replace(read_unasked=clear and s in filled)) for s in found
        ]


@contextmanager
def _datasets(path: Path) -> Iterator[list[Path]]:
    """The file itself, or those in a zip. GDAL is never left to search an archive."""
    if not _begins_with(path, ZIP):
        yield [path.resolve()]
        return
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try:
            with zipfile.ZipFile(path) as archive:
                members = [item for item in archive.infolist() if _is_wanted(item.filename)]
                if sum(item.file_size for item in members) > MAX_UNZIPPED_BYTES:
                    limit = f"{MAX_UNZIPPED_BYTES // 2**30} GB"
                    raise LabelerError(f"{path}: it holds more than {limit}. Unzip it first.")
                files = [Path(archive.extract(item, folder)) for item in members]
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise LabelerError(f"{path}: the zip can't be opened ({error}).") from error
        if not (datasets := [file for file in files if file.suffix.lower() in DATASETS]):
            raise LabelerError(f"{path}: the zip holds no shapefile or GeoPackage.")
        yield datasets


def _is_wanted(member: str) -> bool:
    name = PurePosixPath(member)
    return name.suffix.lower() in DATASETS + SHAPEFILE_PARTS and not name.name.startswith(".")


def _begins_with(path: Path, *signatures: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(16).startswith(signatures)


def _sources_in(path: Path, dataset: Path) -> list[_Source]:
    # GDAL goes by content, and some of its other formats fetch from the network.
    if not _begins_with(dataset, SQLITE, SHAPEFILE, FLATGEOBUF):
        raise LabelerError(f"{path}: not a GeoPackage, a shapefile or a SpatiaLite file.")
    sources = []
    with _gdal(path) as pyogrio:
        for table in (name for name, kind in pyogrio.list_layers(dataset) if kind is not None):
            about = pyogrio.read_info(dataset, layer=table, force_feature_count=True)
            fields, crs = about["fields"].tolist(), declared_crs(path, about["crs"])
            kinds = zip(fields, about["dtypes"], strict=True)
            candidates = class_candidates(n for n, kind in kinds if kind.startswith(("obj", "int")))
            layer = Layer(
                table,
                geometry_of([about["geometry_type"]]),
                about["features"],
                crs_label(crs),
                candidates,
                usual_class_field(fields),
                read_unasked=False,
            )
            sources.append(_Source(layer, dataset, table, fields, crs.srs if crs else ""))
    return sources


def _stretches(path: Path, source: _Source) -> Iterator[Features]:
    start, is_shapefile = 0, _begins_with(source.dataset, SHAPEFILE)
    while start < source.layer.features:
        with _gdal(path) as pyogrio:
            about, ids, shapes, columns = pyogrio.raw.read(
                source.dataset,
                layer=source.table,
                skip_features=start,
                max_features=FEATURES_AT_ONCE,
                force_2d=True,
                return_fids=True,
                datetime_as_string=True,
            )
            shapes = shapely.from_wkb(shapes, on_invalid="fix")
        if not len(ids):
            return
        values = map(_values, columns, about["dtypes"])
        yield Features(start, shapes, dict(zip(about["fields"], values, strict=True)), source.crs)
        # In a shapefile, rows that were deleted count when skipping.
        start = int(ids[-1]) + 1 if is_shapefile else start + len(ids)


def _values(column: np.ndarray, declared: str) -> list[Any]:
    """pyogrio gives whole numbers and flags as floats once one of them is null."""
    if column.dtype.kind == "f" and np.dtype(declared).kind != "f":
        kind = bool if declared == "bool" else int
        return [kind(value) if value == value else None for value in column.tolist()]
    if column.dtype == np.float32:
        column = column.astype(str).astype(float)  # or 0.1 would be 0.10000000149
    return column.tolist()


@contextmanager
def _gdal(path: Path) -> Iterator[Any]:
    import pyogrio

    try:
        with warnings.catch_warnings(action="ignore"):
            yield pyogrio
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise LabelerError(f"{path}: truncated or damaged ({error}).") from error


DRIVER = FileDriver(
    read=_read, layers=_layers, write=write, coordinates=Coordinates.SOURCE_WITH_OUTLINES
)
