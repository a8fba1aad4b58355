"""Chooses whether a group of classes reads colour, intensity and returns.

Shape carries best from one survey to the next, so a cue has to show that it helps.
"""

import numpy as np

from engine.detector.examples import Examples
from engine.geometry.box import Box, reach
from engine.survey.appearance import Cue
from engine.survey.scene import Area

BOXES_TRIED = 16  # of a class; fewer where the group has many
SURROUNDINGS = 12.0
POINTS_PER_BOX = 150
FEWEST_POINTS = 60
# The chance that a point of the class and one of another thing are in the usual order.
TELLING = 0.75


def helpful_cues(examples: Examples, crowns: bool) -> tuple[int, ...]:
    """Those that tell a class from other things of its height.

    Crowns get all that were recorded: where they touch, any difference helps to part them.
    """
    chosen = np.zeros(len(Cue), bool)
    for index in range(len(examples.profiles)):
        own, others = _samples(examples, index)
        if crowns:
            chosen |= own.any(axis=0)
        elif min(len(own), len(others)) >= FEWEST_POINTS:
            # Ties count as half.
            above = (1 + np.sign(own[:, None] - others[:: len(others) // 200 + 1]).mean((0, 1))) / 2
            chosen |= np.maximum(above, 1 - above) >= TELLING
    return tuple(np.flatnonzero(chosen).tolist())


def _samples(examples: Examples, index: int) -> tuple[np.ndarray, np.ndarray]:
    """The cues of points in the class's boxes, and of others as high that are near them."""
    rows = np.flatnonzero(examples.classes == index)
    own, others = list[np.ndarray](), list[np.ndarray]()
    for row in rows[:: len(rows) // max(BOXES_TRIED - len(examples.profiles) // 2, 3) + 1]:
        box, key = Box(*examples.boxes[row]), examples.box_scenes[row]
        area = Area.around(box.x, box.y, radius := float(reach(np.array(box))) + SURROUNDINGS)
        points = examples.scenes[key].heights_from(
            np.array(box[:2]), area, list(Cue), 2e4 / radius**2
        )
        points = points[np.abs(points[:, 2] - box.z - 0.2 * box.dz) < 0.35 * box.dz]
        xy, boxed = points[:, :2] + np.array(box[:2]), np.zeros(len(points), bool)
        near = examples.boxes[rows[examples.box_scenes[rows] == key]]
        for other in near[area.distance(near[:, 0], near[:, 1]) < reach(near)]:
            boxed |= Box(*other).covers(xy)
        for kept, part in ((own, points[box.covers(xy)]), (others, points[~boxed])):
            kept.append(part[:: len(part) // POINTS_PER_BOX + 1, 3:])
    return np.concatenate(own), np.concatenate(others)
