"""What the click network sees: a small top view around the click, and facts of the class."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from engine.geometry.box import rotate

CELLS = 32
MOST_POINTS = 8 * CELLS**2  # a view of more shows nothing new
# Heights above the view's floor. Each point is shared between the two nearest.
LEVELS = np.array([0.0, 0.6, 1.5, 3.0, 6.5, 15.0])
FILLED, COUNT, TOP, LOW, FROM_CLICKED, SHARE, RELIEF, LOW_TOP, TAKEN, RADIUS, FIRST_LEVEL = range(
    11
)
CHANNELS = FIRST_LEVEL + len(LEVELS)
CONTEXT = 12
LOW_LAYER = 3.5  # what stands under a crown is looked for up to this height
DEEPEST = -1.5


class Prior(NamedTuple):
    """What the class's earlier boxes say of the next."""

    size: tuple[float, float, float]
    spread: float  # the standard deviation of the logarithms of their sides
    raised: bool  # they stand on structures


class View(NamedTuple):
    """A square of ground. Its own axes run from -0.5 to 0.5."""

    x: float
    y: float
    side: float
    angle: float = 0.0
    mirror: int = 1  # or -1

    def inward(self, boxes: np.ndarray) -> np.ndarray:
        """The boxes in the view's axes. Heights stay in metres."""
        result = boxes.copy()
        result[:, :2] = rotate(boxes[:, :2] - self[:2], -self.angle) * (1, self.mirror) / self.side
        result[:, 3:5] /= self.side
        result[:, 6] = (boxes[:, 6] - self.angle) * self.mirror
        return result

    def outward(self, boxes: np.ndarray) -> np.ndarray:
        result = boxes.copy()
        result[:, :2] = rotate(boxes[:, :2] * (1, self.mirror) * self.side, self.angle) + self[:2]
        result[:, 3:5] *= self.side
        result[:, 6] = boxes[:, 6] * self.mirror + self.angle
        return result


class Picture(NamedTuple):
    image: np.ndarray  # (CELLS, CELLS, CHANNELS)
    context: np.ndarray  # (CONTEXT,)
    floor: float  # the level of most of the view: the ground, or a roof


def picture(points: np.ndarray, view: View, taken: np.ndarray, prior: Prior | None) -> Picture:
    """`points` hold x, y and height above the terrain. `taken` are other objects' boxes."""
    image = np.zeros((CELLS, CELLS, CHANNELS), np.float32)
    cells, heights = _in_cells(points, *map(float, view))
    floor, clicked, filled = _draw(image, cells, heights, view.side / CELLS, view.inward(taken))
    context = np.zeros(CONTEXT, np.float32)
    context[:4] = (
        math.log(view.side / 16) / 1.5,
        math.asinh(floor),
        math.asinh(clicked - floor) / 2,
        filled,
    )
    context[4] = math.log(max(len(cells), 1) / view.side**2 / 8) / 2
    if prior:
        length, width, height = prior.size
        sides = np.log([2.3 * length / view.side, 3 * width / view.side]).clip(-3, 3)
        context[5:11] = 1, *sides, math.log(height / 3), 4 * prior.spread, prior.raised
        context[11] = math.tanh(math.log(height / max(clicked - floor, 0.2)))
    return Picture(image, context, floor)


@njit(cache=True, nogil=True)
def _in_cells(
    points: np.ndarray, x: float, y: float, side: float, angle: float, mirror: float
) -> tuple[np.ndarray, np.ndarray]:
    cells, heights = np.empty(len(points), np.int64), np.empty(len(points), np.float32)
    cos, sin, count = np.cos(angle) * CELLS / side, np.sin(angle) * CELLS / side, 0
    for k in range(len(points)):
        east, north = points[k, 0] - x, points[k, 1] - y
        u, v = east * cos + north * sin + CELLS / 2, (north * cos - east * sin) * mirror + CELLS / 2
        if 0 <= u < CELLS and 0 <= v < CELLS and points[k, 2] > DEEPEST:
            cells[count], heights[count] = int(u) * CELLS + int(v), points[k, 2]
            count += 1
    step = count // MOST_POINTS + 1
    return cells[:count:step].copy(), heights[:count:step].copy()


