"""How the project is coming along: accuracy by round, the last loss curve, and class counts."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtWidgets import QGridLayout

from local_gui.common.theme import theme
from local_gui.common.widgets import text
from local_gui.pages.page import Page
from local_gui.panels.plots import LossPlot, Plot
from local_gui.state.workspace import Workspace

NO_ACCURACY = "Finish some check tiles (C), and each round is measured on them."


class Charts(Page):
    def __init__(self, space: Workspace) -> None:
        super().__init__("Accuracy on check tiles", space)
        self.verdict = text(role="hint", wrap=True)
        self.accuracy, self.loss, self.counts = Plot("AP50", "round"), LossPlot(), Plot("", "boxes")
        self.counts.invertY()
        grid = QGridLayout()
        for column, (title, plot) in enumerate({"Loss": self.loss, "Classes": self.counts}.items()):
            grid.addWidget(text(title, "heading"), 0, column)
            grid.addWidget(plot, 1, column)
        self.body.addWidget(self.verdict)
        self.body.addWidget(self.accuracy, 1)
        self.body.addLayout(grid, 1)

    def refresh(self) -> None:
        latest = self.space.latest
        measured = latest and latest.accuracy.tiles
        self.verdict.setText(
            f"Round {latest.id}: {latest.accuracy}." if latest and measured else NO_ACCURACY
        )
        losses = latest.losses if latest else []
        self.loss.show_losses(losses, losses[-1][0] if losses else 1)
        self._show_accuracy()
        self._show_counts()

    def _show_accuracy(self) -> None:
        """A hollow dot is a figure from too few boxes to have an interval."""
        rounds, ink = self.space.project.rounds(), theme().accent
        rows = [(r.id, r.accuracy.ap50, r.accuracy.low, r.accuracy.high) for r in rounds]
        table = np.array(rows, float).reshape(-1, 4)
        x, y, low, high = table[np.isfinite(table[:, 2])].T
        rough = table[np.isfinite(table[:, 1]) & np.isnan(table[:, 2])]
        self.accuracy.clear()
        self.accuracy.addItem(
            pg.ErrorBarItem(x=x, y=y, top=high - y, bottom=y - low, beam=0.1, pen=ink)
        )
        self.accuracy.plot(
            x, y, pen=pg.mkPen(ink, width=1.6), symbol="o", symbolBrush=ink, antialias=True
        )
        self.accuracy.plot(*rough[:, :2].T, pen=None, symbol="o", symbolBrush=None, symbolPen=ink)
        self.accuracy.getAxis("bottom").setTickSpacing(len(rounds) // 15 + 1, 1)
        self.accuracy.setRange(xRange=(0.5, max(len(rounds), 3) + 0.5), yRange=(0, 1), padding=0.04)

    def _show_counts(self) -> None:
        classes, counts = self.space.classes, self.space.project.class_counts()
        widths, colours = (
            [counts.get(key, 0) for key in classes],
            [c.colour for c in classes.values()],
        )
        self.counts.clear()
        if classes:
            rows = range(len(classes))
            self.counts.addItem(
                pg.BarGraphItem(
                    x0=0, y=rows, height=0.7, width=widths, brushes=colours, pen=theme().muted
                )
            )
        names = [item.name[:16] for item in classes.values()]
        self.counts.getAxis("left").setTicks([list(enumerate(names))])
        self.counts.setRange(
            xRange=(0, max([*widths, 5])), yRange=(-0.6, max(len(classes), 4) - 0.4)
        )
