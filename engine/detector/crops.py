"""Small, randomly turned crops of finished ground. Small crops are what makes training quick."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.spatial import cKDTree

from engine.detector.coder import STRIDE, anchor_positions
from engine.detector.examples import UNSURE, Examples
from engine.detector.pasting import cut_out, paste, vary
from engine.detector.reading import box_as_read, point_columns, read_points
from engine.detector.size_groups import form_of
from engine.detector.spec import Spec, Symmetry
from engine.geometry.box import Box, reach
from engine.geometry.profile import Support
from engine.survey.appearance import Cue
from engine.survey.scene import Area, Scene
from engine.survey.store import Cell

CROP_CELLS = 64
NEAR_OBJECT_SHARE = 0.6
NEAR_REJECTION_SHARE = 0.4  # of the other crops, once there are a few rejections
SCALE_JITTER = 0.1
# Crowns aren't pasted, so a network would learn the few labelled ones by heart. They vary more.
CROWN_SCALE_JITTER = 0.2
CROWN_BLUR = 0.5  # of a cell, by which each point moves
CUE_GAIN_SPREAD, CUE_OFFSET_SPREAD = 0.25, 0.3
UNRECORDED_SHARE = 0.12
CLUTTER_TRIES = 24
UNSEEN_DEPTH = -1000.0
PASTED_OBJECTS = 6
CACHED_POINTS = 25_000_000
QUARTER_TURN_SHARE = 0.75  # of crops, when no class has a heading: only these keep a box exact


class Crop(NamedTuple):
    """Positions are in metres from the crop's corner, and heights are above the ground."""

    points: np.ndarray
    boxes: np.ndarray
    classes: np.ndarray
    known: np.ndarray  # (x, y, classes): whether each anchor position is done for each class


