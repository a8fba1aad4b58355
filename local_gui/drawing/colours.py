"""The colours of points and passes. They differ in lightness, or from blue to orange, and so stay
apart for colour-blind users."""

from enum import Enum

import numpy as np
from PySide6.QtGui import QColor

from engine.survey.scene import Area, Patch

BACKGROUND = (16, 19, 24)
FAINT_INK = QColor(152, 163, 179)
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
PASS_COLOURS = ("#ff5c33", "#5aa5ff", "#f7f06d", "#e58bd0", "#2fd6a3", "#ffffff")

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
    FILE_CLASS = "File class"
    RETURN = "Return"


FIELDS = {
    Colouring.INTENSITY: ("intensity",),
    Colouring.RGB: ("red", "green", "blue"),
    Colouring.FILE_CLASS: ("classification",),
    Colouring.RETURN: ("return_number",),
}
# Each entry's colour and values. The last also takes every value that the others don't name.
KEYS = {
    Colouring.FILE_CLASS: {
        "ground": ((84, 88, 104), (2, 11)),
        "plants": ((0, 158, 115), (3, 4, 5)),
        "building": ((230, 159, 0), (6,)),
        "water": ((86, 180, 233), (9,)),
        "other": ((240, 240, 240), ()),
    },
    Colouring.RETURN: {
        "first": ((70, 120, 190), (0, 1)),
        "second": ((230, 159, 0), (2,)),
        "later": ((250, 250, 210), ()),
    },
}


def pass_colour(number: int) -> str:
    return PASS_COLOURS[number % len(PASS_COLOURS)]


def is_available(colouring: Colouring, patch: Patch) -> bool:
    sample = patch.points[:: len(patch.points) // 2000 + 1]
    return colouring not in FIELDS or any(sample[name].any() for name in FIELDS[colouring])


def height_colours(heights: np.ndarray) -> np.ndarray:
    return _HEIGHT_TABLE.take((heights * _STEPS_PER_METRE).astype(np.intp), axis=0, mode="clip")


class Painter:
    """Colours the slices of one tile alike."""

    def __init__(self, colouring: Colouring, sample: Patch, core: Area) -> None:
        self._colouring = colouring
        self._core = Area(*np.subtract(core, sample.area[:2] * 2).tolist())
        if colouring in (Colouring.INTENSITY, Colouring.RGB):
            # Files scale these to 1, 255 or 65,535, so the values themselves set the range.
            values = self._values(sample)[:: len(sample.points) // 20_000 + 1]
            low, high = np.percentile(values, (1, 99)).astype(np.float32)
            self._range = (low, high) if high > low else (0, max(values.max(), 1e-9))

    def colours(self, patch: Patch) -> np.ndarray:
        """Shape (n, 3), uint8, with the margin dimmed."""
        if self._colouring is Colouring.HEIGHT:
            colours = height_colours(patch.heights)
        elif key := KEYS.get(self._colouring):
            table = np.tile(np.array([*key.values()][-1][0], np.uint8), (256, 1))
            for colour, values in key.values():
                table[list(values)] = colour
            colours = table[self._values(patch)[:, 0]]
        else:
            low, high = self._range
            shares = ((self._values(patch) - np.float32(low)) / (high - low)).clip(0, 1)
            colours = np.broadcast_to((40 + 215 * shares).astype(np.uint8), (len(shares), 3))
        in_core = self._core.holds(patch.points["x"], patch.points["y"])
        brightness = np.where(in_core, 256, round(256 * MARGIN_BRIGHTNESS)).astype(np.uint16)
        return ((colours * brightness[:, None]) >> 8).astype(np.uint8)

    def _values(self, patch: Patch) -> np.ndarray:
        return np.column_stack([patch.points[name] for name in FIELDS[self._colouring]])
