"""Cuts a project into frames for the formats that hold float32 points beside their boxes."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from engine.formats.labels.driver import Contents, FrameDriver
from engine.formats.labels.frames import Frame, inside
from engine.formats.labels.records import BoxRecord, write_long_json
from engine.progress import Progress
from engine.project.boxes_by_tile import BoxesByTile, area_of
from engine.project.project import Project
from engine.project.records import Tile, TileState
from engine.project.sidecar import SIDECAR, describe_frame
from engine.survey.coordinates import SENSOR_RANGE
from engine.survey.scene import Area, Scene

VALIDATION_EVERY = 5


def write_frames(
    project: Project,
    boxes: BoxesByTile,
    folder: Path,
    format_name: str,
    driver: FrameDriver,
    contents: Contents,
    complete: bool,
    progress: Progress,
) -> None:
    """A frame for each tile that is done or holds a box. `complete` says that none lacks a box."""
    folder.mkdir()
    plans = list(_plans(project, boxes))
    has_checks = any(t.is_check and t.state is TileState.DONE for t in project.tiles())

    def frames() -> Iterator[dict[str, Any]]:
        """Writes each, and describes it for the sidecar."""
        taken, finished, written = set(), 0, 0
        for number, (name, scene, tiles) in enumerate(plans):
            progress.advance("Writing frames", number / len(plans))
            while name.casefold() in taken:
                name += "_"
            taken.add(name.casefold())
            (origin, points, records), split = _cut(scene, tiles, boxes), ""
            if complete or all(tile.state is TileState.DONE for tile in tiles):
                if any(not record.doubtful for record in records):
                    finished += 1
                held = tiles[0].is_check if has_checks else finished % VALIDATION_EVERY == 2
                split = "val" if held else "train"
            driver.write_frame(folder, Frame(name, points, records, split, written))
            written += len(records)
            yield {name: describe_frame(scene, origin, records)}

    write_long_json(folder / SIDECAR, {"format": format_name, "frames": {}}, frames())
    if driver.finish:
        driver.finish(folder, contents)


def is_sensor_scene(scene: Scene) -> bool:
    limit = SENSOR_RANGE + scene.tile_size
    return not (scene.shared or scene.system.crs) and all(
        max(map(abs, scene.core(cell))) <= limit for cell in scene.runs
    )


def _plans(project: Project, boxes: BoxesByTile) -> Iterator[tuple[str, Scene, list[Tile]]]:
    """Each frame's name, scene and tiles."""
    tiles: dict[int, list[Tile]] = {}
    for tile in project.tiles():
        tiles.setdefault(tile.scene, []).append(tile)
    for key, scene in project.scenes().items():
        boxed = boxes.occupied(scene)
        wanted = [t for t in tiles[key] if t.cell in boxed or t.state is TileState.DONE]
        if not is_sensor_scene(scene):
            yield from ((f"{tile.id:06}", scene, [tile]) for tile in wanted)
        elif wanted:
            yield re.sub(r"[^\w-]", "_", scene.name)[:100], scene, tiles[key]


def _cut(
    scene: Scene, tiles: list[Tile], boxes: BoxesByTile
) -> tuple[np.ndarray, np.ndarray, list[BoxRecord]]:
    """The frame's origin, points and boxes. Each object is whole in one frame, and in no other."""
    cells = [tile.cell for tile in tiles]
    core, owned = scene.extent(cells), boxes.owned_by(scene, cells)
    own = list(owned.values())
    edges = np.array([core, *(area_of(record.box) for record in own)])
    area = Area(*edges[:, :2].min(axis=0), *edges[:, 2:].max(axis=0))
    others = [record for key, record in boxes.touching(scene, area).items() if key not in owned]
    patch = scene.read(area)
    xyz = np.column_stack([patch.points[axis] for axis in "xyz"]) + np.array([*area[:2], 0])
    kept = core.holds(xyz[:, 0], xyz[:, 1]) & ~inside(xyz, others, solid=False)
    # Where footprints overlap, as a tree's and a car's do, the height decides.
    kept |= inside(xyz, own, solid=False) & ~inside(xyz, others)
    kept |= inside(xyz, own)

    origin = np.zeros(3)
    if not is_sensor_scene(scene):
        origin[:2] = (core.west + core.east) / 2, (core.south + core.north) / 2
        origin[2] = round(float(scene.ground(origin[None])[0]), 2)
    intensity = patch.points["intensity"][kept]
    intensity = intensity - intensity.min(initial=0)
    points = np.column_stack([xyz[kept] - origin, intensity / intensity.max(initial=1)])
    moved = [
        replace(
            r, box=r.box._replace(**dict(zip("xyz", (r.box[:3] - origin).tolist(), strict=True)))
        )
        for r in own
    ]
    return origin, points.astype(np.float32), moved
