"""Pictures of one box and the points around it, from the top, the side or the front."""

import math
import sys
from enum import Enum
from typing import NamedTuple

import numpy as np
from PySide6.QtGui import QImage

from engine.geometry.box import Box, reach
from engine.survey.scene import Area, Scene
from local_gui.drawing.camera import TOP, Camera
from local_gui.drawing.colours import BACKGROUND, height_colours

SURROUND = 0.3  # of the box's longer side
DEPTH_SLACK = 0.15
MOST_POINTS = 30_000
OUTSIDE_BRIGHTNESS = 0.6


class Side(Enum):
    """The camera's azimuth from the box's yaw, its elevation, and the axis that it looks along."""

    TOP = 0.0, TOP, 2
    SIDE = 0.0, 0.0, 1
    FRONT = math.pi / 2, 0.0, 0


class CloseUp(NamedTuple):
    box: Box
    xyz: np.ndarray
    local: np.ndarray  # about the box's centre and axes
    colours: np.ndarray

    @staticmethod
    def of(scene: Scene, box: Box) -> "CloseUp":
        area = Area.around(box.x, box.y, (1 + 3 * SURROUND) * float(reach(np.array(box))) + 0.5)
        patch = scene.read(area, slice(None, None, scene.estimate_points(area) // MOST_POINTS + 1))
        xyz = np.column_stack([patch.points[axis] for axis in "xyz"]) + np.array([*area[:2], 0])
        local = np.column_stack([box.to_local(xyz[:, :2]), xyz[:, 2] - box.z])
        inside = (np.abs(local) <= np.array(box[3:6]) / 2 + 0.01).all(axis=1)
        brightness = np.where(inside, 1.15, OUTSIDE_BRIGHTNESS)[:, None]
        colours = (
            (height_colours(patch, scene.surface(area)) * brightness + 20)
            .clip(max=255)
            .astype(np.uint8)
        )
        return CloseUp(box, xyz, local, colours)

    def camera(self, side: Side, size: tuple[int, int], border: float) -> Camera:
        """`border` is the pixels to keep free to either side of the box."""
        turn, elevation, depth = side.value
        spans = np.delete(self.box[3:6], depth) + SURROUND * min(self.box[3:5])
        scale = float(((np.array(size) - 2 * border).clip(min=10) / spans).min())
        return Camera(np.array(self.box[:3]), self.box.yaw + turn, elevation, scale, size)

    def image(self, side: Side, camera: Camera, ratio: float) -> QImage:
        """Only the slab that the box spans, so that neighbours and canopy hide nothing."""
        depth = side.value[2]
        half = self.box[3 + depth] / 2 + DEPTH_SLACK
        along = self.local[:, depth]
        slab = np.flatnonzero(along < half + 0.3 if side is Side.TOP else np.abs(along) < half)
        slab = slab[np.argsort(self.xyz[slab] @ camera.axes[2])]
        width, height = (max(round(length * ratio), 1) for length in camera.size)
        dot = round((4 if len(slab) < 800 else 3 if len(slab) < 3000 else 2) * ratio)
        x, y = (camera.project(self.xyz[slab]) * ratio - dot / 2).round().astype(int).T
        seen = (x >= 0) & (y >= 0) & (x <= width - dot) & (y <= height - dot)
        rows, columns = np.indices((dot, dot)).reshape(2, -1)
        pixels = np.empty((height, width, 4), np.uint8)
        pixels.view(np.uint32)[:] = int.from_bytes(bytes([*BACKGROUND, 255]), sys.byteorder)
        pixels[y[seen, None] + rows, x[seen, None] + columns, :3] = self.colours[slab[seen], None]
        image = QImage(pixels.data, width, height, QImage.Format.Format_RGBX8888).copy()
        image.setDevicePixelRatio(ratio)
        return image
