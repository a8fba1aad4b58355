"""Where tiles lie in their source's own coordinates."""

import numpy as np

from engine.survey.scene import Scene

CORNERS = np.array([(0, 0), (1, 0), (0, 1), (1, 1)])


def source_bounds(scene: Scene, cells: np.ndarray) -> np.ndarray:
    """A row of west, south, east and north for each cell. It holds the core, if that is turned."""
    if len(cells) == 0:
        return np.zeros((0, 4))
    boxes = np.zeros((4 * len(cells), 7))
    boxes[:, :2] = (cells[:, None] + CORNERS).reshape(-1, 2) * scene.tile_size
    corners = scene.system.boxes_to_source(boxes)[:, :2].reshape(-1, 4, 2)
    return np.hstack([corners.min(axis=1), corners.max(axis=1)])
