"""Charts in the theme's colours."""

from collections.abc import Sequence

import pyqtgraph as pg
from PySide6.QtCore import Qt

from local_gui.common.theme import theme


class Plot(pg.PlotWidget):
    def __init__(self, left: str, bottom: str) -> None:
        super().__init__(background=theme().base, enableMenu=False)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.getPlotItem().layout.setContentsMargins(0, 8, 10, 0)
        for side, title in (("left", left), ("bottom", bottom)):
            axis = self.getAxis(side)
            axis.setTextPen(theme().muted)
            axis.setPen(theme().border)
            axis.setLabel(title, color=theme().muted)
            axis.enableAutoSIPrefix(False)
            axis.setStyle(maxTickLevel=0)


class LossPlot(Plot):
    def __init__(self) -> None:
        super().__init__("loss", "seconds")
        self.setLimits(xMin=0, yMin=0)
        self._curve = self.plot(pen=pg.mkPen(theme().accent, width=1.6), antialias=True)

    def show_losses(self, losses: Sequence[tuple[float, float]], seconds: float) -> None:
        self._curve.setData([when for when, _ in losses], [value for _, value in losses])
        # The first steps' loss can be ten times the rest, and would flatten it.
        values = sorted(value for _, value in losses)
        highest = 1.2 * values[int(0.9 * len(values))] if values else 1
        self.setRange(xRange=(0, seconds), yRange=(0, 1.05 * highest), padding=0.01)
