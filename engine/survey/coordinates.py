"""Between a source's own coordinates and the metres used inside the program."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyproj

from engine.errors import LabelerError
from engine.formats.clouds.cloud import Chunk, Georeference
from engine.geometry.box import wrap
from engine.survey.projections import (
    MapProjection,
    identity_of,
    is_distorted_anywhere,
    is_distorted_at,
    is_far_outside,
    projection_of,
    same_map,
    transformer,
    without_shift,
)

SENSOR_RANGE = 500.0
# Within this many degrees of its meridian, a transverse Mercator is true to 0.14%.
MERIDIAN_RANGE = 3.0


class NeedsCrs(LabelerError):
    """The cloud can't be imported until the user names its coordinate system."""


@dataclass(frozen=True)
class CoordinateSystem:
    crs: str = ""  # horizontal: an EPSG code, WKT, or nothing
    xy_unit: float = 1.0
    z_unit: float = 1.0
    meridian: float | None = None  # degrees and distorted maps are projected anew about it

    @property
    def name(self) -> str:
        if not self.crs:
            return "no-crs"
        plain = self.crs if self.crs.startswith("EPSG:") else without_shift(self.crs)
        return plain if plain.startswith("EPSG:") else pyproj.CRS(plain).name

    def admits(self, other: "CoordinateSystem") -> bool:
        """Whether a cloud in `other` can join a scene in this system."""
        if not same_map(self.crs, other.crs):
            return False
        if not (
            math.isclose(self.xy_unit, other.xy_unit) and math.isclose(self.z_unit, other.z_unit)
        ):
            return False
        if self.meridian is None:  # as is a scene that an earlier version stored stretched
            return True
        if other.meridian is None:
            return False
        return abs((self.meridian - other.meridian + 180) % 360 - 180) <= MERIDIAN_RANGE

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
        if self.meridian is None:
            return result
        if self._x_is_east:
            result[:, 6] += self._bearing_of_east(boxes)
        else:
            result[:, 6] = _heading(boxes, lambda xy: self.from_crs(xy, ""))
        return result

    def boxes_to_source(self, boxes: np.ndarray) -> np.ndarray:
        result = boxes / (self.xy_unit, self.xy_unit, self.z_unit, 1, 1, 1, 1)
        if self.meridian is None:
            return result
        scale = self.xy_unit / self._crs_unit if self._map else 1
        result[:, :2] = self._on_own_map(boxes).T / scale
        if self._x_is_east:
            result[:, 6] -= self._bearing_of_east(result)
        else:
            result[:, 6] = _heading(boxes, lambda xy: self._on_own_map(xy).T)
        return result

    def describe(self, position: np.ndarray) -> str:
        """A position in our metres, as the source would give it."""
        x, y, z = self.boxes_to_source(np.array([[*position, 1, 1, 1, 0]]))[0, :3]
        decimals = 2 if self.meridian is None or self._map else 7
        return f"x {x:.{decimals}f}   y {y:.{decimals}f}   ground {z:.2f}"

    def to_crs(self, xy: np.ndarray, crs: str) -> np.ndarray:
        """From our metres to the coordinates of a CRS: this system's own, or another."""
        own = xy.T / self._crs_unit if self.meridian is None else self._on_own_map(xy)
        return np.column_stack(transformer(self.crs, crs).transform(*own)) if crs else own.T

    def from_crs(self, xy: np.ndarray, crs: str) -> np.ndarray:
        """Into our metres. Unless both have a CRS, `xy` is taken to be in the source's units."""
        if not (crs and self.crs):
            return np.column_stack(self.to_metres(xy[:, 0], xy[:, 1], xy[:, 0])[:2])
        own = np.array(transformer(crs, self.crs).transform(*xy.T))
        if self.meridian is None:
            return np.column_stack(own * self._crs_unit)
        degrees = self._map.to_degrees(own[0], own[1]) if self._map else own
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

    @property
    def _map(self) -> MapProjection | None:
        """The source's own projection. None for degrees."""
        return projection_of(self.crs)

    def degrees_of(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, ...]:
        """The longitude and latitude of a position in the source."""
        if not self._map:
            return x, y
        scale = self.xy_unit / self._crs_unit
        return self._map.to_degrees(x * scale, y * scale)

    def _on_own_map(self, xy: np.ndarray) -> np.ndarray:
        """Shape (2, n): from our projection about the meridian back to the CRS's coordinates."""
        degrees = self._projection(xy[:, 0], xy[:, 1], inverse=True)
        return self._map.to_map(*degrees) if self._map else np.array(degrees)

    @property
    def _x_is_east(self) -> bool:
        """Everywhere, so that the source's yaw is an angle on the ground from true east."""
        return self._map is None or self._map.is_mercator

    def _bearing_of_east(self, source_boxes: np.ndarray) -> np.ndarray:
        longitude, latitude = self.degrees_of(source_boxes[:, 0], source_boxes[:, 1])
        with np.errstate(invalid="ignore"):
            return wrap(np.radians(longitude - self.meridian)) * np.sin(np.radians(latitude))


def _heading(boxes: np.ndarray, convert: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Each box's yaw on another map, which may turn, stretch or mirror it."""
    ahead = np.column_stack([np.cos(boxes[:, 6]), np.sin(boxes[:, 6])])
    with np.errstate(invalid="ignore"):
        east, north = (convert(boxes[:, :2] + ahead) - convert(boxes[:, :2] - ahead)).T
        return boxes[:, 6] + wrap(np.arctan2(north, east) - boxes[:, 6])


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
    if crs is None or not declared.crs_name or (crs.is_geographic and not fits_degrees):
        if fits_degrees and _can_only_be_degrees(sample):
            raise NeedsCrs(
                f"{name}: it seems to be in degrees, but names no coordinate system. "
                "Give one, such as EPSG:4326, with --crs or when the window asks."
            )
        xy_unit = declared.xy_unit or 1.0
        return CoordinateSystem("", xy_unit, declared.stated_z_unit or xy_unit)

    x, y = float(np.median(sample.x)), float(np.median(sample.y))
    if crs.is_geographic:
        z_unit = declared.stated_z_unit or 1.0
        return CoordinateSystem(identity_of(crs, x, y), 1.0, z_unit, round(x, 2))
    crs_unit = crs.axis_info[0].unit_conversion_factor
    xy_unit = declared.xy_unit or crs_unit
    on_map = x * xy_unit / crs_unit, y * xy_unit / crs_unit
    identity = identity_of(crs, *on_map)
    system = CoordinateSystem(identity, xy_unit, declared.stated_z_unit or xy_unit)
    # A Mercator map's metre, for one, is 0.7 m on the ground at 45°, which would stretch objects.
    distorted_here = is_distorted_at(identity, *on_map) and not is_far_outside(identity, *on_map)
    if distorted_here or is_distorted_anywhere(identity):
        longitude, _ = system.degrees_of(np.array([x]), np.array([y]))
        if np.isfinite(longitude[0]):
            return replace(system, meridian=round(float(longitude[0]), 2))
    return system


def is_sensor_frame(system: CoordinateSystem, sample: Chunk) -> bool:
    return not system.crs and max(np.abs(sample.x).max(), np.abs(sample.y).max()) < SENSOR_RANGE


def _can_only_be_degrees(sample: Chunk) -> bool:
    """A sliver in x and y, yet metres tall, and away from the origin."""
    width = max(np.ptp(sample.x), np.ptp(sample.y))
    away = math.hypot(sample.x[0], sample.y[0]) > 1
    return bool(away and width < 0.2 and np.ptp(sample.z) > max(1, 20 * width))
