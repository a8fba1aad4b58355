"""An orthographic camera in map coordinates. It maps the scene to pixels and back."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from engine.survey.scene import Area, Scene

TOP = math.pi / 2
MIN_ELEVATION = math.radians(8)
PIXELS_PER_METRE = (1.0, 600.0)
ORBIT_PER_PIXEL = 0.006


@dataclass
class Camera:
    focus: np.ndarray = field(default_factory=lambda: np.zeros(3))
    azimuth: float = 0.0  # at 0, north is up
    elevation: float = TOP
    scale: float = 10.0  # pixels for each metre
    size: tuple[int, int] = (1, 1)

    @property
    def level(self) -> bool:
        return self.elevation == 0

    @property
    def axes(self) -> np.ndarray:
        """Rows: the screen's right, its up, and the way towards the viewer."""
        cos, sin = math.cos(self.azimuth), math.sin(self.azimuth)
        flat, steep = math.cos(self.elevation), math.sin(self.elevation)
        return np.array(
            [(cos, sin, 0), (-sin * steep, cos * steep, flat), (sin * flat, -cos * flat, steep)]
        )

    def project(self, points: ArrayLike) -> np.ndarray:
        offsets = (np.asarray(points) - self.focus) @ self.axes[:2].T
        return offsets * (self.scale, -self.scale) + np.divide(self.size, 2)

    def on_level(self, pixel: np.ndarray, z: float) -> np.ndarray:
        """The point at height `z` that is seen at the pixel."""
        axes = self.axes
        point = (
            self.focus + (pixel - np.divide(self.size, 2)) / (self.scale, -self.scale) @ axes[:2]
        )
        return point + axes[2] * (z - point[2]) / axes[2, 2]

    def on_ground(self, pixel: np.ndarray, scene: Scene) -> np.ndarray:
        point = self.on_level(pixel, self.focus[2])
        # Short steps, or the search would overshoot on a slope seen at a low angle.
        for _ in range(8 if self.elevation < TOP else 1):
            gap = scene.ground(point[None])[0] - point[2]
            point = self.on_level(pixel, point[2] + gap * max(math.sin(self.elevation), 0.5))
        return point

    def frame(self, area: Area, z: float) -> None:
        self.focus = np.array([(area.west + area.east) / 2, (area.south + area.north) / 2, z])
        self.scale = float(np.clip(min(self.size) / (area.east - area.west), *PIXELS_PER_METRE))

    def orbit(self, pixels: np.ndarray) -> None:
        self.azimuth -= pixels[0] * ORBIT_PER_PIXEL
        self.elevation = min(max(self.elevation + pixels[1] * ORBIT_PER_PIXEL, MIN_ELEVATION), TOP)

    def pan(self, start: np.ndarray, end: np.ndarray) -> None:
        z = self.focus[2]
        self.focus = self.focus + self.on_level(start, z) - self.on_level(end, z)

    def zoom(self, pixel: np.ndarray, factor: float) -> None:
        """What is under the pixel stays there."""
        held = self.on_level(pixel, self.focus[2])
        self.scale = float(np.clip(self.scale * factor, *PIXELS_PER_METRE))
        self.focus = self.focus + held - self.on_level(pixel, self.focus[2])
