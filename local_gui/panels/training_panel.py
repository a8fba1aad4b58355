"""Retrain and Stop, the round's progress, and its loss curve."""

from collections.abc import Mapping

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QProgressBar

from engine.settings import USUAL_SECONDS
from local_gui.common.widgets import NumberField, Panel, button, row, text
from local_gui.jobs.model_jobs import ModelJobs
from local_gui.panels.plots import LossPlot
from local_gui.state.job_runner import JobKind
from local_gui.state.preferences import SECONDS
from local_gui.state.workspace import Workspace

NO_MODEL = "No model yet. Finish a few tiles, then retrain."


class TrainingPanel(Panel):
    def __init__(self, space: Workspace, model: ModelJobs, actions: Mapping[str, QAction]) -> None:
        super().__init__("Model")
        self.space, self.model, self.jobs = space, model, model.jobs
        self.seconds = NumberField(0, 3600, 0, 5, " s")
        self.seconds.setSpecialValueText("auto")
        self.seconds.setValue(SECONDS.get())
        self.seconds.valueChanged.connect(SECONDS.set)
        self.seconds.setFixedWidth(62)
        self.seconds.setSizePolicy(self.title.sizePolicy())
        self.seconds.setToolTip("How long each round trains. 0 is auto: longer with more boxes")
        self.header.addWidget(text("Train for", "hint"))
        self.header.addWidget(self.seconds)

        self.status = text(role="hint", wrap=True)
        self.status.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.status.setMinimumHeight(3 * self.fontMetrics().lineSpacing())
        self.bar, self.plot = QProgressBar(maximum=1000, textVisible=False), LossPlot()
        self.plot.setFixedHeight(112)
        self.losses: list[tuple[float, float]] = []
        self._budget = SECONDS.get() or USUAL_SECONDS[0]

        for widget in (self.plot, self.bar, self.status):
            self.body.addWidget(widget)
        self.body.addLayout(row(button(actions["retrain"], "primary"), button(actions["stop"])))
        model.training_started.connect(self._start)
        self.jobs.advanced.connect(self._advance)
        self.jobs.loss.connect(self._add_loss)
        self.jobs.ended.connect(self._show_latest)
        space.round_changed.connect(self._show_latest)
        space.queue_changed.connect(self._show_status)
        self._show_latest()

    def _start(self, seconds: float) -> None:
        self.losses, self._budget = [], seconds
        self.plot.show_losses([], seconds)
        self._advance("Reading the labels", 0.0)

    def _advance(self, stage: str, fraction: float) -> None:
        if self.jobs.runs(JobKind.ROUND):
            refining = "The new proposals and order are in, and are being refined."
            note = refining if self.model.refining else "You can go on labeling."
            self.status.setText(f"{stage}… {note}")
            self.bar.setValue(round(fraction * self.bar.maximum()))

    def _add_loss(self, seconds: float, value: float) -> None:
        self.losses = [*self.losses, (seconds, value)]
        self.plot.show_losses(self.losses, max(self._budget, seconds))

    def _show_latest(self) -> None:
        if not self.jobs.runs(JobKind.ROUND):
            latest = self.space.latest
            self.losses = latest.losses if latest else []
            self.plot.show_losses(self.losses, self.losses[-1][0] if self.losses else self._budget)
            self.bar.reset()
            self._show_status()

    def _show_status(self) -> None:
        if not self.jobs.runs(JobKind.ROUND):
            latest, tiles = self.space.latest, self.space.tiles.values()
            finished = sum(
                tile.is_check and tile.is_finished and not tile.outside for tile in tiles
            )
            self.status.setText(latest.describe(finished) if latest else NO_MODEL)
