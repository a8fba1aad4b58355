"""Trains a round's model, and measures it on the check tiles."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import numpy as np

from engine.detector.examples import UNSURE
from engine.errors import LabelerError
from engine.evaluation.average_precision import judge
from engine.evaluation.check import baseline_round, can_tell, check_accuracy
from engine.prediction import Predictor
from engine.progress import Progress, Stage
from engine.project import results
from engine.project.project import Project
from engine.project.records import Label, Tile
from engine.project.round_records import Accuracy, Round
from engine.selection.snapshot import Snapshot
from engine.settings import Detecting, Settings, Training
from engine.uncertainty.calibration import USUAL_TAUGHT_SCORE

if TYPE_CHECKING:
    from engine.detector.warm_start import Start
    from engine.detector.weights import Model

TILES_TRIED = 6  # for each class


class _Stretch(Progress):
    """One stretch of a round's training, reported as a part of the whole."""

    def __init__(self, whole: Progress, start: float, seconds: float, total: float) -> None:
        self._whole, self._start, self._seconds, self._total = whole, start, seconds, total

    def advance(self, stage: str, fraction: float) -> None:
        self._whole.advance(Stage.TRAINING, (self._start + fraction * self._seconds) / self._total)

    def loss(self, seconds: float, value: float) -> None:
        self._whole.loss(self._start + seconds, value)


class Learning:
    """Each call of `model` goes on from the one before."""

    def __init__(
        self, project: Project, taken: Snapshot, settings: Settings, training: Training
    ) -> None:
        from engine.detector.size_groups import size_groups

        self._project, self._taken = project, taken
        self._settings, self._training = settings, training
        self._start = _starting_point(project, training, taken.class_ids)
        self._before = project.current_round()
        self._earlier = [(k, k[0].spec.class_indices) for k in self._start.earlier]
        self._groups = size_groups(taken.examples, settings, self._start.earlier_specs())
        self._number, self._steps, self._spent = project.round_tables.next_id(), 0, 0.0
        self._started_from, self._losses = "", list[tuple[float, float]]()

    def model(self, progress: Progress, until: float | None = None) -> Round:
        """Trains to the end, or `until` so many seconds. The record isn't stored yet."""
        from engine.detector.training import train
        from engine.detector.warm_start import Start
        from engine.detector.weights import save_model

        taken, total = self._taken, self._training.seconds or 1.0
        seconds = (until or total) - self._spent
        budget = Training(seconds, self._training.seed + self._steps, self._training.steps)
        stretch = _Stretch(progress, self._spent, seconds, total)
        trained = train(self._groups, self._settings.sampling.passes, budget, stretch, self._start)
        self._losses += [(round(self._spent + when, 2), loss) for when, loss in trained.losses]
        self._steps, self._spent = self._steps + trained.steps, self._spent + seconds
        self._started_from = self._started_from or trained.started_from
        self._start = Start(False, trained.model, "", range(len(taken.class_ids)))
        model, class_ids, inherited = self._with_inherited(trained.model)
        record = Round(
            id=self._number,
            model_file=secrets.token_hex(8) + results.MODEL_ENDING,
            finished=datetime.now(UTC).isoformat(timespec="seconds"),
            class_ids=class_ids,
            labels=labels_in(taken),
            tiles_done=taken.finished_tiles,
            steps=self._steps,
            started_from=self._started_from,
            device=trained.model[0][0].device.type,
            accuracy=Accuracy(0),
            training=asdict(self._training),
            settings=asdict(self._settings),
            losses=list(self._losses),
            early=until is not None,
            inherited=inherited,
        )
        self._project.models.mkdir(exist_ok=True)
        save_model(model, results.model_path(self._project, record))
        return record

    def _with_inherited(self, trained: "Model") -> tuple["Model", list[int], list[int]]:
        """An imported network goes on as it is, until one of its classes has labels here."""
        model, class_ids, inherited = list(trained), list(self._taken.class_ids), list[int]()
        before, present = self._before, self._project.class_ids()
        for members, indices in self._earlier:
            ids = [before.class_ids[index] for index in indices] if before else []
            untaught = before and set(ids) <= set(before.inherited) - set(self._taken.class_ids)
            if untaught and present.intersection(ids):
                inherited += [key for key in ids if key not in inherited]
                class_ids += [key for key in ids if key not in class_ids]
                for network in members:
                    network.spec = replace(
                        network.spec, class_indices=(*map(class_ids.index, ids),)
                    )
                model.append(members)
        return model, class_ids, inherited


def labels_in(taken: Snapshot) -> int:
    return int(np.count_nonzero(taken.examples.classes != UNSURE))


def measured(predictor: Predictor, taken: Snapshot) -> Round:
    """The predictor's record, with its accuracy and its scores on what it learned from."""
    scores, accuracy = _taught_scores(predictor, taken), _accuracy(predictor, taken)
    return replace(predictor.record, accuracy=accuracy, taught_scores=scores)


def _taught_scores(predictor: Predictor, taken: Snapshot) -> list[float]:
    record, size, trained = predictor.record, predictor.project.tile_size, set(taken.training_tiles)
    tiles = {tile.place: tile for tile in taken.tiles if tile.id in trained}
    holding: dict[int, dict[Tile, list[Label]]] = {}
    for label in taken.labels:
        tile = tiles.get((label.scene, (int(label.box.x // size), int(label.box.y // size))))
        if tile and label.class_id in tile.done_for and not label.doubtful:
            holding.setdefault(label.class_id, {}).setdefault(tile, []).append(label)
    chosen = [
        item for own in holding.values() for item in [*own.items()][:: len(own) // TILES_TRIED + 1]
    ]
    labels = [label for _, own in chosen for label in own]
    trial = predictor.trial([*dict.fromkeys(tile for tile, _ in chosen)], labels, Detecting())
    hit, found = judge(trial.truth, trial.found).hit, trial.found
    hits = (found.scores[hit & (found.classes == index)] for index in range(len(record.class_ids)))
    return [round(float(np.median(own)), 3) if len(own) else USUAL_TAUGHT_SCORE for own in hits]


def _accuracy(predictor: Predictor, taken: Snapshot) -> Accuracy:
    project, arguments = predictor.project, (taken.check_tiles, taken.labels, Detecting())
    trial, earlier = predictor.check_trial(*arguments), None
    kept = [record for record in project.rounds() if results.has_model(project, record)]
    before = baseline_round(kept, predictor.record.labels)
    if before and can_tell(trial):
        with suppress(LabelerError):  # its model may be damaged
            earlier = predictor._replace(record=before).check_trial(*arguments)
    return check_accuracy(trial, len(taken.check_tiles), earlier)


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
