"""Simulated clicks, each with a view and what the network should say of it."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numba import njit

from engine.fitting import code
from engine.fitting.view import LOW_LAYER, MOST_POINTS, Picture, Prior, View, picture
from engine.geometry.box import Box, as_array, covering, rotate
from engine.geometry.fitting import CANOPY_HEIGHT
from engine.synthetic.districts import LIGHT, District
from engine.synthetic.sampling import from_the_air, from_the_street

# For each kind of district: how many in a set, their side, and their highest density.
PLAN = {
    "suburb": (7, 130, 45),
    "terraces": (4, 90, 70),
    "works": (2, 110, 70),
    "harbour": (2, 150, 25),
    "airfield": (2, 200, 15),
    "forest": (6, 70, 40),
    "farmland": (2, 110, 70),
}
WIDE = [("works", 280), ("works", 280), ("harbour", 280)]  # sparse, for the largest objects
STREETS = ("terraces", "suburb")
# How often each is clicked, against 1 for the rest. Analysts seldom mean a bush or a fence.
ODDS: dict[str, float] = {
    "tree": 24, "car": 13, "house": 11, "shaded car": 8, "terraced house": 5, "pole": 5, "hall": 4,
    "boat": 4, "lamp": 3, "unit": 3, "machine": 3, "chimney": 3, "van": 2, "pickup": 2, "plant": 2,
    "container": 2, "aircraft": 3, "pylon": 2, "shed": 1.5, "flats": 1.5, "bush": 0.6, "pile": 0.5,
    "hedge": 0.4, "boulder": 0.4, "heap": 0.4, "wall": 0.2, "fence": 0.1, "scrub": 0,
}  # fmt: skip
ROUND = ("tree", "tank", "pole")
BUCKET = 4.0
SIDES = (2.0, 300.0)  # of views
FITS = (0.21, 0.78)  # an object's length as a share of a view that should find it
OTHERS = 3
AIMS = (0.16,) * 6 + (0.25, 0.25, 0.38, 0.5)  # how far from the middle, as a share of each side


class Ground(NamedTuple):
    """A scanned district. Heights are above the terrain."""

    points: np.ndarray  # by bucket, and shuffled within each
    starts: np.ndarray  # (columns, rows + 1): where each bucket starts
    density: float
    boxes: np.ndarray
    names: list[str]
    raised: np.ndarray
    round: np.ndarray


class Example(NamedTuple):
    picture: Picture
    boxes: np.ndarray  # (1 + OTHERS, 7) in the view's axes: the one meant, and others there
    codes: np.ndarray  # (SHAPES, CODE_SIZE), with 0 or 1 for the logits that are known
    weights: np.ndarray  # (SHAPES,): how much each answer's box counts
    targets: np.ndarray  # (SHAPES, 7): those boxes


def scanned_set(seed: int) -> list[Ground]:
    rng, grounds = np.random.default_rng(seed), []
    plans = [(theme, side, top) for theme, (count, side, top) in PLAN.items() for _ in range(count)]
    for theme, side, top in [*plans, *((*k, 5) for k in WIDE), *((k, 90, 0) for k in STREETS)]:
        land = District(theme, side, rng, level=not top)
        density = math.exp(rng.uniform(math.log(2), math.log(top or 2)))
        scan = from_the_air(land, density, rng) if top else from_the_street(land, rng)
        x, y, objects = scan.chunk.x, scan.chunk.y, [k for k, c in zip(*scan[1:], strict=True) if c]
        boxes, count = as_array(k.box for k in objects), math.ceil(side / BUCKET)
        boxes[:, 2] -= land.ground(boxes[:, 0], boxes[:, 1])
        buckets = (x // BUCKET * count + y // BUCKET).astype(int)
        order = np.argsort(buckets + rng.random(len(x)))
        points = np.column_stack([x, y, scan.chunk.z - land.ground(x, y)])[order].astype(np.float32)
        edges = np.arange(count)[:, None] * count + np.arange(count + 1)
        starts, names = np.searchsorted(buckets[order], edges), [k.name for k in objects]
        raised = np.array([k.raised for k in objects], bool)
        grounds.append(
            Ground(points, starts, len(x) / side**2, boxes, names, raised, np.isin(names, ROUND))
        )
    return grounds


class Clicks:
    def __init__(self, grounds: list[Ground], rng: np.random.Generator) -> None:
        self.grounds, self.rng = grounds, rng
        by_name = defaultdict[str, list[tuple[Ground, int]]](list)
        for ground in grounds:
            crowns = ground.boxes[np.array(ground.names) == "tree"]
            for index, (name, box) in enumerate(zip(ground.names, ground.boxes, strict=True)):
                shaded = (np.hypot(*(crowns[:, :2] - box[:2]).T) < 0.4 * crowns[:, 3]).any()
                if name in LIGHT and (shaded or ground.raised[index]):
                    name = "shaded car" if shaded else "car on a deck"
                by_name[name].append((ground, index))
        self.objects = list(by_name.values())
        self.odds = np.cumsum([ODDS.get(name, 1) for name in by_name])

    def example(self) -> Example:
        rng, (ground, index) = self.rng, self._any_object()
        box, is_round = Box(*ground.boxes[index]), ground.round[index]
        angle, mirror = rng.uniform(0, math.tau), int(rng.choice((-1, 1)))
        # A second look is centred on the first answer, and turned to it.
        second_look = rng.random() < 0.25
        if second_look or (is_round and rng.random() < 0.5):
            angle = box.yaw + rng.integers(4) * math.pi / 2 + rng.normal(0, 0.08) * (not is_round)
        boxes = _along(ground.boxes, ground.round, angle)
        box, edges = self._cut_by_edges(Box(*boxes[index]))
        boxes[index] = box
        aim = 0.08 if second_look else rng.choice(AIMS)
        spot = box.from_local(rng.uniform(-aim, aim, 2) * box[3:5] + rng.normal(0, 0.02, 2))
        length = max(box.dx, box.dy)
        side = length / math.exp(rng.uniform(*np.log(FITS)))
        if not second_look and rng.random() < 0.4:
            side = length / 0.4 * 2 ** (rng.choice((-1, -1, 1)) * (0.9 + rng.exponential(1.1)))
        meant = [index]
        if rng.random() < 0.06:
            spot, meant, edges = spot + rng.normal(0, 6 + length, 2), [], []
        side = (
            side
            if SIDES[0] < side < SIDES[1]
            else float(np.clip(side, *SIDES)) * rng.uniform(0.9, 1.3)
        )
        view = View(spot[0], spot[1], side, angle, mirror)

        under = covering(boxes, spot)
        under[meant] = True
        if not meant and under.any():
            return self.example()
        others = [
            k
            for k in np.flatnonzero(under).tolist()
            if k not in meant and ground.names[k] != "scrub"
        ]
        near = np.hypot(*(boxes[:, :2] - spot).T) < side
        taken = near & ~under & (rng.random(len(boxes)) < rng.choice((0, 0, 0.3, 0.9)))
        taken &= np.array(ground.names) == ground.names[index] if taken.any() else True

        # Larger or smaller, and taller or lower, than it was made.
        scale, stretch = np.exp(rng.normal(0, 0.08, 2))
        points = self._points(ground, view, box, edges, second_look)
        points[:, :2] = (points[:, :2] - spot) * scale
        points[:, 2] *= stretch
        boxes[:, :2] -= spot
        boxes[:, :6] *= scale, scale, stretch, scale, scale, stretch
        view = view._replace(x=0.0, y=0.0, side=side * scale)
        prior = self._prior(Box(*boxes[index]), ground.raised[index])
        seen = picture(points, view, boxes[taken], prior)
        chosen = [*meant, *others[:OTHERS]]
        return _example(
            seen, view, boxes[chosen], ground.raised[chosen], ground.round[chosen], bool(meant)
        )

    def _any_object(self) -> tuple[Ground, int]:
        group = self.objects[np.searchsorted(self.odds, self.rng.random() * self.odds[-1])]
        return group[self.rng.integers(len(group))]

    def _cut_by_edges(self, box: Box) -> tuple[Box, list[tuple[np.ndarray, float]]]:
        """A survey may end near the object, or in it. Each edge is a direction and a distance."""
        edges = []
        for axis in (0, 1):
            if self.rng.random() < 0.1:
                side, outward = (
                    box[3 + axis],
                    rotate(np.eye(2)[axis] * self.rng.choice((-1, 1)), box.yaw),
                )
                reach = side * (self.rng.exponential(0.6) - 0.05)
                edges.append((outward, float(outward @ box[:2] + reach)))
                lost = max(side / 2 - reach, 0) * (side > 1.5)
                x, y = box[:2] - outward * lost / 2
                box = box._replace(x=x, y=y, **{Box._fields[3 + axis]: side - lost})
                edges = edges if lost or reach > side / 2 else edges[:-1]
        return box, edges

    def _points(
        self,
        ground: Ground,
        view: View,
        box: Box,
        edges: list[tuple[np.ndarray, float]],
        second_look: bool,
    ) -> np.ndarray:
        """With the faults of real surveys."""
        rng = self.rng
        share = min(1.0, MOST_POINTS * rng.uniform(0.5, 1) / (ground.density * view.side**2))
        if box.dx * box.dy * ground.density > 60 and rng.random() < 0.3:
            share = min(share, rng.uniform(0.4, 1))
        points = _gather(ground.points, ground.starts, view.x, view.y, 0.71 * view.side, share)
        for outward, distance in edges:
            points = points[points[:, :2] @ outward < distance]
        noise = (0.2, 0.2, 0.2) if rng.random() < 0.03 else rng.uniform(0, (0.07, 0.07, 0.04))
        points += rng.standard_normal(points.shape, np.float32) * np.array(noise, np.float32)
        heights, fault = points[:, 2], rng.random()
        if rng.random() < 0.4:  # long grass, and terrain that is a little off
            wave = np.sin(points[:, :2] @ rng.normal(0, 0.5, 2).astype(np.float32))
            grass = (
                rng.standard_exponential(len(points), np.float32) * (heights < 0.15) * (wave > 0)
            )
            heights += rng.exponential(0.08) * grass + rng.exponential(0.05) * wave
        if fault < 0.03:  # strays
            stray = rng.random(len(points)) < rng.uniform(0, 0.03)
            heights[stray] += rng.normal(0, 8, np.count_nonzero(stray))
        elif fault < 0.06:  # the ground was removed
            return points[heights > 0.2]
        elif fault < 0.1 or (second_look and box.top < LOW_LAYER):  # the canopy is hidden
            return points[heights < max(box.top + 0.5, CANOPY_HEIGHT)]
        return points

    def _prior(self, box: Box, raised: bool) -> Prior | None:
        rng = self.rng
        if rng.random() < 0.55:
            return None
        spread = math.exp(rng.uniform(math.log(0.05), math.log(0.55)))
        if rng.random() < 0.06:  # the class's boxes so far were of something else
            ground, index = self._any_object()
            box, raised = Box(*ground.boxes[index]), ground.raised[index]
        together = rng.uniform(0.2, 0.9)  # how far a long object is also wide and tall
        errors = spread * (
            together * rng.standard_t(5) + (1 - together**2) ** 0.5 * rng.standard_normal(3)
        )
        length, width, height = np.array(box[3:6]) * np.exp(errors.clip(-2, 2))
        says_raised = rng.random() < (0.75 if raised else 0.01)
        return Prior((max(length, width), min(length, width), height), spread, says_raised)


def _along(boxes: np.ndarray, chosen: np.ndarray, angle: float) -> np.ndarray:
    """Round objects are boxed along the view's axes."""
    boxes, cos, sin = boxes.copy(), math.cos(angle), math.sin(angle)
    dx, dy = boxes[chosen, 3], boxes[chosen, 4]
    boxes[chosen, 3], boxes[chosen, 4] = np.hypot(dx * cos, dy * sin), np.hypot(dx * sin, dy * cos)
    boxes[chosen, 6] = angle
    return boxes


