"""Land on which every object is recorded with its box, on the ground, on roofs or afloat."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from engine.geometry.box import Box, footprints
from engine.synthetic import catalogue, structures
from engine.synthetic.catalogue import KINDS
from engine.synthetic.land import PAVED, Land
from engine.synthetic.landscape import Maker
from engine.synthetic.shapes import entries
from engine.synthetic.trees import Season

# A maker, and the smallest and the largest size.
Form = tuple[Maker, tuple[float, float, float], tuple[float, float, float]]
FORMS: dict[str, Form] = {
    "bush": (catalogue.make_bush, (0.8, 0.8, 0.6), (5, 4, 3.2)),
    "hedge": (catalogue.make_hedge, (3, 0.7, 1), (18, 2, 2.8)),
    "scrub": (catalogue.make_scrub, (3, 3, 0.4), (12, 9, 3)),
    "wall": (catalogue.make_wall, (3, 0.2, 0.7), (20, 0.5, 2.4)),
    "fence": (structures.make_fence, (5, 0.15, 1), (28, 0.3, 2.1)),
    "pile": (catalogue.make_pile, (2, 1.2, 0.8), (9, 3.5, 2.5)),
    "shed": (catalogue.make_building, (2.5, 2, 2.1), (8, 6, 4)),
    "cabinet": (structures.make_block, (0.5, 0.4, 0.7), (2.8, 1.8, 2)),
    "machine": (structures.make_assembly, (1, 0.8, 0.8), (14, 6, 5)),
    "boulder": (structures.make_dome, (1, 1, 0.6), (9, 6, 3.5)),
    "heap": (structures.make_heap, (3, 3, 1), (26, 18, 7)),
    "tank": (structures.make_tank, (2, 2, 2.5), (40, 40, 20)),
    "panel": (structures.make_panel, (4, 2, 1.2), (24, 4.5, 3)),
    "pole": (structures.make_pole, (0.2, 0.2, 3), (0.6, 0.6, 14)),
    "lamp": (structures.make_pole, (0.7, 0.25, 4), (3.2, 0.7, 13)),
    "pylon": (structures.make_pylon, (5, 3, 16), (24, 10, 55)),
    "house": (structures.make_house, (8, 6.5, 4), (26, 17, 11)),
    "hall": (structures.make_hall, (18, 11, 4.5), (150, 90, 16)),
    "flats": (structures.make_hall, (15, 11, 10), (60, 28, 45)),
    "boat": (structures.make_boat, (3.5, 1.5, 0.8), (16, 4.8, 3.8)),
    "ship": (structures.make_boat, (18, 4.5, 3), (130, 19, 16)),
    "aircraft": (structures.make_aircraft, (7, 9, 2.4), (65, 62, 17)),
    "wagon": (structures.make_block, (12, 2.7, 3), (26, 3.1, 4.3)),
    "container": (structures.make_block, (6, 2.4, 2.5), (12.2, 2.5, 2.9)),
    "unit": (structures.make_block, (0.8, 0.7, 0.6), (6, 3, 2.5)),
    "plant": (structures.make_assembly, (1.2, 1, 0.8), (9, 5, 3.2)),
    "chimney": (structures.make_block, (0.5, 0.4, 1), (1.5, 0.9, 2.4)),
    "dormer": (structures.make_block, (1.5, 1.4, 0.9), (4.5, 2.6, 1.4)),
}
ROUND = ("tank", "pole")


class Placed(NamedTuple):
    name: str
    box: Box
    shapes: range  # indices into the land's
    raised: bool  # it stands on another object


class Plots(Land):
    def __init__(self, side: float, rng: np.random.Generator, hills: float) -> None:
        super().__init__(side, side, rng, hills)
        self.placed: list[Placed] = []
        self.season = Season(
            math.exp(rng.uniform(-0.9, 1.5)),
            rng.choice((0, 0, 0.15, 0.3, 0.8)),
            rng.uniform(0.3, 1),
        )

    def size_of(self, name: str) -> np.ndarray:
        """Large things tend to be large in every way."""
        rng = self.rng
        if name in KINDS:
            return np.multiply(KINDS[name].size, rng.normal(1, (0.09, 0.05, 0.08)))
        _, smallest, largest = FORMS[name]
        share = (rng.random() + rng.normal(0, (0.1, 0.12, 0.25))).clip(0, 1)
        size = smallest * np.divide(largest, smallest) ** share
        return size[[0, 0, 2]] if name in ROUND else size

    def put(
        self, name: str, site: Box, size: ArrayLike | None = None, make: Maker | None = None
    ) -> Placed | None:
        """On the ground, if it is free."""
        site = site._replace(yaw=0.0) if name in ROUND else site
        box = self._standing(site, self.size_of(name) if size is None else np.asarray(size))
        inner = box._replace(dx=max(box.dx - 1, box.dx / 2), dy=max(box.dy - 1, box.dy / 2))
        return self.add(name, box, make) if self._claim(inner, PAVED) else None

    def put_on(
        self,
        host: Placed,
        name: str,
        site: Box,
        size: np.ndarray | None = None,
        make: Maker | None = None,
    ) -> None:
        """On the host's roof, if it fits there."""
        size = self.size_of(name) if size is None else size
        box = Box(site.x, site.y, 0, size[0], size[1], size[2], site.yaw)
        spots = np.pad(np.vstack([box[:2], footprints(np.array([box]))[0]]), ((0, 0), (0, 1)))
        up = np.tile((0.0, 0.0, 1.0), (len(spots), 1))
        levels = np.max([entries(self.shapes[k], spots, up, self.rng) for k in host.shapes], axis=0)
        others = [k.box for k in self.placed[self.placed.index(host) + 1 :] if k.raised]
        if levels.min() < levels.max() - 1.5 * box.dz or not np.isfinite(levels).all():
            return
        if not any(
            k.covers(spots[:, :2]).any() or box.covers(k[:2])
            for k in others
            if math.dist(k[:2], box[:2]) < 8
        ):
            self.add(name, box._replace(z=levels[0] + box.dz / 2), make, raised=True)

    def add(self, name: str, box: Box, make: Maker | None = None, raised: bool = False) -> Placed:
        first = len(self.shapes)
        if make is None and name in ("car", "van") and self.rng.random() < 0.7:
            make = structures.make_car
        if make is None and name in KINDS and name not in FORMS:
            self.shapes += catalogue.make_object(name, box, self.rng)
        else:
            self.shapes += (make or FORMS[name][0])(box, self.rng)
        self.placed.append(Placed(name, box, range(first, len(self.shapes)), raised))
        return self.placed[-1]

    def tree(self, site: Box, width: float | None = None, height: float | None = None) -> None:
        """Only the trunk needs free ground, so a crown overhangs its neighbours."""
        rng = self.rng
        width = width or math.exp(rng.uniform(math.log(2.5), math.log(16)))
        height = height or rng.uniform(1.5, 7) + width * rng.uniform(0.55, 1.5)
        size = np.array([*width * rng.uniform(0.85, 1.15, 2), height])
        box = self._standing(site._replace(yaw=0.0), size)
        if self._claim(box._replace(dx=0.3 * width, dy=0.3 * width), PAVED):
            self.add("tree", box, self.season.make_tree)

    def overhang(self, low: Box) -> None:
        """A tree whose crown reaches over the box."""
        rng, width = self.rng, self.rng.uniform(6, 18)
        site = self._at(
            low._replace(yaw=rng.uniform(0, math.tau)), rng.uniform(0.1, 0.45) * width, 0
        )
        size = np.array([width, width, 4 + width * rng.uniform(0.7, 1.3)])
        if min(site[:2]) > 0 and max(site[:2]) < self.width:
            self.add("tree", self._standing(site._replace(yaw=0.0), size), self.season.make_tree)

    def scatter(self, names: Sequence[str], per_hectare: float) -> None:
        for _ in range(round(per_hectare * self.width * self.depth / 10_000)):
            self.one_of(names, self._anywhere())

    def one_of(self, names: Sequence[str], site: Box) -> None:
        name = names[int(self.rng.integers(len(names)))]
        self.tree(site) if name == "tree" else self.put(name, site)

    def within(self, box: Box, share: float = 0.9) -> Box:
        ahead, left = self.rng.uniform(-share / 2, share / 2, 2) * box[3:5]
        return self._at(box, ahead, left, self.rng.integers(4) * math.pi / 2)
