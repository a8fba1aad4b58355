"""Makers of built things of many forms. Each fills the box that it is given."""

import math

import numpy as np
from numpy.random import Generator

from engine.geometry.box import Box
from engine.synthetic.shapes import (
    BUILDING,
    WHOLE,
    Foliage,
    Material,
    Shape,
    Solid,
    Span,
    middle,
    section,
    turned,
)

GREY = (0.6, 0.6, 0.6)


def paint(rng: Generator, classification: int = 1) -> Material:
    echo = rng.uniform(0.3, 0.8) if rng.random() < 0.08 else 0.98
    return Material(GREY, rng.uniform(0.2, 0.8), classification, echo)


def span(rng: Generator, shortest: float, longest: float) -> Span:
    """Somewhere along a side, and often at one of its ends."""
    length = rng.uniform(shortest, longest)
    start = float(np.clip(rng.uniform(-0.4, 1.4), 0, 1)) * (1 - length)
    return start, start + length


def roofed(box: Box, pitch: float, hipped: bool, material: Material, rng: Generator) -> list[Shape]:
    """Walls under a roof whose ridge runs along the box."""
    rise = float(np.clip(pitch * box.dy / 2, 0.05, max(box.dz - 2.2, 0.3 * box.dz)))
    eaves = min(rng.uniform(0, 0.9), 0.1 * box.dy, 0.1 * box.dx) * (pitch > 0.1)
    walls = Box(
        box.x,
        box.y,
        box.z - rise / 2 - 1,
        box.dx - eaves,
        box.dy - eaves,
        box.dz - rise + 2,
        box.yaw,
    )
    hip = min(box.dy, box.dx) / 2 * hipped
    run = box.dy / 2 * (rng.uniform(0.3, 0.7) if rng.random() < 0.1 else 1)
    roof = box._replace(z=box.top - rise / 2, dz=rise)
    return [Solid(walls, material), Solid(roof, material, hip, hip, run)]


def make_house(box: Box, rng: Generator) -> list[Shape]:
    """A main block, and wings that make an L, a T or a cross."""
    material, hipped = paint(rng, BUILDING), rng.random() < 0.35
    pitch = 0.0 if rng.random() < 0.15 else rng.uniform(0.25, 1.1)
    if rng.random() < 0.25:
        main = turned(box) if rng.random() < 0.15 else box
        return roofed(main, pitch, hipped, material, rng)
    along = span(rng, 0.55, 0.8) if rng.random() < 0.4 else WHOLE
    across = span(rng, 0.55, 0.88)
    shapes = roofed(section(box, along, across), pitch, hipped, material, rng)
    wings = [turned(section(box, span(rng, 0.25, 0.55), WHOLE, (0, rng.uniform(0.55, 1))))]
    if along != WHOLE:
        wings.append(section(box, WHOLE, span(rng, 0.45, 0.8), (0, rng.uniform(0.45, 0.9))))
    if rng.random() < 0.4:
        wings.append(
            section(box, span(rng, 0.2, 0.6), span(rng, 0.3, 0.9), (0, rng.uniform(0.35, 0.8)))
        )
    for wing in wings:
        shapes += roofed(wing, pitch * (rng.random() < 0.8), hipped, material, rng)
    return shapes


def make_hall(box: Box, rng: Generator) -> list[Shape]:
    """A store, a block of flats or a works: flat, ridged, or round a court."""
    material, form = paint(rng, BUILDING), rng.random()
    if form < 0.2:
        bays = int(rng.integers(1, 5))
        blocks = [section(box, WHOLE, (k / bays, (k + 1) / bays)) for k in range(bays)]
        pitch = rng.uniform(0.1, 0.5)
        return [shape for block in blocks for shape in roofed(block, pitch, False, material, rng)]
    blocks = [box]
    if form < 0.35:
        wing = rng.uniform(0.25, 0.4)
        blocks = [section(box, WHOLE, (0, wing)), section(box, (0, wing * box.dy / box.dx))]
        blocks += [section(box, (1 - wing * box.dy / box.dx, 1))] * (rng.random() < 0.6)
        blocks += [section(box, WHOLE, (1 - wing, 1))] * (rng.random() < 0.3)
    elif form < 0.7:
        heights = rng.permutation([1, rng.uniform(0.6, 1)])
        blocks = [
            section(box, WHOLE, span(rng, 0.6, 0.95), (0, heights[0])),
            section(box, span(rng, 0.25, 0.8), WHOLE, (0, heights[1])),
        ]
    shapes, parapet = list[Shape](), rng.uniform(0.3, 1) * (rng.random() < 0.5)
    for block in blocks:
        shapes.append(
            Solid(block._replace(z=block.z - parapet / 2 - 2, dz=block.dz - parapet + 4), material)
        )
        for side in (block, turned(block)) if parapet else ():
            rim = 0.35 / side.dy
            shapes += [Solid(section(side, WHOLE, k), material) for k in ((0, rim), (1 - rim, 1))]
    return shapes


