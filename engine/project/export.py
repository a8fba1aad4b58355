"""Writes boxes out in their source clouds' coordinates, whole or not at all."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

from engine.errors import LabelerError, require_choice
from engine.formats.labels import box_csv, gis
from engine.formats.labels.names import EXPORT_FORMATS, FILE_FORMATS, FOLDER_FORMATS
from engine.formats.labels.openlabel import write_openlabel
from engine.formats.labels.records import Batches, BoxRecord, Columns
from engine.formats.writing import whole_file
from engine.geometry.box import Box, as_array, footprints
from engine.progress import Progress
from engine.project.boxes_by_tile import BoxesByTile
from engine.project.frame_export import write_frames
from engine.project.project import DATABASE_NAME, Project
from engine.project.sidecar import SIDECAR
from engine.survey.scene import Scene

TABLE_WRITERS = {
    "csv": box_csv.write_boxes,
    "gpkg": gis.write_geopackage,
    "geojson": gis.write_geojson,
}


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
    return Target(path, name)


def export_boxes(
    project: Project,
    batches: Batches,
    columns: Columns,
    colours: Mapping[str, str],
    target: Target,
    progress: Progress,
    complete: bool = False,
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

    with whole_file(target.path, target.scratch) as path:
        if target.format in FOLDER_FORMATS:
            with closing(BoxesByTile(path.with_name(f"{path.name}.boxes"))) as boxes:
                for scene, records in placed():
                    boxes.add(scene, records)
                write_frames(project, boxes, path, target.format, colours, complete, progress)
        elif target.format == "openlabel":
            systems = {name: asdict(scene.system) for name, scene in scenes.items()}
            write_openlabel(path, (records for _, records in placed()), systems)
        else:
            columns = {**columns, "scene": str} if len(scenes) > 1 else columns
            converted = (_in_source(*batch, target) for batch in placed())
            TABLE_WRITERS[target.format](path, converted, columns)
    return written


def _in_source(scene: Scene, records: Sequence[BoxRecord], target: Target) -> list[BoxRecord]:
    """For a GIS, each also gets its outline."""
    system, boxes = scene.system, as_array(record.box for record in records)
    moved = zip(records, system.boxes_to_source(boxes), strict=True)
    records = [replace(record, box=Box(*box.tolist())) for record, box in moved]
    if target.format == "csv":
        return records
    if target.format == "geojson" and not system.crs:
        raise LabelerError(
            f"{target.path}: GeoJSON is in WGS 84, but the scene {scene.name} has no coordinate "
            "system. Export a GeoPackage, or give its clouds one with --crs."
        )
    crs = gis.WGS84 if target.format == "geojson" else system.crs
    outlines = system.to_crs(footprints(boxes).reshape(-1, 2), crs).reshape(-1, 4, 2)
    return [
        replace(r, outline=outline, crs=crs) for r, outline in zip(records, outlines, strict=True)
    ]
