"""Pictures of a scene from above, at any scale: its surface, lit from the north-west."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import ndimage

from engine.errors import LabelerError
from engine.survey.heights import GROUND_LAYER
from engine.survey.scene import Area, Scene
from engine.survey.surface import (
    FOLIAGE,
    HEIGHT_BITS,
    RAISED,
    STEPS_PER_ROOT,
    heights_of,
    surface_file,
)

POINTS_BELOW = 0.6  # metres to a pixel, from which the points themselves are drawn
FINEST = 0.1
RELIEF_FROM = 6  # pixels to a tile. Below that, reading the terrain would show nothing
# Colours at these heights above the ground.
HEIGHTS = (0.0, 0.3, RAISED, 3.0, 8.0, 25.0)
SOLID = (
    (84, 86, 88),
    (84, 86, 88),
    (112, 140, 168),
    (150, 168, 190),
    (186, 192, 206),
    (222, 222, 230),
)
LEAFY = ((84, 86, 88), (84, 86, 88), (70, 104, 72), (62, 116, 70), (76, 140, 76), (130, 176, 96))
_CODES = np.arange(HEIGHT_BITS + 1, dtype=np.uint8)
_COLOURS = (
    np.array(
        [
            [np.interp(heights_of(_CODES), HEIGHTS, channel) for channel in zip(*ramp, strict=True)]
            for ramp in (SOLID, LEAFY)
        ],
        np.float32,
    )
    .transpose(0, 2, 1)
    .reshape(-1, 3)
)


class Picture(NamedTuple):
    pixels: np.ndarray  # (rows from the north, columns, RGBA), clear where there is no point
    area: Area

    def dot(self, xy: np.ndarray, colour: Sequence[int], size: int = 2) -> None:
        """Paints a square of `size` pixels at each position."""
        rows, columns, _ = self.pixels.shape
        metres = (self.area.east - self.area.west) / columns
        i = np.floor((self.area.north - xy[:, 1]) / metres - (size - 1) / 2).astype(int)
        j = np.floor((xy[:, 0] - self.area.west) / metres - (size - 1) / 2).astype(int)
        seen = (i >= 0) & (j >= 0) & (i <= rows - size) & (j <= columns - size)
        for down, across in np.ndindex(size, size):
            self.pixels[i[seen] + down, j[seen] + across] = colour


class Overview:
    def __init__(self, scene: Scene) -> None:
        self.scene, self.cells = scene, np.array(list(scene.terrain))
        numbers: dict[str, int] = {}
        refs = [(numbers.setdefault(f, len(numbers)), row) for f, row in scene.terrain.values()]
        self._files, self._refs = list(numbers), np.array(refs)
        corners = self.cells.min(axis=0), self.cells.max(axis=0) + 1
        self.extent = Area(*(np.ravel(corners) * scene.tile_size).tolist())

    def picture(self, area: Area, metres: float) -> Picture:
        """With about so many `metres` to a pixel, or as few as the points can show."""
        points = None
        if metres < POINTS_BELOW:
            tiles = list(self.scene.cells_in(area))
            count = sum(run.length for cell in tiles for run in self.scene.runs[cell])
            spacing = self.scene.tile_size * (len(tiles) / max(count, 1)) ** 0.5
            if (metres := max(metres, FINEST, spacing)) < POINTS_BELOW:
                points = self.scene.heights_from(np.array(area[:2]), area, density=2 / metres**2)
        metres = metres if points is not None else max(metres, 1.0)
        shape = [max(math.ceil(side / metres), 2) for side in np.subtract(area[2:], area[:2])]
        codes, ground = self._sample(area, metres, shape)
        heights = heights_of(np.arange(256, dtype=np.uint8))[codes]
        if points is not None:
            heights = _tops(points, metres, shape)
        pixels = _shaded(codes, heights, ground, max(metres, 0.4) ** 0.7, metres, _COLOURS)
        far = np.multiply(shape, metres) + area[:2]
        return Picture(pixels, Area(*area[:2], *far.tolist()))

    def _sample(self, area: Area, metres: float, shape: list[int]) -> tuple[np.ndarray, ...]:
        codes, ground = np.zeros(shape, np.uint8), np.full(shape, np.nan, np.float32)
        size, folder = self.scene.tile_size, self.scene.folder
        corners = self.cells * size
        seen = area.grown(size).holds(corners[:, 0], corners[:, 1])
        for number in np.unique(self._refs[seen, 0]).tolist():
            here, file = seen & (self._refs[:, 0] == number), self._files[number]
            offsets, rows = (corners[here] - area[:2]) / metres, self._refs[here, 1]
            try:
                tops, terrain = folder.array(surface_file(file)), folder.array(file)
            except LabelerError:  # an earlier format has no surface until its terrain is renewed
                tops, terrain, rows = (
                    np.ones((1, 1, 1), "u1"),
                    np.zeros((1, 1, 3, 3), "f4"),
                    0 * rows,
                )
            _copy_tiles(tops, terrain, rows, offsets, size / metres, codes, ground)
        return codes, ground


def _tops(points: np.ndarray, metres: float, shape: list[int]) -> np.ndarray:
    tops = np.full(shape, -9, np.float32)
    cells = (points[:, :2] / metres).astype(int).clip(0, np.subtract(shape, 1))
    np.maximum.at(tops.ravel(), cells[:, 0] * shape[1] + cells[:, 1], points[:, 2].copy())
    return np.where(tops > -9, tops, ndimage.grey_closing(tops, 3)).clip(min=0)


@njit(cache=True, nogil=True)
def _copy_tiles(
    tops: np.ndarray,
    terrain: np.ndarray,
    rows: np.ndarray,
    offsets: np.ndarray,
    span: float,
    codes: np.ndarray,
    ground: np.ndarray,
) -> None:
    """`offsets` are the tiles' corners, and `span` their side, in pixels."""
    side, drawn = tops.shape[1], max(span, 1.5)  # so that a lone tile can be seen from afar
    for k, row in enumerate(rows):
        x, y = offsets[k, 0] - 0.5, offsets[k, 1] - 0.5
        for i in range(max(math.ceil(x), 0), min(math.ceil(x + drawn), codes.shape[0])):
            u = min((i - x) / drawn * side, side - 0.001)
            for j in range(max(math.ceil(y), 0), min(math.ceil(y + drawn), codes.shape[1])):
                v = min((j - y) / drawn * side, side - 0.001)
                codes[i, j] = max(tops[row, int(u), int(v)], 1)
                if span >= RELIEF_FROM:
                    a, b = int(u + 0.5), int(v + 0.5)
                    s, t, level = u + 0.5 - a, v + 0.5 - b, terrain[row, GROUND_LAYER]
                    west = level[a, b] * (1 - t) + level[a, b + 1] * t
                    ground[i, j] = (
                        west * (1 - s) + (level[a + 1, b] * (1 - t) + level[a + 1, b + 1] * t) * s
                    )


@njit(cache=True, nogil=True)
def _shaded(
    codes: np.ndarray,
    heights: np.ndarray,
    ground: np.ndarray,
    run: float,
    metres: float,
    colours: np.ndarray,
) -> np.ndarray:
    columns, rows = codes.shape
    pixels = np.zeros((rows, columns, 4), np.uint8)
    for i in range(columns):
        for j in range(rows):
            if codes[i, j]:
                a, b = max(i - 1, 0), min(j + 1, rows - 1)
                facing = (heights[i, j] - heights[a, b]) / (run + 0.5 * metres)
                slope = 2.5 * (ground[i, j] - ground[a, b]) / metres
                facing += slope if slope == slope else 0.0
                light = 1 + 0.55 * facing / (1.2 + abs(facing))
                code = min(1 + int(STEPS_PER_ROOT * np.sqrt(heights[i, j]) + 0.5), HEIGHT_BITS)
                for channel in range(3):
                    colour = colours[code + (codes[i, j] & FOLIAGE), channel]
                    pixels[rows - 1 - j, i, channel] = min(colour * light, 255)
                pixels[rows - 1 - j, i, 3] = 255
    return pixels
