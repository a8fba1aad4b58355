"""The current model's boxes for a project's own clouds or for others, and how good they are."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from engine.cluster import HERE, ClusterFailed, Workers
from engine.errors import LabelerError
from engine.evaluation.report import report
from engine.formats.clouds.cloud import Georeference
from engine.formats.clouds.readers import cloud_paths
from engine.formats.labels.records import MEASURES, BoxRecord, columns_of
from engine.geometry.box import Box
from engine.journal import Journal, name_for, staging_dir
from engine.prediction import Predictor
from engine.progress import Progress
from engine.project.cloud_import import import_clouds
from engine.project.export import Target, export_boxes
from engine.project.project import Project, is_project
from engine.project.results import require_model
from engine.project.terrain_upgrade import upgrade_terrain
from engine.settings import Detecting
from engine.uncertainty.merging import Merged


def detect(
    project: Project,
    clouds: Sequence[Path],
    target: Target,
    detecting: Detecting,
    progress: Progress,
    workers: Workers = HERE,
    georeference: Georeference | None = None,
) -> int:
    """Writes the merged boxes of the passes to `target`, and returns how many there are."""
    record, classes = require_model(project), project.classes()
    predictor = Predictor(project, record, progress, workers)
    colours = {item.name: item.colour for item in classes.values()}
    names = {k: classes[key].name for k, key in enumerate(record.class_ids) if key in classes}
    # Beside the output there is room for the clouds, and a cluster's workers can read them.
    scratch = target.path.with_name(f".{target.path.name}.unfinished-detect")
    with (
        staging_dir(scratch, ClusterFailed) as folder,
        _holding(project, clouds, folder, progress, georeference) as source,
    ):
        scenes = source.scenes()
        systems = [scene.system for scene in scenes.values()]
        digests = [cloud.digest for cloud in source.clouds.all()]
        journal = Journal(folder, digests, systems, record.model_file, detecting)
        batches = (
            _records(found[found.groups == key], scenes[key].name, names)
            for found in predictor.all_boxes(scenes, detecting, journal)
            for key in np.unique(found.groups).tolist()
        )
        columns, target = columns_of(MEASURES, []), target._replace(scratch=folder)
        return export_boxes(source, batches, columns, colours, target, progress, complete=True)


def _records(found: Merged, scene: str, names: Mapping[int, str]) -> list[BoxRecord]:
    """`names` lacks the classes that have been deleted since the round."""
    measures = np.column_stack([found.scores, found.deviations]).tolist()
    rows = zip(found.classes.tolist(), found.boxes.tolist(), measures, strict=True)
    return [
        BoxRecord(
            names[index],
            Box(*box),
            scene,
            extra={name: f"{value:.4f}" for name, value in zip(MEASURES, values, strict=True)},
        )
        for index, box, values in rows
        if index in names
    ]


def evaluate(
    project: Project, detecting: Detecting, progress: Progress, workers: Workers = HERE
) -> dict[str, Any]:
    """On the check tiles. If they hold no box, on all done tiles, and the result says so."""
    record, labels = require_model(project), project.labels()
    upgrade_terrain(project, progress)
    done = [tile for tile in project.tiles() if tile.is_finished]
    predictor = Predictor(project, record, progress, workers)
    tiles = [tile for tile in done if tile.is_check]
    trial = predictor.trial(tiles, labels, detecting)
    if not (held_out := trial.boxes > 0):
        tiles, trial = done, predictor.trial(done, labels, detecting)
    if not trial.boxes:
        raise LabelerError(f"{project.folder}: no done tile holds a label to compare with.")
    names = {key: item.name for key, item in project.classes().items()}
    about = {"round": record.id, "held_out": held_out, "tiles": len(tiles)}
    return about | report(trial, names, detecting.sampling.passes)


@contextmanager
def _holding(
    project: Project,
    clouds: Sequence[Path],
    scratch: Path,
    progress: Progress,
    georeference: Georeference | None,
) -> Iterator[Project]:
    """The project itself, or a passing one that holds the clouds."""
    if not clouds:
        upgrade_terrain(project, progress)
        yield project
        return
    # A stopped detection of the same files has imported some or all of them already.
    files = [(path, path.stat().st_size, path.stat().st_mtime_ns) for path in cloud_paths(clouds)]
    folder, size = scratch / name_for(files, georeference, project.tile_size), project.tile_size
    with Project(folder) if is_project(folder) else Project.create(folder, size) as source:
        report = import_clouds(source, clouds, progress, None, georeference)
        if report.failures:
            raise LabelerError(" ".join(report.failures))
        yield source
