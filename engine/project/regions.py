"""The area of interest: its polygons, from a file or drawn, and what lies in them."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import shapely

from engine.errors import LabelerError
from engine.formats.labels.features import Features
from engine.formats.labels.shapes import read_shapes
from engine.project.project import Project
from engine.project.records import Region
from engine.survey.scene import Scene

MAX_REGIONS = 10_000
NAME_FIELDS = ("name", "label", "title", "district", "stand", "id")


def shapes_in(scene: Scene, features: Features) -> np.ndarray:
    """In the scene's metres. One that can't be projected there is None."""
    shapes = shapely.transform(features.shapes, partial(scene.system.from_crs, crs=features.crs))
    xy, owners = shapely.get_coordinates(shapes, return_index=True)
    shapes[owners[~np.isfinite(xy).all(axis=1)]] = None
    return shapes


def read_regions(project: Project, path: Path) -> list[Region]:
    """Those of the file's polygons that touch the survey."""
    regions, polygons = list[Region](), 0
    for features in read_shapes(path):
        polygons += int(np.count_nonzero(shapely.get_dimensions(features.shapes) == 2))
        if polygons > MAX_REGIONS:
            raise LabelerError(f"{path}: it has more than the limit of {MAX_REGIONS:,} polygons.")
        for scene in project.scenes().values():
            extent = shapely.box(*scene.extent(scene.runs))
            for name, shape in zip(_names(features), shapes_in(scene, features), strict=True):
                if shape and (shape := tidied(shape)).intersection(extent).area > 0:
                    regions.append(Region(None, scene.id, name, shape.wkt))
    if not regions:
        cause = "none of its polygons lies on the survey" if polygons else "it holds no polygon"
        raise LabelerError(f"{path}: {cause}.")
    return regions


def tidied(shape: shapely.Geometry) -> shapely.Geometry:
    """Only its surfaces, with any outline that crosses itself undone."""
    return shapely.make_valid(shape).buffer(0)


def _names(features: Features) -> list[str]:
    fields = {name.lower(): values for name, values in features.fields.items()}
    worded = (key for key, values in fields.items() if all(isinstance(v, str) for v in values))
    key = next((k for k in NAME_FIELDS if k in fields), None) or next(worded, "")
    values = fields.get(key, [None] * len(features.shapes))
    return [
        f"area {features.start + k + 1}" if value in (None, "") else str(value)
        for k, value in enumerate(values)
    ]


class AreaOfInterest:
    """With no regions, it is everywhere. Regions of one name count as one."""

    def __init__(self, regions: Sequence[Region]) -> None:
        self.regions = regions
        self.shapes = shapely.from_wkt([region.outline for region in regions])

    def pairs(self, scenes: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        """Two rows: regions, and the shapes that they meet."""
        pairs = shapely.STRtree(shapes).query(self.shapes, "intersects")
        return pairs[:, np.array([r.scene for r in self.regions])[pairs[0]] == scenes[pairs[1]]]

    def holds(self, scenes: np.ndarray, xy: np.ndarray) -> np.ndarray:
        inside = np.full(len(xy), not self.regions)
        for _, rows in self.members(scenes, xy):
            inside[rows] = True
        return inside

    def members(self, scenes: np.ndarray, xy: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        """Each name, with the rows of `xy` that lie in its regions."""
        parts: dict[str, list[np.ndarray]] = {}
        order = np.argsort(xy[:, 0]) if self.regions else np.zeros(0, int)
        eastings = xy[order, 0]
        for region, shape in zip(self.regions, self.shapes, strict=True):
            near = order[slice(*np.searchsorted(eastings, shape.bounds[::2]))]
            near = near[scenes[near] == region.scene]
            inside = shapely.contains_xy(shape, xy[near, 0], xy[near, 1])
            parts.setdefault(region.name, []).append(near[inside])
        return ((name, np.unique(np.concatenate(rows))) for name, rows in parts.items())

    def touches(self, places: np.ndarray, tile_size: float) -> np.ndarray:
        """For each row of a scene, a column and a row: whether that tile has ground inside."""
        touched = np.full(len(places), not self.regions)
        if self.regions:
            low, high = places[:, 1:] * tile_size + 0.01, (places[:, 1:] + 1) * tile_size - 0.01
            touched[self.pairs(places[:, 0], shapely.box(*low.T, *high.T))[1]] = True
        return touched


def mark_outside(project: Project) -> None:
    """After the regions or the tiles have changed."""
    places, area = project.tile_tables.places(), AreaOfInterest(project.work.all(Region))
    outside = ~area.touches(places[:, 1:], project.tile_size)
    project.tile_tables.store_outside(places[outside, 0].tolist())
