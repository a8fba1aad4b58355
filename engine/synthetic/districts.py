"""Lays out the kinds of place that the shipped networks learn from."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from engine.geometry.box import Box
from engine.synthetic import structures
from engine.synthetic.plots import Placed, Plots
from engine.synthetic.shapes import BUILDING, WATER, Material, Shape, Solid, section, turned

GARDEN = (
    "bush",
    "bush",
    "bush",
    "tree",
    "tree",
    "hedge",
    "fence",
    "fence",
    "shed",
    "cabinet",
    "wall",
    "scrub",
)
YARD = (
    "machine",
    "machine",
    "pile",
    "cabinet",
    "container",
    "truck",
    "bus",
    "heap",
    "tank",
    "boulder",
    "fence",
    "lamp",
    "pole",
    "boat",
    "shed",
)
LIGHT = ("car",) * 5 + ("van", "pickup")
SHADED_SHARE = 0.06
QUARTER = math.pi / 2


class District(Plots):
    """A square of one of the `THEMES`."""

    def __init__(
        self, theme: str, side: float, rng: np.random.Generator, level: bool = False
    ) -> None:
        super().__init__(
            side, rng, 0 if level or theme in ("harbour", "airfield") else rng.uniform(0, 1.3)
        )
        self.axis = Box(side / 2, side / 2, 0, side, side, 1, rng.uniform(-math.pi, math.pi))
        THEMES[theme](self)
        for item in [k for k in self.placed if k.name in LIGHT and not k.raised]:
            if rng.random() < SHADED_SHARE:
                self.overhang(item.box)

    def suburb(self) -> None:
        rng, usual, leafy = self.rng, self.size_of("house"), self.rng.uniform(1, 10)
        for street in self._streets(2 * usual[1] + rng.uniform(32, 55)):
            for side in (-1, 1):
                for along in self._steps(usual[0] * 1.15 + rng.uniform(1, 12)):
                    size = usual * rng.uniform(0.8, 1.2, 3)
                    plot = self._at(
                        street,
                        along,
                        side * (size[1] / 2 + rng.uniform(10, 14)),
                        rng.normal(0, 0.04),
                    )
                    if not (house := self.put("house", plot, size)):
                        continue
                    self._roof_fittings(house)
                    drive = rng.uniform(-0.5, 0.5) * size[0]
                    for k in range(rng.integers(3)):
                        gap = size[1] / 2 + rng.uniform(3, 5)
                        self.one_of(LIGHT, self._at(plot, drive + 2.7 * k, -side * gap, QUARTER))
                    for _ in range(rng.poisson(leafy)):
                        self.one_of(GARDEN, self.within(house.box, 2.3))
            self._kerbs(street, 0.15)
        for _ in range(rng.integers(4)):
            line, width = self._anywhere(), rng.uniform(3, 8)
            for along in self._steps(0.75 * width):
                self.tree(self._at(line, along, rng.normal(0, 1)), width * rng.uniform(0.6, 1.4))
                self.one_of(("scrub", "bush"), self._at(line, along + width / 2, rng.normal(0, 2)))
        self.scatter(("tree",), 3 * leafy)
        self.scatter(GARDEN, rng.choice((10, 40, 200)))

    def terraces(self) -> None:
        rng = self.rng
        usual = rng.uniform((4.5, 8, 6), (8.5, 13, 14))
        for street in self._streets(2 * usual[1] + rng.uniform(26, 40)):
            for side in (-1, 1):
                along = -0.7 * self.width
                while along < 0.7 * self.width:
                    start = self._at(street, along, side * (usual[1] / 2 + 7), math.pi * (side < 0))
                    along += self._terrace(start, usual * rng.uniform(0.9, 1.1, 3), side)
                    along += rng.uniform(1.5, 9)
            self._kerbs(street, rng.uniform(0.4, 0.95))
        self.scatter(GARDEN, rng.uniform(60, 350))

    def works(self) -> None:
        rng = self.rng
        for number in range(round(self.width**2 / 2200)):
            site = self.within(self.axis, 0.2 if number == 0 else 0.9)
            name = "flats" if rng.random() < 0.25 else "hall"
            size = np.max([self.size_of(name) for _ in range(4 if number == 0 else 1)], axis=0)
            if hall := self.put(name, site, size):
                if rng.random() < 0.25:
                    self._car_park(
                        hall.box._replace(dx=min(size[0], 45), dy=min(size[1], 32)), hall
                    )
                for _ in range(min(rng.poisson(size[0] * size[1] / 120), 30)):
                    self.put_on(
                        hall, str(rng.choice(("unit", "unit", "plant"))), self.within(hall.box)
                    )
        for _ in range(round(self.width**2 / 9000)):
            lot = self.within(self.axis)._replace(dx=rng.uniform(20, 45), dy=rng.uniform(12, 36))
            self._pave(lot)
            self._car_park(lot)
            self._row(str(rng.choice(("truck", "container", "bus", "tank", "wagon", "panel"))))
        self.scatter(YARD, 22)
        self.scatter(GARDEN, 22)

    def harbour(self) -> None:
        rng, sea = self.rng, self._at(self.axis, 0, 0.6 * self.width)
        sea = self._standing(sea, np.array([2 * self.width, 1.5 * self.width, 0.04]))
        self.shapes.append(
            Solid(sea, Material((0.1, 0.2, 0.3), 0.05, WATER, rng.choice((0.002, 0.05, 0.7))))
        )
        for name in ["ship"] * 3 + ["boat"] * round(self.width**2 / 2000):
            ahead, left = rng.uniform((-0.45, -0.1), 0.45) * self.width
            first = self._at(self.axis, ahead, left, rng.normal(0, 0.3))
            self._row(name, first, moored=True)
        for _ in range(round(self.width**2 / 2500)):
            quay = self._at(self.axis, *rng.uniform((-0.5, -0.55), (0.5, -0.2)) * self.width)
            self._row("container", quay)
            self.one_of(YARD, self._at(quay, 15, 0))
        self.scatter(("pole",), 8)

    def airfield(self) -> None:
        for _ in range(round(self.width**2 / 2500)):
            self._row("aircraft")
        self.scatter(("hall", "truck", "van", "car", "lamp", "pole", "tank", "machine"), 12)

    def forest(self) -> None:
        rng = self.rng
        usual, closure = math.exp(rng.uniform(1, 2.2)), rng.uniform(0.35, 1.7)
        tall, uneven = rng.uniform(6, 16) + usual * rng.uniform(0.6, 1.8), rng.uniform(0.08, 0.3)
        widths = usual * np.exp(rng.normal(0, 0.35, round(closure * (self.width / usual) ** 2)))
        stems = np.zeros((0, 3))
        for width in np.sort(widths)[::-1]:
            site = self._anywhere()
            # Crowns compete for light, so they touch more than they overlap.
            if (np.hypot(*(stems[:, :2] - site[:2]).T) > 0.3 * (stems[:, 2] + width)).all():
                stems = np.vstack([stems, (site.x, site.y, width)])
                self.tree(
                    site, width, tall * (width / usual) ** 0.4 * math.exp(rng.normal(0, uneven))
                )
        self.scatter(("scrub", "bush"), rng.uniform(0, 250))
        self.scatter(("car", "shed", "pole"), 8)

    def farmland(self) -> None:
        rng = self.rng
        for name in ("pylon", "pylon", "pole", "pole", "lamp"):
            line, size = self._anywhere(0.2), self.size_of(name)
            for along in self._steps(max(25, 2 * size[2])):
                self.put(name, self._at(line, along, 0, QUARTER), size * rng.uniform(0.92, 1.08))
            for left in (-0.45, 0, 0.45) if rng.random() < 0.7 else ():
                wire = self._standing(
                    self._at(line, 0, left * size[0]), np.array([2 * self.width, 0.15, 0.2])
                )
                self.shapes += structures.make_fence(wire._replace(z=wire.z + 0.8 * size[2]), rng)
        for name in ("panel", "cabinet", "tank", "machine", "machine"):
            self._row(name)
        orchard, width = self._anywhere(0.2), rng.uniform(2.5, 7)
        for ahead, left in np.ndindex(7, 4):
            site = self._at(orchard, ahead * width * 1.05, left * width * 1.5)
            self.tree(site, width * rng.uniform(0.85, 1.15), width * rng.uniform(1, 1.4))
        self.scatter(("house", "hall", "pylon", "tree", "tree", "tree", "car", "car"), 12)
        self.scatter(YARD + GARDEN, 45)

    def _terrace(self, start: Box, size: np.ndarray, side: int) -> float:
        """Houses that share walls. Returns the length of the row."""
        rng, material, along = self.rng, structures.paint(self.rng, BUILDING), 0.0
        pitch, gabled = rng.uniform(0.5, 1.2) * (rng.random() < 0.8), rng.random() < 0.25
        steps, parted = rng.choice((0, 0.25, 1.2)), rng.random() < 0.4
        annexe, chimney = rng.uniform(0.15, 0.35) * (rng.random() < 0.6), rng.uniform(-0.42, 0.42)

        def make(box: Box, rng: np.random.Generator) -> list[Shape]:
            main = section(box, across=(0, 1 - annexe))
            shapes = structures.roofed(
                turned(main) if gabled else main, pitch, False, material, rng
            )
            if parted and not gabled:
                wall = section(main, (0, 0.3 / box.dx), up=(0, 1 + 0.3 / box.dz))
                shapes += structures.roofed(wall, pitch, False, material, rng)
            if annexe:
                back = section(
                    box, (0, rng.choice((0.55, 0.55, 1))), up=(0, rng.uniform(2.8, 4) / box.dz)
                )
                shapes.append(Solid(section(back, across=(0.5, 1)), material))
            return shapes

        for _ in range(rng.integers(2, 10)):
            own = size + rng.normal(0, (0.4 * steps, 0.5 * steps, steps)).clip(-1.5, 1.5)
            site = self._at(start, side * (along + own[0] / 2), 0)
            if house := self.put("terraced house", site, own, make):
                if rng.random() < 0.85:
                    self.put_on(
                        house,
                        "chimney",
                        self._at(house.box, chimney * own[0], -annexe * own[1] / 2, QUARTER),
                    )
                if pitch and rng.random() < 0.35:
                    self.put_on(house, "dormer", self._at(house.box, 0, -0.3 * own[1]))
            along += own[0]
        return along

    def _roof_fittings(self, house: Placed) -> None:
        for name in ("chimney", "dormer"):
            if self.rng.random() < 0.4:
                self.put_on(house, name, self.within(house.box, 0.7))

    def _kerbs(self, street: Box, parked: float) -> None:
        rng, shaded = self.rng, self.rng.random() < 0.6
        for side in (-1, 1):
            for along in self._steps(rng.uniform(5.2, 6.3)):
                if rng.random() < parked:
                    self.one_of(LIGHT, self._at(street, along, side * 2.9, rng.normal(0, 0.03)))
            for along in self._steps(rng.uniform(9, 18)):
                names = ("tree",) * 4 * shaded + ("lamp", "pole", "cabinet")
                self.one_of(names, self._at(street, along, side * 5.3, QUARTER))

    def _car_park(self, lot: Box, deck: Placed | None = None) -> None:
        rng, full, bay = self.rng, self.rng.uniform(0.3, 1), self.rng.uniform(2.2, 2.9)
        park = partial(self.put_on, deck) if deck else self.put
        for row in range(int(lot.dy / 8)):
            left = 3.5 - lot.dy / 2 + 16 * (row // 2) + 5.3 * (row % 2)
            for along in np.arange(2 - lot.dx / 2, lot.dx / 2 - 2, bay):
                if rng.random() < full:
                    turn = rng.choice((-1, 1)) * QUARTER + rng.normal(0, 0.03)
                    park(
                        str(rng.choice(LIGHT)),
                        self._at(lot, along, left + rng.normal(0, 0.2), turn),
                    )
        for _ in range(0 if deck else 4):
            self.one_of(("lamp", "tree"), self.within(lot, 1.2))

    def _row(self, name: str, first: Box | None = None, moored: bool = False) -> None:
        """Things of one kind, side by side."""
        rng, usual, left = self.rng, self.size_of(name), 0.0
        first, gap = first or self._anywhere(), rng.uniform(0.08, 0.7) * usual[1]
        count = rng.integers(1, 3 if usual[1] > 12 else 8)
        for _ in range(count):
            size = usual * (rng.uniform(0.75, 1.2) if moored else rng.uniform(0.97, 1.03))
            if name == "container":
                size[2] *= rng.choice((1, 1, 1, 2, 3))
            self.put(name, self._at(first, rng.normal(0, 0.03) * size[0], left + size[1] / 2), size)
            left += size[1] + gap
        if moored and rng.random() < 0.6:
            jetty = self._standing(
                self._at(first, -0.6 * usual[0] - 1, left / 2), np.array([2, left + 12, 0.6])
            )
            self.shapes += structures.make_block(jetty, rng)

    def _streets(self, spacing: float) -> Iterator[Box]:
        """One of them runs through the middle."""
        for left in self._steps(spacing, 0):
            self._pave(street := self._at(self.axis, 0, left)._replace(dx=1.5 * self.width, dy=8))
            yield street

    def _steps(self, step: float, jitter: float = 1.0) -> np.ndarray:
        count = math.ceil(0.7 * self.width / step)
        return (np.arange(-count, count + 1) + jitter * self.rng.random()) * step


THEMES: dict[str, Callable[[District], None]] = {
    "suburb": District.suburb,
    "terraces": District.terraces,
    "works": District.works,
    "harbour": District.harbour,
    "airfield": District.airfield,
    "forest": District.forest,
    "farmland": District.farmland,
}
