"""A project's labels as the records that an export writes."""

import json
from collections.abc import Callable
from itertools import groupby, islice

from engine.formats.labels.records import ORIGIN_COLUMN, Batches, BoxRecord, columns_of
from engine.progress import SILENT, Progress
from engine.project.export import Target, export_boxes
from engine.project.project import Project
from engine.project.records import Label, stream

BATCH = 20_000


def export_labels(project: Project, target: Target, progress: Progress = SILENT) -> int:
    with project.db.transaction(write=False):
        total = sum(project.class_counts().values())
        extras = (json.loads(text) for (text,) in project.db.stream("SELECT extra FROM labels"))
        columns = columns_of(["ignore", ORIGIN_COLUMN], extras)
        colours = {item.name: item.colour for item in project.classes().values()}
        batches = _label_batches(project, lambda done: progress.advance("Writing", done / total))
        return export_boxes(project, batches, columns, colours, target, progress)


def _label_batches(project: Project, advance: Callable[[int], None]) -> Batches:
    scenes, classes, done = project.scene_names(), project.classes(), 0
    for key, labels in groupby(stream(project.db, Label, "scene, id"), lambda label: label.scene):
        while batch := list(islice(labels, BATCH)):
            advance(done)
            done += len(batch)
            yield [
                BoxRecord(
                    classes[label.class_id].name,
                    label.box,
                    scenes[key],
                    label.doubtful,
                    {**json.loads(label.extra), ORIGIN_COLUMN: label.origin},
                )
                for label in batch
            ]
