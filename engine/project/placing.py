"""Finds the scene that each box from a file lies on, and brings it into that scene's metres."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from engine.errors import LabelerError
from engine.formats.labels.driver import ReadOptions
from engine.formats.labels.records import BoxRecord, fault_in
from engine.geometry.box import Box, align, as_array, reach, wrap
from engine.project.label_files import BATCH, RecordBatch, read_label_files
from engine.project.project import Project
from engine.survey.coordinates import CoordinateSystem
from engine.survey.footprints import with_heights
from engine.survey.scene import Area, Scene

UNMOVED_METRES = 0.02
POINT_REACH = 1.0  # a point this near a cloud may mark an object on its edge
ANY_SCENE, NO_SCENE = 0, -1


class Placed(NamedTuple):
    """A box from a file, on its scene and in that scene's metres.

    For a point, dx, dy, dz and yaw are NaN, and so is z unless the file gave one.
    """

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
    """Reads as it goes, so a bad row raises only after the batches before it."""
    placer, frames, waiting = Placer(project), set[str](), []
    for batch in read_label_files(paths, options, set(project.scene_names().values())):
        waiting.append(batch)
        if len(frames) < 2:
            frames.update(record.frame for record in batch.records)
        # Where a frame goes may depend on whether another follows.
        if len(frames) > 1 or not any(frames):
            yield from (placer.place(item, only_frame=False) for item in waiting)
            waiting.clear()
    yield from (placer.place(item, only_frame=True) for item in waiting)


def place_records(project: Project, name: str, records: Sequence[BoxRecord]) -> list[PlacedBatch]:
    """For boxes that come from no file. `name` stands for one in messages."""
    placer = Placer(project)
    return [
        placer.place(RecordBatch(Path(name), list(records[start : start + BATCH]), 0), True)
        for start in range(0, len(records) or 1, BATCH)
    ]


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

    def place(self, batch: RecordBatch, only_frame: bool) -> PlacedBatch:
        """Each box that lies on a cloud. A frame that names no cloud can, if it is the only one."""
        path, records, passed_over = batch
        # A scene name from another project means nothing here, and the position decides.
        unknown = ANY_SCENE if only_frame else NO_SCENE
        named = np.array(
            [
                self._frames.get(r.frame, unknown)
                if r.frame
                else self._names.get(r.scene, ANY_SCENE)
                for r in records
            ],
            int,
        )
        placed: dict[int, Placed] = {}
        for key in self._scenes if ANY_SCENE in named else set(named[named > 0].tolist()):
            scene, indices = self._scenes[key], np.flatnonzero(np.isin(named, (key, ANY_SCENE)))
            boxes = _in_metres(scene.system, [records[index] for index in indices.tolist()])
            hits = self._lying_on(scene, boxes)
            for index, values in zip(indices[hits].tolist(), boxes[hits].tolist(), strict=True):
                record, box = records[index], Box(*values)
                if index in placed:
                    raise LabelerError(
                        f"{path}, {record.where}: the box lies on both "
                        f"{self._scenes[placed[index].scene].name} and {scene.name}. "
                        "Say which in a scene column."
                    )
                if record.outline is not None and not record.is_point:
                    box = _with_heights(path, record, scene, box)
                placed[index] = Placed(record, key, box)
        found = [placed[index] for index in sorted(placed)]
        return PlacedBatch(path, found, len(records) - len(found), passed_over)

    def _lying_on(self, scene: Scene, boxes: np.ndarray) -> list[int]:
        x, y = boxes[:, 0], boxes[:, 1]
        radii = np.nan_to_num(reach(boxes), nan=POINT_REACH).clip(max=1000)
        near = np.flatnonzero(self._bounds[scene.id].distance(x, y) < radii)
        return [
            k
            for k, cell in zip(near.tolist(), scene.cells_of(boxes[near]), strict=True)
            if cell in scene.runs or any(scene.cells_in(Area.around(x[k], y[k], radii[k])))
        ]


def _in_metres(system: CoordinateSystem, records: Sequence[BoxRecord]) -> np.ndarray:
    boxes = system.boxes_to_metres(as_array(record.box for record in records))
    outlines: dict[str, dict[int, np.ndarray]] = {}
    for index, record in enumerate(records):
        if record.outline is not None:
            outlines.setdefault(record.crs, {})[index] = record.outline
    for crs, members in outlines.items():
        corners = system.from_crs(np.concatenate(list(members.values())), crs)
        counts = np.array([len(outline) for outline in members.values()])
        boxes[list(members)] = _around(corners, counts, boxes[list(members)])
    boxes[[record.is_point for record in records], 3:] = math.nan
    return boxes


def _around(corners: np.ndarray, counts: np.ndarray, stated: np.ndarray) -> np.ndarray:
    """The boxes that the features' fields state, but where a geometry has been drawn or edited.

    Each feature has `counts` of the `corners`. One that can't be on this map gets NaN.
    """
    starts, owners = np.cumsum(counts) - counts, np.repeat(np.arange(len(counts)), counts)
    finite = np.logical_and.reduceat(np.isfinite(corners).all(axis=1), starts)
    drawn, polygons = stated.copy(), finite & (counts > 1)
    drawn[:, :2] = np.where(finite[:, None], corners[starts], math.nan)
    drawn[:, 2] = math.nan
    if polygons.any():
        own = polygons[owners]
        # About its first corner, since GEOS loses digits at a map's northing.
        offsets = corners[own] - corners[starts[owners[own]]]
        rectangles = _rectangles(offsets, counts[polygons], stated[polygons, 6])
        drawn[polygons, :2] += rectangles[:, :2]
        drawn[polygons, 3:5], drawn[polygons, 6] = rectangles[:, 3:5], rectangles[:, 6]
    with np.errstate(invalid="ignore"):
        gaps = np.abs(drawn - stated)[:, [0, 1, 3, 4, 6]]
        gaps[:, 4] *= drawn[:, 3] / 2
        drawn[:, 6] = wrap(drawn[:, 6])
    return np.where(gaps.max(axis=1, keepdims=True) < UNMOVED_METRES, stated, drawn)


def _rectangles(corners: np.ndarray, counts: np.ndarray, headings: np.ndarray) -> np.ndarray:
    """The smallest box around each outline, facing as near its heading as it can, if it has one."""
    lines = shapely.linestrings(corners, indices=np.repeat(np.arange(len(counts)), counts))
    envelopes = shapely.oriented_envelope(lines)
    sizes = shapely.get_num_coordinates(envelopes)
    # A sliver's envelope is a line, whose last corner is repeated to give it no width.
    picks = (np.cumsum(sizes) - sizes)[:, None] + np.minimum([0, 1, 2], sizes[:, None] - 1)
    three = shapely.get_coordinates(envelopes)[picks]
    sides = np.diff(three, axis=1)
    lengths = np.linalg.norm(sides, axis=2)
    along = sides[np.arange(len(sides)), lengths.argmax(axis=1)]
    boxes = np.zeros((len(sides), 7))
    boxes[:, :2] = (three[:, 0] + three[:, 2]) / 2
    boxes[:, 3], boxes[:, 4] = lengths.max(axis=1), lengths.min(axis=1)
    boxes[:, 6] = np.arctan2(along[:, 1], along[:, 0])
    # A rectangle along the axes has no heading.
    unstated = np.where(np.abs(np.sin(2 * boxes[:, 6])) < 1e-4, 0.0, boxes[:, 6])
    return align(boxes, np.where(np.isfinite(headings), headings, unstated))


def _with_heights(path: Path, record: BoxRecord, scene: Scene, box: Box) -> Box:
    lacks_heights = math.isnan(box.z) or math.isnan(box.dz)
    known = box._replace(z=0, dz=1 if math.isnan(box.dz) else box.dz) if lacks_heights else box
    if fault := fault_in(known):
        raise LabelerError(f"{path}, {record.where}: {fault}")
    return with_heights(scene, box) if lacks_heights else box
