"""How points look, on scales that don't depend on the file's bit depth."""

import numpy as np

APPEARANCE = 3
LIMIT = 3.0
GREY_SHARE, GREEN_GAIN = 0.34, 15


def appearance_of(points: np.ndarray) -> np.ndarray:
    """Brightness, greenness, and intensity against these points' mean. 0 if not recorded."""
    red, green, blue = (points[name].astype(np.float32) for name in ("red", "green", "blue"))
    light, intensity = red + green + blue, points["intensity"] - points["intensity"].min(initial=0)
    full = 65535 if light.max(initial=0) > 3 * 255 else 255
    columns = [
        (light / full - 1.5) * (light > 0),
        GREEN_GAIN * (green / light.clip(min=1) - GREY_SHARE) * (light > 0),
        np.log(0.1 + 0.9 * intensity / intensity.mean()) if intensity.any() else intensity,
    ]
    return np.column_stack(columns).clip(-LIMIT, LIMIT)
