"""A round: train, predict, score, publish."""

import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from random import Random
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from engine.cluster import Workers
from engine.detector.examples import UNSURE
from engine.errors import LabelerError
from engine.evaluation.check import baseline_round, can_tell, check_accuracy
from engine.prediction import Predictor
from engine.progress import Progress
from engine.project import backups, edits, results, tile_edits
from engine.project.project import Project
from engine.project.records import Edit, Tile, TileState
from engine.project.round_records import Accuracy, Round
from engine.selection.queue import queue
from engine.selection.ranking import rank, rerank, store_ranking
from engine.selection.snapshot import Snapshot, snapshot
from engine.settings import NO_SPCONV, Detecting, Settings, Training, is_available

if TYPE_CHECKING:
    from engine.detector.warm_start import Start

FIRST_SECONDS = 12.0  # of scoring, after which the queue is reordered with what there is
LONGEST_WAIT = 60.0


class _NewRound(NamedTuple):
    """What is stored along with a new model's first scores."""

    trained_tiles: list[int]
    settings: Settings | None
    keep_backup: Callable[[], None]


def run_round(
    project: Project,
    training: Training,
    settings: Settings | None,
    progress: Progress,
    workers: Workers,
) -> Round:
    """Learns from the labels as they are now. New `settings` are kept if the round is.

    The project is unchanged until `progress` hears that the queue has changed. A round that is
    stopped after that stands, and `resume_scoring` does the rest.
    """
    with project.job():
        taken, chosen = snapshot(project), usable(settings or project.settings())[0]
        try:
            with backups.before_round(project) as keep_backup:
                record = _learn(project, taken, chosen, training, progress)
                predictor = Predictor(project, record, progress, workers)
                record = replace(record, accuracy=_check(predictor, taken))
                new = _NewRound(taken.training_tiles, settings, keep_backup)
                return _score(predictor._replace(record=record), _by_promise(project), new)
        finally:
            with suppress(LabelerError):  # which would hide the round's own error
                results.remove_unused_models(project)


def restore_round(project: Project, number: int, progress: Progress, workers: Workers) -> Round:
    """Goes back to an earlier model. It scores the open tiles; the next round starts from it."""
    with project.job():
        if (record := project.round_tables.get(number)) is None:
            raise LabelerError(f"{project.folder}: there is no round {number}.")
        progress.advance("Loading the detector", 0.0)
        return _score(Predictor(project, record, progress, workers), _by_promise(project))


def resume_scoring(project: Project, progress: Progress, workers: Workers) -> Round:
    """Scores the tiles that the current model hasn't seen: after a stop, or after an import."""
    with project.job():
        record = results.require_model(project)
        scored = project.round_tables.scored_tiles(record.id)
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
    from engine.detector.size_groups import size_groups
    from engine.detector.training import train
    from engine.detector.weights import save_model

    start = _starting_point(project, training, taken.class_ids)
    groups = size_groups(taken.examples, settings, start.earlier_specs())
    trained = train(groups, settings.sampling.passes, training, progress, start)
    record = Round(
        id=project.round_tables.next_id(),
        model_file=secrets.token_hex(8) + results.MODEL_ENDING,
        finished=datetime.now(UTC).isoformat(timespec="seconds"),
        class_ids=taken.class_ids,
        labels=int(np.count_nonzero(taken.examples.classes != UNSURE)),
        tiles_done=len(taken.training_tiles),
        steps=trained.steps,
        started_from=trained.started_from,
        device=trained.model[0][0].device.type,
        accuracy=Accuracy(0),
        training=asdict(training),
        settings=asdict(settings),
        losses=trained.losses,
    )
    project.models.mkdir(exist_ok=True)
    save_model(trained.model, results.model_path(project, record))
    return record


def _starting_point(project: Project, training: Training, class_ids: Sequence[int]) -> "Start":
    from engine.detector.warm_start import Start
    from engine.detector.weights import load_model

    afresh = Start(training.starter)
    if training.fresh or (current := project.current_round()) is None:
        return afresh
    try:
        model = load_model(results.model_path(project, current))
    except LabelerError:
        return afresh  # retraining is the cure for a damaged model
    places = {key: index for index, key in enumerate(class_ids)}
    renumbered = [places.get(key, UNSURE) for key in current.class_ids]
    return Start(training.starter, model, f"round {current.id}", renumbered)


def _check(predictor: Predictor, taken: Snapshot) -> Accuracy:
    arguments = taken.check_tiles, taken.labels, Detecting()
    trial, earlier = predictor.trial(*arguments), None
    before = baseline_round(predictor.project.rounds(), predictor.record.labels)
    if before and can_tell(trial):
        with suppress(LabelerError):  # its model may be damaged
            earlier = predictor._replace(record=before).trial(*arguments)
    return check_accuracy(trial, len(taken.check_tiles), earlier)


def _by_promise(project: Project) -> list[Tile]:
    """The open tiles in their present order, then the done ones, to compare with their labels."""
    tiles = project.tiles()
    done = [tile for tile in tiles if tile.state is TileState.DONE and not tile.is_check]
    return queue(tiles, project.profiles().values()) + done


def _score(predictor: Predictor, tiles: Sequence[Tile], new: _NewRound | None = None) -> Round:
    """Puts the model in use with the first scores, and reorders the queue as more come in."""
    project, record, tables = predictor.project, predictor.record, predictor.project.round_tables
    waiting: dict[int, bytes] = {}

    def publish() -> None:
        tables.store_passes(record.id, waiting)
        waiting.clear()
        if tables.current_id() == record.id:
            rerank(project)
        else:
            _put_in_use(project, record, new)
        predictor.progress.queue_changed()

    tables.clear_unused_passes()  # a killed round may have left some under this one's number
    wait = FIRST_SECONDS
    due = time.monotonic() + wait
    for packed in predictor.passes(tiles):
        waiting.update(packed)
        if time.monotonic() > due:
            publish()
            wait = min(2 * wait, LONGEST_WAIT)
            due = time.monotonic() + wait
    publish()
    tables.clear_unused_passes()
    return results.require_model(project)


def _put_in_use(project: Project, record: Round, new: _NewRound | None) -> None:
    """The model and its ranking count together. All is worked out first, so that no edit waits."""
    with project.transaction(write=False):
        tiles, stored = project.tiles(), project.settings()
        settings = new.settings if new and new.settings else stored
        drawn = _check_tiles(project, record, tiles, new) if new and settings.draws_checks else []
        checks = {edit.record.id for edit in drawn}
        tiles = [tile._replace(is_check=True) if tile.id in checks else tile for tile in tiles]
        ranking = rank(project, record, settings.scoring, tiles)
    with project.transaction():
        if new:
            project.round_tables.add(record)
            project.tile_tables.mark_trained(new.trained_tiles)
            edits.apply(project, edits.signed(drawn, ""), "", skipping=True)
            if new.settings:
                project.round_tables.store_settings(new.settings)
        project.round_tables.put_in_use(record.id)
        store_ranking(project, ranking)
    if new:
        new.keep_backup()
    if project.settings().scoring != settings.scoring:
        rerank(project)


def _check_tiles(project: Project, record: Round, tiles: list[Tile], new: _NewRound) -> list[Edit]:
    trained = set(new.trained_tiles)
    candidates = tile_edits.check_candidates(project, (t for t in tiles if t.id not in trained))
    rng = Random(record.seed + record.id)
    return tile_edits.draw_check_tiles(candidates, tile_edits.checks_due(tiles), rng)
