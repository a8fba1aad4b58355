"""Which box holds each of many points."""

import numpy as np
from numba import njit

from engine.geometry.box import footprints

CELL = 8.0
ROW_SPAN = 2**30


class BoxIndex:
    def __init__(self, boxes: np.ndarray) -> None:
        corners = footprints(boxes) // CELL
        low, high = corners.min(axis=1).astype(np.int64), corners.max(axis=1).astype(np.int64)
        spans = high - low + 1
        counts = spans.prod(axis=1)
        owners = np.repeat(np.arange(len(boxes)), counts)
        turns = np.arange(len(owners)) - np.repeat(np.cumsum(counts) - counts, counts)
        columns, rows = np.divmod(turns, spans[owners, 1])
        keys = (low[owners, 0] + columns) * ROW_SPAN + low[owners, 1] + rows
        order = np.lexsort((boxes[owners, 3:6].prod(axis=1), keys))
        self._keys, self._owners = keys[order], owners[order]
        self._boxes = np.column_stack([boxes[:, :6], np.cos(boxes[:, 6]), np.sin(boxes[:, 6])])

    def holding(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        """The smallest box around each point, so that a car keeps its own under a crown; or -1."""
        return _holding(x, y, z, self._keys, self._owners, self._boxes)


@njit(cache=True, nogil=True)
def _holding(
    x: np.ndarray,
    y: np.ndarray,
    z: np.ndarray,
    keys: np.ndarray,
    owners: np.ndarray,
    boxes: np.ndarray,
) -> np.ndarray:
    result, last, start = np.full(len(x), -1), -(2**62), 0
    for k in range(len(x)):
        key = int(np.floor(x[k] / CELL)) * ROW_SPAN + int(np.floor(y[k] / CELL))
        if key != last:
            last, start = key, int(np.searchsorted(keys, key))
        for entry in range(start, len(keys)):
            if keys[entry] != key:
                break
            box = boxes[owners[entry]]
            east, north = x[k] - box[0], y[k] - box[1]
            ahead, left = east * box[6] + north * box[7], north * box[6] - east * box[7]
            if (
                2 * abs(z[k] - box[2]) <= box[5]
                and 2 * abs(ahead) <= box[3]
                and 2 * abs(left) <= box[4]
            ):
                result[k] = owners[entry]
                break
    return result
