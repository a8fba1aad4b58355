"""The colours of points and passes."""

from enum import Enum

import numpy as np

from engine.survey.scene import Area, Patch

BACKGROUND = (16, 19, 24)
MARGIN_BRIGHTNESS = 0.52
# Metres above ground. Most of the ramp is spent on the heights of vehicles.
HEIGHT_RAMP = {
    0.0: (64, 73, 100),
    0.5: (48, 104, 156),
    1.2: (56, 168, 188),
    2.0: (146, 218, 190),
    4.0: (238, 240, 190),
    10.0: (176, 164, 118),
    25.0: (150, 116, 96),
}
# Red, blue and green come first, as in figure 6 of Moses et al.
PASS_COLOURS = ("#ff4d4d", "#4d9dff", "#3ce66e", "#ffd23c", "#e070ff", "#ffffff")

_STEPS_PER_METRE = 20
_HEIGHT_TABLE = np.column_stack(
    [
        np.interp(np.arange(512) / _STEPS_PER_METRE, list(HEIGHT_RAMP), channel)
        for channel in zip(*HEIGHT_RAMP.values(), strict=True)
    ]
).astype(np.uint8)


class Colouring(Enum):
    HEIGHT = "Height"
    INTENSITY = "Intensity"
    RGB = "RGB"


def pass_colour(number: int) -> str:
    return PASS_COLOURS[number % len(PASS_COLOURS)]


def is_available(colouring: Colouring, patch: Patch) -> bool:
    fields = {Colouring.INTENSITY: ["intensity"], Colouring.RGB: ["red", "green", "blue"]}
    return colouring not in fields or any(patch.points[name].any() for name in fields[colouring])


def point_colours(colouring: Colouring, patch: Patch, core: Area) -> np.ndarray:
    """Shape (n, 3), uint8, with the margin dimmed."""
    points = patch.points
    if colouring is Colouring.HEIGHT:
        steps = (patch.heights * _STEPS_PER_METRE).astype(np.intp)
        colours = _HEIGHT_TABLE.take(steps, axis=0, mode="clip")
    elif colouring is Colouring.INTENSITY:
        colours = _stretched(points["intensity"])[:, None].repeat(3, axis=1)
    else:
        colours = _stretched(np.column_stack([points[name] for name in ("red", "green", "blue")]))
    local = Area(*np.subtract(core, patch.area[:2] * 2).tolist())
    brightness = np.where(
        local.holds(points["x"], points["y"]), 256, round(256 * MARGIN_BRIGHTNESS)
    )
    return ((colours * brightness.astype(np.uint16)[:, None]) >> 8).astype(np.uint8)


def _stretched(values: np.ndarray) -> np.ndarray:
    """Files scale these to 1, 255 or 65,535, so the values themselves set the range."""
    low, high = np.percentile(values[:: len(values) // 20_000 + 1], (1, 99)).astype(np.float32)
    low, high = (low, high) if high > low else (0, max(values.max(), 1e-9))
    return (40 + 215 * ((values - low) / (high - low)).clip(0, 1)).astype(np.uint8)
