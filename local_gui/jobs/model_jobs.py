"""The window's work with the model: rounds, re-ranking, detection and evaluation."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from engine.author import stored_author
from engine.cluster import Workers, workers_at
from engine.detection import detect, evaluate
from engine.detector.device_choice import choose_device
from engine.labeler import Labeler
from engine.progress import Progress, counted
from engine.project.export import Target
from engine.project.results import has_model
from engine.project.round_records import Round
from engine.rounds import usable
from engine.settings import Detecting, Settings, Training, usual_seconds
from local_gui.dialogs.lists import choose_round, show_evaluation
from local_gui.dialogs.messages import JobDialog
from local_gui.dialogs.settings import ask_for_settings
from local_gui.state.job_runner import JobKind, JobRunner, in_project
from local_gui.state.preferences import DEVICE, MERGING, RETRAIN_EVERY, SCHEDULER, SECONDS
from local_gui.state.workspace import Workspace

Work = Callable[[Labeler, Progress, Workers], Any]


class ModelJobs(QObject):
    training_started = Signal(float)

    def __init__(self, window: QWidget, space: Workspace, jobs: JobRunner) -> None:
        super().__init__(window)
        self.window, self.space, self.jobs = window, space, jobs
        self.ranking = JobRunner(self)  # its own, so that it can run beside a round
        self._next: Callable[[], None] | None = None
        self._finished_tiles = 0  # since the last round began
        jobs.queue_changed.connect(space.reload)
        jobs.ended.connect(self._ended)
        self.ranking.failed.connect(space.failed)
        space.tile_finished.connect(self._retrain_if_due)

    @property
    def refining(self) -> bool:
        """Whether a round's model is in use already, and it is scoring more tiles."""
        return self.jobs.job is not None and self.jobs.job.has_published

    @property
    def can_retrain(self) -> bool:
        return self.jobs.job is None or self.refining

    def close(self) -> None:
        self._next = None
        self.jobs.abandon()
        self.ranking.abandon()
        self.jobs.queue_changed.disconnect(self.space.reload)
        self.deleteLater()

    def retrain(self, seconds: float | None = None, fresh: bool = False) -> None:
        if self.jobs.job:
            self._next = partial(self.retrain, seconds, fresh)
            return self.jobs.stop()
        project = self.space.project
        seconds, tile = seconds or SECONDS.get() or None, self.space.tile
        training = Training(seconds, len(project.rounds()), fresh=fresh, early_for=tile and tile.id)
        self.space.message.emit(" ".join(usable(project.settings())[1]))
        self._start_round(lambda opened, *how: opened.train(training, None, *how))
        self._finished_tiles = 0
        self.training_started.emit(
            seconds or usual_seconds(sum(map(project.work.sure_labels_of, self.space.classes)))
        )

    def score_the_rest(self) -> None:
        self._start_round(Labeler.resume_scoring)

    def go_back(self) -> None:
        assert self.space.latest
        project = self.space.project
        kept = [record for record in project.rounds() if has_model(project, record)]
        if kept and (chosen := choose_round(self.window, kept, self.space.latest.id)):
            self._start_round(lambda opened, *how: opened.restore_round(chosen.id, *how))

    def import_model(self, path: Path) -> None:
        self._start_round(lambda opened, *how: opened.import_model(path, *how))

    def edit_settings(self) -> None:
        if chosen := ask_for_settings(self.window, self.space.project.settings()):
            self.space.labeler.author = stored_author()
            self._use(chosen)

    def find(self, class_id: int | None) -> None:
        settings = self.space.project.settings()
        self._use(replace(settings, scoring=replace(settings.scoring, find=class_id)))

    def export_detections(self, target: Target) -> None:
        detecting = Detecting(merging=MERGING.get())

        def report(count: int) -> None:
            self.space.message.emit(f"Wrote {counted(count, 'detection')} to {target.path}.")

        JobDialog(self.window, self.jobs, "Detecting")
        self.start_on(
            self.jobs,
            JobKind.DETECTION,
            lambda opened, *how: detect(opened.project, [], target, detecting, *how),
            report,
        )

    def evaluate(self) -> None:
        detecting, show = Detecting(merging=MERGING.get()), partial(show_evaluation, self.window)
        JobDialog(self.window, self.jobs, "Evaluating")
        self.start_on(
            self.jobs,
            JobKind.EVALUATION,
            lambda opened, *how: evaluate(opened.project, detecting, *how),
            show,
        )

    def _use(self, settings: Settings) -> None:
        project = self.space.project
        changed = settings.scoring != project.settings().scoring
        self.space.labeler.store_settings(settings)
        if changed:
            self.ranking.abandon()
            work = in_project(project.folder, lambda opened, _: opened.rerank())
            self.ranking.start(JobKind.RANKING, work, lambda _: self.space.reload())

    def _start_round(self, work: Work) -> None:
        def report(record: Round) -> None:
            self.space.message.emit(f"The queue is in the order of round {record.id}.")

        self.start_on(self.jobs, JobKind.ROUND, work, report)

    def start_on(
        self, runner: JobRunner, kind: JobKind, work: Work, then: Callable[[Any], None]
    ) -> None:
        address = SCHEDULER.get()
        choose_device(DEVICE.get())

        def with_workers(labeler: Labeler, progress: Progress) -> Any:
            with workers_at(address) as workers:
                return work(labeler, progress, workers)

        runner.start(kind, in_project(self.space.project.folder, with_workers), then)

    def _ended(self) -> None:
        following, self._next = self._next, None
        if following:
            following()

    def _retrain_if_due(self) -> None:
        self._finished_tiles += 1
        due = 0 < RETRAIN_EVERY.get() <= self._finished_tiles
        training = self.jobs.job and self.space.latest and self.space.latest.early
        if (
            due
            and self.can_retrain
            and not training
            and any(self.space.project.class_counts().values())
        ):
            self.retrain()
