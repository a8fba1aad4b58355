"""Lays out a stretch of countryside: roads, yards, hamlets, woods and hedgerows."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from engine.geometry.box import Box
from engine.synthetic import catalogue
from engine.synthetic.catalogue import KINDS
from engine.synthetic.land import FREE, PAVED, Land
from engine.synthetic.shapes import Shape

Maker = Callable[[Box, np.random.Generator], list[Shape]]


class Mix(NamedTuple):
    """How many of each there are in a hectare."""

    yards: float
    hamlets: float
    parked_rows: float
    woods: float
    hedgerows: float
    clutter: float
    trees: float = 0.0
    variety: float = 1.0  # not a count: how widely the sizes within a class spread


COUNTRY = Mix(yards=0.5, hamlets=0.6, parked_rows=0, woods=0.22, hedgerows=1.3, clutter=16)
TOWN = Mix(yards=1, hamlets=3, parked_rows=4, woods=0.3, hedgerows=7, clutter=170, variety=1.7)
FOREST = Mix(yards=0, hamlets=0.1, parked_rows=0, woods=0, hedgerows=0, clutter=60, trees=330)


class Landscape(Land):
    def __init__(self, width: float, depth: float, rng: np.random.Generator, mix: Mix) -> None:
        super().__init__(width, depth, rng)
        self._size_spread = np.multiply(mix.variety, (0.06, 0.03, 0.05))
        self.objects: list[tuple[str, Box]] = []
        self.trees: list[Box] = []
        hectares = width * depth / 10_000
        roads = [self._road() for _ in range(max(round(hectares**0.5 / 1.6), 1))]
        for count, build in ((mix.yards, self._yard), (mix.hamlets, self._hamlet)):
            for _ in range(math.ceil(count * hectares)):
                build(self._beside(roads[rng.integers(len(roads))]))
        for per_hectare, scatter in (
            (mix.parked_rows, self._parked_row),
            (mix.woods, self._wood),
            (mix.hedgerows, self._hedgerow),
            (mix.clutter, self._clutter),
            (mix.trees, self._tree),
        ):
            for _ in range(math.ceil(per_hectare * hectares)):
                scatter(self._anywhere())

    def _road(self) -> Box:
        road = self._anywhere(inset=0.25)._replace(
            dx=2 * math.hypot(self.width, self.depth), dy=6.5
        )
        self._pave(road)
        for along in self.rng.uniform(-0.5, 0.5, round(road.dx / 170)) * road.dx:
            lane = self.rng.choice((-1, 1))
            self._vehicle(
                self._at(road, along, -1.6 * lane, math.pi * (lane < 0)), self._kind(True)
            )
        return road

    def _yard(self, site: Box) -> None:
        """A car park or a depot, with rows of bays that are partly filled."""
        rng, depot = self.rng, self.rng.random() < 0.6
        site = site._replace(dx=rng.uniform(22, 38), dy=28 if depot else 20)
        self._pave(site)
        for side in (-1, 1):
            along = 2 - site.dx / 2
            while along < site.dx / 2 - 2:
                name = str(rng.choice(list(KINDS)[1:])) if depot else self._kind(light=True)
                length, width, _ = KINDS[name].size
                turn = rng.choice((-1, 1)) * math.pi / 2 + rng.normal(0, 0.12 if depot else 0.04)
                if rng.random() < 0.55:
                    self._vehicle(
                        self._at(site, along, side * (site.dy - length - 1) / 2, turn), name
                    )
                along += width + rng.uniform(0.8, 2.0 if depot else 1.0)
        hall = rng.uniform((16, 10, 5), (34, 18, 9))
        self._put(catalogue.make_building, self._at(site, (site.dx + hall[0]) / 2 + 3, 0), hall)
        for along in rng.uniform(-0.5, 0.5, 4) * site.dx:
            self._tree(self._at(site, along, rng.choice((-1, 1)) * (site.dy / 2 + 1.5)))

    def _hamlet(self, site: Box) -> None:
        rng = self.rng
        for along in (np.arange(rng.integers(2, 6)) - 2) * 24.0:
            plot = self._at(site, along, rng.uniform(-3, 3), rng.normal(0, 0.08))
            if not self._put(catalogue.make_building, plot, rng.uniform((9, 7, 5), (14, 10, 9))):
                continue
            if rng.random() < 0.5:
                name = "boat" if rng.random() < 0.15 else self._kind(light=True)
                self._vehicle(self._at(plot, 9, rng.uniform(-4, 4), math.pi / 2), name)
            hedge = rng.uniform((8, 0.8, 1.2), (20, 1.5, 2.2))
            self._put(catalogue.make_hedge, self._at(plot, -11, 0, math.pi / 2), hedge)
            for offset in rng.uniform(-13, 13, (6, 2)):
                self._clutter(self._at(plot, offset[0], offset[1]))

    def _parked_row(self, site: Box) -> None:
        """Nose to tail along a kerb, or side by side, often against a wall."""
        rng, along = self.rng, 0.0
        turn = rng.choice((0, 0, math.pi / 2, math.pi / 3))
        for _ in range(rng.integers(1, 9)):
            self._vehicle(
                self._at(site, along, 0, turn + rng.normal(0, 0.04)), self._kind(light=True)
            )
            along += rng.uniform(2.3, 3.2) / math.sin(turn) if turn else rng.uniform(5, 7.5)
        wall = rng.uniform((along, 0.2, 0.8), (along + 6, 0.5, 2.2))
        self._put(catalogue.make_wall, self._at(site, along / 2, 3.6 if turn else 1.8), wall)

    def _wood(self, site: Box) -> None:
        spread = self.rng.uniform(12, 30, 2)
        for ahead, left in self.rng.normal(0, spread, (round(spread.prod() / 5), 2)):
            self._tree(self._at(site, ahead, left))

    def _hedgerow(self, site: Box) -> None:
        along, rng = 0.0, self.rng
        for _ in range(rng.integers(4, 14)):
            size = rng.uniform((3.5, 1.3, 1.2), (11, 2.3, 2.7))
            place = self._at(site, along + size[0] / 2, rng.normal(0, 0.2))
            if rng.random() < 0.15:
                self._tree(place)
            else:
                self._put(catalogue.make_hedge, place, size)
            along += size[0] + rng.choice((0.6, 0.6, 3.0))

    def _clutter(self, site: Box) -> None:
        makers: list[tuple[Maker, tuple[float, ...], tuple[float, ...]]] = [
            (catalogue.make_bush, (1.5, 1.3, 0.8), (5.5, 3, 2.6)),
            (catalogue.make_bush, (1, 1, 0.5), (3, 2.5, 1.8)),
            (catalogue.make_hedge, (3.5, 1.4, 1.2), (6, 2.2, 2.4)),
            (catalogue.make_pile, (2.5, 1.4, 0.9), (7, 2.8, 2.2)),
            (catalogue.make_building, (3, 2.2, 2), (6.5, 3.6, 3)),
            (catalogue.make_wall, (3, 0.2, 0.7), (18, 0.5, 2.2)),
            (catalogue.make_wall, (0.5, 0.5, 0.7), (2.6, 1.6, 1.7)),
            (catalogue.make_scrub, (3, 3, 0.4), (10, 7, 2.6)),
        ]
        choice = self.rng.choice(9, p=(0.2, 0.18, 0.06, 0.05, 0.05, 0.08, 0.08, 0.1, 0.2))
        if choice == len(makers):
            return self._tree(site)
        make, smallest, largest = makers[choice]
        self._put(make, site, self.rng.uniform(smallest, largest))

    def _tree(self, site: Box) -> None:
        """Only the trunk needs free ground, so crowns overhang roads and what is parked there."""
        rng = self.rng
        width = 2 + 10 * rng.beta(1.6, 2.6)
        size = np.array(
            [*width * rng.uniform(0.85, 1.15, 2), rng.uniform(2, 9) + width * rng.uniform(0.7, 1.4)]
        )
        box = self._standing(site._replace(yaw=0.0), size)
        if self._claim(box._replace(dx=0.45 * width, dy=0.45 * width), FREE):
            self.trees.append(box)
            self.shapes += catalogue.make_tree(box, rng)

    def _vehicle(self, site: Box, name: str) -> None:
        size = np.multiply(KINDS[name].size, self.rng.normal(1, self._size_spread).clip(0.6, 1.5))
        box = self._standing(site, size)
        if self._claim(box, PAVED):
            self.objects.append((name, box))
            self.shapes += catalogue.make_object(name, box, self.rng)

    def _put(self, make: Maker, site: Box, size: np.ndarray) -> bool:
        box = self._standing(site, size)
        if placed := self._claim(box, FREE):
            self.shapes += make(box, self.rng)
        return placed

    def _kind(self, on_road: bool = False, light: bool = False) -> str:
        names = list(KINDS)[:3] if light else list(KINDS)
        names = [name for name in names if not on_road or name not in ("container", "boat")]
        shares = np.array([KINDS[name].share for name in names])
        return str(self.rng.choice(names, p=shares / shares.sum()))

    def _beside(self, road: Box) -> Box:
        along = road.to_local(self._anywhere(inset=0.12)[:2])[0]
        site = self._at(road, along, self.rng.choice((-18, 18)))
        x, y = np.clip(site[:2], 20, (self.width - 20, self.depth - 20))
        return site._replace(x=x, y=y)
