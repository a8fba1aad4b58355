"""Writes boxes out in their source clouds' coordinates, whole or not at all."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

from engine.errors import LabelerError, require_choice
from engine.formats.labels.driver import Contents, Coordinates, FileDriver, FrameDriver
from engine.formats.labels.features import WGS84
from engine.formats.labels.records import Batches, BoxRecord, Columns
from engine.formats.labels.registry import EXPORT_FORMATS, FILE_FORMATS, FOLDER_FORMATS, FORMATS
from engine.formats.writing import refuse_if_open, whole_file
from engine.geometry.box import Box, as_array, footprints
from engine.progress import Progress, counted
from engine.project.boxes_by_tile import BoxesByTile
from engine.project.frame_export import is_sensor_scene, write_frames
from engine.project.project import DATABASE_NAME, Project
from engine.project.sidecar import SIDECAR
from engine.survey.scene import Scene

OUTLINED = Coordinates.SOURCE_WITH_OUTLINES, Coordinates.SOURCE_WITH_WGS84_OUTLINES


class Target(NamedTuple):
    path: Path
    format: str
    scratch: Path | None = None  # where it is written until it is whole, if not beside itself


def check_target(path: Path, format_name: str | None, overwrite: bool) -> Target:
    """Called before the work, so that a slip in the path costs nothing."""
    by_ending = {ending: name for name, ending in FILE_FORMATS.items()}
    if not format_name and path.suffix.lower() not in by_ending:
        raise LabelerError(f"{path}: name a format with --format: {', '.join(EXPORT_FORMATS)}.")
    name = (format_name or by_ending[path.suffix.lower()]).lower()
    require_choice("format", name, EXPORT_FORMATS)
    if not path.parent.is_dir():
        raise LabelerError(f"{path}: there is no folder {path.parent}.")
    if path.exists():
        if name in FOLDER_FORMATS:
            taken = not path.is_dir() or any(path.iterdir())
            if taken and not (path / SIDECAR).is_file():
                raise LabelerError(f"{path}: {name} needs a new or empty folder.")
        elif not path.is_file() or path.name.startswith(DATABASE_NAME):
            raise LabelerError(f"{path}: not a file that can be replaced.")
        else:
            taken = path.stat().st_size > 0
        if taken and not overwrite:
            raise LabelerError(f"{path}: it exists. Add --force to replace it.")
    refuse_if_open(path)
    return Target(path, name)


def missing_crs_warning(scenes: Iterable[Scene], target: Target) -> str:
    """What to tell the user about an export from these scenes; nothing if each has a CRS."""
    # A sensor's frame has no CRS to lose, unless it goes to a GIS.
    driver = FORMATS[target.format].driver
    for_gis = isinstance(driver, FileDriver) and driver.coordinates in OUTLINED
    names = [s.name for s in scenes if not s.system.crs and (for_gis or not is_sensor_scene(s))]
    if not names:
        return ""
    others = f" and {counted(len(names) - 1, 'other')}" if names[1:] else ""
    return (
        f"{target.path}: there is no coordinate system for the scene {names[0]}{others}, so a GIS "
        "can't place these boxes. Give one with set-crs, or in the File menu, and export again."
    )


def export_boxes(
    project: Project,
    batches: Batches,
    columns: Columns,
    colours: Mapping[str, str],
    target: Target,
    progress: Progress,
    complete: bool = False,
    styled: bool = False,
) -> int:
    """Returns how many it wrote. A batch is in metres, and of one scene.

    `colours` go by class name. `complete` says that no tile lacks a box, done or not.
    """
    scenes, written = {scene.name: scene for scene in project.scenes().values()}, 0

    def placed() -> Iterator[tuple[Scene, Sequence[BoxRecord]]]:
        nonlocal written
        for records in filter(None, batches):
            written += len(records)
            yield scenes[records[0].scene], records

    if len(scenes) > 1:
        columns = {**columns, "scene": str}
    systems = {name: asdict(scene.system) for name, scene in scenes.items()}
    driver, contents = FORMATS[target.format].driver, Contents(columns, colours, systems, styled)
    with whole_file(target.path, target.scratch) as path:
        if isinstance(driver, FrameDriver):
            with closing(BoxesByTile(path.with_name(f"{path.name}.boxes"))) as boxes:
                for scene, records in placed():
                    boxes.add(scene, records)
                write_frames(
                    project, boxes, path, target.format, driver, contents, complete, progress
                )
        else:
            converted = (_converted(*batch, driver.coordinates, target) for batch in placed())
            driver.write(path, converted, contents)
    if warning := missing_crs_warning(scenes.values(), target):
        progress.warn(warning)
    return written


def _converted(
    scene: Scene, records: Sequence[BoxRecord], wanted: Coordinates, target: Target
) -> Sequence[BoxRecord]:
    if wanted is Coordinates.METRES:
        return records
    system, boxes = scene.system, as_array(record.box for record in records)
    moved = zip(records, system.boxes_to_source(boxes).tolist(), strict=True)
    records = [replace(record, box=Box(*box)) for record, box in moved]
    if wanted is Coordinates.SOURCE:
        return records
    crs = WGS84 if wanted is Coordinates.SOURCE_WITH_WGS84_OUTLINES else system.crs
    if crs and not system.crs:
        raise LabelerError(
            f"{target.path}: {FORMATS[target.format].title} is in WGS 84, but the scene "
            f"{scene.name} has no coordinate system. Give it one with set-crs, or export a "
            "GeoPackage."
        )
    outlines = system.to_crs(footprints(boxes).reshape(-1, 2), crs).reshape(-1, 4, 2)
    return [
        replace(r, outline=outline, crs=crs) for r, outline in zip(records, outlines, strict=True)
    ]
