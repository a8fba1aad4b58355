"""Between a source's own coordinates and the metres used inside the program."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import pyproj

from engine.errors import LabelerError
from engine.formats.clouds.cloud import Chunk, Georeference

SENSOR_RANGE = 500.0
# Within this many degrees of its meridian, a transverse Mercator is true to 0.14%.
MERIDIAN_RANGE = 3.0
MERCATOR_METHODS = ("1024", "1026", "9804", "9805", "9841")  # in the EPSG register


class NeedsCrs(LabelerError):
    """The cloud can't be imported until the user names its coordinate system."""


@dataclass(frozen=True)
class CoordinateSystem:
    crs: str = ""  # horizontal: an EPSG code, WKT, or nothing
    xy_unit: float = 1.0
    z_unit: float = 1.0
    meridian: float | None = None  # degrees and Mercator are projected anew about this longitude

    @property
    def name(self) -> str:
        if not self.crs:
            return "no-crs"
        return self.crs if self.crs.startswith("EPSG:") else pyproj.CRS(self.crs).name

    def admits(self, other: "CoordinateSystem") -> bool:
        """Whether a cloud in `other` can join a scene in this system."""
        return (
            self.crs == other.crs
            and math.isclose(self.xy_unit, other.xy_unit)
            and math.isclose(self.z_unit, other.z_unit)
            and (
                self.meridian is None  # as is a Mercator scene that was stored stretched
                or abs(self.meridian - (other.meridian or 0)) <= MERIDIAN_RANGE
            )
        )

    def to_metres(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, ...]:
        if self.meridian is None and self.xy_unit == self.z_unit == 1:
            return x, y, z
        if self.meridian is None:
            return x * self.xy_unit, y * self.xy_unit, z * self.z_unit
        x, y = self.degrees_of(x, y)
        return *self._projection(x, y), z * self.z_unit

    def boxes_to_metres(self, boxes: np.ndarray) -> np.ndarray:
        result = boxes.copy()
        result[:, :3] = np.column_stack(self.to_metres(*boxes[:, :3].T))
        result[:, 6] += self._bearing_of_east(boxes)
        return result

    def boxes_to_source(self, boxes: np.ndarray) -> np.ndarray:
        result = boxes / (self.xy_unit, self.xy_unit, self.z_unit, 1, 1, 1, 1)
        if self.meridian is not None:
            scale = self.xy_unit / self._crs_unit if self._mercator else 1
            result[:, :2] = self._on_own_map(boxes).T / scale
        result[:, 6] -= self._bearing_of_east(result)
        return result

    def describe(self, position: np.ndarray) -> str:
        """A position in our metres, as the source would give it."""
        x, y, z = self.boxes_to_source(np.array([[*position, 1, 1, 1, 0]]))[0, :3]
        decimals = 2 if self.meridian is None or self._mercator else 7
        return f"x {x:.{decimals}f}   y {y:.{decimals}f}   ground {z:.2f}"

    def to_crs(self, xy: np.ndarray, crs: str) -> np.ndarray:
        """From our metres to the coordinates of a CRS: this system's own, or another."""
        own = xy.T / self._crs_unit if self.meridian is None else self._on_own_map(xy)
        return np.column_stack(_transformer(self.crs, crs).transform(*own)) if crs else own.T

    def from_crs(self, xy: np.ndarray, crs: str) -> np.ndarray:
        """Into our metres. Unless both have a CRS, `xy` is taken to be in the source's units."""
        if not (crs and self.crs):
            return np.column_stack(self.to_metres(xy[:, 0], xy[:, 1], xy[:, 0])[:2])
        own = np.array(_transformer(crs, self.crs).transform(*xy.T))
        if self.meridian is None:
            return np.column_stack(own * self._crs_unit)
        degrees = self._mercator(own[0], own[1], inverse=True) if self._mercator else own
        return np.column_stack(self._projection(*degrees))

    @cached_property
    def _crs_unit(self) -> float:
        """Not always the source's: a file may be in feet while its CRS is in metres."""
        return (
            pyproj.CRS(self.crs).axis_info[0].unit_conversion_factor if self.crs else self.xy_unit
        )

    @cached_property
    def _projection(self) -> pyproj.Proj:
        return pyproj.Proj(proj="tmerc", lon_0=self.meridian, ellps="WGS84")

    @cached_property
    def _mercator(self) -> pyproj.Proj | None:
        """The source's own projection. None for degrees."""
        return pyproj.Proj(self.crs) if pyproj.CRS(self.crs).is_projected else None

    def degrees_of(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, ...]:
        """The longitude and latitude of a position in the source."""
        if not self._mercator:
            return x, y
        scale = self.xy_unit / self._crs_unit
        return self._mercator(x * scale, y * scale, inverse=True)

    def _on_own_map(self, xy: np.ndarray) -> np.ndarray:
        """Shape (2, n): from our projection about the meridian back to the CRS's coordinates."""
        degrees = self._projection(xy[:, 0], xy[:, 1], inverse=True)
        return np.array(self._mercator(*degrees) if self._mercator else degrees)

    def _bearing_of_east(self, source_boxes: np.ndarray) -> np.ndarray | float:
        if self.meridian is None:
            return 0.0
        longitude, latitude = self.degrees_of(source_boxes[:, 0], source_boxes[:, 1])
        return np.radians(longitude - self.meridian) * np.sin(np.radians(latitude))


