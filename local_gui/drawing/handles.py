"""What is under the mouse: a handle of the selected box, or a box."""

import math
from collections.abc import Sequence
from enum import Enum, auto
from itertools import product
from typing import NamedTuple

import numpy as np

from engine.geometry.box import Box
from local_gui.drawing.camera import Camera
from local_gui.state.workspace import Item

GRAB_PIXELS = 7
STALK_PIXELS = 20
AROUND = [pair for pair in product((-1, 0, 1), repeat=2) if any(pair)]

Signs = tuple[int, int, int]  # which sides: ahead, left, up


class Grip(Enum):
    BODY = auto()
    SIDES = auto()
    TURN = auto()


class Handle(NamedTuple):
    grip: Grip
    pixel: np.ndarray
    signs: Signs = (0, 0, 0)
    root: np.ndarray | None = None  # where its stalk starts


def handles(box: Box, camera: Camera) -> list[Handle]:
    def at(signs: Sequence[float]) -> np.ndarray:
        ahead, left, up = np.multiply(signs, box[3:6]) / 2
        return camera.project([*box.from_local((ahead, left)), box.z + up])

    if camera.level:
        from_side = abs(math.cos(camera.azimuth - box.yaw)) > 0.5
        faces = [(a, 0, up) if from_side else (0, a, up) for a, up in AROUND]
        return [Handle(Grip.SIDES, at(signs), signs) for signs in faces]
    found = [Handle(Grip.SIDES, at((a, b, 1)), (a, b, 0)) for a, b in AROUND]
    stalk = 2 * STALK_PIXELS / camera.scale / box.dx
    found.append(Handle(Grip.TURN, at((1 + stalk, 0, 1)), root=at((1, 0, 1))))
    return found


def handle_at(pixel: np.ndarray, box: Box, camera: Camera) -> Handle | None:
    nearest = min(handles(box, camera), key=lambda handle: math.dist(handle.pixel, pixel))
    distance = math.dist(nearest.pixel, pixel)
    # Zoomed far out, the handles would cover the whole box and leave no way to move it.
    to_centre = math.dist(camera.project([box.x, box.y, box.z if camera.level else box.top]), pixel)
    return nearest if distance <= GRAB_PIXELS and distance < to_centre else None


def is_hit(pixel: np.ndarray, box: Box, camera: Camera) -> bool:
    if camera.level:
        outline = np.array([handle.pixel for handle in handles(box, camera)])
        return bool(((pixel >= outline.min(axis=0)) & (pixel <= outline.max(axis=0))).all())
    levels = np.linspace(camera.on_level(pixel, box.bottom), camera.on_level(pixel, box.top), 24)
    slack = 4 / camera.scale
    return bool(box._replace(dx=box.dx + slack, dy=box.dy + slack).covers(levels[:, :2]).any())


def item_at(pixel: np.ndarray, items: Sequence[Item], camera: Camera) -> Item | None:
    """The smallest box under the pixel, so that one within another can be picked."""
    if not items:
        return None
    boxes = np.array([item.box for item in items])
    gaps = np.linalg.norm(camera.project(boxes[:, :3]) - pixel, axis=1)
    near = np.flatnonzero(gaps < np.linalg.norm(boxes[:, 3:6], axis=1) / 2 * camera.scale + 4)
    hits = [items[k] for k in near.tolist() if is_hit(pixel, items[k].box, camera)]
    return min(hits, key=lambda item: item.box.dx * item.box.dy, default=None)
