"""Reference layers' lines and points, and the ruler, on the map and in the tile."""

import numpy as np
from pyqtgraph import arrayToQPath
from PySide6.QtCore import QLineF, QPointF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from local_gui.drawing.overlay import SHADOW, paint_tag

LAYER_COLOURS = ("#5fd4ff", "#f5f0c8", "#b69cff", "#7dffc4")


def paint_lines(painter: QPainter, pixels: np.ndarray, lines: np.ndarray, layer: int) -> None:
    """`lines` says which line each corner is part of. A line of one corner is a point."""
    colour = QColor(LAYER_COLOURS[layer % len(LAYER_COLOURS)])
    goes_on = np.diff(lines, append=-1) == 0
    if goes_on.any():
        painter.strokePath(arrayToQPath(*pixels.T, connect=goes_on), QPen(colour, 0))
    painter.setPen(QPen(colour, 4))
    alone = np.unique(pixels[~goes_on & ~np.roll(goes_on, 1)].round(), axis=0)
    painter.drawPoints([QPointF(x, y) for x, y in alone.tolist()])


def paint_ruler(painter: QPainter, pixels: np.ndarray, ends: np.ndarray) -> None:
    """`ends` are in metres, with heights or without."""
    (x, y), gaps = pixels.mean(axis=0), ends[1] - ends[0]
    for pen in (QPen(SHADOW, 4), QPen(QColor("white"), 1.6)):
        painter.setPen(pen)
        painter.drawLine(QLineF(*pixels.ravel()))
        for end in pixels.tolist():
            painter.drawEllipse(QPointF(*end), 2.5, 2.5)
    rise = f", {abs(gaps[2]):.2f} m {'up' if gaps[2] >= 0 else 'down'}" if len(gaps) > 2 else ""
    paint_tag(painter, f"{np.hypot(*gaps[:2]):,.2f} m{rise}", QColor("white"), x, y - 16)


def paint_mark(painter: QPainter, pixel: np.ndarray) -> None:
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for pen in (QPen(SHADOW, 4), QPen(QColor("white"), 1.6)):
        painter.setPen(pen)
        painter.drawEllipse(QPointF(*pixel), 7, 7)
