"""The point of the cloud that is seen under the mouse."""

import numpy as np

from engine.selection.tile_contents import TileContents
from local_gui.drawing.camera import Camera

PICK_PIXELS = 4


def seen_at(
    pixel: np.ndarray, camera: Camera, contents: TileContents, ceiling: float
) -> np.ndarray | None:
    """Where the line of sight meets the nearest point that is drawn around it, if one is."""
    patch = contents.patch
    xyz = np.column_stack([patch.points[axis] for axis in "xyz"]) + np.array(
        [*contents.area[:2], 0]
    )
    gaps = np.hypot(*(camera.project(xyz) - pixel).T)
    near = xyz[
        (gaps < max(PICK_PIXELS, 0.8 * contents.spacing * camera.scale)) & (patch.heights < ceiling)
    ]
    return camera.on_level(pixel, near[np.argmax(near @ camera.axes[2]), 2]) if len(near) else None
