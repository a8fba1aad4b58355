"""Finds the things that a click could mean, by looking around it at each scale in turn."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from engine.fitting import code
from engine.fitting.network import predict
from engine.fitting.view import LOW_LAYER, MOST_POINTS, Picture, Prior, View, picture
from engine.geometry.box import Box, align, as_array
from engine.geometry.fitting import CANOPY_HEIGHT
from engine.geometry.overlap import iou_with
from engine.survey.scene import Area, Scene

SIDES = (2.0, 4.0, 8.0, 16.0, 32.0, 64.0)
WIDE_SIDES = (128.0, 256.0)  # slow to read, so only where something that large may stand
MAYBE_LARGER = 0.05
# A view of less than this times an object's length says whether one so large was meant.
CLOSER, CLOSER_WEIGHT = 0.8, 0.5
ROOF = 2.5
FITS = (0.18, 0.85)  # the lengths, as shares of its side, that a view can tell
BEST_SHARE = 0.45
SAME_IOU = 0.4
FAINTEST = 0.04
UNSEEN = 0.5  # how much a candidate counts if it lies under what the click was on
UNMEANT = 0.05  # how much it counts that something is an object, though not the one meant
TURNS = ((0, 1), (2, 1), (1, -1), (3, -1))  # quarter turns and mirrorings of a second look


class Candidate(NamedTuple):
    box: Box  # its z is a height above the terrain
    score: float
    is_round: bool


class _Look(NamedTuple):
    side: float
    floor: float
    larger: float  # the chance that what was meant is too large for it
    candidates: list[Candidate]


class Search(NamedTuple):
    scene: Scene
    prior: Prior | None
    taken: np.ndarray  # other objects' boxes, with z above the terrain
    has_heading: bool = True
    ceiling: float = math.inf

    def around(self, x: float, y: float, clicked: float = 0.0) -> list[Candidate]:
        """Rough boxes, the likeliest first. `clicked` is the height of what is seen there."""
        looks = self._looks([View(x, y, side) for side in SIDES])
        for side in WIDE_SIDES:
            if looks[-1].larger > MAYBE_LARGER or looks[-2].floor > ROOF:
                looks += self._looks([View(x, y, side)])
        found = [candidate for look in looks for candidate in look.candidates]
        on_roofs = [k for k in looks if any(c.box.bottom > ROOF for c in k.candidates)]

        def weighed(candidate: Candidate) -> Candidate:
            # A wide view can't see that the click was on a thing on the roof, but close ones can.
            box = candidate.box
            closer = [k.larger for k in on_roofs if k.side < CLOSER * max(box.dx, box.dy)]
            unseen = UNSEEN if 1.3 * box.top + 0.3 < clicked else 1
            return candidate._replace(
                score=candidate.score * unseen * min(closer, default=1) ** CLOSER_WEIGHT
            )

        kept = (weighed(candidate) for candidate in _merged(found) if candidate.score > FAINTEST)
        return sorted(kept, key=lambda candidate: -candidate.score)

    def refined(
        self, rough: Candidate, yaw: float | None = None, looks: int = len(TURNS)
    ) -> Candidate:
        """Looks again from the box's middle and along its sides. It may be told its `yaw`."""
        box = rough.box
        side = float(np.clip(max(box.dx, box.dy) / BEST_SHARE, SIDES[0], WIDE_SIDES[-1]))
        views = [
            View(box.x, box.y, side, box.yaw + k * math.pi / 2, mirror)
            for k, mirror in TURNS[:looks]
        ]
        # What hangs over a low object only blurs it.
        ceiling = min(self.ceiling, CANOPY_HEIGHT) if box.top < LOW_LAYER else self.ceiling
        pictures = self._replace(ceiling=ceiling)._pictures(views)
        fixed = yaw is not None or rough.is_round
        answers = []
        for view, seen, codes in zip(views, pictures, predict(pictures), strict=True):
            found = self._candidates(view, seen, codes, fixed)
            likeness = iou_with(box, as_array(k.box for k in found)) + 1e-3
            answers.append(found[int(np.argmax(likeness * [k.score**0.5 for k in found]))])
        score = float(np.mean([answer.score for answer in answers]))
        mean = _mean(answers, box.yaw)
        if rough.is_round:  # among crowns that touch, the first look knew where the click was
            mean = Box(*np.mean([mean, box], axis=0).tolist())
        return Candidate(mean._replace(yaw=box.yaw) if fixed else mean, score, rough.is_round)

    def _looks(self, views: Sequence[View]) -> list[_Look]:
        pictures, looks = [self._pictures([view])[0] for view in views], []
        for view, seen, codes in zip(views, pictures, predict(pictures), strict=True):
            found = [k for k in self._candidates(view, seen, codes) if _fits(k.box, view)]
            larger = float(expit(codes[:, code.LARGER].mean()))
            looks.append(_Look(view.side, seen.floor, larger, found))
        return looks

    def _pictures(self, views: Sequence[View]) -> list[Picture]:
        """Of views of one place and size."""
        x, y, side, angle, _ = views[0]
        area = Area.around(x, y, side / 2 * (abs(math.cos(angle)) + abs(math.sin(angle))))
        points = self.scene.heights_from(np.array([x, y]), area, density=MOST_POINTS / side**2)
        points = points[points[:, 2] < self.ceiling] if self.ceiling < math.inf else points
        taken = self.taken - np.array([x, y, 0, 0, 0, 0, 0])
        return [picture(points, view._replace(x=0, y=0), taken, self.prior) for view in views]

    def _candidates(
        self, view: View, seen: Picture, codes: np.ndarray, along_view: bool = False
    ) -> list[Candidate]:
        is_round = (codes[:, code.ROUND] > 0) | (not self.has_heading)
        straight, turned = code.decode(codes, seen.floor, 0.0), code.decode(codes, seen.floor)
        boxes = view.outward(np.where((is_round | along_view)[:, None], straight, turned))
        scores = expit(codes[:, code.MEANT]) + UNMEANT * expit(codes[:, code.REAL])
        return list(
            map(Candidate, map(Box._make, boxes.tolist()), scores.tolist(), is_round.tolist())
        )


def _fits(box: Box, view: View) -> bool:
    """Whether it is of a size that the view can tell, and reaches the click."""
    share, grown = (
        max(box.dx, box.dy) / view.side,
        box._replace(dx=1.3 * box.dx + 0.5, dy=1.3 * box.dy + 0.5),
    )
    return (
        share < FITS[1]
        and (share > FITS[0] or view.side == SIDES[0])
        and bool(grown.covers(view[:2]))
    )


def _merged(found: Sequence[Candidate]) -> list[Candidate]:
    """Two scales often see the same object."""
    left, result = sorted(found, key=lambda candidate: -candidate.score), []
    while left:
        same = iou_with(left[0].box, as_array(k.box for k in left)) > SAME_IOU
        alike = [
            k for k, yes in zip(left, same, strict=True) if yes and k.is_round == left[0].is_round
        ]
        result.append(left[0]._replace(box=_mean(alike, left[0].box.yaw)))
        left = [k for k, yes in zip(left[1:], same[1:], strict=True) if not yes]
    return result


def _mean(candidates: Sequence[Candidate], yaw: float) -> Box:
    boxes = align(as_array(k.box for k in candidates), yaw)
    return Box(*np.average(boxes, 0, [k.score**2 + 1e-9 for k in candidates]).tolist())
