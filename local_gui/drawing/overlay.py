"""What is painted over the points: the core, passes, proposals, labels and handles."""

from collections.abc import Container, Sequence
from typing import NamedTuple

import numpy as np
from pyqtgraph import arrayToQPath
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen, QPolygonF

from engine.geometry.box import Box, as_array, corners, rotate
from engine.selection.tile_contents import TileContents
from engine.uncertainty.detections import Detections
from local_gui.drawing.camera import Camera
from local_gui.drawing.colours import pass_colour
from local_gui.drawing.handles import Grip, handles

SHADOW = QColor(10, 12, 16, 190)
CROWD = 250  # more boxes than this in view are drawn plainly
ROOF = ((4, 5), (5, 6), (6, 7), (7, 4))
UNDERSIDE = ((0, 1), (1, 2), (2, 3), (3, 0), (0, 4), (1, 5), (2, 6), (3, 7))


def polygon(pixels: np.ndarray) -> QPolygonF:
    return QPolygonF([QPointF(x, y) for x, y in pixels.tolist()])


def core_outline(contents: TileContents) -> np.ndarray:
    """The edge of the core, draped over the terrain."""
    west, south, east, north = contents.core
    ring = np.array([(west, south), (east, south), (east, north), (west, north)])
    xy = np.linspace(ring, np.roll(ring, -1, axis=0), 12, endpoint=False, axis=1).reshape(-1, 2)
    return np.column_stack([xy, contents.scene.ground(xy)])


def paint_core(painter: QPainter, camera: Camera, outline: np.ndarray) -> None:
    painter.setPen(QPen(QColor(255, 255, 255, 130), 1))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.drawPolygon(polygon(camera.project(outline)))


def paint_passes(
    painter: QPainter, camera: Camera, found: Detections, hidden: Container[int]
) -> None:
    """One colour for each pass, as opaque as the detection is confident."""
    found = found[in_view(camera, found.boxes)]
    if len(found) > 3 * CROWD:
        for number in (k for k in np.unique(found.passes).tolist() if k not in hidden):
            boxes, colour = found.boxes[found.passes == number], QColor(pass_colour(number))
            paint_crowd(painter, camera, boxes, colour, Qt.PenStyle.SolidLine)
        return
    outlines = camera.project(corners(found.boxes))
    for pixels, number, confidence in zip(outlines, found.passes, found.confidence, strict=True):
        if number not in hidden:
            colour = QColor(pass_colour(number))
            colour.setAlphaF(confidence)
            _wireframe(painter, camera, pixels, QPen(colour, 2), fill=0.14 * confidence)


class Drawn(NamedTuple):
    box: Box
    colour: str
    caption: str
    style: Qt.PenStyle = Qt.PenStyle.SolidLine
    selected: bool = False


def paint_boxes(painter: QPainter, camera: Camera, boxes: Sequence[Drawn]) -> None:
    """A caption goes above its box or below. Unless selected, it gives way to other boxes."""
    outlines = camera.project(corners(as_array(drawn.box for drawn in boxes)))
    for drawn, pixels in zip(boxes, outlines, strict=True):
        _paint_box(painter, camera, drawn, pixels)
    if not any(drawn.caption for drawn in boxes):
        return
    occupied = [polygon(pixels).boundingRect().adjusted(2, 2, -2, -2) for pixels in outlines]
    for drawn, pixels, bounds in zip(boxes[::-1], outlines[::-1], occupied[::-1], strict=True):
        # The turning handle stands off the front.
        below = drawn.selected and pixels[4, 1] + pixels[7, 1] < pixels[5, 1] + pixels[6, 1]
        levels = (bounds.top() - 14, bounds.bottom() + 14)[:: -1 if below else 1]
        for y in levels if drawn.caption else ():
            frame = _tag_frame(painter, drawn.caption, bounds.center().x(), y)
            if drawn.selected or not any(map(frame.intersects, occupied)):
                paint_tag(painter, drawn.caption, QColor(drawn.colour), bounds.center().x(), y)
                occupied.append(frame)
                break


def paint_crowd(
    painter: QPainter, camera: Camera, boxes: np.ndarray, colour: QColor, style: Qt.PenStyle
) -> None:
    """Only the roofs' outlines, as one thin path. Thousands of boxes in full take a second."""
    pixels = camera.project(corners(boxes)[:, [4, 5, 6, 7, 4]])
    x, y = pixels.reshape(-1, 2).T
    path = arrayToQPath(x, y, connect=np.tile([True] * 4 + [False], len(pixels)))
    painter.strokePath(path, QPen(colour, 0, style))


def in_view(camera: Camera, boxes: np.ndarray) -> np.ndarray:
    """Whether each box may show."""
    gaps = np.abs(camera.project(boxes[:, :3]) - np.divide(camera.size, 2))
    radii = np.linalg.norm(boxes[:, 3:6], axis=1, keepdims=True) / 2 * camera.scale
    return np.asarray((gaps < np.divide(camera.size, 2) + radii).all(axis=1))


