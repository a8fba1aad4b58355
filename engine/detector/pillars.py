"""From points to the encoder's input: the top point of each height slice of each pillar."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from engine.detector.spec import SLICES, Spec

# A point's height spread over the two nearest slice edges, a flag for "above the ceiling",
# the height itself, and its offset in the pillar.
FEATURES = SLICES + 5
FLOOR = -1.0


class Pillars(NamedTuple):
    features: np.ndarray  # (points, FEATURES)
    cells: np.ndarray  # (points,), flat indices into `shape`
    shape: tuple[int, int, int]  # samples, cells along x, cells along y


def pillarise(samples: Sequence[np.ndarray], shape: tuple[int, int], spec: Spec) -> Pillars:
    """Each sample holds x and y in metres from its grid's corner, and height above ground."""
    parts = [_pillarise(points, *shape, spec.cell, spec.ceiling) for points in samples]
    area = shape[0] * shape[1]
    return Pillars(
        np.concatenate([features for features, _ in parts]),
        np.concatenate([cells + index * area for index, (_, cells) in enumerate(parts)]),
        (len(samples), *shape),
    )


@njit(cache=True, nogil=True)
def _pillarise(
    points: np.ndarray, columns: int, rows: int, cell: float, ceiling: float
) -> tuple[np.ndarray, np.ndarray]:
    # One point for each slice makes the input alike at any density, and bounds its size.
    tops = np.full(columns * rows * (SLICES + 1), -1, np.int32)
    slots = np.empty(len(points), np.int64)
    count = 0
    for k in range(len(points)):
        u, v, height = points[k, 0] / cell, points[k, 1] / cell, points[k, 2]
        if not (0 <= u < columns and 0 <= v < rows and height > FLOOR):
            continue
        level = int(min(max(height, 0.0) / ceiling, 1.0) * SLICES)
        slot = (int(u) * rows + int(v)) * (SLICES + 1) + level
        if tops[slot] < 0:
            tops[slot], slots[count] = k, slot
            count += 1
        elif height > points[tops[slot], 2]:
            tops[slot] = k

    features = np.zeros((count, FEATURES), np.float32)
    for n in range(count):
        k, level = tops[slots[n]], slots[n] % (SLICES + 1)
        height = min(max(points[k, 2], 0.0) / ceiling, 1.0)
        above = height * SLICES - level
        features[n, level] = 1 - above if level < SLICES else 0
        features[n, level + 1] = above if level < SLICES else 1
        features[n, SLICES + 2] = height
        features[n, SLICES + 3] = (points[k, 0] / cell) % 1 - 0.5
        features[n, SLICES + 4] = (points[k, 1] / cell) % 1 - 0.5
    return features, slots[:count] // (SLICES + 1)
