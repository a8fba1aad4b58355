"""Each drag is a small state machine. It shows a preview, and stores nothing until it ends."""

import math

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from engine.geometry.box import Box
from engine.geometry.reshaping import pull_sides
from local_gui.drawing import overlay
from local_gui.drawing.camera import Camera
from local_gui.drawing.handles import Grip, Handle, item_at
from local_gui.drawing.picking import seen_at
from local_gui.editing import boxes, clicks
from local_gui.state.workspace import Item, Workspace

MIN_DRAWN_PIXELS = 6
AIM_HEIGHT = 1.0  # on a tilted view a click is meant for the object, not the ground behind it


class Drag:
    moves_camera = False
    item: Item | None = None  # the box that it reshapes

    def __init__(self, space: Workspace, camera: Camera, start: np.ndarray) -> None:
        self.space, self.camera, self.start = space, camera, start

    def move(self, pixel: np.ndarray) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """Called on release, unless the drag was cancelled."""

    def click(self) -> None:
        """Called instead of `finish` if the mouse never moved."""
        self.space.select([self.item or item_at(self.start, self.space.items, self.camera)])

    def paint(self, painter: QPainter) -> None:
        """Whatever it shows besides the preview of the selected box."""


class Orbit(Drag):
    moves_camera = True

    def move(self, pixel: np.ndarray) -> None:
        self.camera.orbit(pixel - self.start)
        self.start = pixel


class Pan(Drag):
    moves_camera = True

    def move(self, pixel: np.ndarray) -> None:
        self.camera.pan(self.start, pixel)
        self.start = pixel

    def click(self) -> None:
        pass


class SelectMore(Drag):
    """A rubber band adds to the selection, and a click adds or takes away one box."""

    band = QRectF()

    def move(self, pixel: np.ndarray) -> None:
        self.band = QRectF(QPointF(*self.start), QPointF(*pixel)).normalized()

    def finish(self) -> None:
        centres = ((item, QPointF(*self.camera.project(item.box[:3]))) for item in self.space.items)
        self.space.select(self.space.selection + [k for k, at in centres if self.band.contains(at)])

    def click(self) -> None:
        item, chosen = item_at(self.start, self.space.items, self.camera), self.space.selection
        self.space.select([k for k in chosen if k != item] if item in chosen else [*chosen, item])

    def paint(self, painter: QPainter) -> None:
        painter.setPen(QPen(Qt.GlobalColor.white, 1, Qt.PenStyle.DashLine))
        painter.setBrush(QColor(255, 255, 255, 20))
        painter.drawRect(self.band)


class Draw(Drag):
    """A click fits a box to the object there. A drag runs from the object's back to its front."""

    def __init__(self, space: Workspace, camera: Camera, start: np.ndarray, fits: bool) -> None:
        super().__init__(space, camera, start)
        self.fitter, self.fits, self.end = space.fitter(), fits, start
        self.box: Box | None = None

    def move(self, pixel: np.ndarray) -> None:
        self.end, self.box = pixel, None
        if math.dist(pixel, self.start) >= MIN_DRAWN_PIXELS and not self.fits:
            self.box = self.fitter.along(self._spot(self.start), self._spot(pixel))

    def finish(self) -> None:
        if math.dist(self.end, self.start) < MIN_DRAWN_PIXELS:
            return self.click()
        back, front = self._spot(self.start), self._spot(self.end)
        fitted = self.fitter.within(back, front) if self.fits else None
        boxes.draw(self.space, fitted or self.fitter.along(back, front))

    def click(self) -> None:
        assert self.space.contents
        seen = seen_at(self.start, self.camera, self.space.contents, self.space.ceiling)
        clicks.box_object(self.space, self._spot(self.start)[:2] if seen is None else seen)

    def paint(self, painter: QPainter) -> None:
        chosen = self.space.classes.get(self.space.current_class or 0)
        colour = chosen.colour if chosen else "white"
        if self.box:
            caption = " × ".join(f"{side:.1f}" for side in self.box[3:6]) + " m"
            drawn = overlay.Drawn(self.box, colour, caption, selected=True)
            overlay.paint_boxes(painter, self.camera, [drawn])
        elif self.fits:
            overlay.paint_region(
                painter, self.camera, self._spot(self.start), self._spot(self.end), colour
            )

    def _spot(self, pixel: np.ndarray) -> np.ndarray:
        ground, size = self.camera.on_ground(pixel, self.fitter.scene), self.fitter.profile.size
        height = 0.7 * size.height if size else AIM_HEIGHT
        return self.camera.on_level(pixel, ground[2] + height)


class Reshape(Drag):
    TITLES = {Grip.BODY: "move a box", Grip.TURN: "turn a box", Grip.SIDES: "resize a box"}  # noqa: RUF012

    def __init__(self, space: Workspace, camera: Camera, item: Item, handle: Handle) -> None:
        super().__init__(space, camera, handle.pixel)
        self.item, self.box, self.handle = item, item.box, handle

    def move(self, pixel: np.ndarray) -> None:
        assert self.space.contents
        box, camera, (grip, _, signs, _) = self.box, self.camera, self.handle
        if camera.level:
            shift = (pixel - self.start) / (camera.scale, -camera.scale) @ camera.axes[:2]
        else:
            shift = camera.on_level(pixel, box.top) - camera.on_level(self.start, box.top)
        if grip is Grip.SIDES:
            box = pull_sides(box, signs, shift)
        elif grip is Grip.TURN:
            x, y, _ = camera.on_level(pixel, box.top)
            box = box._replace(yaw=math.atan2(y - box.y, x - box.x))
        else:
            moved = Box._make([*(box[:3] + shift).tolist(), *box[3:]])
            box = moved if camera.level else self.space.contents.scene.slid(box, moved)
        self.space.show_preview(box)

    def finish(self) -> None:
        box = self.space.preview
        self.space.show_preview(None)
        if self.item and box:
            boxes.reshape(self.space, self.item, box, self.TITLES[self.handle.grip])


class ReshapeOrDraw(Reshape):
    """While drawing, a drag moves the selected box, but a click in it boxes what stands there."""

    def click(self) -> None:
        Draw(self.space, self.camera, self.start, fits=True).click()


class Measure(Drag):
    """From one point that is seen to another. `ends` is the view's, which goes on showing it."""

    def __init__(
        self, space: Workspace, camera: Camera, start: np.ndarray, ends: list[np.ndarray]
    ) -> None:
        super().__init__(space, camera, start)
        self._ends = ends
        ends[:] = [self._place(start)]

    def move(self, pixel: np.ndarray) -> None:
        self._ends[1:] = [self._place(pixel)]

    def click(self) -> None:
        self._ends.clear()

    def _place(self, pixel: np.ndarray) -> np.ndarray:
        contents = self.space.contents
        assert contents
        seen = seen_at(pixel, self.camera, contents, self.space.ceiling)
        return self.camera.on_ground(pixel, contents.scene) if seen is None else seen
