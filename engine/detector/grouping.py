"""From points to the encoder's input: features for each point, and the group that it pools into."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from engine.detector.spec import SLICES, Spec

# A point's height, shared between the two nearest slice edges; then these; then its
# cues and its roof, for a network that reads them.
ABOVE_CEILING, HEIGHT, OFFSET_X, OFFSET_Y, FEATURES = range(SLICES + 1, SLICES + 6)
FLOOR = -1.0


class Grouped(NamedTuple):
    features: np.ndarray  # a row for each point
    groups: np.ndarray  # (points,), each point's pillar or voxel
    group_count: int
    shape: tuple[int, int, int]  # samples, cells along x, cells along y
    voxels: np.ndarray | None = None  # (groups, 4): sample, x, y, slice


def pillarise(samples: Sequence[np.ndarray], shape: Sequence[int], spec: Spec) -> Grouped:
    """Each sample holds x and y in metres from its grid's corner, and height above ground."""
    columns, rows = shape
    parts = [_slice_tops(points, columns, rows, spec.cell, spec.ceiling) for points in samples]
    features = point_features(np.concatenate([tops for tops, _ in parts]), spec.cell, spec.ceiling)
    pillars = np.concatenate([cells + k * columns * rows for k, (_, cells) in enumerate(parts)])
    count = len(samples) * columns * rows
    return Grouped(features, pillars, count, (len(samples), columns, rows))


def feature_names(spec: Spec) -> list[str]:
    """Of the columns, so that one network can start from another that reads others."""
    names = [f"shape {k}" for k in range(FEATURES)]
    return names + [f"cue {cue:d}" for cue in spec.cues] + ["roof"] * bool(spec.roof_span)


@njit(cache=True, nogil=True)
def point_features(points: np.ndarray, cell: float, ceiling: float) -> np.ndarray:
    features = np.zeros((len(points), FEATURES + points.shape[1] - 3), np.float32)
    for k in range(len(points)):
        height = min(max(points[k, 2], 0.0) / ceiling, 1.0)
        level = int(height * SLICES)
        if level < SLICES:
            features[k, level + 1] = height * SLICES - level
            features[k, level] = 1 - features[k, level + 1]
        else:
            features[k, ABOVE_CEILING] = 1
        u, v = points[k, 0] / cell, points[k, 1] / cell
        features[k, HEIGHT] = height
        for column in range(3, points.shape[1]):
            features[k, FEATURES + column - 3] = points[k, column]
        features[k, OFFSET_X], features[k, OFFSET_Y] = u - int(u) - 0.5, v - int(v) - 0.5
    return features


@njit(cache=True, nogil=True)
def _slice_tops(
    points: np.ndarray, columns: int, rows: int, cell: float, ceiling: float
) -> tuple[np.ndarray, np.ndarray]:
    """The top point of each slice of each pillar: alike at any density, and bounded in number."""
    slots = np.zeros(columns * rows * (SLICES + 1), np.int32)
    tops, cells = np.empty_like(points), np.empty(len(points), np.int64)
    count = 0
    for k in range(len(points)):
        u, v, height = points[k, 0] / cell, points[k, 1] / cell, points[k, 2]
        if not (0 <= u < columns and 0 <= v < rows and height > FLOOR):
            continue
        pillar = int(u) * rows + int(v)
        slot = pillar * (SLICES + 1) + int(min(max(height, 0.0) / ceiling, 1.0) * SLICES)
        if slots[slot] == 0:
            count += 1
            slots[slot] = count
        elif height <= tops[slots[slot] - 1, 2]:
            continue
        n = slots[slot] - 1
        cells[n] = pillar
        for column in range(points.shape[1]):
            tops[n, column] = points[k, column]
    return tops[:count], cells[:count]
