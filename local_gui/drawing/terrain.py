"""The terrain as the program takes it to be: a draped grid, contour lines, and a section."""

import math
from typing import NamedTuple

import numpy as np
from contourpy import contour_generator
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPainter, QPen

from engine.geometry.box import Box
from engine.survey.scene import Area, Scene
from local_gui.drawing.camera import Camera
from local_gui.drawing.overlay import SHADOW, paint_tag, polygon

INK = "#ffd9a0"
SAMPLES, GRID_EVERY = 49, 4  # along each side
MOST_CONTOURS = 12
INTERVALS = (0.25, 0.5, 1, 2, 5, 10, 20, 50, 100)


class TerrainLines(NamedTuple):
    """Each line is rows of x, y and z."""

    grid: list[np.ndarray]
    contours: dict[float, list[np.ndarray]]  # by elevation

    @staticmethod
    def of(scene: Scene, area: Area) -> "TerrainLines":
        x, y = np.meshgrid(*np.linspace(area[:2], area[2:], SAMPLES).T)
        z = scene.ground(np.column_stack([x.ravel(), y.ravel()])).reshape(x.shape)
        mesh = np.dstack([x, y, z])
        step = next((s for s in INTERVALS if np.ptp(z) / s <= MOST_CONTOURS), np.ptp(z))
        levels = step * np.arange(math.ceil(z.min() / step), math.floor(z.max() / step) + 1)
        tracer = contour_generator(x, y, z)
        contours = {
            level: [np.insert(np.asarray(line), 2, level, axis=1) for line in tracer.lines(level)]
            for level in levels.tolist()
        }
        return TerrainLines([*mesh[::GRID_EVERY], *mesh.swapaxes(0, 1)[::GRID_EVERY]], contours)

    def paint(self, painter: QPainter, camera: Camera) -> None:
        faint = QColor(INK)
        faint.setAlphaF(0.35)
        painter.setPen(QPen(faint, 1))
        for line in self.grid:
            painter.drawPolyline(polygon(camera.project(line)))
        for pen in (QPen(SHADOW, 3), QPen(QColor(INK), 1)):
            painter.setPen(pen)
            for line in (line for lines in self.contours.values() for line in lines):
                painter.drawPolyline(polygon(camera.project(line)))
        for level, lines in [*self.contours.items()][::2]:
            if lines:
                longest = max(lines, key=len)
                x, y = camera.project(longest[len(longest) // 2])
                paint_tag(painter, f"{level:g} m", QColor(INK), x, y)


def paint_section(painter: QPainter, camera: Camera, scene: Scene, box: Box) -> None:
    """Where the terrain runs under the box's centre, across a view from the side."""
    half = camera.size[0] / camera.scale / 2
    xy = np.linspace(-half, half, 24)[:, None] * camera.axes[0, :2] + box[:2]
    painter.setPen(QPen(QColor(INK), 1, Qt.PenStyle.DotLine))
    painter.drawPolyline(polygon(camera.project(np.column_stack([xy, scene.ground(xy)]))))
