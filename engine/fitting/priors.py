"""What a class's earlier boxes say of its next one."""

import math

import numpy as np

from engine.fitting.view import Prior
from engine.geometry.box import Box
from engine.geometry.profile import CLEARANCE, Profile, Support

# Until the boxes show otherwise, sizes are taken to vary this much. It counts as two boxes.
USUAL_SPREAD, USUAL_WEIGHT = 0.28, 2
SPREADS = (0.06, 0.55)  # that the network was trained for
MIXED_SPREAD = 0.8  # beyond which the class holds all sorts, and says nothing
OWN_SPREAD = 0.15


def prior_of(profile: Profile, earlier: np.ndarray) -> Prior | None:
    """`earlier` is a sample of the class's boxes, as the analyst left them."""
    if profile.size is None or len(earlier) == 0:
        return None
    sides = np.column_stack(
        [earlier[:, 3:5].max(axis=1), earlier[:, 3:5].min(axis=1), earlier[:, 5]]
    )
    # By the mean deviation, which one bad box moves less than it would the variance.
    deviations = math.sqrt(math.pi / 2) * np.abs(np.log(sides / profile.size)).mean(axis=1)
    spread = (deviations.sum() + USUAL_WEIGHT * USUAL_SPREAD) / (len(earlier) - 1 + USUAL_WEIGHT)
    if spread > MIXED_SPREAD:
        return None
    return Prior(
        profile.size, float(np.clip(spread, *SPREADS)), profile.stands_on is Support.STRUCTURE
    )


def prior_like(box: Box, clearance: float) -> Prior:
    return Prior(
        (max(box.dx, box.dy), min(box.dx, box.dy), box.dz), OWN_SPREAD, clearance > CLEARANCE
    )
