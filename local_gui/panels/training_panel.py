"""Retrain and Stop, the round's progress, and its loss curve."""

from collections.abc import Mapping

import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QProgressBar

from engine.detector.settings import Training
from local_gui.jobs import JobRunner
from local_gui.panels.widgets import NumberField, Panel, button, row, text
from local_gui.theme import ACCENT, BASE, MUTED
from local_gui.workspace import Workspace


class TrainingPanel(Panel):
    def __init__(self, space: Workspace, jobs: JobRunner, actions: Mapping[str, QAction]) -> None:
        super().__init__("Model")
        self.space, self.jobs = space, jobs
        self.seconds = NumberField(1, 3600, 0, 5, " s")
        self.seconds.setValue(Training.seconds)
        self.seconds.setFixedWidth(62)
        self.seconds.setSizePolicy(self.title.sizePolicy())
        self.seconds.setToolTip("How long each round trains before it scores the open tiles")
        self.header.addWidget(text("Train for", "hint"))
        self.header.addWidget(self.seconds)

        self.status = text(role="hint", wrap=True)
        self.status.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.status.setMinimumHeight(3 * self.fontMetrics().lineSpacing())
        self.bar = QProgressBar(maximum=1000, textVisible=False)
        self.plot = pg.PlotWidget(background=BASE, enableMenu=False)
        self.plot.setFixedHeight(124)
        self.plot.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.plot.setMouseEnabled(False, False)
        self.plot.hideButtons()
        self.plot.setLimits(xMin=0, yMin=0)
        self.plot.getPlotItem().layout.setContentsMargins(0, 8, 10, 0)
        for side, title in (("left", "loss"), ("bottom", "seconds")):
            axis = self.plot.getAxis(side)
            axis.setTextPen(MUTED)
            axis.setLabel(title, color=MUTED)
            axis.enableAutoSIPrefix(False)
            axis.setStyle(maxTickLevel=0)
        self.curve = self.plot.plot(pen=pg.mkPen(ACCENT, width=1.6), antialias=True)
        self._losses: list[tuple[float, float]] = []

        self.body.addWidget(self.plot)
        self.body.addWidget(self.bar)
        self.body.addWidget(self.status)
        self.body.addLayout(row(button(actions["retrain"], "primary"), button(actions["stop"])))
        jobs.started.connect(self._start)
        jobs.advanced.connect(self._advance)
        jobs.loss.connect(self._add_loss)
        jobs.ended.connect(self._show_latest)
        space.round_changed.connect(self._show_latest)
        self._show_latest()

    def expect(self, seconds: float) -> None:
        self.plot.setXRange(0, seconds, padding=0.01)

    def _start(self) -> None:
        if self.jobs.kind == "round":
            self._draw([])
            self._advance("Reading the labels", 0.0)

    def _advance(self, stage: str, fraction: float) -> None:
        if self.jobs.kind == "round":
            self.status.setText(f"{stage}… You can go on labeling.")
            self.bar.setValue(round(fraction * self.bar.maximum()))

    def _add_loss(self, seconds: float, value: float) -> None:
        self._draw([*self._losses, (seconds, value)])

    def _show_latest(self) -> None:
        if self.jobs.kind != "round":
            latest = self.space.latest
            self.bar.reset()
            self._draw(latest.losses if latest else [])
            self.expect(latest.losses[-1][0] if latest else Training.seconds)
            self.status.setText(str(latest or "No model yet. Finish a few tiles, then press F5."))

    def _draw(self, losses: list[tuple[float, float]]) -> None:
        self._losses = losses
        self.curve.setData([seconds for seconds, _ in losses], [value for _, value in losses])
        self.plot.setYRange(0, max((value for _, value in losses), default=1))
