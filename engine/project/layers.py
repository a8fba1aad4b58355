"""Orthophotos and reference layers, placed in a project's scenes."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from engine.errors import LabelerError, describe
from engine.formats import orthophoto
from engine.formats.addresses import local_path
from engine.formats.labels import shapes
from engine.formats.orthophoto import Orthophoto
from engine.project.project import Project
from engine.project.records import MapLayer
from engine.project.regions import shapes_in
from engine.survey.scene import Area, Scene

ENDINGS = (*orthophoto.ENDINGS, *shapes.ENDINGS)
CONTROL_POINTS = 9  # along each side. Positions between them are interpolated


def layer_from(project: Project, path: Path) -> MapLayer:
    """Refuses a file that can't be read, or that lies nowhere on the survey."""
    if path.suffix.lower() not in ENDINGS:
        raise LabelerError(f"{path}: not a kind of layer that can be read ({' '.join(ENDINGS)}).")
    layer = MapLayer(None, path.resolve().as_uri(), path.suffix.lower() in orthophoto.ENDINGS)
    for scene in project.scenes().values():
        placed, extent = PlacedLayers(scene, [layer]), scene.extent(scene.runs)
        if placed.problems:
            raise LabelerError(placed.problems[0])
        if placed.photos_in(extent) or any(len(k.shapes_in(extent)) for k in placed.references):
            return layer
    raise LabelerError(f"{path}: it lies nowhere on the survey. Check both coordinate systems.")


def file_of(layer: MapLayer) -> Path | None:
    """None if it is missing, or not a local file."""
    path = local_path(layer.address)
    return path if path and path.is_file() else None


def name_of(layer: MapLayer) -> str:
    return str(local_path(layer.address) or layer.address)


class Reference(NamedTuple):
    number: int  # among the project's reference layers, for its colour
    tree: shapely.STRtree

    def shapes_in(self, area: Area) -> np.ndarray:
        return self.tree.geometries[self.tree.query(shapely.box(*area))]

    def lines_in(self, area: Area, step: float, drape: bool = False) -> tuple[np.ndarray, ...]:
        """Corners, and which line each is part of. A point is a line of one corner."""
        parts = shapely.clip_by_rect(self.shapes_in(area), *area)
        parts = (
            shapely.segmentize(parts, step)
            if drape
            else shapely.simplify(parts, step, preserve_topology=False)
        )
        return shapely.get_coordinates(shapely.get_parts(parts), return_index=True)


class PlacedLayers:
    """A layer that is missing or damaged is noted in `problems`, and costs nothing else."""

    def __init__(self, scene: Scene, layers: Sequence[MapLayer]) -> None:
        self.scene, self.problems = scene, list[str]()
        self.references, self._photos = list[Reference](), list[tuple[Orthophoto, Area]]()
        numbers = {layer: k for k, layer in enumerate(k for k in layers if not k.is_photo)}
        for layer in (layer for layer in layers if layer.shown):
            try:
                if (path := file_of(layer)) is None:
                    raise LabelerError(f"{name_of(layer)}: missing, or not a local file.")
                if layer.is_photo:
                    self._add_photo(_photo(path, path.stat().st_mtime_ns))
                else:
                    self.references.append(Reference(numbers[layer], self._outlines(path)))
            except (LabelerError, OSError) as error:
                self.problems.append(describe(error))

    def photos_in(self, area: Area) -> list[Orthophoto]:
        return [
            photo
            for photo, own in self._photos
            if own.west < area.east
            and area.west < own.east
            and own.south < area.north
            and area.south < own.north
        ]

    def colours_at(self, xy: np.ndarray) -> np.ndarray:
        """RGBA for each position in the scene's metres. A later photo lies over an earlier one."""
        result = np.zeros((len(xy), 4), np.uint8)
        x, y = np.ascontiguousarray(xy.T)
        wanted = self.photos_in(Area(x.min(), y.min(), x.max(), y.max())) if len(xy) else []
        for photo, area in (item for item in self._photos if item[0] in wanted):
            rows = np.flatnonzero(area.holds(x, y))
            try:
                colours = (
                    photo.colours_at(self._in_photo(photo, xy[rows])) if len(rows) else result[rows]
                )
            except (LabelerError, OSError) as error:
                self.problems.append(describe(error))
                self._photos = [item for item in self._photos if item[0] is not photo]
            else:
                result[rows[colours[:, 3] > 0]] = colours[colours[:, 3] > 0]
        return result

    def _in_photo(self, photo: Orthophoto, xy: np.ndarray) -> np.ndarray:
        """Projecting a million positions takes a second, and a quadratic fit is as good."""
        system, low, span = self.scene.system, xy.min(axis=0), np.ptp(xy, axis=0).clip(min=1)
        grid = np.indices((CONTROL_POINTS,) * 2).reshape(2, -1).T / (CONTROL_POINTS - 1)
        if photo.crs and system.crs:
            exact = system.to_crs(low + grid * span, photo.crs)
        else:
            exact = system.boxes_to_source(np.pad(low + grid * span, ((0, 0), (0, 5))))[:, :2]

        def terms(u: np.ndarray, v: np.ndarray) -> np.ndarray:
            return np.array([np.ones(len(u)), u, v, u * u, u * v, v * v]).T

        return (
            terms(*((xy - low) / span).T) @ np.linalg.lstsq(terms(*grid.T), np.nan_to_num(exact))[0]
        )

    def _add_photo(self, photo: Orthophoto) -> None:
        edges = np.linspace(photo.corners, np.roll(photo.corners, 1, axis=0), CONTROL_POINTS)
        if np.isfinite(xy := self.scene.system.from_crs(edges.reshape(-1, 2), photo.crs)).all():
            self._photos.append((photo, Area(*xy.min(axis=0), *xy.max(axis=0))))

    def _outlines(self, path: Path) -> shapely.STRtree:
        parts = np.concatenate(
            [np.zeros(0, object), *(shapes_in(self.scene, k) for k in shapes.read_shapes(path))]
        )
        while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
            parts = shapely.get_parts(parts)
        surfaces = shapely.get_dimensions(parts) == 2
        return shapely.STRtree(
            np.append(parts[~surfaces], shapely.get_parts(shapely.boundary(parts[surfaces])))
        )


@cache
def _photo(path: Path, _modified: int) -> Orthophoto:
    return Orthophoto(path)
