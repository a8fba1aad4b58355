"""Makes and corrects boxes from the points of a scene."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from engine.fitting.corrections import corrected, usual_correction
from engine.fitting.priors import prior_like, prior_of
from engine.fitting.search import Candidate, Search
from engine.fitting.settling import lengthwise, settled
from engine.geometry.box import Box, align, as_array, covering, reach
from engine.geometry.fitting import NearbyPoints, object_height, snap_side, support_level
from engine.geometry.overlap import iou_with, overlaps
from engine.geometry.profile import Profile, Support
from engine.geometry.reshaping import box_along
from engine.survey.scene import Area, Scene, spacing_of

NO_BOXES = as_array([])
MOST_CANDIDATES = 5
CLOSE_RIVAL = 0.35  # times the best score, from which a candidate gets a second look at once
BOXED_IOU, BOXED_IN_CLASS_IOU = 0.5, 0.25
CONFIRMED = 0.2
SAME_CANDIDATE_IOU = 0.6
DRAGGED_SHARES = (0.4, 1.4)  # an object's length, against that of a drag over it
SURE_PROPOSAL, AIMED_SHARE, AGREEING_IOU = 0.4, 0.45, 0.3
SUPPORT_RADIUS = 4.0
ROW_GAPS = (1.0, 0.7)  # between parked objects: nose to tail, and side by side
TAKEN_IOU = 0.1


class Click(NamedTuple):
    boxes: list[Box]  # what it could mean, the likeliest first
    boxed: int | None = None  # or the row of `taken` that holds the object already


class BoxFitter(NamedTuple):
    scene: Scene
    profile: Profile  # of the class
    earlier: Sequence[tuple[Scene, Box]] = ()  # a sample of the class's boxes
    taken: np.ndarray = NO_BOXES  # the boxes that are there already
    of_class: Sequence[bool] = ()  # whether each of those is of the class
    proposed: Sequence[tuple[Box, float]] = ()  # the detector's boxes of the class, with scores
    ceiling: float = math.inf  # points higher than this are hidden from the analyst

    def click(self, spot: Sequence[float] | np.ndarray, most: int = MOST_CANDIDATES) -> Click:
        """`spot` is x and y, and may add the z of the point that was clicked on."""
        boxes, boxed = list[Box](), None
        for box in self._candidates(spot):
            if (repeated := self._repeated(box, spot)) is not None:
                # A second click on an object must not box it twice, nor something else instead.
                if not boxes and self.of_class[repeated]:
                    return Click([], repeated)
                boxed = repeated if boxed is None else boxed
            elif not (iou_with(box, as_array(boxes)) > SAME_CANDIDATE_IOU).any():
                boxes.append(box)
            if len(boxes) == most:
                break
        if boxes:
            return Click(boxes)
        around = np.flatnonzero(covering(self.taken, spot[:2])).tolist()
        smallest = min(around, key=lambda k: self.taken[k, 3:5].prod(), default=None)
        return Click([], smallest if boxed is None else boxed)

    def within(self, back: np.ndarray, front: np.ndarray) -> Box | None:
        """The object that the drag runs over, facing the way that it ran."""
        (x, y), (east, north) = (back + front)[:2] / 2, (front - back)[:2]
        search, dragged = self._search(x, y), math.hypot(east, north)
        for rough in search.around(x, y):
            if DRAGGED_SHARES[0] < max(rough.box[3:5]) / dragged < DRAGGED_SHARES[1]:
                return self._finished(search.refined(rough), math.atan2(north, east))
        return None

    def along(self, back: np.ndarray, front: np.ndarray) -> Box:
        """Exactly from `back` to `front`; only its height comes from the points."""
        size = self.profile.size
        box = box_along(back, front, size)
        points, support = self._nearby(box[:2], float(reach(np.array(box)))).points, 0.0
        if self.profile.stands_on is Support.STRUCTURE:
            near = np.hypot(*(points[:, :2] - box[:2]).T) < max(box.dx, box.dy, SUPPORT_RADIUS)
            support = support_level(points[near, 2])
        heights = points[box.covers(points[:, :2]), 2] - support
        return self.scene.stand(
            box._replace(dz=object_height(heights, size and size.height)), support
        )

    def refit(self, box: Box) -> Box | None:
        """With the same yaw."""
        clearance = max(self.scene.clearance(box), 0)
        search = self._search(box.x, box.y)._replace(prior=prior_like(box, clearance))
        fitted = Candidate(box._replace(z=clearance + box.dz / 2), 1.0, False)
        for _ in range(2):  # the first look may be from well off the middle
            fitted = search.refined(fitted, box.yaw)
        return settled(self.scene, fitted.box, self.ceiling)

    def snap(self, box: Box, signs: tuple[int, int, int]) -> Box:
        """Takes the sides named by `signs` (ahead, left, up) to the points, or to the ground."""
        level = float(self.scene.ground(np.array([box]))[0])
        nearby = self._nearby(box[:2], 2 * float(reach(np.array(box))))
        box = box._replace(z=box.z - level)
        if signs[2] < 0 and box.top > 0:
            box = box._replace(z=box.top / 2, dz=box.top)
        for axis, sign in enumerate(signs):
            if sign and (axis, sign) != (2, -1):
                box = snap_side(nearby, box, axis, sign)
        return box._replace(z=float(box.z + level))

    def next_in_row(self, box: Box) -> Box | None:
        """A copy on the next object of the row, or else on the free ground where that would be."""
        others = np.vstack([self.taken, box])
        ahead, left = box.dx + ROW_GAPS[0], box.dy + ROW_GAPS[1]
        spots = list(box.from_local([(0, left), (0, -left), (ahead, 0), (-ahead, 0)]))
        gaps = np.hypot(*(others[:, :2] - box[:2]).T)
        if (neighbours := np.flatnonzero((gaps > 0.1) & (gaps < 2 * box.dx))).size:
            spots.insert(
                0, 2 * np.array(box[:2]) - others[neighbours[gaps[neighbours].argmin()], :2]
            )

        def moved(x: float, y: float) -> Box:
            return self.scene.slid(box, box._replace(x=float(x), y=float(y)))

        def is_free(copy: Box) -> bool:
            return not (overlaps(as_array([copy]), others).iou > TAKEN_IOU).any()

        copies = [moved(*spot) for spot in spots]
        for copy in copies:
            fitted = self._replace(taken=others).refit(copy) if self._filled(copy) > 0.15 else None
            if fitted and is_free(copy := moved(*fitted[:2])) and self._filled(copy) > 0.5:
                return copy
        return next(filter(is_free, copies), None)

    def _candidates(self, spot: Sequence[float] | np.ndarray) -> Iterator[Box]:
        """The click network's, and the detector's where it has any."""
        fitted, proposed = self._fitted(spot), sorted(self.proposed, key=lambda k: -k[1])
        sure = (box for box, score in proposed if score >= SURE_PROPOSAL)
        if proposal := next((box for box in sure if _is_central(box, spot, AIMED_SHARE)), None):
            first = as_array(islice(fitted, 1))
            # Where the two agree, their mean is better than either.
            agreeing = align(first[iou_with(proposal, first) > AGREEING_IOU], proposal.yaw)
            yield Box(*np.vstack([proposal, agreeing]).mean(axis=0).tolist())
            yield from map(Box._make, first.tolist())
        yield from fitted
        yield from (box for box, _ in proposed if box.covers(spot[:2]))

    def _fitted(self, spot: Sequence[float] | np.ndarray) -> Iterator[Box]:
        x, y = spot[:2]
        search = self._search(x, y)
        rough = search.around(x, y, self._clicked_height(spot))
        rivals = [k for k in rough[:3] if k.score >= CLOSE_RIVAL * rough[0].score]
        both = sorted(
            ((k, search.refined(k)) for k in rivals),
            key=lambda pair: -pair[0].score * pair[1].score ** 0.5,
        )
        others = chain(
            (second for _, second in both[1:]), map(search.refined, rough[len(rivals) :])
        )
        # A second look shows up those that were only part of something.
        refined = chain(
            (second for _, second in both[:1]), (k for k in others if k.score > CONFIRMED)
        )
        factors = usual_correction(self.earlier if search.prior and rough else [])
        yield from (corrected(box, factors) for box in map(self._finished, refined) if box)

    def _repeated(self, box: Box, spot: Sequence[float] | np.ndarray) -> int | None:
        """The row of `taken` that boxes the same object."""
        ious = iou_with(box, self.taken)
        for row in np.argsort(-ious)[: np.count_nonzero(ious)].tolist():
            other, iou = Box(*self.taken[row]), ious[row]
            like_size = 0.25 < box.dx * box.dy / (other.dx * other.dy) < 4
            alike = iou > BOXED_IN_CLASS_IOU or (like_size and _is_central(other, spot, 0.6))
            if iou > BOXED_IOU or (alike and self.of_class[row]):
                return row
        return None

    def _finished(self, found: Candidate, heading: float | None = None) -> Box | None:
        box = settled(self.scene, found.box, self.ceiling)
        return lengthwise(box, heading) if box and not found.is_round else box

    def _search(self, x: float, y: float) -> Search:
        """A box around the click may hold what was meant, so only the others count as taken."""
        taken = self.taken[~covering(self.taken, (x, y))]
        taken[:, 2] -= self.scene.ground(taken)
        prior = prior_of(self.profile, as_array(box for _, box in self.earlier))
        return Search(self.scene, prior, taken, self.profile.has_heading, self.ceiling)

    def _clicked_height(self, spot: Sequence[float] | np.ndarray) -> float:
        if len(spot) > 2:
            return float(spot[2] - self.scene.ground(np.array([spot]))[0])
        points, spacing = self._nearby(tuple(spot), 0)
        return float(points[np.hypot(*(points[:, :2] - spot).T) < spacing, 2].max(initial=0))

    def _filled(self, box: Box) -> float:
        """The share of the pulses into the box that stop in it."""
        points = self._nearby(box[:2], float(reach(np.array(box)))).points
        heights = points[box.covers(points[:, :2]), 2] - self.scene.clearance(box)
        heights = heights[heights < 1.2 * box.dz]
        return np.count_nonzero(heights > 0.25 * box.dz) / max(len(heights), 1)

    def _nearby(self, spot: np.ndarray | tuple[float, ...], radius: float) -> NearbyPoints:
        area = Area.around(spot[0], spot[1], max(radius, 3.0))
        points = self.scene.heights_from(np.array(area[:2]), area)
        points = points[points[:, 2] < self.ceiling]
        return NearbyPoints(
            points + np.array([*area[:2], 0]), spacing_of(points[:, 0], points[:, 1])
        )


def _is_central(box: Box, spot: Sequence[float] | np.ndarray, share: float) -> bool:
    return bool(box._replace(dx=share * box.dx, dy=share * box.dy).covers(spot[:2]))