@njit(cache=True, nogil=True)
def _draw(
    image: np.ndarray, cells: np.ndarray, heights: np.ndarray, cell: float, taken: np.ndarray
) -> tuple[float, float, float]:
    """Returns the floor, the height at the click, and the share of cells that hold points."""
    if len(cells) == 0:
        return 0.0, 0.0, 0.0
    pixels = image.reshape(CELLS * CELLS, CHANNELS)
    top, low = np.full(len(pixels), -np.inf), np.full(len(pixels), np.inf)
    for k, place in enumerate(cells):
        top[place], low[place] = max(top[place], heights[k]), min(low[place], heights[k])
        pixels[place, COUNT] += 1
    filled = pixels[:, COUNT] > 0
    lows = low[filled]
    floor = max(np.partition(lows, len(lows) * 3 // 10)[len(lows) * 3 // 10], 0.0)
    for k, place in enumerate(cells):
        height, level = min(max(heights[k] - floor, 0.0), LEVELS[-1]), 0
        while height > LEVELS[level + 1]:
            level += 1
        upper = (height - LEVELS[level]) / (LEVELS[level + 1] - LEVELS[level])
        pixel = pixels[place]
        pixel[FIRST_LEVEL + level] = max(pixel[FIRST_LEVEL + level], 1 - upper)
        pixel[FIRST_LEVEL + level + 1] = max(pixel[FIRST_LEVEL + level + 1], upper)
        if height < LOW_LAYER:
            pixel[LOW_TOP] = max(pixel[LOW_TOP], height / 1.5)

    # Sparse points leave most cells empty, so each takes the heights of the nearest that isn't.
    nearest, gaps = _nearest_filled(filled)
    near = gaps <= max(1.3 / filled.mean(), 2.0)
    top, low, low_top = top[nearest], low[nearest], pixels[:, LOW_TOP][nearest]
    surface, middle = top.reshape(CELLS, CELLS), CELLS // 2
    clicked = surface[middle - 1 : middle + 1, middle - 1 : middle + 1].max()
    for place, pixel in enumerate(pixels):
        i, j = divmod(place, CELLS)
        u, v = (i + 0.5) / CELLS - 0.5, (j + 0.5) / CELLS - 0.5
        pixel[RADIUS] = 1 - 4 * np.sqrt(u * u + v * v)
        if not near[place]:
            continue
        around = surface[max(i - 2, 0), j] + surface[min(i + 2, CELLS - 1), j]
        around += surface[i, max(j - 2, 0)] + surface[i, min(j + 2, CELLS - 1)]
        pixel[FILLED], pixel[COUNT] = 1, np.sqrt(min(pixel[COUNT], 16)) / 2
        pixel[TOP], pixel[LOW] = _root(top[place] - floor), _root(low[place] - floor)
        pixel[FROM_CLICKED] = _squashed((top[place] - clicked) / (3 * cell + 0.2))
        pixel[SHARE] = min(max((top[place] - floor) / max(clicked - floor, 0.5), -0.5), 2.0)
        pixel[RELIEF] = _squashed((top[place] - around / 4) / (0.4 * cell + 0.08))
        pixel[LOW_TOP] = low_top[place]
    for x, y, z, dx, dy, dz, yaw in taken:
        cos, sin = np.cos(yaw), np.sin(yaw)
        for place in range(len(pixels) if max(abs(x), abs(y)) < 0.5 + (dx + dy) / 2 else 0):
            u, v = (place // CELLS + 0.5) / CELLS - 0.5 - x, (place % CELLS + 0.5) / CELLS - 0.5 - y
            inside = abs(u * cos + v * sin) < dx / 2 and abs(v * cos - u * sin) < dy / 2
            if inside and abs(top[place] - z) < 0.7 * dz:
                pixels[place, TAKEN] = 1
    return floor, clicked, filled.mean()


@njit(cache=True, nogil=True)
def _nearest_filled(filled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each cell, the nearest filled one, and the square of the distance. In two sweeps."""
    nearest, gaps = np.full(len(filled), np.argmax(filled)), np.full(len(filled), np.inf)
    for sign in (1, -1):
        for step in range(len(filled)):
            place = step if sign > 0 else len(filled) - 1 - step
            i, j = divmod(place, CELLS)
            if filled[place]:
                nearest[place], gaps[place] = place, 0
                continue
            for di, dj in ((-1, -1), (-1, 0), (-1, 1), (0, -1)):
                u, v = i + sign * di, j + sign * dj
                if 0 <= u < CELLS and 0 <= v < CELLS:
                    other = nearest[u * CELLS + v]
                    gap = (other // CELLS - i) ** 2 + (other % CELLS - j) ** 2
                    if gap < gaps[place]:
                        nearest[place], gaps[place] = other, gap
    return nearest, gaps


@njit(cache=True, nogil=True, inline="always")
def _root(height: float) -> float:
    """Fine for low things and coarse for tall ones."""
    return np.sign(height) * (np.sqrt(abs(height) + 0.25) - 0.5) / 1.5


@njit(cache=True, nogil=True, inline="always")
def _squashed(value: float) -> float:
    return 1.5 * value / (1 + abs(value))
