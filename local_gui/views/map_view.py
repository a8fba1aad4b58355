"""A map to pan and zoom. It moves its last picture at once, and a sharp one follows."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import shapely
from PySide6.QtCore import QEvent, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import (
    QColor,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QResizeEvent,
    QShowEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QWidget

from engine.project.records import Region
from engine.survey.scene import Area
from local_gui.drawing.colours import BACKGROUND
from local_gui.drawing.legend import HEIGHT, paint_scale
from local_gui.drawing.lines import paint_ruler
from local_gui.drawing.map_picture import MapContents, MapPicture, draw_map
from local_gui.drawing.overlay import SHADOW, paint_tag, polygon
from local_gui.state.background import Background
from local_gui.state.workspace import Workspace
from local_gui.views.box_view import CLICK_PIXELS, pixel_of

FINEST_METRES = 0.04  # to a pixel
REST_MILLISECONDS = 60
WIDE_PIXELS = (
    700  # of the picture of the whole scene, which shows while a pan outruns the sharp one
)
MOST_NAMES = 40


class MapView(QWidget):
    clicked = Signal(object)  # a position in the scene's metres
    pointed = Signal(object)  # the same, or None
    sketched = Signal(object)  # the corners of a polygon

    def __init__(self, space: Workspace, fixed: bool = False) -> None:
        """One that is `fixed` can only be clicked."""
        super().__init__()
        self.space, self._fixed = space, fixed
        self.contents: MapContents | None = None
        self.centre, self.metres = np.zeros(2), 1.0
        self.sketch: list[np.ndarray] | None = None  # while an area is being drawn
        self.ruler: list[np.ndarray] | None = None  # while measuring
        self._regions: list[tuple[Region, shapely.Geometry]] = []
        self._sharp: MapPicture | None = None
        self._wide: MapPicture | None = None
        self._framed: Area | None = None  # kept in view until the analyst moves the map
        self._pressed: np.ndarray | None = None
        self._cursor, self._dragged = np.zeros(2), False
        self._drawer, self._wide_drawer = Background(self), Background(self)
        self._drawer.done.connect(partial(self._drawn, "_sharp"))
        self._wide_drawer.done.connect(partial(self._drawn, "_wide"))
        self._rest = QTimer(self, singleShot=True)
        self._rest.timeout.connect(self._redraw)
        space.layers_changed.connect(self._outdate)
        self.setMouseTracking(True)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)

    @property
    def has_picture(self) -> bool:
        return self._sharp is not None

    @property
    def is_complete(self) -> bool:
        return self.has_picture and self._drawer.is_idle and not self._rest.isActive()

    @property
    def area(self) -> Area:
        half = np.array([self.width(), self.height()]) * self.metres / 2
        return Area(*(self.centre - half).tolist(), *(self.centre + half).tolist())

    def show_contents(self, contents: MapContents, regions: Sequence[Region] = ()) -> None:
        other = self.contents is None or self.contents.scene is not contents.scene
        self.contents, scene = contents, contents.scene
        if (own := [k for k in regions if k.scene == scene.id]) != [k for k, _ in self._regions]:
            self._regions = [(region, shapely.from_wkt(region.outline)) for region in own]
        if other and not self._fixed:
            self._sharp = self._wide = None
            self.frame_all()
            if self._regions:
                bounds = Area(*shapely.total_bounds([shape for _, shape in self._regions]).tolist())
                self.frame(bounds.grown(scene.tile_size))
            extent = self.space.backdrop.overview(scene).extent
            metres = max(extent.east - extent.west, extent.north - extent.south) / WIDE_PIXELS
            self._wide_drawer.run(
                partial(draw_map, MapContents(scene), self.space.backdrop, extent, metres)
            )
        self._outdate()

    def frame_all(self) -> None:
        if self.contents:
            extent = self.space.backdrop.overview(self.contents.scene).extent
            self.frame(extent.grown(0.02 * (extent.east - extent.west)))

    def frame(self, area: Area) -> None:
        self.centre, self._framed = np.reshape(area, (2, 2)).mean(axis=0), area
        spans = np.subtract(area[2:], area[:2]) / (max(self.width(), 1), max(self.height(), 1))
        self.metres = max(float(spans.max()), FINEST_METRES)
        self._outdate()

    def zoom(self, factor: float, pixel: np.ndarray | None = None) -> None:
        """What is under the pixel stays there."""
        held = self.centre if pixel is None else self.place_at(pixel)
        extent = (
            self.space.backdrop.overview(self.contents.scene).extent if self.contents else self.area
        )
        widest = max(extent.east - extent.west, extent.north - extent.south, 200) / 200
        metres = min(max(self.metres / factor, FINEST_METRES), widest)
        self.centre, self.metres = held + (self.centre - held) * metres / self.metres, metres
        self._moved()

    def pan(self, pixels: np.ndarray) -> None:
        self.centre = self.centre - pixels * (self.metres, -self.metres)
        self._moved()

    def place_at(self, pixel: np.ndarray) -> np.ndarray:
        return self.centre + (pixel - (self.width() / 2, self.height() / 2)) * (
            self.metres,
            -self.metres,
        )

    def pixels_of(self, xy: np.ndarray) -> np.ndarray:
        return (xy - self.centre) / (self.metres, -self.metres) + (
            self.width() / 2,
            self.height() / 2,
        )

    def use_tool(self, sketch: bool = False, ruler: bool = False) -> None:
        self.sketch, self.ruler = [] if sketch else None, [] if ruler else None
        self.setCursor(
            Qt.CursorShape.CrossCursor if sketch or ruler else Qt.CursorShape.ArrowCursor
        )
        self.update()

    def close_sketch(self) -> None:
        corners = self.sketch or []
        self.use_tool()
        if len(corners) > 2:
            self.sketched.emit(np.array(corners))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(*BACKGROUND))
            if not self.contents:
                return
            scene, tile = self.contents.scene, self.space.tile
            for picture in (None if self.is_complete else self._wide, self._sharp):
                if picture and picture.scene == scene.id:
                    painter.drawImage(self._frame_of(picture.area), picture.image)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._paint_regions(painter)
            painter.setPen(QPen(QColor("white"), 1.5))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            if tile and tile.scene == scene.id:
                painter.drawRect(self._frame_of(scene.core(tile.cell)).adjusted(-1, -1, 1, 1))
            if self.sketch:
                painter.drawPolygon(
                    polygon(np.vstack([self.pixels_of(np.array(self.sketch)), self._cursor]))
                )
            if self.ruler and len(self.ruler) == 2:
                paint_ruler(painter, self.pixels_of(np.array(self.ruler)), np.array(self.ruler))
            if self._fixed:
                painter.setPen(QPen(QColor(120, 130, 145), 1))
                painter.drawRect(self.rect())
            else:
                painter.fillRect(QRectF(0, self.height() - HEIGHT, 156, HEIGHT), SHADOW)
                paint_scale(painter, 1 / self.metres, 12, self.height() - HEIGHT)

    def showEvent(self, event: QShowEvent) -> None:
        self._outdate()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.frame(self._framed) if self._framed else self._outdate()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if not self._fixed:
            self.zoom(1.3 ** (event.angleDelta().y() / 120), pixel_of(event))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed, self._dragged = pixel_of(event), False

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.close_sketch()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._cursor = pixel = pixel_of(event)
        self.pointed.emit(self.place_at(pixel))
        if self._pressed is not None and not self._fixed:
            self._dragged |= math.dist(pixel, self._pressed) > CLICK_PIXELS
            if self.ruler is not None and event.buttons() & Qt.MouseButton.LeftButton:
                self.ruler = [self.place_at(self._pressed), self.place_at(pixel)]
            elif self._dragged:
                self.pan(pixel - self._pressed)
                self._pressed = pixel
        if self.sketch or self.ruler:
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        pressed, self._pressed = self._pressed, None
        if pressed is None or self._dragged or event.button() != Qt.MouseButton.LeftButton:
            return
        if self.sketch is not None:
            self.sketch.append(self.place_at(pressed))
            self.update()
        elif self.ruler is None:
            self.clicked.emit(self.place_at(pressed))

    def leaveEvent(self, event: QEvent) -> None:
        self.pointed.emit(None)

    def _frame_of(self, area: Area) -> QRectF:
        (left, top), (right, bottom) = self.pixels_of(
            np.reshape(area, (2, 2))[[[0, 1], [1, 0]], [0, 1]]
        )
        return QRectF(left, top, right - left, bottom - top)

    def _paint_regions(self, painter: QPainter) -> None:
        shapes = np.array([shape for _, shape in self._regions], object)
        shapes = shapely.clip_by_rect(shapes, *self.area.grown(4 * self.metres))
        rings = shapely.get_rings(
            shapely.get_parts(shapely.simplify(shapes, self.metres, preserve_topology=False))
        )
        painter.setPen(QPen(QColor("white"), 1))
        for ring in rings:
            painter.drawPolyline(polygon(self.pixels_of(shapely.get_coordinates(ring))))
        for region, shape in self._regions if len(self._regions) <= MOST_NAMES else ():
            x, y = self.pixels_of(shapely.get_coordinates(shape.centroid)[0])
            paint_tag(painter, region.name[:30], QColor("white"), x, y)

    def _moved(self) -> None:
        self._framed = None
        self._rest.start(REST_MILLISECONDS)
        self.update()

    def _outdate(self) -> None:
        self._rest.start(REST_MILLISECONDS if self._fixed else 0)
        self.update()

    def _redraw(self) -> None:
        if self.contents and self.isVisible():
            metres = self.metres / self.devicePixelRatioF()
            self._drawer.run(
                partial(draw_map, self.contents, self.space.backdrop, self.area, metres)
            )

    def _drawn(self, which: str, picture: MapPicture) -> None:
        setattr(self, which, picture)
        self.update()