def _paint_box(painter: QPainter, camera: Camera, drawn: Drawn, pixels: np.ndarray) -> None:
    box, colour, _, style, selected = drawn
    width, solid = 2.6 if selected else 1.8, style == Qt.PenStyle.SolidLine
    # A dark line beneath, or the passes would close the gaps between dashes.
    _wireframe(painter, camera, pixels, QPen(SHADOW, width + 2))
    pen = QPen(QColor(colour), width, style, Qt.PenCapStyle.FlatCap)
    _wireframe(painter, camera, pixels, pen, fill=(0.3 if selected else 0.14) if solid else 0)
    # A chevron on the roof points to the front.
    front, centre = (pixels[4] + pixels[7]) / 2, pixels[4:].mean(axis=0)
    back = (centre - front) * min(box.dy / box.dx, 1) * 0.6
    painter.setPen(QPen(QColor(colour), 1.2))
    painter.drawPolyline(polygon(np.array([pixels[4] + back, front, pixels[7] + back])))


def _tag_frame(painter: QPainter, text: str, x: float, y: float) -> QRectF:
    frame = QRectF(painter.fontMetrics().boundingRect(text)).adjusted(-4, -1, 4, 1)
    frame.moveCenter(QPointF(x, y))
    return frame


def paint_tag(painter: QPainter, text: str, colour: QColor, x: float, y: float) -> None:
    frame = _tag_frame(painter, text, x, y)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(SHADOW)
    painter.drawRoundedRect(frame, 3, 3)
    painter.setPen(colour)
    painter.drawText(frame, Qt.AlignmentFlag.AlignCenter, text)


def paint_outline(painter: QPainter, camera: Camera, box: Box, colour: str) -> None:
    """Thin and unfilled, for a close-up along one of the box's axes."""
    pixels = camera.project(corners(as_array([box]))[0])
    painter.setPen(QPen(QColor(colour), 1.2))
    painter.drawLines([QLineF(*pixels[a], *pixels[b]) for a, b in UNDERSIDE + ROOF])


def paint_spread(
    painter: QPainter, camera: Camera, box: Box, deviations: Sequence[float], colour: str
) -> None:
    """A band two standard deviations to either side of the roof's edge."""
    x, y, _, dx, dy, _, yaw = deviations
    centre = (x**2 + y**2) / 2
    sides = np.sqrt(centre + np.square([dx, dy]) / 4 + np.square([box.dy * yaw, box.dx * yaw]) / 4)
    boxes = as_array([box, box])
    boxes[:, 3:5] = (boxes[:, 3:5] + np.outer((4, -4), sides)).clip(min=0)
    band, tint = QPainterPath(), QColor(colour)
    for pixels in camera.project(corners(boxes)[:, 4:]):
        band.addPolygon(polygon(pixels))
    tint.setAlphaF(0.4)
    painter.fillPath(band, tint)


def paint_region(
    painter: QPainter, camera: Camera, back: np.ndarray, front: np.ndarray, colour: str
) -> None:
    """The circle in which a drag will fit a box, and an arrow to the front."""
    angles, run = np.linspace(0, 2 * np.pi, 48), (front - back)[:2] / 2
    offsets = np.vstack([rotate(run, angles), -run, run, 0.8 * rotate(run, [0.12, -0.12])])
    pixels = camera.project((back + front) / 2 + np.pad(offsets, ((0, 0), (0, 1))))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.setPen(QPen(QColor(colour), 1, Qt.PenStyle.DashLine))
    painter.drawPolyline(polygon(pixels[:-4]))
    painter.setPen(QPen(QColor(colour), 2))
    painter.drawLines([QLineF(*pixels[k], *pixels[-3]) for k in (-4, -2, -1)])


def paint_handles(painter: QPainter, camera: Camera, box: Box) -> None:
    for handle in handles(box, camera):
        centre = QPointF(*handle.pixel)
        if handle.root is not None:
            painter.setPen(QPen(Qt.GlobalColor.white, 1))
            painter.drawLine(QPointF(*handle.root), centre)
        painter.setPen(QPen(SHADOW, 1.5))
        painter.setBrush(Qt.GlobalColor.white)
        if handle.grip is Grip.TURN:
            painter.drawEllipse(centre, 5.5, 5.5)
        else:
            painter.drawRect(QRectF(centre.x() - 3.5, centre.y() - 3.5, 7, 7))


def _wireframe(
    painter: QPainter, camera: Camera, pixels: np.ndarray, pen: QPen, fill: float = 0.0
) -> None:
    if camera.elevation < 1.55:
        painter.setPen(QPen(pen.color(), pen.widthF() * 0.6, pen.style(), pen.capStyle()))
        painter.drawLines([QLineF(*pixels[a], *pixels[b]) for a, b in UNDERSIDE])
    tint = QColor(pen.color())
    tint.setAlphaF(fill)
    painter.setPen(pen)
    painter.setBrush(tint if fill else Qt.BrushStyle.NoBrush)
    painter.drawPolygon(polygon(pixels[4:]))
