"""A round: train, predict, score, publish."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from random import Random
from typing import NamedTuple

import numpy as np

from engine.cluster import Workers
from engine.errors import LabelerError
from engine.learning import Learning, labels_in, measured
from engine.prediction import Predictor
from engine.progress import Progress
from engine.project import backups, check_tiles, edits, results
from engine.project.project import Project
from engine.project.records import Edit, Tile, TileState
from engine.project.round_records import Round
from engine.selection.queue import queue
from engine.selection.ranking import rank, rerank, store_ranking
from engine.selection.snapshot import snapshot
from engine.settings import NO_SPCONV, Settings, Training, is_available, usual_seconds

EARLY_TRAINING, EARLY_SCORING = 1.5, 0.5  # seconds, for a round's first model
EARLY_TILES = 1000
FIRST_SECONDS = 6.0  # of scoring, after which the queue is reordered with what there is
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
        seconds = training.seconds or usual_seconds(labels_in(taken))
        try:
            with backups.before_round(project) as keep_backup:
                progress.advance("Loading the detector", 0.0)
                learning = Learning(project, taken, chosen, replace(training, seconds=seconds))
                new = _NewRound(taken.training_tiles, settings, keep_backup)
                if training.early_for and not training.steps and seconds > 2 * EARLY_TRAINING:
                    record = learning.model(progress, EARLY_TRAINING)
                    head = _by_promise(project, training.early_for, taken.tiles)[:EARLY_TILES]
                    _score(Predictor(project, record, progress, workers), head, new, EARLY_SCORING)
                    new = new._replace(settings=None, keep_backup=lambda: None)
                predictor = Predictor(project, learning.model(progress), progress, workers)
                record = measured(predictor, taken)
                tiles = _by_promise(project, training.early_for)
                return _score(predictor._replace(record=record), tiles, new)
        finally:
            with suppress(LabelerError):  # which would hide the round's own error
                results.remove_unused_models(project)


def use_imported(
    project: Project, record: Round, trained: list[int], progress: Progress, workers: Workers
) -> Round:
    """For a model that has been written, within the project's job. It has learned those tiles."""
    try:
        new = _NewRound(trained, None, lambda: None)
        return _score(Predictor(project, record, progress, workers), _by_promise(project), new)
    finally:
        with suppress(LabelerError):
            results.remove_unused_models(project)


def restore_round(project: Project, number: int, progress: Progress, workers: Workers) -> Round:
    """Goes back to an earlier model. It scores the open tiles; the next round starts from it."""
    with project.job():
        if (record := project.round_tables.get(number)) is None:
            raise LabelerError(f"{project.folder}: there is no round {number}.")
        if not results.has_model(project, record):
            raise LabelerError(f"{project.folder}: the model of round {number} is no longer kept.")
        progress.advance("Loading the detector", 0.0)
        return _score(Predictor(project, record, progress, workers), _by_promise(project))


def resume_scoring(project: Project, progress: Progress, workers: Workers) -> Round:
    """Scores the tiles that the current model hasn't seen: after a stop, or after an import."""
    with project.job():
        record = results.require_model(project)
        scored = project.round_tables.scored_tiles(record.passes_key)
        progress.advance("Loading the detector", 0.0)
        tiles = [tile for tile in _by_promise(project) if tile.id not in scored]
        return _score(Predictor(project, record, progress, workers), tiles)


def usable(settings: Settings) -> tuple[Settings, list[str]]:
    """The settings as they can be run here, and what to tell the user if they differ."""
    if is_available(settings.backbone):
        return settings, []
    return replace(settings, backbone="pillar"), [f"{NO_SPCONV} Using pillar."]


def _by_promise(
    project: Project, first: int | None = None, tiles: list[Tile] | None = None
) -> list[Tile]:
    """The open tiles in their present order, then the done ones, to compare with their labels."""
    tiles = tiles or project.tiles()
    done = [tile for tile in tiles if tile.state is TileState.DONE and not tile.is_check]
    return sorted(queue(tiles, project.profiles().values()) + done, key=lambda t: t.id != first)


def _score(
    predictor: Predictor,
    tiles: Sequence[Tile],
    new: _NewRound | None = None,
    only_for: float | None = None,
) -> Round:
    """Puts the model in use with the first scores, and reorders the queue as more come in.

    It stops after `only_for` seconds, if that is given.
    """
    project, record, tables = predictor.project, predictor.record, predictor.project.round_tables
    waiting: dict[int, bytes] = {}

    def publish() -> None:
        tables.store_passes(record.passes_key, waiting)
        waiting.clear()
        if (current := project.current_round()) and current.model_file == record.model_file:
            rerank(project)
        else:
            _put_in_use(project, record, new)
        predictor.progress.queue_changed()

    tables.clear_unused_passes()  # a killed round may have left some under this one's number
    wait = only_for or FIRST_SECONDS
    due = time.monotonic() + wait
    for packed in predictor.passes(tiles):
        waiting.update(packed)
        if time.monotonic() > due:
            if only_for:
                break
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
        ranking, drawn = rank(project, record, settings.scoring, tiles), list[Edit]()
        # A first model has scored too few tiles to say which are worth checking.
        if new and settings.draws_checks and not record.early:
            drawn = _check_tiles(project, record, tiles, new, ranking.odds)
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
    if drawn or project.settings().scoring != settings.scoring:
        rerank(project)


def _check_tiles(
    project: Project, record: Round, tiles: list[Tile], new: _NewRound, odds: np.ndarray
) -> list[Edit]:
    trained = set(new.trained_tiles)
    pool = check_tiles.candidates(project, (t for t in tiles if t.id not in trained))
    return check_tiles.draw(pool, check_tiles.due(tiles), Random(record.seed + record.id), odds)
