"""Finds the scene that each box from a file lies on, and brings it into that scene's metres."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from engine.errors import LabelerError
from engine.formats.labels.records import BoxRecord, fault_in
from engine.geometry.box import Box, align, as_array, reach, wrap
from engine.project.label_files import ReadOptions, read_label_files
from engine.project.project import Project
from engine.survey.footprints import with_heights
from engine.survey.scene import Area, Scene

UNMOVED_METRES = 0.02


class Placed(NamedTuple):
    """A box from a file, on its scene and in that scene's metres."""

    record: BoxRecord
    scene: int
    box: Box


class PlacedBatch(NamedTuple):
    """Some of one file's boxes."""

    path: Path
    boxes: list[Placed]
    astray: int = 0  # how many more lay on no cloud
    passed_over: int = 0  # how many features had no geometry to make a box of


def read_and_place(
    project: Project, paths: Sequence[Path], options: ReadOptions
) -> Iterator[PlacedBatch]:
    files = read_label_files(paths, options.format_name, set(project.scene_names().values()))
    only_frame = len({record.frame for records in files.values() for record in records}) == 1
    placer = Placer(project)
    for path, records in files.items():
        boxes = placer.place(path, records, only_frame)
        yield PlacedBatch(path, boxes, len(records) - len(boxes))


def place_records(project: Project, name: str, records: Sequence[BoxRecord]) -> list[PlacedBatch]:
    """For boxes that come from no file. `name` stands for one in messages."""
    boxes = Placer(project).place(Path(name), records, True)
    return [PlacedBatch(Path(name), boxes, len(records) - len(boxes))]


class Placer:
    def __init__(self, project: Project) -> None:
        self._scenes = project.scenes()
        self._names = {scene.name: key for key, scene in self._scenes.items()}
        clouds = project.clouds.all()
        self._frames = {Path(cloud.name).stem: cloud.scene for cloud in clouds} | self._names
        self._bounds: dict[int, Area] = {}
        for cloud in clouds:
            both = np.array([cloud.area, self._bounds.get(cloud.scene, cloud.area)])
            self._bounds[cloud.scene] = Area(*both[:, :2].min(axis=0), *both[:, 2:].max(axis=0))

    def place(self, path: Path, records: Sequence[BoxRecord], only_frame: bool) -> list[Placed]:
        """Each box that lies on a cloud. A frame that names no cloud can, if it is the only one."""
        # A scene name from another project means nothing here, and the position decides.
        unknown = 0 if only_frame else -1
        named = np.array(
            [
                self._frames.get(r.frame, unknown) if r.frame else self._names.get(r.scene, 0)
                for r in records
            ],
            int,
        )
        fits: dict[int, tuple[int, Box]] = {}
        for key in self._scenes if 0 in named else set(named[named > 0].tolist()):
            scene, candidates = self._scenes[key], np.flatnonzero((named == key) | (named == 0))
            boxes = _in_metres(scene, [records[index] for index in candidates.tolist()])
            for hit in self._lying_on(scene, boxes):
                index = int(candidates[hit])
                if index in fits:
                    raise LabelerError(
                        f"{path}, {records[index].where}: the box lies on both "
                        f"{self._scenes[fits[index][0]].name} and {scene.name}. "
                        "Say which in a scene column."
                    )
                fits[index] = (
                    key,
                    _with_heights(path, records[index], scene, Box(*boxes[hit].tolist())),
                )
        return [Placed(records[index], *fits[index]) for index in sorted(fits)]

    def _lying_on(self, scene: Scene, boxes: np.ndarray) -> list[int]:
        x, y, radii = boxes[:, 0], boxes[:, 1], reach(boxes).clip(max=1000)
        return [
            index
            for index in np.flatnonzero(self._bounds[scene.id].distance(x, y) < radii).tolist()
            if any(scene.cells_in(Area.around(x[index], y[index], radii[index])))
        ]


def _in_metres(scene: Scene, records: Sequence[BoxRecord]) -> np.ndarray:
    boxes = scene.system.boxes_to_metres(as_array(record.box for record in records))
    for row, record in zip(boxes, records, strict=True):
        if record.outline is not None:
            row[:] = _around(scene.system.from_crs(record.outline, record.crs), Box(*row))
    return boxes


def _around(outline: np.ndarray, stated: Box) -> Box:
    """The box that the feature's fields state, unless its polygon has been drawn or edited."""
    if not np.isfinite(outline).all():
        return Box(*[math.nan] * 7)
    rectangle = shapely.oriented_envelope(shapely.MultiPoint(outline - outline[0]))
    corners = shapely.get_coordinates(rectangle)[:4] + outline[0]
    along, across = sorted(np.diff(corners[:3], axis=0), key=np.linalg.norm, reverse=True)
    x, y = corners.mean(axis=0)
    drawn = np.array([x, y, math.nan, np.hypot(*along), np.hypot(*across), stated.dz, 0])
    drawn[6] = math.atan2(along[1], along[0])
    if math.isfinite(stated.yaw):
        drawn = align(drawn, stated.yaw)
    elif abs(math.sin(2 * drawn[6])) < 1e-4:
        drawn = align(drawn, 0.0)  # a rectangle along the axes has no heading
    gaps = np.abs(drawn - stated)[[0, 1, 3, 4, 6]] * (1, 1, 1, 1, drawn[3] / 2)
    return stated if gaps.max() < UNMOVED_METRES else Box(*drawn[:6], yaw=float(wrap(drawn[6])))  # type: ignore[misc]


def _with_heights(path: Path, record: BoxRecord, scene: Scene, box: Box) -> Box:
    if record.outline is None:
        return box
    if fault := fault_in(box._replace(z=0, dz=1 if math.isnan(box.dz) else box.dz)):
        raise LabelerError(f"{path}, {record.where}: {fault}")
    return with_heights(scene, box)
