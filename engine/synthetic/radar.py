"""A side-looking radar, which turns the simulated landscape into a SAR-like cloud.

It has what sets SAR clouds apart from lidar, in made-up amounts. It is not fitted to any sensor.
"""

import numpy as np

from engine.formats.clouds.cloud import Chunk
from engine.geometry.box import rotate
from engine.synthetic.land import Land
from engine.synthetic.scanner import Strip

SLANTS = (0.6, 0.9)  # 31° to 42° off the vertical, so whatever stands casts a long shadow
AZIMUTH_NOISE, RANGE_NOISE = 0.08, 0.05
ELEVATION_NOISE = 0.25  # across the line of sight, which interferometry measures worst
MULTIPATH_SHARE = 0.04
MULTIPATH_DELAY = 6.0  # metres of range, on average
AMBIGUOUS_SHARE = 0.03
AMBIGUITY = 12.0  # metres of elevation


def radar_pass(land: Land, heading: float, density: float, rng: np.random.Generator) -> Chunk:
    """Positions only: no returns, classes, colour or intensity."""
    strip = Strip(land, heading, density, rng, SLANTS)
    echoes = strip.returns(second_share=0.0).chunk
    count, slant = len(echoes.x), strip.slants.mean(axis=0)
    to_sensor = np.append(slant, 1) / np.linalg.norm([*slant, 1])
    along_track = np.append(rotate((1.0, 0.0), heading), 0)
    across_sight = np.cross(to_sensor, along_track)

    errors = rng.normal(0, (AZIMUTH_NOISE, RANGE_NOISE, ELEVATION_NOISE), (count, 3))
    # An echo that bounced on its way seems further off, and so mostly under the ground.
    bounced = rng.random(count) < MULTIPATH_SHARE
    errors[bounced, 1] -= rng.exponential(MULTIPATH_DELAY, np.count_nonzero(bounced))
    ambiguous = rng.random(count) < AMBIGUOUS_SHARE
    errors[ambiguous, 2] += rng.normal(0, AMBIGUITY, np.count_nonzero(ambiguous))
    shifts = errors @ np.array([along_track, to_sensor, across_sight])
    x, y, z = np.array([echoes.x, echoes.y, echoes.z]) + shifts.T
    return Chunk(x, y, z, {}).where((x > 0) & (x < land.width) & (y > 0) & (y < land.depth))
