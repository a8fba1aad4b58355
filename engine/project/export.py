"""Writes boxes out in their source clouds' coordinates."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from engine.errors import LabelerError
from engine.formats.box_csv import ORIGIN_COLUMN, BoxRecord, write_boxes
from engine.geometry.box import Box, as_array
from engine.project.project import Project
from engine.survey.scene import Scene

WRITERS = {"csv": write_boxes}


def check_target(path: Path, format_name: str | None, overwrite: bool) -> str:
    """The format to write. Called before the work, so that a slip in the path costs nothing."""
    name = (format_name or path.suffix.removeprefix(".")).lower()
    if name not in WRITERS:
        raise LabelerError(f"{path}: unknown format {name!r}. The formats: {', '.join(WRITERS)}.")
    if not path.parent.is_dir():
        raise LabelerError(f"{path}: there is no folder {path.parent}.")
    if path.exists() and not path.is_file():
        raise LabelerError(f"{path}: not a regular file.")
    if path.exists() and path.stat().st_size and not overwrite:
        raise LabelerError(f"{path}: the file exists. Add --force to replace it.")
    return name


def export_labels(project: Project, path: Path, format_name: str) -> int:
    with project.db.transaction(write=False):
        scenes, classes, labels = project.scenes(), project.classes(), project.labels()
    records = [
        BoxRecord(
            classes[label.class_id].name,
            label.box,
            scenes[label.scene].name,
            label.doubtful,
            {**json.loads(label.extra), ORIGIN_COLUMN: label.origin},
        )
        for label in labels
    ]
    export_boxes(scenes, records, ["ignore", ORIGIN_COLUMN], path, format_name)
    return len(records)


def export_boxes(
    scenes: Mapping[int, Scene],
    records: Sequence[BoxRecord],
    columns: Sequence[str],
    path: Path,
    format_name: str,
) -> None:
    """`records` are in metres, and name their scenes."""
    by_scene: dict[str, list[BoxRecord]] = {scene.name: [] for scene in scenes.values()}
    for record in records:
        by_scene[record.scene].append(record)
    converted = []
    for scene in scenes.values():
        members = by_scene[scene.name]
        boxes = scene.system.boxes_to_source(as_array(record.box for record in members)).tolist()
        converted += [replace(r, box=Box(*box)) for r, box in zip(members, boxes, strict=True)]
    WRITERS[format_name](path, converted, [*columns, "scene"] if len(scenes) > 1 else columns)
