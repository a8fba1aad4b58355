"""The solids and the foliage that a simulated survey is built from."""

import math
from dataclasses import dataclass

import numpy as np

from engine.geometry.box import Box, rotate

Colour = tuple[float, float, float]
Span = tuple[float, float]
WHOLE = (0.0, 1.0)

# ASPRS classes
UNCLASSIFIED, VEGETATION, BUILDING, WATER = 1, 5, 6, 9
ROUND_SIDES = np.linspace(0, 2 * np.pi, 12, endpoint=False)


@dataclass(frozen=True)
class Material:
    colour: Colour
    reflectance: float
    classification: int = UNCLASSIFIED
    echo: float = 1.0  # the share of pulses that come back; dark paint and glass swallow most


@dataclass(frozen=True)
class Solid:
    """A box whose top may slope away, over the given distances, to its front, back and sides."""

    box: Box
    material: Material
    front: float = 0.0
    back: float = 0.0
    sides: float = 0.0
    bow: float = 0.0  # the length over which the footprint narrows to a point
    rounded: bool = False  # an upright cylinder, which `sides` narrows towards a cone
    depth: float = 0.0  # as that of foliage: for a lattice, a fence or a conifer

    def planes(self) -> np.ndarray:
        """Rows (a, b, c, d) about the box's centre and axes; inside, ax + by + cz ≤ d for all."""
        length, width, height = self.box.dx / 2, self.box.dy / 2, self.box.dz / 2
        rows = [(0.0, 0.0, 1.0, height), (0.0, 0.0, -1.0, height)]
        faces = [
            (1.0, 0.0, length, self.front),
            (-1.0, 0.0, length, self.back),
            (0.0, 1.0, width, self.sides),
            (0.0, -1.0, width, self.sides),
        ]
        if self.rounded:
            faces = [
                (np.cos(k) * width / length, np.sin(k), width, self.sides) for k in ROUND_SIDES
            ]
        for a, b, half, run in faces:
            rows.append((a, b, run / (2 * height), half - run / 2))
        if self.bow:
            rows += [(1, sign * self.bow / width, 0, length) for sign in (1, -1)]
        return np.array(rows)

    def entry(self, starts: np.ndarray, rays: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The greatest t at which each `start + t × ray` is inside, or -inf. Shapes are (3, n)."""
        planes = self.planes()
        rates = planes[:, :3] @ rays + 1e-12
        limits = (planes[:, 3:] - planes[:, :3] @ starts) / rates
        top = np.where(rates > 0, limits, np.inf).min(axis=0)
        bottom = np.where(rates < 0, limits, -np.inf).max(axis=0)
        if self.depth:
            top -= rng.exponential(self.depth, len(top))
        return np.where(top > bottom, top, -np.inf)


@dataclass(frozen=True)
class Foliage:
    """The ellipsoid in a box, which a pulse enters by a random depth, and may pass through."""

    box: Box
    material: Material
    depth: float

    def entry(self, starts: np.ndarray, rays: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        radii = np.array(self.box[3:6])[:, None] / 2
        starts, rays = starts / radii, rays / radii
        a, b = (rays**2).sum(axis=0), (starts * rays).sum(axis=0)
        ragged = rng.normal(1, 0.15, len(a))
        half_chord = np.sqrt((b**2 - a * ((starts**2).sum(axis=0) - ragged)).clip(min=0)) / a
        inside = rng.exponential(self.depth, len(a))
        return np.where(inside < 2 * half_chord, half_chord - b / a - inside, -np.inf)


Shape = Solid | Foliage


def entries(
    shape: Shape, starts: np.ndarray, rays: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The shape's `entry`, for rows of x, y and z on the map."""
    box = shape.box
    starts = np.vstack([box.to_local(starts[:, :2]).T, starts[:, 2] - box.z])
    return shape.entry(starts, np.vstack([rotate(rays[:, :2], -box.yaw).T, rays[:, 2]]), rng)


def section(box: Box, along: Span = WHOLE, across: Span = WHOLE, up: Span = WHOLE) -> Box:
    """A part of the box, in fractions from its back, its right and its bottom."""
    ahead, left = (sum(along) - 1) / 2 * box.dx, (sum(across) - 1) / 2 * box.dy
    cos, sin = math.cos(box.yaw), math.sin(box.yaw)
    return Box(
        box.x + ahead * cos - left * sin,
        box.y + ahead * sin + left * cos,
        box.bottom + sum(up) / 2 * box.dz,
        (along[1] - along[0]) * box.dx,
        (across[1] - across[0]) * box.dy,
        (up[1] - up[0]) * box.dz,
        box.yaw,
    )


def middle(share: float) -> Span:
    return 0.5 - share / 2, 0.5 + share / 2


def turned(box: Box) -> Box:
    """The same solid, with its length and width swapped."""
    return box._replace(dx=box.dy, dy=box.dx, yaw=box.yaw + math.pi / 2)
