"""A round: train, predict, score, publish. F5, `train` and the study all call `run_round`."""

import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from random import Random
from typing import TYPE_CHECKING

import numpy as np

from engine.cluster import HERE, Workers
from engine.detector.examples import UNSURE
from engine.errors import LabelerError
from engine.evaluation.check import baseline_round, can_tell, check_accuracy
from engine.prediction import Predictor
from engine.progress import SILENT, Progress
from engine.project import edits, results
from engine.project.backups import back_up
from engine.project.project import Project
from engine.project.records import Accuracy, Round, Tile, TileState
from engine.selection.queue import draw_check_tiles, queue
from engine.selection.ranking import rerank
from engine.selection.snapshot import Snapshot, snapshot
from engine.settings import NO_SPCONV, Detecting, Settings, Training, is_available

if TYPE_CHECKING:
    from engine.detector.warm_start import Start

FIRST_SECONDS = 12.0  # of scoring, after which the queue is reordered with what there is
LONGEST_WAIT = 60.0


def run_round(
    project: Project,
    training: Training,
    progress: Progress = SILENT,
    workers: Workers = HERE,
    settings: Settings | None = None,
    for_study: bool = False,
) -> Round:
    """Learns from the labels as they are now. New `settings` are kept if the round is.

    The project is unchanged until `progress` hears that the queue has changed. A round that is
    stopped after that stands, and `resume_scoring` does the rest.
    """
    with project.job():
        taken, chosen = snapshot(project), usable(settings or project.settings())[0]
        back_up(project)
        try:
            predictor = Predictor(
                project, _learn(project, taken, chosen, training, progress), progress, workers
            )
            record = replace(predictor.record, accuracy=_check(predictor, taken, for_study))
            tiles = _by_promise(project, for_study, chosen)
            return _score(predictor._replace(record=record), tiles, settings, not for_study)
        finally:
            results.remove_unused_models(project)


def restore_round(
    project: Project, number: int, progress: Progress = SILENT, workers: Workers = HERE
) -> Round:
    """Goes back to an earlier model. It scores the open tiles; the next round starts from it."""
    with project.job():
        if (record := project.round(number)) is None:
            raise LabelerError(f"{project.folder}: there is no round {number}.")
        progress.advance("Loading the detector", 0.0)
        return _score(Predictor(project, record, progress, workers), _by_promise(project))


def resume_scoring(project: Project, progress: Progress = SILENT, workers: Workers = HERE) -> Round:
    """Scores the tiles that the current model hasn't seen: after a stop, or after an import."""
    with project.job():
        record, scored = results.require_model(project), results.scored_tiles(project)
        progress.advance("Loading the detector", 0.0)
        tiles = [tile for tile in _by_promise(project) if tile.id not in scored]
        return _score(Predictor(project, record, progress, workers), tiles)


def usable(settings: Settings) -> tuple[Settings, list[str]]:
    """The settings as they can be run here, and what to tell the user if they differ."""
    if is_available(settings.backbone):
        return settings, []
    return replace(settings, backbone="pillar"), [f"{NO_SPCONV} Using pillar."]


def _learn(
    project: Project, taken: Snapshot, settings: Settings, training: Training, progress: Progress
) -> Round:
    """Writes a model, and returns a record of it that isn't stored yet."""
    progress.advance("Loading the detector", 0.0)
    from engine.detector.training import train
    from engine.detector.weights import save_model

    start = _starting_point(project, training, taken.class_ids)
    trained = train(taken.examples, settings, training, progress, start)
    record = Round(
        id=0,
        model_file=secrets.token_hex(8) + results.MODEL_ENDING,
        finished=datetime.now(UTC).isoformat(timespec="seconds"),
        class_ids=taken.class_ids,
        labels=int(np.count_nonzero(taken.examples.classes != UNSURE)),
        tiles_done=len(taken.examples.done),
        steps=trained.steps,
        started_from=trained.started_from,
        device=trained.members[0].device.type,
        accuracy=Accuracy(0),
        training=asdict(training),
        settings=asdict(settings),
        losses=trained.losses,
    )
    project.models.mkdir(exist_ok=True)
    save_model(trained.members, results.model_path(project, record))
    return record


def _starting_point(project: Project, training: Training, class_ids: Sequence[int]) -> "Start":
    from engine.detector.warm_start import Donor, resume, scratch, starter
    from engine.detector.weights import load_model

    afresh: Start = starter if training.starter else scratch
    if training.fresh or (current := project.current_round()) is None:
        return afresh
    try:
        members = load_model(results.model_path(project, current))
    except LabelerError:
        return afresh  # retraining is the cure for a damaged model
    old = {key: index for index, key in enumerate(current.class_ids)}
    shared = {index: old[key] for index, key in enumerate(class_ids) if key in old}
    return resume(Donor(f"round {current.id}", members, shared), afresh)


def _check(predictor: Predictor, taken: Snapshot, for_study: bool) -> Accuracy:
    arguments = taken.check_tiles, taken.labels, Detecting()
    trial, earlier = predictor.trial(*arguments), None
    before = baseline_round(predictor.project.rounds(), predictor.record.labels)
    if before and can_tell(trial) and not for_study:
        with suppress(LabelerError):  # its model may be damaged
            earlier = predictor._replace(record=before).trial(*arguments)
    return check_accuracy(trial, len(taken.check_tiles), earlier)


def _by_promise(
    project: Project, for_study: bool = False, settings: Settings | None = None
) -> list[Tile]:
    """The open tiles in their present order, then the done ones, to compare with their labels."""
    tiles = project.tiles()
    if for_study:
        return [] if settings and settings.scoring.metric == "random" else queue(tiles)
    return queue(tiles) + [t for t in tiles if t.state is TileState.DONE and not t.is_check]


def _score(
    predictor: Predictor,
    tiles: Sequence[Tile],
    settings: Settings | None = None,
    draws_checks: bool = False,
) -> Round:
    """Puts the model in use with the first scores, and reorders the queue as more come in."""
    project, record = predictor.project, predictor.record
    waiting: dict[int, bytes] = {}

    def publish() -> None:
        nonlocal record
        if record == project.current_round():
            with project.db.transaction():
                results.store_passes(project, waiting)
            rerank(project)
        else:
            with project.db.transaction():
                record = replace(record, id=record.id or results.add_round(project, record))
                results.put_in_use(project, record.id)
                results.store_passes(project, waiting)
                if settings:
                    results.store_settings(project, settings)
                if draws_checks:
                    edits.apply(project, draw_check_tiles(project, Random(record.seed + record.id)))
                rerank(project)
            record = results.require_model(project)
        waiting.clear()
        predictor.progress.queue_changed()

    wait = FIRST_SECONDS
    due = time.monotonic() + wait
    for packed in predictor.passes(tiles):
        waiting.update(packed)
        if time.monotonic() > due:
            publish()
            wait = min(2 * wait, LONGEST_WAIT)
            due = time.monotonic() + wait
    publish()
    return record
