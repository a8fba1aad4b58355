"""Fits a box to the object at a spot. Points are rows of x, y and height above the ground.

Each point votes for or against being part of the object. For every yaw, the four sides then go
where the vote changes most, held back by the class's usual size and by the spot being the middle.
"""

import math
from typing import NamedTuple

import numpy as np

from engine.geometry.box import MAX_SIDE, MIN_SIDE, Box, align, wrap
from engine.geometry.profile import CLEARANCE, Profile

GROUND_CLUTTER = 0.3
CANOPY_GAP = 0.4
CANOPY_HEIGHT = 4.5
DEFAULT_HEIGHT = 1.5
MAX_POINTS = 2500
STEPS = 56  # candidate places for a side, between the spot and the edge of the search
YAWS = np.radians(np.arange(0, 180, 6))
FINE_YAWS = np.radians(np.arange(-6, 6.1, 1.5))

STRIP_SPACINGS = 2.0
VOID_VOTE = -0.5
FILL_WEIGHT = 0.7
OFF_CENTRE_WEIGHT = 6.0
SIZE_WEIGHT = 4.0
GUESS_WEIGHT = 2.0
HEADING_WEIGHT = 0.3
SKIRT = 0.08  # of the width: few pulses strike the flanks, so the votes end short of them
GUESSED_SHAPE = (2.7, 1.15)  # length and width in heights, for the first box of a class


class NearbyPoints(NamedTuple):
    points: np.ndarray
    spacing: float


class Aim(NamedTuple):
    spot: np.ndarray  # near the object's middle
    radius: float | None = None  # within which it lies
    heading: float | None = None  # roughly
    yaw: float | None = None  # exactly


def object_height(heights: np.ndarray, usual: float | None) -> float:
    """How tall the object is, from the heights above ground of the points in its footprint."""
    low, high = (0.3 * usual, 2.2 * usual) if usual else (GROUND_CLUTTER, MAX_SIDE)
    raised = np.sort(heights[(heights > low) & (heights < high)])
    # Few pulses get through a tree, but an object under it stops more than reach the ground.
    if not usual and np.sum(raised < CANOPY_HEIGHT) >= max(np.sum(heights <= low) / 2, 3):
        raised = raised[raised < CANOPY_HEIGHT]
    if len(raised) < 3:
        return usual or DEFAULT_HEIGHT
    # The lowest layer that holds a fair share is the object; what hangs above it is canopy.
    gap = np.maximum(CANOPY_GAP, 0.2 * raised[:-1])
    layers = np.split(raised, np.flatnonzero(np.diff(raised) > gap) + 1)
    fair_share = 0.3 * max(len(layer) for layer in layers)
    return float(next(layer for layer in layers if len(layer) >= fair_share)[-1])


def support_level(heights: np.ndarray) -> float:
    """The roof or deck among these heights: the lowest raised level that many of them share."""
    raised = np.sort(heights[heights > CLEARANCE])
    if len(raised) < 0.25 * len(heights) or len(raised) == 0:
        return 0.0
    level = np.searchsorted(raised, raised + GROUND_CLUTTER) - np.arange(len(raised))
    start = int(np.argmax(level >= level.max() / 2))
    return float(np.median(raised[start : start + level[start]]))


