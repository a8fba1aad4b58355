"""The widget that shows the open tile and turns the mouse into drags."""

import math

import numpy as np
from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import (
    QImage,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QSinglePointEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QWidget

from engine.project.records import Label, Proposal
from local_gui.tools.drags import Drag, Draw, Orbit, Pan, Reshape
from local_gui.tools.handles import Grip, Handle, handle_at, item_at
from local_gui.views import overlay
from local_gui.views.camera import TOP, Camera
from local_gui.views.cloud_renderer import CloudRenderer
from local_gui.views.colours import Colouring, is_available, point_colours
from local_gui.views.legend import paint_legend
from local_gui.workspace import Item, Workspace

CLICK_PIXELS = 3
CANOPY_HEIGHT = 4.5
REST_MILLISECONDS = 150
TILT = math.radians(40)
FRAMED_MARGIN = 5.0


class TileView(QWidget):
    changed = Signal()  # a mode or a display setting

    def __init__(self, space: Workspace) -> None:
        super().__init__()
        self.space, self.camera = space, Camera()
        self.drawing = self.canopy_hidden = False
        self.hidden_passes: set[int] = set()
        self.wanted_colouring = self.colouring = Colouring.HEIGHT
        self._renderer = CloudRenderer()
        self._image: QImage | None = None
        self._outline = np.zeros((0, 3))
        self._drag: Drag | None = None
        self._pressed: np.ndarray | None = None  # until the mouse has moved more than a click
        self._framed = True
        self._moving = QTimer(self, singleShot=True, interval=REST_MILLISECONDS)
        self._moving.timeout.connect(self._rest)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumSize(420, 320)
        space.points_changed.connect(self._show_tile)
        space.boxes_changed.connect(self._show_boxes)
        self._show_tile()

    def release(self) -> None:
        self._moving.stop()
        self.setUpdatesEnabled(False)
        self._renderer.close()

    def set_drawing(self, drawing: bool) -> None:
        self.drawing = drawing
        self.setCursor(Qt.CursorShape.CrossCursor if drawing else Qt.CursorShape.ArrowCursor)
        self.changed.emit()

    def set_colouring(self, colouring: Colouring) -> None:
        self.wanted_colouring = colouring
        self._load_points()

    def hide_canopy(self, hidden: bool) -> None:
        self.canopy_hidden = hidden
        self._load_points()

    def show_pass(self, number: int, shown: bool) -> None:
        (self.hidden_passes.discard if shown else self.hidden_passes.add)(number)
        self.update()
        self.changed.emit()

    @property
    def shows_passes(self) -> bool:
        return bool(self._all_passes() - self.hidden_passes)

    def toggle_passes(self) -> None:
        self.hidden_passes = self._all_passes() if self.shows_passes else set()
        self.update()
        self.changed.emit()

    def toggle_top_view(self) -> None:
        on_top = self.camera.elevation == TOP and self.camera.azimuth == 0
        self.camera.elevation, self.camera.azimuth = (TILT, 0.35) if on_top else (TOP, 0.0)
        self._redraw()

    def frame_tile(self) -> None:
        if contents := self.space.contents:
            self.camera.frame(contents.core.grown(FRAMED_MARGIN), float(self._outline[:, 2].mean()))
        self._framed = True
        self._redraw()

    def escape(self) -> None:
        """Backs out of one thing: the drag, then drawing, then the selection."""
        if self._drag:
            self._drag = self._pressed = None
            self.update()
        elif self.drawing:
            self.set_drawing(False)
        else:
            self.space.select(None)

    def paintEvent(self, event: QPaintEvent) -> None:
        ratio = self.devicePixelRatioF()
        if self._image is None or self._image.devicePixelRatio() != ratio:
            self._image = self._renderer.render(self.camera, ratio, self._moving.isActive())
        with QPainter(self) as painter:
            painter.drawImage(0, 0, self._image)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if contents := self.space.contents:
                overlay.paint_core(painter, self.camera, self._outline)
                overlay.paint_passes(painter, self.camera, contents.passes, self.hidden_passes)
                self._paint_boxes(painter)
            paint_legend(painter, self.camera, self.colouring is Colouring.HEIGHT)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.camera.size = self.width(), self.height()
        self.frame_tile() if self._framed else self._redraw()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.camera.zoom(_pixel(event), 1.2 ** (event.angleDelta().y() / 120))
        self._camera_moved()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed = _pixel(event)
        self._drag = self._start_drag(event, self._pressed) if self.space.contents else None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        pixel = _pixel(event)
        if not self._drag:
            return self._hover(pixel)
        if self._pressed is not None and math.dist(pixel, self._pressed) < CLICK_PIXELS:
            return
        self._pressed = None
        self._drag.move(pixel)
        self._camera_moved() if self._drag.moves_camera else self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)
        drag, self._drag = self._drag, None
        if drag and self._pressed is None:
            drag.finish()
        elif drag and event.button() == Qt.MouseButton.LeftButton:
            self.space.select(drag.item or item_at(_pixel(event), self.space.items, self.camera))
        self.update()

    def _all_passes(self) -> set[int]:
        return set(range(self.space.latest.scoring["passes"] if self.space.latest else 0))

    def _start_drag(self, event: QMouseEvent, pixel: np.ndarray) -> Drag:
        keys, camera, space = event.modifiers(), self.camera, self.space
        if event.button() != Qt.MouseButton.LeftButton or keys & Qt.KeyboardModifier.ShiftModifier:
            return Pan(camera, pixel)
        if keys & Qt.KeyboardModifier.ControlModifier:
            return Draw(camera, pixel, space)
        # Only the selected box can be dragged, so orbiting over a car park moves no label.
        if space.selected and (handle := self._grip_at(pixel)):
            return Reshape(camera, pixel, space, space.selected, handle)
        return Draw(camera, pixel, space) if self.drawing else Orbit(camera, pixel)

    def _grip_at(self, pixel: np.ndarray) -> Handle | None:
        if (item := self.space.selected) is None:
            return None
        on_body = item_at(pixel, self.space.items, self.camera) == item
        return handle_at(pixel, item.box, self.camera) or (
            Handle(Grip.BODY, pixel) if on_body else None
        )

    def _hover(self, pixel: np.ndarray) -> None:
        cursor = Qt.CursorShape.CrossCursor if self.drawing else Qt.CursorShape.ArrowCursor
        if handle := self._grip_at(pixel):
            on_body = handle.grip is Grip.BODY
            cursor = Qt.CursorShape.SizeAllCursor if on_body else Qt.CursorShape.PointingHandCursor
        self.setCursor(cursor)

    def _paint_boxes(self, painter: QPainter) -> None:
        space, drag = self.space, self._drag
        for item in sorted(space.items, key=lambda item: item == space.selected):
            box = drag.preview if drag and drag.item == item and drag.preview else item.box
            colour, selected = space.classes[item.class_id].colour, item == space.selected
            caption = self._caption(item) if selected or isinstance(item, Proposal) else ""
            overlay.paint_box(painter, self.camera, box, colour, caption, _line(item), selected)
            if selected:
                overlay.paint_handles(painter, self.camera, box)
        if drag and drag.preview and not drag.item:
            chosen = space.classes.get(space.current_class or 0)
            colour, size = chosen.colour if chosen else "white", drag.preview[3:6]
            caption = " × ".join(f"{side:.1f}" for side in size) + " m"
            solid = Qt.PenStyle.SolidLine
            overlay.paint_box(painter, self.camera, drag.preview, colour, caption, solid, True)

    def _caption(self, item: Item) -> str:
        name = self.space.classes[item.class_id].name
        return f"{name} {item.score:.0%}" if isinstance(item, Proposal) else name

    def _show_tile(self) -> None:
        self._drag = None
        if self.space.contents:
            self._outline = overlay.core_outline(self.space.contents)
            self._load_points()
            self.frame_tile()

    def _show_boxes(self) -> None:
        selected = self.space.selected
        if self._drag and self._drag.item and self._drag.item != selected:
            self._drag = None  # a key or a round changed the box under the mouse
        if selected and not self._drag and self.isVisible():
            pixel = self.camera.project(selected.box[:3])
            if not self._framed and not self.rect().contains(*map(round, pixel)):
                self.camera.focus = np.array(selected.box[:3])
                self._redraw()
        self.update()

    def _load_points(self) -> None:
        if (contents := self.space.contents) is None:
            return
        patch, level = contents.patch, float(self._outline[:, 2].mean())
        available = is_available(self.wanted_colouring, patch)
        self.colouring = self.wanted_colouring if available else Colouring.HEIGHT
        xyz = np.column_stack([patch.points["x"], patch.points["y"], patch.points["z"] - level])
        colours = point_colours(self.colouring, patch, contents.core)
        if self.canopy_hidden:
            low = patch.heights < CANOPY_HEIGHT
            xyz, colours = xyz.compress(low, axis=0), colours.compress(low, axis=0)
        origin = np.array([patch.area.west, patch.area.south, level])
        self._renderer.set_points(xyz, colours, origin, patch.spacing())
        self._redraw()
        self.changed.emit()

    def _camera_moved(self) -> None:
        self._framed = False
        self._moving.start()
        self._redraw()

    def _rest(self) -> None:
        if self._renderer.thins:
            self._redraw()

    def _redraw(self) -> None:
        self._image = None
        self.update()


def _pixel(event: QSinglePointEvent) -> np.ndarray:
    return np.array([event.position().x(), event.position().y()])


def _line(item: Item) -> Qt.PenStyle:
    if isinstance(item, Label):
        return Qt.PenStyle.DotLine if item.doubtful else Qt.PenStyle.SolidLine
    return Qt.PenStyle.DashLine
