"""What is under the mouse: a handle of the selected box, or a box."""

import math
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from engine.geometry.box import Box
from local_gui.views.camera import Camera
from local_gui.workspace import Item

GRAB_PIXELS = 7
STALK_PIXELS = 24
SIDES = [(ahead, left) for ahead in (-1, 0, 1) for left in (-1, 0, 1) if ahead or left]


class Grip(Enum):
    BODY = auto()
    SIDES = auto()
    TURN = auto()
    HEIGHT = auto()


class Handle(NamedTuple):
    grip: Grip
    pixel: np.ndarray
    signs: tuple[int, int] = (0, 0)


def handles(box: Box, camera: Camera) -> list[Handle]:
    def on_roof(ahead: float, left: float) -> np.ndarray:
        return camera.project([*box.from_local((ahead, left)), box.top])

    found = [Handle(Grip.SIDES, on_roof(a * box.dx / 2, b * box.dy / 2), (a, b)) for a, b in SIDES]
    found.append(Handle(Grip.TURN, on_roof(box.dx / 2 + STALK_PIXELS / camera.scale, 0)))
    if camera.tilted:
        found.append(Handle(Grip.HEIGHT, on_roof(0, 0) - (0, STALK_PIXELS)))
    return found


def handle_at(pixel: np.ndarray, box: Box, camera: Camera) -> Handle | None:
    nearest = min(handles(box, camera), key=lambda handle: math.dist(handle.pixel, pixel))
    distance = math.dist(nearest.pixel, pixel)
    # Zoomed far out, the handles would cover the whole box and leave no way to move it.
    to_centre = math.dist(camera.project([box.x, box.y, box.top]), pixel)
    return nearest if distance <= GRAB_PIXELS and distance < to_centre else None


def item_at(pixel: np.ndarray, items: Sequence[Item], camera: Camera) -> Item | None:
    """The smallest box under the pixel, so that one within another can be picked."""

    def is_hit(box: Box) -> bool:
        levels = np.linspace(
            camera.on_level(pixel, box.bottom), camera.on_level(pixel, box.top), 24
        )
        slack = 4 / camera.scale
        return bool(box._replace(dx=box.dx + slack, dy=box.dy + slack).covers(levels[:, :2]).any())

    hits = [item for item in items if is_hit(item.box)]
    return min(hits, key=lambda item: item.box.dx * item.box.dy, default=None)
