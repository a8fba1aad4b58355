"""What every reader of point clouds hands over."""

import hashlib
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import pyproj

from engine.errors import LabelerError

CHUNK_POINTS = 400_000  # eight of LAZ's own, for as many cores; larger arrays cost page faults
ATTRIBUTES = ("intensity", "red", "green", "blue", "classification", "return_number")

# ASPRS classes
GROUND = 2
BUILDING = 6
LOW_NOISE = 7
KEY_POINT = 8  # the ground points that a thinned terrain model keeps
WATER = 9
RAIL = 10
ROAD = 11
BRIDGE_DECK = 17
HIGH_NOISE = 18
IGNORED_GROUND = 20  # near a breakline

AT_ORIGIN = 0.006  # a file's scale and offset may keep it from holding an exact 0


@dataclass(frozen=True)
class Chunk:
    """Positions in float64, in the source's own coordinates."""

    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    attributes: Mapping[str, np.ndarray]  # any of ATTRIBUTES
    withheld: int = 0  # how many more the file holds, but counts as deleted

    def finite(self) -> "Chunk":
        """Without the points that have no position, as in an organised scan."""
        return self.where(np.isfinite(self.x) & np.isfinite(self.y) & np.isfinite(self.z))

    def off_origin(self) -> "Chunk":
        """Without the points at 0, 0, 0, where some writers leave the invalid ones."""
        if self.x.min(initial=np.inf) > AT_ORIGIN:
            return self
        return self.where(np.abs([self.x, self.y, self.z]).max(axis=0) > AT_ORIGIN)

    def where(self, kept: np.ndarray) -> "Chunk":
        if kept.all():
            return self
        attributes = {name: values[kept] for name, values in self.attributes.items()}
        return replace(self, x=self.x[kept], y=self.y[kept], z=self.z[kept], attributes=attributes)


@dataclass(frozen=True)
class Georeference:
    """What a file says of its coordinates. Units, in metres, overrule those of the CRS."""

    crs: pyproj.CRS | None = None
    xy_unit: float | None = None
    z_unit: float | None = None

    def __repr__(self) -> str:
        """In full, since journals are named after it. pyproj's own is cut short."""
        return repr((self.crs and self.crs.to_wkt(), self.xy_unit, self.z_unit))

    def __str__(self) -> str:
        """For the user: "NAD83 / UTM zone 10N, positions in metres, heights in feet"."""
        xy, z = self.stated_xy_unit, self.stated_z_unit
        parts = [self.crs_name or "no coordinate system"]
        if xy or (self.crs is not None and self.crs.is_geographic):
            parts.append(f"positions in {self.unit_name(xy) if xy else 'degrees'}")
        if z:
            parts.append(f"heights in {self.unit_name(z)}")
        return ", ".join(parts)

    @property
    def crs_name(self) -> str:
        """Nothing if there is no horizontal CRS."""
        if self.crs is None or (self.crs.is_vertical and not self.crs.is_compound):
            return ""
        return self.crs.name

    @property
    def stated_xy_unit(self) -> float | None:
        """None also for degrees."""
        if self.crs is not None and self.crs.is_projected:
            return self.xy_unit or self.crs.axis_info[0].unit_conversion_factor
        return self.xy_unit

    @property
    def stated_z_unit(self) -> float | None:
        axes = self.crs.axis_info if self.crs else []
        upward = (axis.unit_conversion_factor for axis in axes if axis.direction == "up")
        return self.z_unit or next(upward, None)

    def overruled_by(self, given: "Georeference | None") -> "Georeference":
        """A CRS from the user that says nothing of heights leaves them the file's own unit."""
        if given is None:
            return self
        # One unit for all three axes is overruled as a whole.
        z, xy = self.stated_z_unit, self.stated_xy_unit
        if given.stated_z_unit or not z or (xy and math.isclose(xy, z)):
            return given
        return Georeference(given.crs, given.xy_unit, z)

    @staticmethod
    def unit_name(metres: float) -> str:
        names = {1.0: "metres", 0.3048: "feet", 1200 / 3937: "US survey feet"}
        known = (name for size, name in names.items() if math.isclose(size, metres))
        return next(known, f"units of {metres:g} m")


@dataclass(frozen=True)
class Cloud:
    name: str
    digest: str  # of the content, to recognise a cloud that was imported before
    points: int  # roughly, for progress
    georeference: Georeference
    chunks: Callable[[], Iterator[Chunk]]
    seek: Callable[[int], Iterator[Chunk]] | None = None  # skips chunks without reading them

    def chunks_after(self, count: int) -> Iterator[Chunk]:
        return self.seek(count) if self.seek else islice(self.chunks(), count, None)


def truncated(path: Path, found: int, promised: int) -> LabelerError:
    return LabelerError(f"{path}: truncated; it holds {found:,} of its {promised:,} points.")


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
