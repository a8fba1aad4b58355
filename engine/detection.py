"""The current model's boxes for a project's own clouds or for others, and how good they are."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from engine.cluster import HERE, ClusterFailed, Workers
from engine.errors import LabelerError
from engine.evaluation.report import report
from engine.evaluation.thresholds import Operating, operating_points
from engine.evaluation.trial import Trial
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
from engine.project.records import Label, ObjectClass, Tile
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
    raw: bool = False,
) -> int:
    """Writes the merged boxes of the passes to `target`, and returns how many there are.

    Scores are calibrated chances, from each class's threshold up, unless they are wanted `raw`.
    """
    record, classes = require_model(project), project.classes()
    predictor = Predictor(project, record, progress, workers)
    colours = {item.name: item.colour for item in classes.values()}
    known = {index: classes[key] for index, key in enumerate(record.class_ids) if key in classes}
    points = {} if raw else operating_points(checked(predictor, detecting)[1], classes)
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
            _records(found[found.groups == key], scenes[key].name, known, points)
            for found in predictor.all_boxes(scenes, detecting, journal)
            for key in np.unique(found.groups).tolist()
        )
        columns, target = columns_of(MEASURES, []), target._replace(scratch=folder)
        return export_boxes(source, batches, columns, colours, target, progress, complete=True)


def checked(
    predictor: Predictor, detecting: Detecting, tiles: Sequence[Tile] | None = None
) -> tuple[list[Tile], Trial]:
    """The finished check tiles among these, or in the area of interest, and the trial on them."""
    project = predictor.project
    tiles = [tile for tile in project.tiles() if not tile.outside] if tiles is None else tiles
    checks = [tile for tile in tiles if tile.is_check and tile.is_finished]
    if checks:
        upgrade_terrain(project, predictor.progress)
    size, scenes = project.tile_size, project.scenes()
    cores = ((tile.scene, scenes[tile.scene].core(tile.cell).grown(size / 4)) for tile in checks)
    near = {label.id: label for core in cores for label in project.work.touching(Label, *core)}
    return checks, predictor.check_trial(checks, list(near.values()), detecting)


def _records(
    found: Merged, scene: str, classes: Mapping[int, ObjectClass], points: Mapping[int, Operating]
) -> list[BoxRecord]:
    """`classes` go by the model's numbers, and lack those that have been deleted since."""
    scores, kept = found.scores.copy(), np.isin(found.classes, list(classes))
    for index, kind in classes.items():
        if point := points.get(kind.id or 0):
            own = found.classes == index
            scores[own] = point.calibration.chances(scores[own])
            kept[own] = scores[own] >= point.threshold(kind)
    found, measures = found[kept], np.column_stack([scores, found.deviations])[kept].tolist()
    rows = zip(found.classes.tolist(), found.boxes.tolist(), measures, strict=True)
    return [
        BoxRecord(
            classes[index].name,
            Box(*box),
            scene,
            extra={name: f"{value:.4f}" for name, value in zip(MEASURES, values, strict=True)},
        )
        for index, box, values in rows
    ]


def evaluate(
    project: Project, detecting: Detecting, progress: Progress, workers: Workers = HERE
) -> dict[str, Any]:
    """On the check tiles. If they hold no box, on all done tiles, and the result says so."""
    record, labels = require_model(project), project.labels()
    upgrade_terrain(project, progress)
    done = [tile for tile in project.tiles() if tile.is_finished]
    predictor = Predictor(project, record, progress, workers)
    (tiles, trial), classes = checked(predictor, detecting), project.classes()
    points = operating_points(trial, classes)
    if not (held_out := trial.boxes > 0):
        tiles, trial = done, predictor.trial(done, labels, detecting)
    if not trial.boxes:
        raise LabelerError(f"{project.folder}: no done tile holds a label to compare with.")
    names = {key: item.name for key, item in classes.items()}
    thresholds = {key: points[key].threshold(kind) for key, kind in classes.items()}
    cuts = {key: points[key].calibration.score_for(value) for key, value in thresholds.items()}
    result = report(trial, names, detecting.sampling.passes, cuts)
    for row in result["classes"]:
        row["threshold"] = thresholds[project.class_id(row["class"])]
    return {"round": record.id, "held_out": held_out, "tiles": len(tiles)} | result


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
