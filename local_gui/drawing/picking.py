"""The point of the cloud that is seen under the mouse."""

import numpy as np

from engine.selection.tile_contents import TileContents
from local_gui.drawing.camera import Camera

PICK_PIXELS = 4


def seen_at(
    pixel: np.ndarray, camera: Camera, contents: TileContents, ceiling: float
) -> np.ndarray | None:
    """Where the line of sight meets the nearest point that is drawn around it, if one is."""
    points, corner = contents.patch.points, np.array([*contents.area[:2], 0])
    start = (camera.on_level(pixel, camera.focus[2]) - corner).astype(np.float32)
    offsets = np.array([points[axis] - start[k] for k, axis in enumerate("xyz")])
    right, up, towards = camera.axes.astype(np.float32) @ offsets
    radius = max(PICK_PIXELS / camera.scale, 0.8 * contents.spacing)
    near = np.flatnonzero((right**2 + up**2 < radius**2) & (contents.patch.heights < ceiling))
    if len(near) == 0:
        return None
    return camera.on_level(pixel, float(points["z"][near[towards[near].argmax()]]))
