"""Keeps the Deliver page's result up to date, and writes the delivery."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QFileDialog

from engine.cluster import Workers
from engine.delivery.outputs import Order, deliver
from engine.delivery.result import Result
from engine.delivery.sources import MissingSources
from engine.labeler import Labeler
from engine.progress import Progress, counted
from local_gui.dialogs.export_target import ask_for_target
from local_gui.dialogs.messages import JobDialog
from local_gui.jobs.model_jobs import ModelJobs
from local_gui.state.job_runner import JobKind, JobRunner


class DeliveryJobs(QObject):
    updated = Signal()

    def __init__(self, model: ModelJobs, parent: QObject) -> None:
        super().__init__(parent)
        self._model, self._space = model, model.space
        self.result: Result | None = None
        self.measuring, self.writing = JobRunner(self), JobRunner(self)
        self._measured: object = None
        for runner in (self.measuring, self.writing):
            runner.failed.connect(self._space.failed)
            runner.warned.connect(self._space.failed)
        self.measuring.failed.connect(self.updated)

    def close(self) -> None:
        self.measuring.abandon()
        self.writing.abandon()

    def measure(self) -> None:
        """If anything has changed. The network runs again only for a new model or more ground."""
        earlier, commits = self.result, self._space.project.db.commits()

        def work(labeler: Labeler, progress: Progress, workers: Workers) -> Result:
            labeler.upgrade_terrain(progress)
            result = Result(labeler.project, labeler.area())
            result.run_model(labeler.project, progress, workers, earlier=earlier)
            return result

        if commits != self._measured and not self.measuring.job:
            self._measured = commits
            self._model.start_on(self.measuring, JobKind.DETECTION, work, self._take)

    def deliver(self, report: bool, points: bool) -> None:
        folder = str(self._space.project.folder.resolve().parent)
        if target := ask_for_target(self._model.window, "objects", folder):
            path, replacing = target.path, target.path.exists()
            page, clouds = (path.with_name(path.stem + end) for end in ("-report.html", "-points"))
            extras = clouds if points else None, page if report else None
            self._write(Order.checked(path, target.format, *extras, [], replacing))

    def _take(self, result: Result) -> None:
        self.result = result
        self.measure()
        self.updated.emit()

    def _write(self, order: Order) -> None:
        earlier = self.result

        def work(labeler: Labeler, progress: Progress, workers: Workers) -> object:
            try:
                return deliver(labeler.project, order, labeler.area(), progress, workers, earlier)
            except MissingSources as error:
                if order.sources:
                    raise
                return error

        def report(outcome: Any) -> None:
            if isinstance(outcome, MissingSources):
                self._space.message.emit(str(outcome))
                if sources := self._ask_for_sources():
                    self._write(order._replace(sources=sources))
                return
            boxes = sum(row["labelled"] + row["detected"] for row in outcome["classes"].values())
            others = "".join(f", and {path.name}" for path in (order.report, order.points) if path)
            self._space.message.emit(
                f"Wrote {counted(boxes, 'object')} to {order.layer.path}{others}."
            )

        JobDialog(self._model.window, self.writing, "Delivering")
        self._model.start_on(self.writing, JobKind.EXPORT, work, report)

    def _ask_for_sources(self) -> Sequence[Path]:
        name = QFileDialog.getExistingDirectory(
            self._model.window, "Where are the source clouds now?"
        )
        return [Path(name)] if name else []
