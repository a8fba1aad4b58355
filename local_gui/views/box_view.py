"""What the tile's view and the selected box's three views share: drags, handles and the cursor."""

import math

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QMouseEvent, QSinglePointEvent
from PySide6.QtWidgets import QWidget

from engine.geometry.box import Box
from local_gui.drawing.camera import Camera
from local_gui.drawing.handles import Grip, Handle, handle_at, is_hit
from local_gui.editing import boxes
from local_gui.state.workspace import Workspace
from local_gui.tools.drags import Drag, Reshape

CLICK_PIXELS = 3


class BoxView(QWidget):
    resting_cursor = Qt.CursorShape.ArrowCursor

    def __init__(self, space: Workspace) -> None:
        super().__init__()
        self.space, self.camera = space, Camera()
        self.drag: Drag | None = None
        self._pressed: np.ndarray | None = None  # until the mouse has moved more than a click
        self.setMouseTracking(True)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        space.points_changed.connect(self.cancel_drag)
        space.boxes_changed.connect(self._drop_stale_drag)
        space.preview_changed.connect(self.update)

    def cancel_drag(self) -> bool:
        """Whether there was one."""
        drag, self.drag = self.drag, None
        if drag:
            self.space.show_preview(None)
        return drag is not None

    def start_drag(self, event: QMouseEvent, pixel: np.ndarray) -> Drag | None:
        # Only the selected box can be dragged, so orbiting over a car park moves no label.
        item, handle = self.space.selected, self._grip_at(pixel)
        if item and handle and event.button() == Qt.MouseButton.LeftButton:
            return Reshape(self.space, self.camera, item, handle._replace(pixel=pixel))
        return None

    def is_on(self, box: Box, pixel: np.ndarray) -> bool:
        return is_hit(pixel, box, self.camera)

    def camera_moved(self) -> None:
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.cancel_drag()
        self._pressed = pixel_of(event)
        self.drag = self.start_drag(event, self._pressed)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        item, handle = self.space.selected, self._grip_at(pixel_of(event))
        if item and handle and handle.grip is Grip.SIDES:
            box = self.space.fitter().snap(item.box, handle.signs)
            boxes.reshape(self.space, item, box, "snap a side")
        else:
            self.mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        pixel = pixel_of(event)
        if not self.drag:
            handle, shape = self._grip_at(pixel), Qt.CursorShape
            gripping = (
                shape.SizeAllCursor
                if handle and handle.grip is Grip.BODY
                else shape.PointingHandCursor
            )
            return self.setCursor(gripping if handle else self.resting_cursor)
        if self._pressed is None or math.dist(pixel, self._pressed) >= CLICK_PIXELS:
            self._pressed = None
            self.drag.move(pixel)
            self.camera_moved() if self.drag.moves_camera else self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)
        drag, self.drag = self.drag, None
        if drag:
            drag.finish() if self._pressed is None else drag.click()
        self.update()

    def _grip_at(self, pixel: np.ndarray) -> Handle | None:
        if (item := self.space.selected) is None:
            return None
        body = Handle(Grip.BODY, pixel) if self.is_on(item.box, pixel) else None
        return handle_at(pixel, item.box, self.camera) or body

    def _drop_stale_drag(self) -> None:
        if self.drag and self.drag.item and self.drag.item != self.space.selected:
            self.cancel_drag()  # a key or a round changed the box under the mouse
        self.update()


def pixel_of(event: QSinglePointEvent) -> np.ndarray:
    return np.array([event.position().x(), event.position().y()])
