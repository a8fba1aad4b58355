"""The colours of points and passes. They differ in lightness, or from blue to orange, and so stay
apart for colour-blind users."""

from enum import Enum

import numpy as np
from PySide6.QtGui import QColor

from engine.project.layers import PlacedLayers
from engine.survey.scene import Area, Patch, Scene
from engine.survey.surface import FOLIAGE, RAISED, TALL, heights_of

BACKGROUND = (16, 19, 24)
FAINT_INK = QColor(152, 163, 179)
MARGIN_BRIGHTNESS = 0.52
# Metres above ground, for solid things: blues at a vehicle's height, and greys at a roof's.
HEIGHT_RAMP = {
    0.0: (64, 73, 100),
    0.5: (48, 104, 156),
    1.2: (56, 168, 188),
    2.2: (176, 222, 230),
    3.5: (108, 108, 132),
    9.0: (206, 202, 212),
    25.0: (150, 130, 124),
}
FOLIAGE_RAMP = {0.0: (52, 92, 72), 3.0: (58, 126, 74), 10.0: (104, 168, 84), 25.0: (168, 200, 112)}
# None of them is among the classes' own colours, which are warm or pale.
PASS_COLOURS = ("#ff2a2a", "#3d7bff", "#00e69a", "#b14dff", "#00d0ff", "#9aa4b0")

_STEPS_PER_METRE, _STEPS = 20, 512
_HEIGHT_TABLE = np.vstack(
    [
        np.column_stack(
            [
                np.interp(np.arange(_STEPS) / _STEPS_PER_METRE, list(ramp), channel)
                for channel in zip(*ramp.values(), strict=True)
            ]
        )
        for ramp in (HEIGHT_RAMP, FOLIAGE_RAMP)
    ]
).astype(np.uint8)


class Colouring(Enum):
    HEIGHT = "Height"
    INTENSITY = "Intensity"
    RGB = "RGB"
    FILE_CLASS = "File class"
    RETURN = "Return"
    PHOTO = "Orthophoto"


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


def is_available(colouring: Colouring, patch: Patch, layers: PlacedLayers | None) -> bool:
    if colouring is Colouring.PHOTO:
        return bool(layers and layers.photos_in(patch.area))
    sample = patch.points[:: len(patch.points) // 2000 + 1]
    return colouring not in FIELDS or any(sample[name].any() for name in FIELDS[colouring])


def height_colours(patch: Patch, surface: np.ndarray) -> np.ndarray:
    """`surface` is that of the patch's area. What is low under a tall crown may be a car."""
    lowest_leaf = np.where(heights_of(surface) > TALL, TALL - 0.7, RAISED).astype(np.float32)
    lowest_leaf[surface < FOLIAGE] = np.inf
    x, y = (patch.points[axis].astype(np.intp) for axis in "xy")
    leafy = patch.heights > lowest_leaf.take(x * surface.shape[1] + y, mode="clip")
    steps = (patch.heights * _STEPS_PER_METRE).astype(np.intp).clip(0, _STEPS - 1)
    return _HEIGHT_TABLE.take(steps + _STEPS * leafy, axis=0)


class Painter:
    """Colours the slices of one tile alike."""

    def __init__(
        self,
        colouring: Colouring,
        sample: Patch,
        core: Area,
        scene: Scene,
        layers: PlacedLayers | None,
    ) -> None:
        self._colouring, self._surface, self._layers = colouring, scene.surface(sample.area), layers
        self._core = Area(*np.subtract(core, sample.area[:2] * 2).tolist())
        if colouring in (Colouring.INTENSITY, Colouring.RGB):
            # Files scale these to 1, 255 or 65,535, so the values themselves set the range.
            values = self._values(sample)[:: len(sample.points) // 20_000 + 1]
            low, high = np.percentile(values, (1, 99)).astype(np.float32)
            self._range = (low, high) if high > low else (0, max(values.max(), 1e-9))

    def colours(self, patch: Patch) -> np.ndarray:
        """Shape (n, 3), uint8, with the margin dimmed."""
        if self._colouring is Colouring.HEIGHT:
            colours = height_colours(patch, self._surface)
        elif self._colouring is Colouring.PHOTO:
            assert self._layers
            xy = np.column_stack([patch.points["x"], patch.points["y"]]) + np.array(patch.area[:2])
            photo = self._layers.colours_at(xy)
            colours = np.where(photo[:, 3:], photo[:, :3], height_colours(patch, self._surface))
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
