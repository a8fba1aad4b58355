"""The strip along the bottom of the view: scale bar, north arrow and the key to the colours."""

import math

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QLinearGradient, QPainter, QPen

from local_gui.drawing.camera import Camera
from local_gui.drawing.colours import FOLIAGE_RAMP, HEIGHT_RAMP, KEYS, Colouring
from local_gui.drawing.overlay import SHADOW, paint_tag, polygon

INK = QColor(225, 230, 238)
HEIGHT = 34
RAMP_WIDTH = 200
CENTRED = Qt.AlignmentFlag.AlignCenter


def paint_scale(painter: QPainter, pixels_per_metre: float, left: float, top: float) -> None:
    steps = (step * 10.0**power for power in range(-1, 7) for step in (1, 2, 5))
    metres = max((m for m in steps if m * pixels_per_metre <= 130), default=0.1)
    length, name = (
        metres * pixels_per_metre,
        f"{metres:g} m" if metres < 1000 else f"{metres / 1000:g} km",
    )
    painter.setPen(QPen(INK, 2))
    painter.drawLine(QPointF(left, top + 25), QPointF(left + length, top + 25))
    painter.drawText(QRectF(left, top + 4, length, 18), CENTRED, name)


def paint_legend(painter: QPainter, camera: Camera, colouring: Colouring, ceiling: float) -> None:
    width, top = camera.size[0], camera.size[1] - HEIGHT
    painter.fillRect(QRectF(0, top, width, HEIGHT), SHADOW)

    turn = np.array([math.sin(camera.azimuth), -math.cos(camera.azimuth)])
    side, centre = np.array([-turn[1], turn[0]]), np.array([20, top + HEIGHT / 2])
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(INK)
    arrow = [10 * turn, 6 * side - 8 * turn, -4 * turn, -6 * side - 8 * turn]
    painter.drawPolygon(polygon(centre + arrow))
    painter.setPen(QPen(INK, 2))
    painter.drawText(QRectF(32, top, 14, HEIGHT), CENTRED, "N")

    paint_scale(painter, camera.scale, 64, top)

    if ceiling < math.inf:
        paint_tag(painter, f"Showing points below {ceiling:.1f} m", INK, width / 2, 16)
    right = width - 6
    for name, (swatch, _) in reversed(KEYS.get(colouring, {}).items()):
        right -= painter.fontMetrics().horizontalAdvance(name) + 22
        painter.fillRect(QRectF(right, top + 13, 9, 9), QColor(*swatch))
        painter.drawText(QRectF(right + 13, top, 200, HEIGHT), Qt.AlignmentFlag.AlignVCenter, name)
    if colouring is Colouring.HEIGHT:
        left = width - RAMP_WIDTH - 28
        ramp = QLinearGradient(left, 0, left + RAMP_WIDTH, 0)
        for index, (height, colour) in enumerate(HEIGHT_RAMP.items()):
            share = index / (len(HEIGHT_RAMP) - 1)
            ramp.setColorAt(share, QColor(*colour))
            text = f"{height:g} m" if share == 1 else f"{height:g}"
            painter.drawText(QRectF(left + share * RAMP_WIDTH - 24, top + 3, 48, 18), CENTRED, text)
        painter.fillRect(QRectF(left, top + 22, RAMP_WIDTH, 6), ramp)
        if (start := left - 90) > 200:
            painter.fillRect(QRectF(start, top + 13, 9, 9), QColor(*FOLIAGE_RAMP[10.0]))
            painter.drawText(
                QRectF(start + 13, top, 70, HEIGHT), Qt.AlignmentFlag.AlignVCenter, "foliage"
            )
