"""How points look, on scales that don't depend on the sensor or the file's bit depth."""

import numpy as np

APPEARANCE = 3
LIMIT = 3.0
GREEN_GAIN = 15


def appearance_of(points: np.ndarray) -> np.ndarray:
    """Brightness, greenness and intensity, each against these points' mean. 0 if not recorded."""
    red, green, blue = (points[name].astype(np.float32) for name in ("red", "green", "blue"))
    light = red + green + blue
    share, intensity = green / light.clip(min=1), points["intensity"]
    intensity = intensity - intensity.min(initial=0)
    columns = [
        1.5 * (light - light.mean()) / (light.mean() or 1),
        GREEN_GAIN * (share - share.mean()),
        np.log(0.1 + 0.9 * intensity / intensity.mean()) if intensity.any() else intensity,
    ]
    return np.column_stack(columns).clip(-LIMIT, LIMIT)
