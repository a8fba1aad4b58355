"""How the analyst's boxes of a class differ from the network's: looser, tighter, or taller."""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from engine.fitting.priors import prior_like
from engine.fitting.search import Candidate, Search
from engine.fitting.settling import settled
from engine.geometry.box import MAX_SIDE, MIN_SIDE, Box, as_array
from engine.geometry.overlap import iou_with
from engine.survey.scene import Scene

BOXES_TRIED = 8
FEWEST = 3
REMEMBERED = 2000
LONGEST = 30.0  # beyond which a margin hardly matters, and a second fit is slow
LOOSE_SPREAD = 0.4  # so that the network says what it sees, more than what it is told
SAME_IOU = 0.2
DOUBT = 1.5  # counts as so many boxes with no correction


_remembered: dict[Hashable, np.ndarray | None] = {}


def usual_correction(earlier: Sequence[tuple[Scene, Box]]) -> np.ndarray:
    """The factors on the longer side, the shorter and the height. It fits those boxes again."""
    if len(_remembered) > REMEMBERED:
        _remembered.clear()
    ratios = []
    for scene, box in [k for k in earlier if max(k[1][3:5]) < LONGEST][:BOXES_TRIED]:
        [cell] = scene.cells_of(np.array([box]))
        if (key := (box, scene.terrain.get(cell))) not in _remembered:
            _remembered[key] = _log_ratios(scene, box)
        if (own := _remembered.get(key)) is not None:
            ratios.append(own)
    if len(ratios) < FEWEST:
        return np.ones(3)
    return np.exp(np.median(ratios, axis=0) * len(ratios) / (len(ratios) + DOUBT))


def corrected(box: Box, factors: np.ndarray) -> Box:
    dx, dy, dz = np.clip(box[3:6] * factors[_order(box)], MIN_SIDE, MAX_SIDE).tolist()
    return box._replace(z=box.bottom + dz / 2, dx=dx, dy=dy, dz=dz)


def _log_ratios(scene: Scene, box: Box) -> np.ndarray | None:
    clearance = max(scene.clearance(box), 0)
    search = Search(scene, prior_like(box, clearance)._replace(spread=LOOSE_SPREAD), as_array([]))
    own = Candidate(box._replace(z=clearance + box.dz / 2), 1.0, False)
    fitted = settled(scene, search.refined(own, box.yaw, looks=1).box, math.inf)
    if fitted is None or iou_with(box, as_array([fitted])) < SAME_IOU:
        return None
    return np.log(np.divide(box[3:6], fitted[3:6]))[_order(box)]


def _order(box: Box) -> list[int]:
    return [0, 1, 2] if box.dx >= box.dy else [1, 0, 2]
