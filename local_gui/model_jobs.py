"""The window's work with the model: rounds, re-ranking, detection and evaluation."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from engine.cluster import Workers, workers_at
from engine.detection import detect, evaluate
from engine.progress import Progress, counted
from engine.project import results
from engine.project.export import Target
from engine.project.project import Project
from engine.project.records import Round, TileState
from engine.rounds import restore_round, resume_scoring, run_round, usable
from engine.selection.ranking import rerank
from engine.settings import Detecting, Settings, Training
from local_gui.dialogs.lists import choose_round, show_evaluation
from local_gui.dialogs.messages import JobDialog
from local_gui.dialogs.settings import ask_for_settings
from local_gui.jobs import JobRunner, in_project
from local_gui.preferences import MERGING, RETRAIN_EVERY, SCHEDULER, SECONDS
from local_gui.workspace import Workspace

Work = Callable[[Project, Progress, Workers], Any]


class ModelJobs(QObject):
    training_started = Signal(float)

    def __init__(self, window: QWidget, space: Workspace, jobs: JobRunner) -> None:
        super().__init__(window)
        self.window, self.space, self.jobs = window, space, jobs
        self.ranking = JobRunner(self)  # its own, so that it can run beside a round
        self.refining = False  # the round's model is in use, and it is scoring more tiles
        self._stood = False  # so it was, when the last job ended
        self._next: Callable[[], None] | None = None
        jobs.queue_changed.connect(self._queue_changed)
        jobs.ended.connect(self._ended)
        jobs.stopped.connect(self._stopped)
        self.ranking.failed.connect(space.failed)
        space.tile_finished.connect(self._retrain_if_due)

    @property
    def can_retrain(self) -> bool:
        return not self.jobs.kind or self.refining

    def close(self) -> None:
        self.ranking.abandon()
        self.deleteLater()

    def retrain(self, seconds: float | None = None, fresh: bool = False) -> None:
        if self.jobs.kind:
            self._next = partial(self.retrain, seconds, fresh)
            return self.jobs.stop()
        project = self.space.project
        training = Training(seconds or SECONDS.get(), len(project.rounds()), fresh=fresh)
        self.space.message.emit(" ".join(usable(project.settings())[1]))
        self._start_round(lambda opened, *how: run_round(opened, training, *how))
        self.training_started.emit(training.seconds)

    def score_the_rest(self) -> None:
        self._start_round(resume_scoring)

    def go_back(self) -> None:
        assert self.space.latest
        if chosen := choose_round(self.window, self.space.project.rounds(), self.space.latest.id):
            self._start_round(lambda opened, *how: restore_round(opened, chosen.id, *how))

    def edit_settings(self) -> None:
        if chosen := ask_for_settings(self.window, self.space.project.settings()):
            self._use(chosen)

    def find(self, class_id: int | None) -> None:
        settings = self.space.project.settings()
        self._use(replace(settings, scoring=replace(settings.scoring, find=class_id)))

    def export_detections(self, target: Target) -> None:
        detecting = Detecting(merging=MERGING.get())

        def report(count: int) -> None:
            self.space.message.emit(f"Wrote {counted(count, 'detection')} to {target.path}.")

        JobDialog(self.window, self.jobs, "Detecting")
        self._start(
            "export", lambda opened, *how: detect(opened, [], target, detecting, *how), report
        )

    def evaluate(self) -> None:
        detecting, show = Detecting(merging=MERGING.get()), partial(show_evaluation, self.window)
        JobDialog(self.window, self.jobs, "Evaluating")
        self._start("evaluation", lambda opened, *how: evaluate(opened, detecting, *how), show)

    def _use(self, settings: Settings) -> None:
        project = self.space.project
        changed = settings.scoring != project.settings().scoring
        results.store_settings(project, settings)
        if changed:
            self.ranking.abandon()
            work = in_project(project.folder, lambda opened, _: rerank(opened))
            self.ranking.start("ranking", work, lambda _: self.space.reload())

    def _start_round(self, work: Work) -> None:
        def report(record: Round) -> None:
            self.space.message.emit(f"The queue is in the order of round {record.id}.")

        self._start("round", work, report)

    def _start(self, kind: str, work: Work, then: Callable[[Any], None]) -> None:
        address = SCHEDULER.get()

        def with_workers(project: Project, progress: Progress) -> Any:
            with workers_at(address) as workers:
                return work(project, progress, workers)

        self.refining = False
        self.jobs.start(kind, in_project(self.space.project.folder, with_workers), then)

    def _queue_changed(self) -> None:
        self.refining = self.jobs.kind == "round"
        self.space.reload()

    def _ended(self) -> None:
        self._stood, self.refining = self.refining, False
        following, self._next = self._next, None
        if following:
            following()

    def _stopped(self) -> None:
        if self._stood and not self.jobs.kind:
            self.space.message.emit(
                "Stopped. The new model is in use, but some tiles have no score."
            )

    def _retrain_if_due(self) -> None:
        if every := RETRAIN_EVERY.get():
            tiles, latest = self.space.tiles.values(), self.space.latest
            done = sum(tile.state is TileState.DONE and not tile.is_check for tile in tiles)
            due = done >= every + (latest.tiles_done if latest else 0)
            if due and self.can_retrain and self.space.project.class_counts():
                self.retrain()
