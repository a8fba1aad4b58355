"""Makes and corrects boxes from the points of a scene."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from engine.geometry.box import Box, as_array, reach
from engine.geometry.fitting import (
    Aim,
    NearbyPoints,
    fit_box,
    object_height,
    snap_side,
    support_level,
)
from engine.geometry.overlap import overlaps
from engine.geometry.profile import Profile, Size, Support, profile_of
from engine.geometry.reshaping import box_along
from engine.survey.scene import Area, Scene, spacing_of

FIRST_RADIUS = 12.0
SUPPORT_RADIUS = 4.0
ROW_GAPS = (1.0, 0.7)  # between parked objects: nose to tail, and side by side
TAKEN_IOU = 0.1


class BoxFitter(NamedTuple):
    scene: Scene
    profile: Profile  # of the class
    taken: np.ndarray  # boxes that are there already
    ceiling: float = math.inf  # points higher than this are hidden from the analyst

    def at(self, spot: np.ndarray) -> Box | None:
        return self._fit(Aim(spot), self.profile.size)

    def within(self, back: np.ndarray, front: np.ndarray) -> Box | None:
        """In the circle across which the drag runs, and facing the way that it ran."""
        east, north = (front - back)[:2]
        aim = Aim((back + front) / 2, 0.6 * math.hypot(east, north), math.atan2(north, east))
        return self._fit(aim, self.profile.size)

    def along(self, back: np.ndarray, front: np.ndarray) -> Box:
        """Exactly from `back` to `front`; only its height comes from the points."""
        size = self.profile.size
        box = box_along(back, front, size)
        points = self._nearby(box[:2], float(reach(np.array(box)))).points
        support = self._support(points, box[:2], max(box.dx, box.dy))
        heights = points[box.covers(points[:, :2]), 2] - support
        return self.scene.stand(
            box._replace(dz=object_height(heights, size and size.height)), support
        )

    def refit(self, box: Box) -> Box | None:
        """With the same yaw."""
        fitted = self._fit(Aim(np.array(box[:2]), yaw=box.yaw), profile_of(as_array([box])).size)
        return fitted and fitted._replace(yaw=box.yaw)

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
        size = profile_of(as_array([box])).size
        found = [self._replace(taken=others)._fit(Aim(spot, yaw=box.yaw), size) for spot in spots]
        on_objects = [np.array(f[:2]) for f in found if f and self._is_filled(f)]
        for x, y in (spot.tolist() for spot in on_objects + spots):
            copy = self.scene.slid(box, box._replace(x=x, y=y))
            if not (overlaps(as_array([copy]), others, from_top=True).iou > TAKEN_IOU).any():
                return copy
        return None

    def _is_filled(self, box: Box) -> bool:
        points = self._nearby(box[:2], float(reach(np.array(box)))).points
        heights = points[box.covers(points[:, :2]), 2] - self.scene.clearance(box)
        heights = heights[heights < 1.2 * box.dz]
        return bool(np.count_nonzero(heights > 0.25 * box.dz) > len(heights) / 2)

    def _fit(self, aim: Aim, size: Size | None) -> Box | None:
        radius = aim.radius or (max(size) if size else FIRST_RADIUS)
        points, spacing = self._nearby(aim.spot, 1.4 * radius)
        support = self._support(points, aim.spot, aim.radius or (size.length if size else 0))
        taken = self.taken
        if support:
            # What the object stands on may have a box too, which must not claim its points.
            taken = taken[taken[:, 2] > self.scene.ground(taken) + support]
        nearby = NearbyPoints(points - np.array([0, 0, support]), spacing)
        box = fit_box(nearby, aim, self.profile._replace(size=size), taken)
        return box and self.scene.stand(box, support)

    def _support(self, points: np.ndarray, spot: ArrayLike, length: float) -> float:
        """How far above the terrain the surface is that the class stands on."""
        if self.profile.stands_on is Support.GROUND:
            return 0.0
        gaps = np.hypot(*(points[:, :2] - np.asarray(spot)[:2]).T)
        return support_level(points[gaps < max(length, SUPPORT_RADIUS), 2])

    def _nearby(self, spot: np.ndarray | tuple[float, ...], radius: float) -> NearbyPoints:
        area = Area.around(spot[0], spot[1], max(radius, 3.0))
        points = self.scene.heights_from(np.array(area[:2]), area)
        points = points[points[:, 2] < self.ceiling]
        return NearbyPoints(
            points + np.array([*area[:2], 0]), spacing_of(points[:, 0], points[:, 1])
        )
