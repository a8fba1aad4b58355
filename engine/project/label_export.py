"""A project's labels as the records that an export writes."""

import json
from collections.abc import Callable
from itertools import groupby, islice

from engine.formats.labels.attributes import FieldType
from engine.formats.labels.records import ORIGIN_COLUMN, Batches, BoxRecord, Columns, columns_of
from engine.progress import SILENT, Progress
from engine.project.export import Target, export_boxes
from engine.project.project import Project
from engine.project.records import RECORD_COLUMNS, Label

BATCH = 20_000


def export_labels(project: Project, target: Target, progress: Progress = SILENT) -> int:
    with project.transaction(write=False):
        total, columns = sum(project.class_counts().values()), label_columns(project)
        colours = {item.name: item.colour for item in project.classes().values()}
        batches = _label_batches(project, lambda done: progress.advance("Writing", done / total))
        return export_boxes(project, batches, columns, colours, target, progress)


def label_columns(project: Project) -> Columns:
    declared: dict[str, FieldType] = {}
    for field in (field for item in project.classes().values() for field in item.fields):
        # Two classes may give one name two types, and only text holds both.
        agreed = declared.get(field.name, field.type) is field.type
        declared[field.name] = field.type if agreed else FieldType.TEXT
    first = "ignore", ORIGIN_COLUMN, *RECORD_COLUMNS
    return columns_of(first, project.work.extra_columns(), declared)


def _label_batches(project: Project, advance: Callable[[int], None]) -> Batches:
    scenes, classes, done = project.scene_names(), project.classes(), 0
    for key, labels in groupby(project.work.labels_by_scene(), lambda label: label.scene):
        while batch := list(islice(labels, BATCH)):
            advance(done)
            done += len(batch)
            yield [
                BoxRecord(
                    classes[label.class_id].name,
                    label.box,
                    scenes[key],
                    label.doubtful,
                    cells_of_label(label),
                )
                for label in batch
            ]


def cells_of_label(label: Label) -> dict[str, str]:
    own = zip(RECORD_COLUMNS, (label.label_id, label.author, label.time), strict=True)
    return {**json.loads(label.extra), ORIGIN_COLUMN: label.origin, **dict(own)}
