"""Writes boxes out in their source clouds' coordinates, whole or not at all."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

from engine.errors import LabelerError, require_choice
from engine.formats.labels import box_csv, gis
from engine.formats.labels.names import EXPORT_FORMATS, FILE_FORMATS, FOLDER_FORMATS
from engine.formats.labels.openlabel import write_openlabel
from engine.formats.labels.records import ORIGIN_COLUMN, BoxRecord
from engine.formats.writing import whole_file
from engine.geometry.box import Box, as_array, footprints
from engine.progress import SILENT, Progress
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


def export_labels(project: Project, target: Target, progress: Progress = SILENT) -> int:
    with project.db.transaction(write=False):
        scenes, classes, labels = project.scenes(), project.classes(), project.labels()
        records = (
            BoxRecord(
                classes[label.class_id].name,
                label.box,
                scenes[label.scene].name,
                label.doubtful,
                {**json.loads(label.extra), ORIGIN_COLUMN: label.origin},
            )
            for label in labels
        )
        colours = {item.name: item.colour for item in classes.values()}
        export_boxes(project, records, ["ignore", ORIGIN_COLUMN], colours, target, progress)
    return len(labels)


def export_boxes(
    project: Project,
    records: Iterable[BoxRecord],
    columns: Sequence[str],
    colours: Mapping[str, str],
    target: Target,
    progress: Progress,
) -> None:
    """`records` are in metres, and name their scenes. `colours` go by class name."""
    scenes = project.scenes()
    keys, by_scene = {scene.name: key for key, scene in scenes.items()}, {k: [] for k in scenes}  # type: ignore[var-annotated]
    for record in records:
        by_scene[keys[record.scene]].append(record)
    with whole_file(target.path) as path:
        if target.format in FOLDER_FORMATS:
            write_frames(
                project, by_scene, path, target.format, colours, "score" in columns, progress
            )
        elif target.format == "openlabel":
            systems = {scene.name: asdict(scene.system) for scene in scenes.values()}
            write_openlabel(path, [r for members in by_scene.values() for r in members], systems)
        else:
            converted = [
                r for key in scenes for r in _in_source(scenes[key], by_scene.pop(key), target)
            ]
            TABLE_WRITERS[target.format](
                path, converted, [*columns, *["scene"] * (len(scenes) > 1)]
            )


def _in_source(scene: Scene, records: Sequence[BoxRecord], target: Target) -> list[BoxRecord]:
    """For a GIS, each also gets its outline."""
    system, boxes = scene.system, as_array(record.box for record in records)
    moved = zip(records, system.boxes_to_source(boxes), strict=True)
    records = [replace(record, box=Box(*box.tolist())) for record, box in moved]
    if target.format == "csv" or not records:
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