def make_block(box: Box, rng: Generator) -> list[Shape]:
    """A container, a cabinet, a chimney or a bale."""
    bevel = rng.uniform(0, 0.15) * min(box.dx, box.dy) * (rng.random() < 0.3)
    return [Solid(box, paint(rng), bevel, bevel, bevel)]


def make_assembly(box: Box, rng: Generator) -> list[Shape]:
    """No kind of thing in particular: a few random parts, joined."""
    material = paint(rng)
    parts = [
        section(box, WHOLE, span(rng, 0.5, 1), (rng.uniform(0, 0.2), rng.uniform(0.35, 1))),
        section(box, span(rng, 0.3, 1), WHOLE, (rng.uniform(0, 0.2), rng.uniform(0.35, 1))),
        section(box, span(rng, 0.25, 0.9), span(rng, 0.4, 1)),
    ]
    shapes: list[Shape] = []
    for part in parts:
        front, back, sides = (
            rng.uniform(0, 0.45, 3) * (rng.random(3) < 0.35) * (part.dx, part.dx, part.dy)
        )
        depth = part.dz * (rng.random() < 0.08)
        shapes.append(Solid(part, material, front, back, sides, 0, rng.random() < 0.2, depth))
    return shapes


def make_tank(box: Box, rng: Generator) -> list[Shape]:
    material, shoulder = paint(rng), rng.uniform(0.7, 0.99)
    return [
        Solid(section(box, up=(0, shoulder)), material, rounded=True),
        Solid(section(box, up=(shoulder, 1)), material, sides=box.dy * 0.45, rounded=True),
    ]


def make_heap(box: Box, rng: Generator) -> list[Shape]:
    return [Solid(box, paint(rng), sides=box.dy * rng.uniform(0.25, 0.48), rounded=True)]


def make_panel(box: Box, rng: Generator) -> list[Shape]:
    """A table of solar panels, or a lean-to."""
    return [Solid(turned(section(box, up=(0.3, 1))), paint(rng), front=0.95 * box.dy)]


def make_fence(box: Box, rng: Generator) -> list[Shape]:
    """Also a wire or a railing: most pulses go on past it."""
    return [Solid(box, paint(rng), depth=box.dz * rng.uniform(0.3, 2))]


def make_pole(box: Box, rng: Generator) -> list[Shape]:
    """Bare if the box is narrow; otherwise with an arm, a lamp or a crossbar."""
    material, thick = paint(rng), min(box.dy, rng.uniform(0.2, 0.45))
    if box.dx < 0.65 and box.dx < 1.3 * box.dy:
        # A beam is wider than a ray, so it strikes a thin pole all the way down.
        depth = box.dz * rng.uniform(0.2, 0.8) * (rng.random() < 0.5)
        return [Solid(box, material, rounded=rng.random() < 0.7, depth=depth)]
    along = middle(thick / box.dx) if rng.random() < 0.4 else (0, thick / box.dx)
    level = 1 if rng.random() < 0.6 else rng.uniform(0.85, 1)
    arm = section(box, up=(level - rng.uniform(0.15, 0.5) / box.dz, level))
    shaft = section(box, along, middle(thick / box.dy))
    return [
        Solid(shaft, material, rounded=True, depth=box.dz * 0.3),
        Solid(arm, material, depth=0.15),
    ]


def make_pylon(box: Box, rng: Generator) -> list[Shape]:
    """A lattice, whose arms run along the box."""
    material, foot = paint(rng), section(box, middle(min(box.dy / box.dx, 1)))
    taper = foot.dy * rng.uniform(0.35, 0.46)
    shapes: list[Shape] = [
        Solid(foot, material, taper, taper, taper, depth=box.dz * rng.uniform(0.4, 1.5))
    ]
    for number in range(rng.integers(1, 4)):
        level = 0.66 + 0.12 * number + rng.uniform(0, 0.05)
        arm = section(box, middle(1 - 0.15 * number), middle(0.25), (level, level + 0.04))
        shapes.append(Solid(arm, material, depth=arm.dz * 1.5))
    return shapes


