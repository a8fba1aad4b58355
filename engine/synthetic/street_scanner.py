"""A spinning scanner on a car's roof. It sees the near side of things, and little far off."""

import math

import numpy as np

from engine.geometry.box import reach
from engine.synthetic.land import Land
from engine.synthetic.scanner import RANGE_NOISE, SURFACES, Echoes, recorded
from engine.synthetic.shapes import entries

MOUNT_HEIGHT = 1.8
MAX_RANGE = 70.0
STEPS_PER_TURN = 1800
ELEVATIONS = {32: (-30, 10), 64: (-25, 3), 128: (-25, 15)}  # in degrees, by the number of beams


def frame(land: Land, x: float, y: float, rng: np.random.Generator) -> Echoes:
    """One turn of the scanner. The land must be level."""
    beams = int(rng.choice(list(ELEVATIONS)))
    turn = np.arange(STEPS_PER_TURN)[:, None] * math.tau / STEPS_PER_TURN
    rise = np.radians(np.linspace(*ELEVATIONS[beams], beams))
    parts = np.cos(turn) * np.cos(rise), np.sin(turn) * np.cos(rise), np.sin(rise)
    rays = np.stack(np.broadcast_arrays(*parts), axis=-1)
    origin = np.array([x, y, land.ground(np.array([x]), np.array([y]))[0] + MOUNT_HEIGHT])
    ranges = MOUNT_HEIGHT / np.maximum(-rays[..., 2], 1e-6)
    struck = np.zeros(ranges.shape, int)
    for number, shape in enumerate(land.shapes, len(SURFACES)):
        east, north, radius = shape.box.x - x, shape.box.y - y, 1.2 * reach(np.array(shape.box))
        gap = math.hypot(east, north)
        half = math.asin(radius / gap) if gap > radius else math.pi
        steps = np.flatnonzero(np.cos(turn[:, 0] - math.atan2(north, east)) >= math.cos(half))
        # A shape is entered from far along a ray, so the rays run back towards the scanner.
        back = -rays[steps].reshape(-1, 3)
        hit = -entries(shape, np.tile(origin, (len(back), 1)), back, rng).reshape(-1, beams)
        nearer = (hit > 1) & (hit < ranges[steps])
        ranges[steps] = np.where(nearer, hit, ranges[steps])
        struck[steps] = np.where(nearer, number, struck[steps])
    seen = ranges < MAX_RANGE
    noisy = ranges[seen] + rng.normal(0, RANGE_NOISE, np.count_nonzero(seen))
    xyz = (origin + rays[seen] * noisy[:, None]).T
    return recorded(land, xyz, struck[seen], np.zeros(len(noisy), bool), rng)