@lru_cache(maxsize=32)
def _transformer(source: str, target: str) -> pyproj.Transformer:
    try:
        return pyproj.Transformer.from_crs(source, target, always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise LabelerError(f"There is no way from {source[:40]} to {target[:40]}.") from error


def parse_crs(text: str) -> Georeference:
    try:
        return Georeference(pyproj.CRS.from_user_input(text))
    except pyproj.exceptions.CRSError as error:
        raise LabelerError(f"{text!r} is not a coordinate system such as EPSG:2154.") from error


def coordinate_system(name: str, declared: Georeference, sample: Chunk) -> CoordinateSystem:
    """The system of the cloud called `name`, from what it declares and some of its points."""
    crs = declared.crs
    if crs is not None and crs.is_geocentric:
        raise LabelerError(f"{name}: its coordinates are geocentric. Project it to a map first.")
    fits_degrees = np.abs(sample.x).max() <= 360 and np.abs(sample.y).max() <= 90
    # A file with a projection of its own making may name only the geographic system beneath it.
    if crs is None or (crs.is_vertical and not crs.is_compound) or crs.is_geographic > fits_degrees:
        if fits_degrees and _can_only_be_degrees(sample):
            raise NeedsCrs(
                f"{name}: it seems to be in degrees, but names no coordinate system. "
                "Give one, such as EPSG:4326, with --crs or when the window asks."
            )
        xy_unit = declared.xy_unit or 1.0
        return CoordinateSystem("", xy_unit, declared.z_unit or xy_unit)

    upward = [axis.unit_conversion_factor for axis in crs.axis_info if axis.direction == "up"]
    z_unit = declared.z_unit or (upward[0] if upward else None)
    flat = crs.to_2d()
    flat = flat.source_crs if flat.is_bound and flat.source_crs else flat
    identity = f"EPSG:{code}" if (code := flat.to_epsg()) else flat.to_wkt()
    if crs.is_geographic:
        return CoordinateSystem(identity, 1.0, z_unit or 1.0, round(float(np.median(sample.x)), 2))
    xy_unit = declared.xy_unit or flat.axis_info[0].unit_conversion_factor
    system = CoordinateSystem(identity, xy_unit, z_unit or xy_unit)
    # A Mercator map's metre is only 0.7 m on the ground at 45°, which would stretch every object.
    if flat.coordinate_operation and flat.coordinate_operation.method_code in MERCATOR_METHODS:
        longitude, _ = system.degrees_of(np.median(sample.x), np.median(sample.y))
        return replace(system, meridian=round(float(longitude), 2))
    return system


def is_sensor_frame(system: CoordinateSystem, sample: Chunk) -> bool:
    return not system.crs and max(np.abs(sample.x).max(), np.abs(sample.y).max()) < SENSOR_RANGE


def _can_only_be_degrees(sample: Chunk) -> bool:
    """A sliver in x and y, yet metres tall, and away from the origin."""
    width = max(np.ptp(sample.x), np.ptp(sample.y))
    away = math.hypot(sample.x[0], sample.y[0]) > 1
    return bool(away and width < 0.2 and np.ptp(sample.z) > max(1, 20 * width))
