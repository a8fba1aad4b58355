"""How points look, on scales that don't depend on the file's bit depth."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

LIMIT = 3.0
GREY_SHARE, GREEN_GAIN = 0.34, 15


class Cue(IntEnum):
    """Models are stored with these numbers."""

    BRIGHTNESS = 0
    GREENNESS = 1
    INTENSITY = 2  # against the mean of the points around
    LATER_RETURN = 3  # the pulse went through something first


def appearance_of(points: np.ndarray, cues: Sequence[int]) -> np.ndarray:
    """A column for each cue. It is 0 where the survey didn't record it."""
    result = np.zeros((len(points), len(cues)), np.float32)
    for column, cue in enumerate(cues if len(points) else ()):
        result[:, column] = np.clip(_cue_of(points, cue), -LIMIT, LIMIT)
    return result


def _cue_of(points: np.ndarray, cue: int) -> np.ndarray:
    if cue == Cue.LATER_RETURN:
        return points["return_number"] > 1
    if cue == Cue.INTENSITY:
        intensity = points["intensity"] - points["intensity"].min()
        return np.log(0.1 + 0.9 * intensity / intensity.mean()) if intensity.any() else intensity
    red, green, blue = (points[name].astype(np.float32) for name in ("red", "green", "blue"))
    light = red + green + blue
    if cue == Cue.GREENNESS:
        return GREEN_GAIN * (green / light.clip(min=1) - GREY_SHARE) * (light > 0)
    full = 65535 if light.max() > 3 * 255 else 255
    return (light / full - 1.5) * (light > 0)
