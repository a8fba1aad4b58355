"""An airborne scanner. Its slanted pulses are traced, so what stands tall casts a shadow."""

import math
from typing import NamedTuple

import numpy as np

from engine.formats.clouds.cloud import GROUND, Chunk
from engine.geometry.box import rotate
from engine.synthetic.land import Land
from engine.synthetic.shapes import Material, Shape

GRASS = Material((0.42, 0.5, 0.28), 0.55, GROUND)
ASPHALT = Material((0.33, 0.33, 0.35), 0.18, GROUND, echo=0.97)
SURFACES = (GRASS, ASPHALT)
SLANTS = (0.05, 0.33)  # metres sideways for each metre of height, at the two edges of the swath
LINE_TO_PULSE_SPACING = 2.2
RANGE_NOISE = 0.025
SECOND_RETURN_SHARE = 0.45


class Echoes(NamedTuple):
    chunk: Chunk
    shapes: np.ndarray  # the index of the shape that each came from; below 0 for the ground


def recorded(
    land: Land, xyz: np.ndarray, struck: np.ndarray, second: np.ndarray, rng: np.random.Generator
) -> Echoes:
    """The hits that come back. `struck` counts through the surfaces, and then the shapes."""
    materials = [*SURFACES, *(shape.material for shape in land.shapes)]
    table = np.array([(m.echo, m.reflectance, m.classification, *m.colour) for m in materials])
    x, y, z = xyz
    kept = rng.random(len(x)) < table[struck, 0]
    kept &= (x > 0) & (x < land.width) & (y > 0) & (y < land.depth)
    x, y, z, second, struck = x[kept], y[kept], z[kept], second[kept], struck[kept]
    shade = rng.normal(1, 0.08, len(x)) * np.where(second, 0.6, 1)
    attributes = {
        "intensity": (table[struck, 1] * shade * 3000).astype(np.uint16),
        "classification": table[struck, 2].astype(np.uint8),
        "return_number": second.astype(np.uint8) + 1,
    }
    for column, name in enumerate(("red", "green", "blue"), start=3):
        attributes[name] = ((table[struck, column] * shade).clip(0, 1) * 65535).astype(np.uint16)
    return Echoes(Chunk(x, y, z, attributes), struck - len(SURFACES))


class Strip:
    """One flight over the landscape. Pulses are indexed [scan line, place in the line]."""

    def __init__(
        self,
        land: Land,
        heading: float,
        density: float,
        rng: np.random.Generator,
        sideways: tuple[float, float] = SLANTS,
    ) -> None:
        self._max_slant = sideways[1]
        self.land, self.heading, self.rng = land, heading, rng
        across = (density * LINE_TO_PULSE_SPACING) ** -0.5
        self.spacing = np.array([across * LINE_TO_PULSE_SPACING, across])
        outline = rotate(
            [(0, 0), (land.width, 0), (0, land.depth), (land.width, land.depth)], -heading
        )
        self.corner = outline.min(axis=0)
        lines, pulses = np.ceil(np.ptp(outline, axis=0) / self.spacing).astype(int)

        # The aircraft's pitching bunches the lines, and the mirror never starts at the same place.
        line, pulse = np.arange(lines)[:, None], np.arange(pulses)
        ahead = line + 0.6 * np.sin(line / 3.7) + 0.5 * np.sin(pulse / 90 + line / 40)
        left = pulse + rng.random((lines, 1))
        self.feet = rotate(np.stack([ahead, left], axis=-1) * self.spacing + self.corner, heading)
        self.ground = land.ground(self.feet[..., 0], self.feet[..., 1])
        side = rng.choice((-1, 1))
        slants = np.column_stack([np.full(pulses, 0.1), side * np.linspace(*sideways, pulses)])
        self.slants = rotate(slants, heading)

        # For solids and for foliage: the height at which each pulse is stopped, and by what.
        self.heights = np.zeros((2, lines, pulses), np.float32)
        self.struck = np.zeros((2, lines, pulses), np.int32)
        for number, shape in enumerate(land.shapes, len(SURFACES)):
            self._trace(shape, number)

    def returns(self, second_share: float = SECOND_RETURN_SHARE) -> Echoes:
        x, y = self.feet[..., 0], self.feet[..., 1]
        inside = (x > 0) & (x < self.land.width) & (y > 0) & (y < self.land.depth)
        leafy = self.heights[1] > self.heights[0]
        through = ~leafy | (self.rng.random(leafy.shape) < second_share)
        layer, line, pulse = np.nonzero(np.stack([through & inside, leafy & inside]))

        height, struck = self.heights[layer, line, pulse], self.struck[layer, line, pulse]
        x, y = x[line, pulse], y[line, pulse]
        struck = np.where(struck == 0, self.land.is_paved(x, y), struck)
        x, y = x + height * self.slants[pulse, 0], y + height * self.slants[pulse, 1]
        z = self.ground[line, pulse] + height + self.rng.normal(0, RANGE_NOISE, len(x))
        second = (layer == 0) & leafy[line, pulse]

        return recorded(self.land, np.array([x, y, z]), struck, second, self.rng)

    def _trace(self, shape: Shape, number: int) -> None:
        box = shape.box
        centre = (rotate(box[:2], -self.heading) - self.corner) / self.spacing
        line, pulse = np.clip(centre.astype(int), 0, np.subtract(self.ground.shape, 1))
        shadow = max(box.top - self.ground[line, pulse], 0) * self._max_slant
        radius = (0.6 * math.hypot(box.dx, box.dy) + shadow) / self.spacing + 2
        low, high = (
            (centre - radius).clip(min=0).astype(int),
            (centre + radius).clip(min=0).astype(int),
        )
        window = slice(low[0], high[0]), slice(low[1], high[1])
        ground = self.ground[window]

        starts = np.vstack(
            [box.to_local(self.feet[window].reshape(-1, 2)).T, ground.ravel() - box.z]
        )
        slants = np.tile(rotate(self.slants[window[1]], -box.yaw).T, len(ground))
        entry = shape.entry(starts, np.vstack([slants, np.ones(ground.size)]), self.rng)
        layer = int(shape.depth > 0)
        nearer = entry.reshape(ground.shape) > self.heights[layer][window]
        self.heights[layer][window][nearer] = entry[nearer.ravel()]
        self.struck[layer][window][nearer] = number
