"""The coordinate system and units in a LAS header: its WKT, or its GeoTIFF keys."""

import math
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import laspy
import pyproj
from laspy.vlrs.known import GeoDoubleParamsVlr, GeoKeyDirectoryVlr, WktCoordinateSystemVlr
from pyproj.crs import CoordinateOperation, Datum, Ellipsoid, GeographicCRS, ProjectedCRS
from pyproj.crs.datum import CustomDatum, CustomEllipsoid
from pyproj.database import get_codes, get_units_map
from pyproj.exceptions import CRSError

from engine.formats.clouds.cloud import Georeference

Keys = Mapping[int, Any]

# The keys' numbers, in OGC GeoTIFF 1.1.
MODEL, GEOGRAPHIC, DATUM, ELLIPSOID, MAJOR_AXIS, MINOR_AXIS = 1024, 2048, 2050, 2056, 2057, 2058
FLATTENING, PROJECTED, PROJECTION, METHOD, XY_UNIT, XY_UNIT_SIZE = (
    2059,
    3072,
    3074,
    3075,
    3076,
    3077,
)
VERTICAL, Z_UNIT, DOUBLES = 4096, 4099, 34736
GEOGRAPHIC_MODEL, USER_DEFINED = 2, 32767
STATE_PLANES = range(10_101, 15_400)  # among the EPSG codes of projections
METHODS = {
    1: "tmerc",
    7: "merc",
    8: "lcc",
    9: "lcc",
    10: "laea",
    11: "aea",
    12: "aeqd",
    14: "stere",
    16: "sterea",
    18: "cass",
    22: "poly",
}
# Writers differ in whether they call the origin natural, false or the centre.
PARAMETERS = {
    "lat_1": (3078,),
    "lat_2": (3079,),
    "lon_0": (3080, 3084, 3088),
    "lat_0": (3081, 3085, 3089),
    "x_0": (3082, 3086, 3090),
    "y_0": (3083, 3087, 3091),
    "k_0": (3092, 3093),
}


def georeference_of(header: laspy.LasHeader) -> Georeference:
    records = [*header.vlrs, *(header.evlrs or [])]
    crs = None
    for record in records:
        if isinstance(record, WktCoordinateSystemVlr):
            with suppress(CRSError):
                crs = record.parse_crs() or crs
    if crs is not None and header.global_encoding.wkt:
        return Georeference(crs)
    keys = _keys(records)
    xy_unit = _units().get(keys.get(XY_UNIT))
    if keys.get(XY_UNIT) == USER_DEFINED and keys.get(XY_UNIT_SIZE, 0) > 0:
        xy_unit = keys[XY_UNIT_SIZE]
    z_unit = _units().get(keys.get(Z_UNIT))
    if z_unit is None and (vertical := _registered(keys.get(VERTICAL))) is not None:
        z_unit = Georeference(vertical).stated_z_unit
    if crs is None:
        crs = _registered(keys.get(PROJECTED))
    if crs is None:
        with suppress(CRSError):
            crs = _built_crs(keys, xy_unit or 1.0)
    return Georeference(crs, xy_unit, z_unit)


def _keys(records: list[Any]) -> Keys:
    doubles = [d.value for r in records if isinstance(r, GeoDoubleParamsVlr) for d in r.doubles]
    keys = {}
    for key in (k for r in records if isinstance(r, GeoKeyDirectoryVlr) for k in r.geo_keys):
        if key.tiff_tag_location == 0:
            keys[key.id] = key.value_offset
        elif key.tiff_tag_location == DOUBLES and key.value_offset < len(doubles):
            keys[key.id] = doubles[key.value_offset]
    return keys


@cache
def _units() -> dict[int | None, float]:
    return {int(unit.code): unit.conv_factor for unit in get_units_map("EPSG", "linear").values()}


def _registered(code: int | None, kind: Any = pyproj.CRS) -> Any:
    if code and code != USER_DEFINED:
        with suppress(CRSError):
            return kind.from_epsg(code)
    return None


def _built_crs(keys: Keys, unit: float) -> pyproj.CRS | None:
    """From its parts, where no one code stands for the whole."""
    base = _geographic(keys)
    if keys.get(MODEL) == GEOGRAPHIC_MODEL or base is None:
        return base
    projection = _registered(keys.get(PROJECTION), CoordinateOperation)
    if projection is None:
        projection = _projection(keys, unit)
    if projection is None:
        return base
    units = get_units_map("EPSG", "linear").items()
    name = next((name for name, item in units if item.conv_factor == unit), "unknown")
    length = {"type": "LinearUnit", "name": name, "conversion_factor": unit}
    axes = [
        {
            "name": f"{way.title()}ing",
            "abbreviation": way[0].upper(),
            "direction": way,
            "unit": length,
        }
        for way in ("east", "north")
    ]
    plane = {"type": "CoordinateSystem", "subtype": "Cartesian", "axis": axes}
    title = projection.method_name if projection.name == "unknown" else projection.name
    return pyproj.CRS(ProjectedCRS(projection, f"{base.name} / {title}", plane, base).to_wkt())


def _geographic(keys: Keys) -> pyproj.CRS | None:
    if (crs := _registered(keys.get(GEOGRAPHIC))) is not None:
        return crs
    if (datum := _registered(keys.get(DATUM), Datum)) is None:
        ellipsoid = _registered(keys.get(ELLIPSOID), Ellipsoid)
        if ellipsoid is None and MAJOR_AXIS in keys:
            shape = {"inverse_flattening": keys.get(FLATTENING)}
            if not keys.get(FLATTENING):
                shape = {"semi_minor_axis": keys.get(MINOR_AXIS, keys[MAJOR_AXIS])}
            ellipsoid = CustomEllipsoid("unknown", keys[MAJOR_AXIS], **shape)
        if ellipsoid is None:
            return None
        datum = CustomDatum("unknown", ellipsoid)
    return pyproj.CRS(GeographicCRS(datum.name, datum).to_wkt())


def _projection(keys: Keys, unit: float) -> CoordinateOperation | None:
    if (method := METHODS.get(keys.get(METHOD, 0))) is None:
        return None
    given = {name: [keys[k] for k in ids if k in keys] for name, ids in PARAMETERS.items()}
    values = {name: found[0] for name, found in given.items() if found}
    if "lon_0" not in values or not all(map(math.isfinite, values.values())):
        return None
    if unit != 1 and _has_metric_false_origin(values, unit):
        unit = 1
    values |= {name: values.get(name, 0) * unit for name in ("x_0", "y_0")}
    if method == "lcc":
        values.setdefault("lat_1", values.get("lat_0", 0))
    elif method == "merc" and "lat_1" in values:
        values["lat_ts"] = values.pop("lat_1")
    return pyproj.CRS({"proj": method, **values}).coordinate_operation


def _has_metric_false_origin(values: Mapping[str, float], unit: float) -> bool:
    """Some writers give a US state plane's in metres, though the keys say feet."""
    origin, easting = (values.get("lat_0", 0), values["lon_0"]), values.get("x_0", 0)
    known = set()
    for code in map(int, get_codes("EPSG", "CONVERSION")):
        if code in STATE_PLANES:
            parameters: list[Any] = list(CoordinateOperation.from_epsg(code).params)
            if math.dist([p.value for p in parameters[:2]], origin) < 1e-3:
                eastings = (p for p in parameters if "easting" in p.name.lower())
                known |= {round(p.value * p.unit_conversion_factor) for p in eastings}
    return round(easting) in known and round(easting * unit) not in known
