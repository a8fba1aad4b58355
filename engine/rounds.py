"""A round: train, predict, score, publish. F5 and `train` both call `run_round`.

torch takes seconds to import, so the detector is imported only once there is work for it.
"""

import secrets
from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from engine.detector.examples import UNSURE
from engine.detector.settings import NO_SPCONV, Training, is_available
from engine.errors import LabelerError
from engine.evaluation.check import check_accuracy
from engine.progress import SILENT, Progress
from engine.project import results
from engine.project.project import Project
from engine.project.records import Accuracy, Round, TileState
from engine.selection.snapshot import Snapshot, snapshot
from engine.survey.scene import cells_of
from engine.uncertainty.detections import Detections
from engine.uncertainty.options import Scoring
from engine.uncertainty.scores import tile_scores

if TYPE_CHECKING:
    from engine.detector.network import Detector
    from engine.detector.warm_start import Start

MAX_BACKGROUND = 0.7
CHECK_MIN_SCORE = 0.05


def run_round(
    project: Project, training: Training, scoring: Scoring, progress: Progress = SILENT
) -> Round:
    """Learns from the labels as they are now. Unless it returns, the project is unchanged."""
    with project.job():
        taken = snapshot(project)
        progress.advance("Loading the detector", 0.0)
        from engine.detector.training import train
        from engine.detector.weights import save_model

        start = _starting_point(project, training, taken.class_ids)
        trained = train(taken.examples, training, progress, start)
        accuracy = _check(project, trained.model, taken, training.seed, progress)
        found, scores = _score_open_tiles(project, trained.model, scoring, training.seed, progress)
        record = Round(
            id=0,
            model_file=secrets.token_hex(8) + results.MODEL_ENDING,
            finished=datetime.now(UTC).isoformat(timespec="seconds"),
            class_ids=taken.class_ids,
            labels=int(np.count_nonzero(taken.examples.classes != UNSURE)),
            tiles_done=len(taken.examples.done),
            tiles_scored=len(scores),
            steps=trained.steps,
            started_from=trained.started_from,
            device=trained.model.device.type,
            accuracy=accuracy,
            training=asdict(training),
            scoring=asdict(scoring),
            losses=trained.losses,
        )
        try:
            project.models.mkdir(exist_ok=True)
            save_model(trained.model, project.models / record.model_file)
            with project.db.transaction():
                record = replace(record, id=results.add_round(project, record))
                results.publish(project, record.id, found, scores)
        finally:
            results.remove_unused_models(project)
        return record


def restore_round(project: Project, number: int, progress: Progress = SILENT) -> Round:
    """Goes back to an earlier model. It scores the open tiles; the next round starts from it."""
    with project.job():
        if (record := project.round(number)) is None:
            raise LabelerError(f"{project.folder}: there is no round {number}.")
        progress.advance("Loading the detector", 0.0)
        model, scoring = model_of(project, record), Scoring(**record.scoring)
        found, scores = _score_open_tiles(
            project, model, scoring, record.training["seed"], progress
        )
        results.publish(project, record.id, found, scores)
        return record


def current_backbone(project: Project, wanted: str | None = None) -> tuple[str, list[str]]:
    """The backbone for the next round, and what to tell the user if it isn't the one wanted."""
    current = project.current_round()
    wanted = wanted or (current.training["backbone"] if current else Training.backbone)
    return (wanted, []) if is_available(wanted) else ("pillar", [f"{NO_SPCONV} Using pillar."])


def model_of(project: Project, record: Round) -> "Detector":
    from engine.detector.weights import load_model

    return load_model(project.models / Path(record.model_file).name)


def _starting_point(project: Project, training: Training, class_ids: Sequence[int]) -> "Start":
    from engine.detector.warm_start import Donor, resume, starter

    if training.fresh or (current := project.current_round()) is None:
        return starter
    try:
        model = model_of(project, current)
    except LabelerError:
        return starter  # retraining is the cure for a damaged model
    old = {key: index for index, key in enumerate(current.class_ids)}
    shared = {index: old[key] for index, key in enumerate(class_ids) if key in old}
    return resume(Donor(f"round {current.id}", model, shared))


def _check(
    project: Project, model: "Detector", taken: Snapshot, seed: int, progress: Progress
) -> Accuracy:
    from engine.detector.inference import best_boxes

    places = [(tile.scene, tile.cell) for tile in taken.check_tiles]
    found = best_boxes(model, project.scenes(), places, CHECK_MIN_SCORE, seed, progress)
    return check_accuracy(
        found, taken.class_ids, taken.check_tiles, taken.labels, project.tile_size
    )


def _score_open_tiles(
    project: Project, model: "Detector", scoring: Scoring, seed: int, progress: Progress
) -> tuple[Detections, dict[int, float]]:
    from engine.detector.inference import Passes, run_passes

    pool = [tile for tile in project.tiles() if tile.state is TileState.OPEN]
    positions = {(tile.scene, tile.cell): index for index, tile in enumerate(pool)}
    plan = Passes(scoring.passes, seed, MAX_BACKGROUND)
    found = run_passes(model, project.scenes(), list(positions), plan, progress, "Scoring tiles")
    places = zip(found.frames.tolist(), cells_of(found.boxes, project.tile_size), strict=True)
    owners = np.array([positions.get(place, -1) for place in places], int)
    scores = tile_scores(found, owners, len(pool), scoring, np.random.default_rng(seed))
    progress.advance("Scoring tiles", 1.0)
    return found, {tile.id: score for tile, score in zip(pool, scores.tolist(), strict=True)}