class CropSampler:
    def __init__(
        self, examples: Examples, spec: Spec, rng: np.random.Generator, samplers: int = 1
    ) -> None:
        """So many `samplers` share the memory for points."""
        self.examples, self.spec, self.rng = examples, spec, rng
        self.side = CROP_CELLS * spec.cell
        self.done = list(examples.done)
        sizes = np.array([self._point_count(*tile) for tile in self.done])
        # A sliver of a tile needs fewer visits than a full one.
        visits, done_for = np.minimum(sizes, np.median(sizes)), np.array([*examples.done.values()])
        # Each class gets an equal share, though one may be done everywhere and another in a corner.
        shares = done_for @ (1 / (visits @ done_for).clip(min=1))
        self.tile_odds = np.cumsum(visits * (shares if shares.any() else 1))
        self.nothing_known = np.zeros(len(examples.profiles), bool)
        self.objects = np.flatnonzero(examples.classes != UNSURE)
        # Each class gets an equal share, however few its labels.
        counts = np.bincount(examples.classes[self.objects])
        self.object_odds = np.cumsum(1 / counts[examples.classes[self.objects]])
        self.crowns = form_of(spec.anchors[0]) == "crowns"
        self.jitter = CROWN_SCALE_JITTER if self.crowns else SCALE_JITTER
        self.radius = self.side / math.sqrt(2) / (1 - self.jitter)
        self.box_radius = self.radius + reach(examples.boxes).max()
        scene_axis = examples.box_scenes * 2 * self.box_radius
        self.box_tree = cKDTree(np.column_stack([examples.boxes[:, :2], scene_axis]))
        spots = examples.spots
        self.spot_tree = cKDTree(
            np.column_stack([spots.boxes[:, :2], spots.scenes * 2 * self.box_radius])
        )
        self.rejections = np.flatnonzero(spots.rejected)
        symmetries = [spec.anchors[index].symmetry for index in spec.class_anchors]
        self.unturned = np.array([s == Symmetry.UNTURNED for s in symmetries] + [False])
        steps = anchor_positions(np.arange(CROP_CELLS // STRIDE), spec) - self.side / 2
        self.anchor_offsets = np.stack(np.meshgrid(steps, steps, indexing="ij"), axis=-1)
        self.heights = lru_cache(max(16, int(CACHED_POINTS / samplers / sizes.mean())))(
            self._read_heights
        )
        self.box = lru_cache(20_000)(lambda index: box_as_read(examples, index, spec))
        self.cutouts = lru_cache(2000)(lambda index: cut_out(examples, index, spec))

    def sample(self) -> Crop:
        scene, centre = self._pick_place()
        angle, mirror = self.rng.uniform(0, 2 * math.pi), 1 if self.rng.random() < 0.5 else -1
        if self.unturned[:-1].all() and self.rng.random() < QUARTER_TURN_SHARE:
            angle = angle // (math.pi / 2) * (math.pi / 2)
        scale, stretch = self.rng.uniform(1 - self.jitter, 1 + self.jitter, 2)
        cos, sin = math.cos(angle), math.sin(angle)
        matrix = scale * np.array([[cos, -sin * mirror], [sin, cos * mirror]])

        near = self.box_tree.query_ball_point(
            [*centre, scene.id * 2 * self.box_radius], self.box_radius
        )
        boxes, classes = (
            np.reshape([self.box(index) for index in near], (-1, 7)),
            self.examples.classes[near],
        )
        boxes[:, :2] = (boxes[:, :2] - centre) @ matrix.T + self.side / 2
        boxes[:, 2:6] *= (stretch, scale, scale, stretch)
        boxes[:, 6] = boxes[:, 6] * mirror + angle
        _square_to_axes(boxes, self.unturned[classes])
        points = self._points(scene, centre, matrix, stretch)
        crop = Crop(points, boxes, classes, self._known(scene, centre, matrix))
        for _ in range(PASTED_OBJECTS):
            crop = self._with_pasted_object(crop)
        return crop

    def _with_pasted_object(self, crop: Crop) -> Crop:
        """Sets a labelled object down on free ground, so that it isn't known by its setting."""
        index = self.objects[self._draw(self.object_odds)]
        kind = self.examples.classes[index]
        if self.unturned[kind] or self.examples.profiles[kind].stands_on is not Support.GROUND:
            return crop
        cutout, box = vary(self.cutouts(index), self.box(index), self.rng)
        box[:2], box[6] = self.rng.uniform(0.2, 0.8, 2) * self.side, self.rng.uniform(0, math.tau)
        gaps = np.hypot(*(crop.boxes[:, :2] - box[:2]).T) - reach(crop.boxes) - reach(box)
        i, j = (box[:2] / (STRIDE * self.spec.cell)).astype(int)
        if not crop.known[i, j, kind] or (gaps < 0).any():
            return crop
        points = paste(
            crop.points, cutout, box, self.rng.uniform(0.2, 1.3), bool(self.spec.roof_span)
        )
        if len(points) == 0:
            return crop
        return Crop(points, np.vstack([crop.boxes, box]), np.append(crop.classes, kind), crop.known)

    def _pick_place(self) -> tuple[Scene, np.ndarray]:
        if self.rng.random() < NEAR_OBJECT_SHARE:
            index = self.objects[self._draw(self.object_odds)]
            offset = self.rng.uniform(-0.35, 0.35, 2) * self.side
            scene = self.examples.scenes[self.examples.box_scenes[index]]
            return scene, self.examples.boxes[index, :2] + offset
        count, spots = len(self.rejections), self.examples.spots
        if count and self.rng.random() < NEAR_REJECTION_SHARE * count / (count + 10):
            index = self.rng.choice(self.rejections)
            offset = self.rng.uniform(-0.35, 0.35, 2) * self.side
            return self.examples.scenes[spots.scenes[index]], spots.boxes[index, :2] + offset
        key, cell = self.done[self._draw(self.tile_odds)]
        scene, points = self.examples.scenes[key], self.heights(key, cell)
        # Bare ground is learned in a few steps; clutter at an object's height takes the rest.
        tries = points[self.rng.integers(len(points), size=CLUTTER_TRIES)]
        raised = np.abs(tries[:, 2] / self.spec.ceiling - 0.6) < 0.45
        return scene, np.add(scene.core(cell)[:2], tries[raised.argmax(), :2])

    def _draw(self, odds: np.ndarray) -> int:
        return int(np.searchsorted(odds, self.rng.random() * odds[-1]))

    def _points(
        self, scene: Scene, centre: np.ndarray, matrix: np.ndarray, stretch: float
    ) -> np.ndarray:
        # Thinning prepares the model for sparser parts of the survey.
        kept = 1.0 if self.rng.random() < 0.4 else self.rng.uniform(0.3, 1.0)
        parts = [np.zeros((0, point_columns(self.spec)), np.float32)]
        for cell in scene.cells_in(Area.around(centre[0], centre[1], self.radius)):
            x, y = centre - scene.core(cell)[:2]
            parts.append(_cut(self.heights(scene.id, cell), x, y, matrix, stretch, self.side))
        points = np.concatenate(parts)
        points = points.compress(self.rng.random(len(points), np.float32) < kept, axis=0)
        if self.crowns:
            blur = CROWN_BLUR * self.spec.cell
            points[:, :2] += blur * self.rng.standard_normal((len(points), 2), np.float32)
        if self.spec.cues:
            self._vary_cues(points[:, 3 : 3 + len(self.spec.cues)])
        return points

    def _vary_cues(self, values: np.ndarray) -> None:
        """Other clouds are brighter or duller, and may lack colour, intensity or returns."""
        recorded, count = self.rng.random(len(Cue)) > UNRECORDED_SHARE, values.shape[1]
        recorded[Cue.GREENNESS] = recorded[Cue.BRIGHTNESS]
        values += self.rng.normal(0, CUE_OFFSET_SPREAD, count) * (values != 0)
        values *= (
            np.exp(self.rng.normal(0, CUE_GAIN_SPREAD, count)) * recorded[list(self.spec.cues)]
        )

    def _known(self, scene: Scene, centre: np.ndarray, matrix: np.ndarray) -> np.ndarray:
        inverse = matrix / (matrix[0] @ matrix[0])
        positions = self.anchor_offsets @ inverse + centre
        cells = np.floor(positions / scene.tile_size).astype(int)
        columns, rows = cells[..., 0], cells[..., 1]
        west, south = columns.min(), rows.min()
        table = [
            [
                self.examples.done.get((scene.id, (c, r)), self.nothing_known)
                for r in range(south, rows.max() + 1)
            ]
            for c in range(west, columns.max() + 1)
        ]
        known, spots = np.array(table)[columns - west, rows - south], self.examples.spots
        if not known.all():
            place, least = [*centre, scene.id * 2 * self.box_radius], 2 * STRIDE * self.spec.cell
            for index in self.spot_tree.query_ball_point(place, self.radius):
                # A real neighbour's centre may lie under a box's edge.
                box = Box(*spots.boxes[index])
                box = box._replace(dx=max(0.7 * box.dx, least), dy=max(0.7 * box.dy, least))
                known[box.covers(positions), spots.classes[index]] = True
        return known

    def _read_heights(self, scene: int, cell: Cell) -> np.ndarray:
        """Never empty: a tile of nothing but noise gets one point, too deep for a model to see."""
        core = self.examples.scenes[scene].core(cell)
        points = read_points(
            self.examples.scenes[scene], np.array(core[:2]), core, self.spec
        ).points
        if not len(points):
            points = np.zeros((1, points.shape[1]), np.float32)
            points[0, 2] = UNSEEN_DEPTH
        return points

    def _point_count(self, scene: int, cell: Cell) -> int:
        return sum(run.length for run in self.examples.scenes[scene].runs[cell])


def _square_to_axes(boxes: np.ndarray, chosen: np.ndarray) -> None:
    """Boxes the chosen objects along the axes again, taking each as an ellipse."""
    if chosen.any():
        dx, dy, yaw = boxes[chosen, 3], boxes[chosen, 4], boxes[chosen, 6]
        boxes[chosen, 3] = np.hypot(dx * np.cos(yaw), dy * np.sin(yaw))
        boxes[chosen, 4] = np.hypot(dx * np.sin(yaw), dy * np.cos(yaw))
        boxes[chosen, 6] = 0


@njit(cache=True, nogil=True)
def _cut(
    points: np.ndarray, x: float, y: float, matrix: np.ndarray, stretch: float, side: float
) -> np.ndarray:
    result = np.empty_like(points)
    xx, xy, yx, yy = matrix[0, 0], matrix[0, 1], matrix[1, 0], matrix[1, 1]
    count = 0
    for k in range(len(points)):
        east, north = points[k, 0] - x, points[k, 1] - y
        u, v = xx * east + xy * north + side / 2, yx * east + yy * north + side / 2
        if 0 <= u < side and 0 <= v < side:
            result[count, 0], result[count, 1], result[count, 2] = u, v, points[k, 2] * stretch
            for column in range(3, points.shape[1]):
                result[count, column] = points[k, column]
            count += 1
    return result[:count]
