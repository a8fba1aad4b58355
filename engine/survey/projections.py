"""What a CRS is called, and how far its map is from true."""

import math
from functools import cache, lru_cache

import numpy as np
import pyproj
from pyproj.database import query_crs_info
from pyproj.enums import PJType
from pyproj.exceptions import ProjError

from engine.errors import LabelerError

MAX_DISTORTION = 0.005
SAME_DATUM_METRES = 1.5  # WGS 84 itself is defined no better
# A country may use one zone far beyond its edges, as Norway does.
LONGITUDE_MARGIN, LATITUDE_MARGIN = 20.0, 5.0
MERCATOR_METHODS = ("1024", "1026", "9804", "9805", "9841")  # in the EPSG register


@cache
def list_coordinate_systems() -> list[tuple[str, str]]:
    """The code and name of each in the EPSG register that a survey can be in."""
    kinds = [PJType.PROJECTED_CRS, PJType.GEOGRAPHIC_2D_CRS, PJType.COMPOUND_CRS]
    found = sorted(query_crs_info("EPSG", kinds), key=lambda item: int(item.code))
    return list(dict.fromkeys((f"EPSG:{item.code}", item.name) for item in found))


@lru_cache(maxsize=32)
def transformer(source: str, target: str) -> pyproj.Transformer:
    try:
        return pyproj.Transformer.from_crs(source, target, always_xy=True)
    except ProjError as error:
        raise LabelerError(f"There is no way from {source[:40]} to {target[:40]}.") from error


def identity_of(crs: pyproj.CRS, x: float, y: float) -> str:
    """The horizontal part of `crs`: its EPSG code if it has one, or else its WKT.

    A file's own shift to WGS 84 is kept, unless the register gives the same at x, y.
    """
    flat = crs.to_2d()
    plain = without_shift(flat.to_wkt())
    # Many writers put a shift of zero where they know none.
    shift = flat.coordinate_operation if flat.is_bound else None
    if shift and any(parameter.value for parameter in shift.params):
        try:
            own, usual = (
                transformer(c, "EPSG:4326").transform(x, y) for c in (flat.to_wkt(), plain)
            )
        except LabelerError:  # the shift is a grid that isn't installed
            return plain
        if pyproj.Geod(ellps="WGS84").inv(*own, *usual)[2] > SAME_DATUM_METRES:
            return flat.to_wkt()
    return plain


@lru_cache(maxsize=32)
def without_shift(text: str) -> str:
    """The EPSG code or the WKT of a horizontal CRS, less any shift to WGS 84 of its own."""
    crs = pyproj.CRS(text)
    crs = crs.source_crs if crs.is_bound and crs.source_crs else crs
    return f"EPSG:{code}" if (code := crs.to_epsg()) else crs.to_wkt()


def same_map(a: str, b: str) -> bool:
    """Of two files in one CRS, often only one states a shift to WGS 84."""
    if a == b or not (a and b):
        return a == b
    if pyproj.CRS(a).is_bound == pyproj.CRS(b).is_bound:
        return False
    return pyproj.CRS(without_shift(a)).equals(without_shift(b), ignore_axis_order=True)


class MapProjection:
    """Between a projected CRS and degrees from Greenwich, on the CRS's own datum.

    pyproj's Proj goes through a PROJ string, which loses the axes of some systems.
    """

    def __init__(self, crs: str) -> None:
        self.crs = pyproj.CRS(without_shift(crs))
        method, base = self.crs.coordinate_operation, self.crs.geodetic_crs
        self.is_mercator = method is not None and method.method_code in MERCATOR_METHODS
        assert base and base.prime_meridian
        self._to_map = pyproj.Transformer.from_crs(base, self.crs, always_xy=True)
        self._degrees = math.degrees(base.axis_info[0].unit_conversion_factor)
        meridian = base.prime_meridian
        self._meridian = math.degrees(meridian.longitude * float(meridian.unit_conversion_factor))

    def to_degrees(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        longitude, latitude = self._to_map.transform(x, y, direction="INVERSE")
        return longitude * self._degrees + self._meridian, latitude * self._degrees

    def to_map(self, longitude: np.ndarray, latitude: np.ndarray) -> np.ndarray:
        """Shape (2, n). Some inverses are a millimetre off, which round trips would add up."""
        own = (longitude - self._meridian) / self._degrees, latitude / self._degrees
        first = np.array(self._to_map.transform(*own))
        back = self._to_map.transform(first[0], first[1], direction="INVERSE")
        again = self._to_map.transform(*back)
        with np.errstate(invalid="ignore"):
            return 2 * first - again

    def distortion(self, longitudes: np.ndarray, latitudes: np.ndarray) -> float:
        """The most by which a metre on the ground, in any direction, isn't one on the map."""
        geod, unit = self.crs.get_geod(), self.crs.axis_info[0].unit_conversion_factor
        assert geod
        ones, here = np.ones(len(longitudes)), self.to_map(longitudes, latitudes)
        steps = [geod.fwd(longitudes, latitudes, bearing * ones, ones)[:2] for bearing in (90, 0)]
        with np.errstate(invalid="ignore"):
            jacobians = np.transpose([(self.to_map(*s) - here) * unit for s in steps], (2, 0, 1))
        jacobians = jacobians[np.isfinite(jacobians).all(axis=(1, 2))]
        if (np.linalg.det(jacobians) < 0).any():
            return math.inf
        return float(np.abs(np.linalg.svd(jacobians, compute_uv=False) - 1).max(initial=0))


@lru_cache(maxsize=32)
def projection_of(crs: str) -> MapProjection | None:
    """None for degrees, and for the few maps that PROJ can't work both ways."""
    if not pyproj.CRS(crs).is_projected:
        return None
    try:
        projection = MapProjection(crs)
        projection.to_degrees(np.zeros(2), np.zeros(2))
    except ProjError:
        return None
    return projection


def is_distorted_at(crs: str, x: float, y: float) -> bool:
    """Whether the map stretches or mirrors the ground at this position, in the CRS's own units."""
    if (projection := projection_of(crs)) is None:
        return False
    return (
        projection.distortion(*projection.to_degrees(np.array([x]), np.array([y]))) > MAX_DISTORTION
    )


def is_far_outside(crs: str, x: float, y: float) -> bool:
    """So far from the area that the CRS is meant for, that it is more likely the wrong one."""
    if (projection := projection_of(crs)) is None or not (area := projection.crs.area_of_use):
        return False
    [longitude], [latitude] = projection.to_degrees(np.array([x]), np.array([y]))
    width = (area.east - area.west) % 360 or 360
    return not (
        area.south - LATITUDE_MARGIN <= latitude <= area.north + LATITUDE_MARGIN
        and (longitude - area.west + LONGITUDE_MARGIN) % 360 <= width + 2 * LONGITUDE_MARGIN
    )


def is_distorted_anywhere(crs: str) -> bool:
    """Within the area that it is meant for, so that a survey's clouds are all treated alike."""
    if (projection := projection_of(crs)) is None:
        return False
    if projection.is_mercator:
        return True
    if not (area := projection.crs.area_of_use):
        return False
    east = area.east if area.east > area.west else area.east + 360
    longitudes, latitudes = np.linspace((area.west, area.south), (east, area.north), 9)[1::2].T
    return (
        projection.distortion(*map(np.ravel, np.meshgrid(longitudes, latitudes))) > MAX_DISTORTION
    )
