"""The picture of a tile's points: thinned while the camera moves, and completed at rest."""

import math

import numpy as np
from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QImage

from engine.project.layers import PlacedLayers
from engine.selection.tile_contents import TileContents
from local_gui.drawing.camera import Camera
from local_gui.drawing.colours import Colouring, Painter
from local_gui.views.cloud_renderer import CloudRenderer

MOVING_POINTS = 50_000
REST_MILLISECONDS = 120
POINT_PIXELS = (2.0, 8.0)


class PointPicture(QObject):
    """Layer 0 is a thin part of the tile's first slice, 1 its rest, the others a slice each."""

    completed = Signal()

    def __init__(self, parent: QObject, camera: Camera) -> None:
        super().__init__(parent)
        self.point_scale, self.shading = 1.0, True
        self.shown_points = 0
        self._camera, self._renderer = camera, CloudRenderer()
        self._image: QImage | None = None
        self._moving, self._ratio = False, 1.0
        self._counts: list[int] = []  # of the points in each layer that has been read
        self._next_layer = 0
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._add_detail)

    @property
    def is_complete(self) -> bool:
        return self._image is not None and not self._timer.isActive()

    def load(
        self,
        contents: TileContents,
        colouring: Colouring,
        ceiling: float,
        level: float,
        layers: PlacedLayers | None,
    ) -> None:
        self._contents, self._ceiling, self._level = contents, ceiling, level
        self._painter = Painter(colouring, contents.patch, contents.core, contents.scene, layers)
        self._renderer.clear(np.array([*contents.area[:2], level]))
        xyz, colours = self._slice(0)
        thinned = np.zeros(len(xyz), bool)
        thinned[:: math.ceil(len(xyz) / MOVING_POINTS) or 1] = True
        self._counts = []
        for part in (thinned, ~thinned):
            self._add_layer(xyz.compress(part, axis=0), colours.compress(part, axis=0))
        self.outdate()

    def outdate(self, moving: bool = False) -> None:
        self._image, self._moving = None, moving
        self._timer.stop()

    def image(self, ratio: float) -> QImage:
        if self._image is None or ratio != self._ratio:
            layers, self._ratio = range(1 if self._moving else 2), ratio
            self.shown_points = sum(self._counts[: len(layers)])
            whole = sum(self._counts[:2]) * self._contents.slices
            self._aim(whole / max(self.shown_points, 1))
            self._renderer.draw(layers)
            self._image = self._renderer.image(self.shading)
            if self.shown_points < whole:
                self._next_layer = 0
                self._timer.start(REST_MILLISECONDS)
        return self._image

    def close(self) -> None:
        self._timer.stop()
        self._renderer.close()

    def _add_detail(self) -> None:
        """One layer at a time, so that the analyst's next move waits for no more than that."""
        layer = self._next_layer
        if layer == 0:
            self._aim(1.0)
        if layer == len(self._counts):
            self._add_layer(*self._slice(layer - 1))
        self._renderer.draw(range(layer, layer + 1))
        self._next_layer += 1
        if layer < self._contents.slices:
            return self._timer.start(0)
        self._image, self.shown_points = self._renderer.image(self.shading), sum(self._counts)
        self.completed.emit()

    def _aim(self, thinning: float) -> None:
        size = 1.3 * self._contents.spacing * math.sqrt(thinning) * self._camera.scale
        self._renderer.aim(
            self._camera, self._ratio, np.clip(size, *POINT_PIXELS) * self.point_scale
        )

    def _add_layer(self, xyz: np.ndarray, colours: np.ndarray) -> None:
        self._renderer.set_layer(len(self._counts), xyz, colours)
        self._counts.append(len(xyz))

    def _slice(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        patch = self._contents.slice(number) if number else self._contents.patch
        points, low = patch.points, patch.heights < self._ceiling
        xyz = np.column_stack([points["x"], points["y"], points["z"] - self._level])
        return xyz.compress(low, axis=0), self._painter.colours(patch).compress(low, axis=0)
