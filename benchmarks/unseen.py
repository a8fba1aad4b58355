"""Simulated objects of shapes that no shipped network was trained on."""

import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from engine.geometry.box import Box
from engine.synthetic import structures
from engine.synthetic.plots import Plots
from engine.synthetic.shapes import WATER, Foliage, Material, Shape, Solid, middle, section

SIDE = 96.0
METAL = Material((0.6, 0.6, 0.6), 0.5, echo=0.95)


def pole(box: Box, rng: Generator) -> list[Shape]:
    """With a globe on top, or stepped like a telescope, or two posts under a sign."""
    shaft = section(box, middle(0.2 / box.dx), middle(0.2 / box.dy))
    globe, sign = (
        section(box, up=(1 - box.dx / box.dz, 1)),
        section(box, across=middle(0.6), up=(0.75, 1)),
    )
    forms: list[list[Shape]] = [
        [Solid(shaft, METAL, rounded=True), Foliage(globe, METAL, 0.01)],
        [
            Solid(section(box, middle(k), middle(k), (0, top)), METAL, rounded=True)
            for k, top in ((1, 0.3), (0.75, 0.65), (0.5, 1))
        ],
        [
            Solid(sign, METAL),
            *(Solid(section(box, k), METAL, rounded=True) for k in ((0, 0.4), (0.6, 1))),
        ],
    ]
    return forms[rng.integers(len(forms))]


def rooftop_unit(box: Box, rng: Generator) -> list[Shape]:
    """A cooler with fans, a saw-toothed skylight, or a duct bent into a U."""
    thirds = [(k / 3, (k + 1) / 3) for k in range(3)]
    fans = [Solid(section(box, k, middle(0.7), (0.7, 1)), METAL, rounded=True) for k in thirds]
    forms: list[list[Shape]] = [
        [Solid(section(box, up=(0, 0.7)), METAL), *fans],
        [Solid(section(box, k), METAL, front=box.dx / 3) for k in thirds],
        [Solid(section(box, *k), METAL) for k in (((0, 0.3),), ((0.7, 1),), ((0, 1), (0, 0.6)))],
    ]
    return forms[rng.integers(len(forms))]


def boat(box: Box, rng: Generator) -> list[Shape]:
    """A catamaran, a double-ended launch with an awning, or an open barge."""
    hulls = [
        Solid(section(box, across=k, up=(0, 0.5)), METAL, bow=0.3 * box.dx)
        for k in ((0, 0.3), (0.7, 1))
    ]
    fore, aft = (section(box, k, up=(0, 0.45)) for k in ((0.5, 1), (0, 0.5)))
    rails = [section(box, across=k) for k in ((0, 0.12), (0.88, 1))] + [
        section(box, k) for k in ((0, 0.15), (0.9, 1))
    ]
    forms: list[list[Shape]] = [
        [*hulls, Solid(section(box, (0.15, 0.6), middle(0.8), (0.4, 1)), METAL, 0.15 * box.dx)],
        [
            *(
                Solid(k, METAL, bow=0.3 * box.dx)
                for k in (fore, aft._replace(yaw=aft.yaw + math.pi))
            ),
            Solid(section(box, middle(0.5), middle(0.8), (0.9, 1)), METAL, sides=0.3 * box.dy),
        ],
        [Solid(section(box, up=(0, 0.3)), METAL), *(Solid(k, METAL) for k in rails)],
    ]
    return forms[rng.integers(len(forms))]


def car(box: Box, rng: Generator) -> list[Shape]:
    """With a bubble for a cabin, with a box on its roof, or as one wedge."""
    body = Solid(section(box, up=(0.15, 0.55)), METAL, 0.2, 0.2, 0.1)
    cabin = Solid(section(box, (0.05, 0.75), up=(0.55, 0.82)), METAL, 0.6, 0.3, 0.2)
    forms: list[list[Shape]] = [
        [body, Foliage(section(box, (0.05, 0.85), up=(0.1, 1)), METAL, 0.01)],
        [body, cabin, Solid(section(box, (0.15, 0.6), middle(0.5), (0.82, 1)), METAL)],
        [body, Solid(section(box, up=(0.55, 1)), METAL, front=0.6 * box.dx, sides=0.2)],
    ]
    return forms[rng.integers(len(forms))]


class Site(Plots):
    """A few dozen objects of one kind, named "unseen", among clutter."""

    def __init__(self, kind: str, rng: Generator) -> None:
        super().__init__(SIDE, rng, hills=0 if kind == "boats" else 0.5)
        self.middle = Box(SIDE / 2, SIDE / 2, 0, SIDE, SIDE, 1, 0)
        KINDS[kind](self)

    def poles(self) -> None:
        for _ in range(40):
            width, height = self.rng.uniform((0.3, 4), (0.7, 10))
            self.put("unseen", self._anywhere(0.05)._replace(yaw=0.0), (width, width, height), pole)
        self.scatter(("car", "bush", "tree", "fence", "house"), 60)

    def rooftop_units(self) -> None:
        hall = self.put("hall", self.middle._replace(yaw=0.3), (70, 55, 9), structures.make_hall)
        assert hall
        for _ in range(50):
            size = self.rng.uniform((2, 1.2, 0.8), (5, 2.2, 2))
            self.put_on(hall, "unseen", self.within(hall.box), size, rooftop_unit)

    def boats(self) -> None:
        sea = self._standing(self.middle, np.array([SIDE, SIDE, 0.04]))
        self.shapes.append(Solid(sea, Material((0.1, 0.2, 0.3), 0.05, WATER, 0.1)))
        for _ in range(40):
            size = self.rng.uniform(0.7, 1.5) * self.rng.uniform((7, 2.6, 1.4), (10, 4, 2.2))
            self.put("unseen", self._anywhere(0.1), size, boat)

    def cars_under_crowns(self) -> None:
        for column, row in np.ndindex(5, 5):
            site = self._at(
                self.middle, 17 * (column - 2), 17 * (row - 2), self.rng.uniform(0, math.pi)
            )
            if placed := self.put("unseen", site, self.size_of("car"), car):
                self.overhang(placed.box)


KINDS: dict[str, Callable[[Site], None]] = {
    "poles": Site.poles,
    "rooftop units": Site.rooftop_units,
    "boats": Site.boats,
    "cars under crowns": Site.cars_under_crowns,
}
