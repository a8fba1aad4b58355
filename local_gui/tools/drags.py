"""Each drag is a small state machine. It shows a preview, and stores nothing until it ends."""

import math

import numpy as np

from engine.geometry.box import Box, as_array
from engine.geometry.fitting import pull_sides, with_height
from local_gui import editing
from local_gui.tools.handles import Grip, Handle
from local_gui.views.camera import Camera
from local_gui.workspace import Item, Workspace

MIN_DRAWN_PIXELS = 6


class Drag:
    moves_camera = False
    item: Item | None = None  # the box that the preview stands in for
    preview: Box | None = None

    def __init__(self, camera: Camera, start: np.ndarray) -> None:
        self.camera, self.start = camera, start

    def move(self, pixel: np.ndarray) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """Called on release, unless the drag was cancelled."""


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


class Draw(Drag):
    """From the middle of the object's back to the middle of its front."""

    def __init__(self, camera: Camera, start: np.ndarray, space: Workspace) -> None:
        super().__init__(camera, start)
        assert space.contents
        self.space, self.contents = space, space.contents
        self.back = camera.on_ground(start, self.contents.scene)
        labels = space.project.recent_labels(space.current_class or 0)
        self.earlier = as_array(label.box for label in labels)

    def move(self, pixel: np.ndarray) -> None:
        front = self.camera.on_ground(pixel, self.contents.scene)
        long_enough = math.dist(pixel, self.start) >= MIN_DRAWN_PIXELS
        self.preview = (
            self.contents.drawn_box(self.back, front, self.earlier) if long_enough else None
        )

    def finish(self) -> None:
        if self.preview:
            editing.draw(self.space, self.preview)


class Reshape(Drag):
    TITLES = {Grip.BODY: "move a box", Grip.TURN: "turn a box"}  # noqa: RUF012

    def __init__(
        self, camera: Camera, start: np.ndarray, space: Workspace, item: Item, handle: Handle
    ) -> None:
        super().__init__(camera, start)
        assert space.contents
        self.space, self.contents, self.handle = space, space.contents, handle
        self.item, self.box = item, item.box
        self.grabbed = camera.on_level(start, item.box.top)

    def move(self, pixel: np.ndarray) -> None:
        box, point = self.box, self.camera.on_level(pixel, self.box.top)
        shift = point - self.grabbed
        if self.handle.grip is Grip.BODY:
            moved = box._replace(x=float(box.x + shift[0]), y=float(box.y + shift[1]))
            self.preview = self.contents.slid(box, moved)
        elif self.handle.grip is Grip.SIDES:
            self.preview = pull_sides(box, self.handle.signs, shift)
        elif self.handle.grip is Grip.TURN:
            self.preview = box._replace(yaw=math.atan2(point[1] - box.y, point[0] - box.x))
        else:
            rise = (self.start[1] - pixel[1]) / self.camera.scale / math.cos(self.camera.elevation)
            self.preview = with_height(box, float(box.dz + rise))

    def finish(self) -> None:
        if self.item and self.preview:
            title = self.TITLES.get(self.handle.grip, "resize a box")
            editing.reshape(self.space, self.item, self.preview, title)