def fit_box(nearby: NearbyPoints, aim: Aim, profile: Profile, taken: np.ndarray) -> Box | None:
    """A box standing on z = 0, or None if nothing stands there.

    Points in the `taken` boxes belong to other objects.
    """
    offsets = nearby.points - np.array([*aim.spot[:2], 0])
    distances = np.hypot(offsets[:, 0], offsets[:, 1])
    usual = np.array(profile.size[:2]) if profile.size else None
    under = offsets[
        distances < max(2.5 * nearby.spacing, 1 if usual is None else 0.45 * usual[1]), 2
    ]
    if usual is None and np.count_nonzero(under > GROUND_CLUTTER) < 2:
        return None
    height = object_height(under, profile.size and profile.size.height)
    sizes = np.multiply(GUESSED_SHAPE, min(height, 3.0)) if usual is None else usual
    reach = aim.radius or max(1.1 * sizes[0], 0.5 * height)

    near = offsets[(distances < 1.2 * reach) & (offsets[:, 2] < 1.7 * height + 0.3)]
    near = near[:: len(near) // MAX_POINTS + 1]
    xy, part_of = near[:, :2], (near[:, 2] > 0.22 * height) & (near[:, 2] < 1.2 * height + 0.1)
    for other in map(Box._make, taken[np.hypot(*(taken[:, :2] - aim.spot[:2]).T) < 3 * reach]):
        part_of &= ~other.covers(xy + aim.spot[:2])
    if np.count_nonzero(part_of & (np.hypot(*xy.T) < sizes[0] / 2)) < 2:
        return None

    size_weight = GUESS_WEIGHT if usual is None else SIZE_WEIGHT
    search = _Search(xy, 2.0 * part_of - 1, nearby.spacing, reach, sizes, size_weight, aim.heading)
    if aim.yaw is not None or not profile.has_heading:
        box = search.best(np.array([aim.yaw or 0.0]))
    else:
        box = search.best(search.best(YAWS).yaw + FINE_YAWS)
        box = Box(*align(np.array(box), box.yaw + (np.pi / 2 if box.dy > box.dx else 0)).tolist())
    tops = near[part_of & box._replace(dx=0.8 * box.dx, dy=0.7 * box.dy).covers(xy), 2]
    height = float(np.quantile(tops, 0.98)) if len(tops) > 2 else height
    heading = aim.heading if profile.has_heading else None
    backwards = heading is not None and math.cos(box.yaw - heading) < 0
    (x, y), skirt = (aim.spot[:2] + box[:2]).tolist(), SKIRT * min(box.dx, box.dy)
    yaw = float(wrap(box.yaw + math.pi if backwards else box.yaw))
    return Box(x, y, height / 2, box.dx + skirt, box.dy + skirt, height, yaw)


class _Search(NamedTuple):
    xy: np.ndarray
    votes: np.ndarray
    spacing: float
    reach: float
    sizes: np.ndarray
    size_weight: float
    heading: float | None

    def best(self, yaws: np.ndarray) -> Box:
        """Places the ends and the flanks in turn, for all the yaws at once."""
        cos, sin = np.cos(yaws)[:, None], np.sin(yaws)[:, None]
        x, y = self.xy.T
        along = np.stack([x * cos + y * sin, y * cos - x * sin])
        spans = np.minimum(self.sizes, self.reach)[:, None, None] * np.full(
            (len(yaws), 2), (-0.3, 0.3)
        )
        scores = np.zeros((2, len(yaws)))
        for axis in (1, 0, 1, 0):
            low, high = spans[1 - axis].T[..., None]
            band = (along[1 - axis] > low) & (along[1 - axis] < high)
            spans[axis], scores[axis] = self._sides(along[axis], band, self.sizes[axis])
        if self.heading is not None:
            scores -= HEADING_WEIGHT * np.sin(yaws - self.heading) ** 2
        best = int(scores.sum(axis=0).argmax())
        centre, (dx, dy) = spans[:, best].mean(axis=1), np.diff(spans[:, best])[:, 0].tolist()
        x, y = Box(0, 0, 0, 1, 1, 1, yaws[best]).from_local(centre).tolist()
        return Box(x, y, 0.0, dx, dy, 1.0, float(yaws[best]))

    def _sides(self, along: np.ndarray, band: np.ndarray, size: float) -> tuple[np.ndarray, ...]:
        """For each yaw, the best pair of sides across one axis, and its score."""
        step = self.reach / STEPS
        strip = max(round(max(STRIP_SPACINGS * self.spacing, 0.15 * self.sizes[1]) / step), 1)
        middle, yaws = STEPS + strip, len(along)
        bins = np.floor(along / step).astype(int) + middle + 1
        band = band & (bins > 0) & (bins <= 2 * middle)
        rows, columns = np.nonzero(band)
        flat, shape = rows * (2 * middle + 1) + bins[band], (yaws, 2 * middle + 1)
        counts, votes = (
            np.bincount(flat, weights, math.prod(shape)).reshape(shape).cumsum(axis=1)
            for weights in (None, self.votes[columns])
        )

        def vote(start: np.ndarray, end: np.ndarray) -> np.ndarray:
            total = votes[:, end] - votes[:, start] + VOID_VOTE
            return total / (counts[:, end] - counts[:, start] + 1)

        low, high = (
            middle - np.arange(1, STEPS + 1)[:, None],
            middle + np.arange(1, STEPS + 1)[None],
        )
        edges = vote(low, low + strip) - vote(low - strip, low)
        edges = edges + vote(high - strip, high) - vote(high, high + strip)
        length, offset = (high - low) * step, ((high + low) / 2 - middle) * step
        penalty = (
            OFF_CENTRE_WEIGHT * (offset / length) ** 2
            + self.size_weight * np.log(length / size) ** 2
        )
        scores = (edges / 2 + FILL_WEIGHT * vote(low, high) - penalty).reshape(yaws, -1)
        i, j = np.divmod(scores.argmax(axis=1), STEPS)
        return np.column_stack([-1 - i, 1 + j]) * step, scores.max(axis=1)


def snap_side(nearby: NearbyPoints, box: Box, axis: int, sign: int) -> Box:
    """Moves one side, or the top, in or out to where the object's points end. z is a height."""
    local = np.column_stack([box.to_local(nearby.points[:, :2]), nearby.points[:, 2] - box.z])
    within = np.abs(local) <= np.array(box[3:6]) / 2 + (0, 0, 0.1)
    raised = nearby.points[:, 2] > box.bottom + 0.22 * box.dz
    line = np.sort(sign * local[raised & np.delete(within, axis, axis=1).all(axis=1), axis])
    half = box[3 + axis] / 2
    if (start := np.searchsorted(line, half) - 1) < 0 or line[start] < -half:
        return box
    gaps = np.diff(line[start:], append=np.inf) > 1.5 * nearby.spacing
    side = min(max(line[start + gaps.argmax()] + half, MIN_SIDE), MAX_SIDE)
    shift = np.eye(3)[axis] * sign * (side - 2 * half) / 2
    x, y = box.from_local(shift[:2]).tolist()
    return box._replace(x=x, y=y, z=box.z + shift[2], **{Box._fields[3 + axis]: float(side)})
