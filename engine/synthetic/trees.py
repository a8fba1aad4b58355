"""Trees of many habits, in leaf and bare."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from engine.geometry.box import Box
from engine.synthetic.shapes import VEGETATION, Foliage, Material, Shape, Solid, middle, section

LEAVES = Material((0.22, 0.38, 0.16), 0.3, VEGETATION)


class Season(NamedTuple):
    """What the trees of one survey have in common."""

    openness: float  # how far a pulse gets into a crown, in metres
    conifers: float  # their share
    ragged: float  # the share of broad crowns that are only boughs, with no even outline

    def make_tree(self, box: Box, rng: Generator) -> list[Shape]:
        openness = self.openness * rng.uniform(0.6, 1.6)
        trunk = section(box, middle(0.3 / box.dx), middle(0.3 / box.dy), (0, 0.7))
        shapes: list[Shape] = [Solid(trunk, LEAVES, depth=2.0)]
        if rng.random() < self.conifers:
            cone = section(box, up=(rng.uniform(0.05, 0.6), 1))
            taper = box.dy * rng.uniform(0.38, 0.49)
            shapes.append(Solid(cone, LEAVES, sides=taper, rounded=True, depth=min(openness, 1.5)))
            return [*shapes, Foliage(section(cone, up=(0, 0.6)), LEAVES, 6.0)]
        deep = min(box.dy * rng.uniform(0.5, 1.9) / box.dz, rng.uniform(0.65, 0.92))
        crown, ragged = section(box, up=(1 - deep, 1)), rng.random() < self.ragged
        core = section(crown, middle(0.55), middle(0.55)) if ragged else crown
        shapes.append(Foliage(core, LEAVES, openness * rng.uniform(1, 3)))
        for turn in (
            rng.uniform(0, math.tau) + np.arange(rng.integers(4, 10) if ragged else 3) * 2.4
        ):
            size = rng.uniform(0.25, 0.6)
            out = rng.uniform(0.7, 1.1) if ragged else rng.uniform(0, 1)
            places = (
                0.5 + out / 2 * math.cos(turn),
                0.5 + out / 2 * math.sin(turn),
                rng.uniform(0.1, 1),
            )
            bough = section(crown, *((k * (1 - size), k * (1 - size) + size) for k in places))
            shapes.append(Foliage(bough, LEAVES, 0.7 * openness))
        return shapes
