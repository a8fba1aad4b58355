"""The seven classes of object, and the clutter that they can be mistaken for."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from engine.geometry.box import Box
from engine.synthetic.shapes import BUILDING, VEGETATION, Foliage, Material, Shape, Solid


class BodySection(NamedTuple):
    """A piece of an object, in fractions of its size. `start` counts from the back."""

    start: float
    end: float
    bottom: float
    top: float
    width: float = 1.0
    front: float = 0.0
    back: float = 0.0
    sides: float = 0.0
    bow: float = 0.0


class Kind(NamedTuple):
    share: float
    size: tuple[float, float, float]
    parts: tuple[BodySection, ...]


KINDS = {
    "car": Kind(
        0.52,
        (4.3, 1.8, 1.5),
        (
            BodySection(0, 1, 0.15, 0.62, front=0.05, back=0.02, sides=0.04),
            BodySection(0.04, 0.76, 0.62, 1, 0.92, front=0.2, back=0.14, sides=0.12),
        ),
    ),
    "van": Kind(
        0.15,
        (5.5, 2.0, 2.4),
        (
            BodySection(0, 1, 0.12, 0.48, front=0.03),
            BodySection(0, 0.87, 0.48, 1, front=0.14, sides=0.07),
        ),
    ),
    "pickup": Kind(
        0.09,
        (5.4, 1.95, 1.85),
        (
            BodySection(0, 0.36, 0.2, 0.45),
            BodySection(0.36, 1, 0.2, 0.64, front=0.03),
            BodySection(0.36, 0.78, 0.64, 1, 0.92, front=0.12, back=0.02, sides=0.1),
        ),
    ),
    "truck": Kind(
        0.08,
        (8.5, 2.5, 3.5),
        (BodySection(0, 0.74, 0.25, 1), BodySection(0.77, 1, 0.12, 0.76, 0.92, front=0.04)),
    ),
    "container": Kind(0.07, (6.1, 2.44, 2.6), (BodySection(0, 1, 0, 1),)),
    "boat": Kind(
        0.05,
        (6.5, 2.3, 2.0),
        (BodySection(0, 1, 0.25, 0.65, bow=0.4), BodySection(0.3, 0.58, 0.65, 1, 0.6, front=0.08)),
    ),
    "bus": Kind(
        0.04,
        (11.8, 2.55, 3.3),
        (
            BodySection(0, 1, 0.1, 0.91, front=0.02, sides=0.03),
            BodySection(0.4, 0.65, 0.91, 1, 0.7),
        ),
    ),
}

DARK_SHARE = 0.2
PAINTS = ((0.9, 0.9, 0.9), (0.62, 0.64, 0.67), (0.65, 0.14, 0.12), (0.16, 0.28, 0.58))
ROOFS = ((0.62, 0.33, 0.24), (0.4, 0.4, 0.44), (0.72, 0.7, 0.66))


def make_object(name: str, box: Box, rng: np.random.Generator) -> list[Shape]:
    if rng.random() < DARK_SHARE:
        paint = Material((0.1, 0.1, 0.12), 0.06, echo=rng.uniform(0.06, 0.5))
    else:
        paint = Material(PAINTS[rng.integers(len(PAINTS))], rng.uniform(0.2, 0.9), echo=0.95)
    shapes: list[Shape] = []
    styling = rng.uniform(0.5, 1.6, 3) * (box.dx, box.dx, box.dy)
    for part in KINDS[name].parts:
        x, y = box.from_local((((part.start + part.end) / 2 - 0.5) * box.dx, 0))
        z = box.bottom + (part.bottom + part.top) / 2 * box.dz
        length, height = (part.end - part.start) * box.dx, (part.top - part.bottom) * box.dz
        piece = Box(x, y, z, length, part.width * box.dy, height, box.yaw)
        front, back, sides = (part.front, part.back, part.sides) * styling
        shapes.append(Solid(piece, paint, front, back, sides, part.bow * box.dx))
    return shapes


def make_building(box: Box, rng: np.random.Generator) -> list[Shape]:
    """A house or a shed. Its walls reach into the ground, so that they meet it on a slope."""
    material = Material(ROOFS[rng.integers(len(ROOFS))], rng.uniform(0.3, 0.6), BUILDING)
    rise = min(box.dy * rng.choice([0.02, 0.2, 0.35]), box.dz / 2)
    walls = box._replace(z=box.z - rise / 2 - 1, dz=box.dz - rise + 2)
    roof = box._replace(z=box.top - rise / 2, dx=box.dx + 0.4, dy=box.dy + 0.4, dz=rise)
    hip = roof.dy / 2 * (rng.random() < 0.3)
    return [Solid(walls, material), Solid(roof, material, hip, hip, roof.dy / 2)]


def make_tree(box: Box, rng: np.random.Generator) -> list[Shape]:
    """A crown with a few boughs that make it lumpy, all within the box."""
    leaves, depth = _leaves(rng), box.dz * rng.uniform(0.35, 0.75)
    crown, openness = box._replace(z=box.top - depth / 2, dz=depth), rng.uniform(0.6, 3.5)
    shapes: list[Shape] = [Foliage(crown, leaves, 1.5 * openness)]
    for offset in rng.uniform(-0.22, 0.22, (3, 3)) * crown[3:6]:
        bough = np.multiply(crown, (1, 1, 1, 0.55, 0.55, 0.55, 1)) + np.pad(offset, (0, 4))
        shapes.append(Foliage(Box(*bough), leaves, 0.6 * openness))
    return shapes


def make_scrub(box: Box, rng: np.random.Generator) -> list[Shape]:
    """Thin undergrowth, through which most pulses reach the ground."""
    return [Foliage(box._replace(z=box.bottom, dz=2 * box.dz), _leaves(rng), rng.uniform(1, 4))]


def make_wall(box: Box, rng: np.random.Generator) -> list[Shape]:
    """Also a bin or a cabinet."""
    footed = box._replace(z=box.z - 0.25, dz=box.dz + 0.5)
    return [Solid(footed, Material((0.6, 0.58, 0.55), rng.uniform(0.3, 0.6)))]


def make_bush(box: Box, rng: np.random.Generator) -> list[Shape]:
    dome = box._replace(z=box.bottom + 0.3 * box.dz, dz=1.4 * box.dz)
    return [Foliage(dome, _leaves(rng), rng.uniform(0.1, 0.35))]


def make_hedge(box: Box, rng: np.random.Generator) -> list[Shape]:
    """Clipped square, so a short one has the outline of a car or a van."""
    core = box._replace(z=box.z - 0.35, dy=box.dy * 0.9, dz=box.dz + 0.3)
    fuzz = box._replace(z=box.top - 0.3, dx=box.dx * 1.1, dy=box.dy * 1.2, dz=0.8)
    leaves = _leaves(rng)
    return [Solid(core, leaves, 0.3, 0.3, 0.2), Foliage(fuzz, leaves, 0.35)]


def make_pile(box: Box, rng: np.random.Generator) -> list[Shape]:
    """Logs, gravel or bales."""
    material = Material((0.6, 0.52, 0.36), rng.uniform(0.3, 0.6))
    front, back = rng.uniform(0, 0.3, 2) * box.dx
    return [Solid(box, material, front, back, rng.uniform(0, 0.45) * box.dy)]


def _leaves(rng: np.random.Generator) -> Material:
    green = Material((0.2, 0.36, 0.16), 0.3, VEGETATION)
    red, yellow = rng.uniform(0, 0.12, 2)
    return replace(green, colour=(0.18 + red, 0.32 + yellow, 0.16))