def _example(
    seen: Picture,
    view: View,
    boxes: np.ndarray,
    raised: np.ndarray,
    is_round: np.ndarray,
    has_meant: bool,
) -> Example:
    inward, all_boxes = view.inward(boxes), np.zeros((1 + OTHERS, 7))
    all_boxes[: len(boxes)] = inward
    known = code.encode(inward, seen.floor)
    known[:, code.RAISED], known[:, code.ROUND] = raised, is_round
    codes, weights = np.zeros((code.SHAPES, code.CODE_SIZE)), np.zeros(code.SHAPES)
    targets, shares = np.ones((code.SHAPES, 7)), inward[:, 3:5].max(axis=1)
    for k in reversed(range(len(boxes))):
        fits = (shares[k] > FITS[0] or view.side < 1.5 * SIDES[0]) and shares[k] < FITS[1]
        if fits and (k == 0 or np.abs(inward[k, :2]).max() < 0.2):
            slenderness, limits = boxes[k, 5] / (shares[k] * view.side), code.SHAPE_LIMITS
            own = (slenderness > limits[:-1] / 1.2) & (slenderness < limits[1:] * 1.2)
            codes[own], weights[own], targets[own] = known[k], 1 if k == 0 else 0.3, inward[k]
    codes[:, code.LARGER] = has_meant and shares[0] > 0.6
    return Example(seen, all_boxes, codes, weights, targets)


@njit(cache=True, nogil=True)
def _gather(
    points: np.ndarray, starts: np.ndarray, x: float, y: float, radius: float, share: float
) -> np.ndarray:
    rows, count = np.empty(len(points), np.int32), 0
    for i in range(
        max(int((x - radius) / BUCKET), 0), min(int((x + radius) / BUCKET) + 1, len(starts))
    ):
        for j in range(
            max(int((y - radius) / BUCKET), 0), min(int((y + radius) / BUCKET) + 1, len(starts))
        ):
            wanted = int((starts[i, j + 1] - starts[i, j]) * share + (i * 7 + j) * 0.618 % 1)
            for k in range(starts[i, j], min(starts[i, j] + wanted, starts[i, j + 1])):
                if (points[k, 0] - x) ** 2 + (points[k, 1] - y) ** 2 < radius**2:
                    rows[count] = k
                    count += 1
    return points[rows[:count]]