def make_car(box: Box, rng: Generator) -> list[Shape]:
    """Saloon, hatchback or van. Glass and dark paint send few pulses back, and each its own few."""
    dark, belt = rng.random() < 0.3, rng.uniform(0.5, 0.68)

    def surface(lowest: float) -> Material:
        return Material(GREY, rng.uniform(0.05, 0.8), echo=rng.uniform(lowest, 0.8 if dark else 1))

    paints = [surface(0.03 if dark else 0.9) for _ in range(3)]
    tail, screen = rng.choice((0.02, 0.02, rng.uniform(0.1, 0.3))), rng.uniform(0.7, 0.88)
    slopes = rng.uniform((0.1, 0.02, 0.08), (0.22, 0.18, 0.2)) * (box.dx, box.dx, box.dy)
    cabin = section(box, (tail, screen), middle(0.92), (belt, 0.99))
    roof = (
        (tail + slopes[1] / box.dx, screen - slopes[0] / box.dx),
        middle(0.92 - 2 * slopes[2] / box.dy),
    )
    nose, flank = rng.uniform(0.03, 0.2) * box.dx, rng.uniform(0.03, 0.12) * box.dy
    return [
        Solid(section(box, (0.5, 0.93), up=(0.15, belt)), paints[0], nose / 2, 0, flank),
        Solid(section(box, (0.05, 0.5), up=(0.15, belt)), paints[1], 0, 0.1, flank),
        Solid(
            section(box, across=middle(0.75), up=(0.15, 0.95 * belt)), paints[0], nose, 0.1, flank
        ),
        Solid(cabin, surface(0.05), *slopes),
        Solid(section(box, *roof, (0.95, 1)), paints[2]),
    ]


def make_boat(box: Box, rng: Generator) -> list[Shape]:
    """One hull, with a cabin or a hold."""
    material, deck = paint(rng), rng.uniform(0.3, 0.7)
    bow = min(rng.uniform(0.15, 0.5) * box.dx, 2 * box.dy)
    cabin = section(box, span(rng, 0.15, 0.5), middle(rng.uniform(0.5, 0.85)), (deck, 1))
    cabin = cabin._replace(x=0.7 * cabin.x + 0.3 * box.x, y=0.7 * cabin.y + 0.3 * box.y)
    if rng.random() < 0.2:
        return [Solid(box, material, sides=box.dy * rng.uniform(0, 0.4), bow=bow)]
    return [
        Solid(section(box, up=(0, deck)), material, bow=bow),
        Solid(cabin, material, cabin.dx * rng.uniform(0, 0.4), 0, cabin.dy * 0.1),
    ]


def make_aircraft(box: Box, rng: Generator) -> list[Shape]:
    material, girth, root = paint(rng), rng.uniform(0.09, 0.15), rng.uniform(0.5, 0.68)
    body, level = section(box, WHOLE, middle(girth), (0.15, 0.62)), rng.choice((0.3, 0.6))
    shapes: list[Shape] = [
        Solid(body, material, 0.1 * box.dx, 0, 0.35 * body.dy, 0.08 * box.dx),
        Solid(section(box, (0, 0.16), middle(0.025), (0.5, 1)), material, front=0.1 * box.dx),
        Solid(section(box, (0, 0.1), middle(0.35), (0.55, 0.6)), material),
    ]
    sweep, chord = rng.choice((0, rng.uniform(0.3, 0.55))), rng.uniform(0.11, 0.19) * box.dx
    for side in (-1, 1):
        length = box.dy / 2 / math.cos(sweep)
        x, y = box.from_local(
            ((root - 0.5) * box.dx - math.tan(sweep) * box.dy / 4, side * box.dy / 4)
        )
        yaw = box.yaw + side * (math.pi / 2 + sweep)
        shapes.append(
            Solid(Box(x, y, box.bottom + level * box.dz, length, chord, 0.3, yaw), material)
        )
    return shapes


def make_dome(box: Box, rng: Generator) -> list[Shape]:
    """A boulder, a tent or a glasshouse."""
    return [Foliage(box._replace(z=box.bottom, dz=2 * box.dz), paint(rng), 0.01)]
