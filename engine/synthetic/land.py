"""A piece of simulated terrain, and a plan of which ground is paved or taken."""

import math

import numpy as np

from engine.geometry.box import Box, footprints
from engine.synthetic.shapes import Shape

FREE, PAVED, TAKEN = range(3)
PLAN_CELL = 0.5


class Land:
    """Positions run from 0 to `width` and `depth`, in metres."""

    def __init__(
        self, width: float, depth: float, rng: np.random.Generator, hills: float = 1.0
    ) -> None:
        self.width, self.depth, self.rng = width, depth, rng
        self.shapes: list[Shape] = []
        plan_shape = math.ceil(width / PLAN_CELL) + 1, math.ceil(depth / PLAN_CELL) + 1
        self._use = np.zeros(plan_shape, np.uint8)
        self._paved = np.zeros(plan_shape, bool)
        self._slope = hills * rng.uniform(-0.05, 0.05, 2)
        # Long waves are hills and short ones are bumps: a direction, a phase and a height each.
        lengths, directions = np.array([420, 260, 130, 45, 17]), rng.uniform(0, math.tau, 5)
        self._waves = np.column_stack(
            [
                math.tau / lengths * np.cos(directions),
                math.tau / lengths * np.sin(directions),
                rng.uniform(0, math.tau, 5),
                hills * lengths * rng.uniform(0.004, 0.01, 5),
            ]
        )

    def ground(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        height = 140 + self._slope[0] * x + self._slope[1] * y
        for east, north, phase, amplitude in self._waves:
            height += amplitude * np.sin((east * x + north * y + phase).astype(np.float32))
        return height

    def is_paved(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self._paved[self._plan_cells(x, y)]

    def _anywhere(self, inset: float = 0.0) -> Box:
        x, y = self.rng.uniform(inset, 1 - inset, 2) * (self.width, self.depth)
        return Box(x, y, 0, 1, 1, 1, self.rng.uniform(-math.pi, math.pi))

    def _at(self, site: Box, ahead: float, left: float, turn: float = 0.0) -> Box:
        x, y = site.from_local((ahead, left))
        return site._replace(x=x, y=y, yaw=math.remainder(site.yaw + turn, math.tau))

    def _standing(self, site: Box, size: np.ndarray) -> Box:
        ground = self.ground(np.array([site.x]), np.array([site.y]))[0]
        return Box(*map(float, (site.x, site.y, ground + size[2] / 2, *size, site.yaw)))

    def _pave(self, area: Box) -> None:
        cells = self._cells_under(area)
        self._paved[cells] = True
        self._use[cells] = np.maximum(self._use[cells], PAVED)

    def _claim(self, box: Box, allowed: int) -> bool:
        outline, cells = footprints(np.array([box]))[0], self._cells_under(box)
        inside = (outline > 0).all() and (outline < (self.width, self.depth)).all()
        if free := bool(inside and (self._use[cells] <= allowed).all()):
            self._use[cells] = TAKEN
        return free

    def _cells_under(self, box: Box) -> tuple[np.ndarray, np.ndarray]:
        ahead, left = (np.linspace(-side / 2, side / 2, int(side * 4) + 2) for side in box[3:5])
        xy = box.from_local(np.stack(np.meshgrid(ahead, left), axis=-1).reshape(-1, 2))
        xy = xy[((xy >= 0) & (xy <= (self.width, self.depth))).all(axis=1)]
        return self._plan_cells(xy[:, 0], xy[:, 1])

    def _plan_cells(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (x / PLAN_CELL).astype(int), (y / PLAN_CELL).astype(int)
