"""One look at a block of ground for each pass: by dropout, by another member, or turned about."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.ndimage import maximum_filter
from torch import Tensor

from engine.detector.backbone import GRID_MULTIPLE
from engine.detector.coder import CODE_SIZE, STRIDE, anchor_positions, decode
from engine.detector.grouping import Grouped
from engine.detector.network import Detector
from engine.detector.spec import Symmetry
from engine.geometry.box import align, wrap
from engine.settings import Sampling

THINNED_SHARE = 0.9
SURE_BACKGROUND = 0.95
SQUARE = GRID_MULTIPLE // STRIDE
NEIGHBOURS = np.indices((3, 3)).reshape(2, 9, 1) - 1


class Turn(NamedTuple):
    """One of the eight ways to lay a rectangle down: its axes are flipped, then swapped."""

    flip_x: bool = False
    flip_y: bool = False
    swap: bool = False

    def apply(self, x: np.ndarray, y: np.ndarray, far: Sequence[float]) -> tuple[np.ndarray, ...]:
        x, y = far[0] - x if self.flip_x else x, far[1] - y if self.flip_y else y
        return (y, x) if self.swap else (x, y)

    def undo_on_grid(self, grid: np.ndarray) -> np.ndarray:
        grid = grid.swapaxes(1, 2) if self.swap else grid
        return grid[:, :: -1 if self.flip_x else 1, :: -1 if self.flip_y else 1]

    def undo_on_boxes(self, boxes: np.ndarray, far: Sequence[float]) -> None:
        if self.swap:
            boxes[:, :2], boxes[:, 6] = boxes[:, [1, 0]], np.pi / 2 - boxes[:, 6]
        if self.flip_x:
            boxes[:, 0], boxes[:, 6] = far[0] - boxes[:, 0], np.pi - boxes[:, 6]
        if self.flip_y:
            boxes[:, 1], boxes[:, 6] = far[1] - boxes[:, 1], -boxes[:, 6]


# In an order in which the first few already differ in every way.
TURNS = [Turn(*map(bool, (k & 1, k & 2, k & 4))) for k in (0, 5, 2, 7, 3, 6, 1, 4)]


class Look:
    """What one pass says of each anchor, in the block's own axes whichever way it was turned."""

    def __init__(self, model: Detector, features: Tensor, turn: Turn, far: Sequence[float]) -> None:
        self._model, self._features, self._turn, self._far = model, features, turn, far
        columns, rows, _ = features.shape
        flat = model.background(features.flatten(0, 1)).T
        self._background = flat.reshape(-1, columns, rows).cpu().numpy()
        self.background = turn.undo_on_grid(self._background)  # (anchors, x, y)

    def read(self, anchors: np.ndarray, i: np.ndarray, j: np.ndarray) -> tuple[np.ndarray, ...]:
        """The box and the class vector of each of these anchors."""
        model, spec = self._model, self._model.spec
        columns, rows, _ = self._features.shape
        i, j = self._turn.apply(i, j, [side - 1 for side in self.background.shape[1:]])
        # The neighbouring anchors see the same object, and vote on its box.
        u, v = (i + NEIGHBOURS[0]).clip(0, columns - 1), (j + NEIGHBOURS[1]).clip(0, rows - 1)
        places = torch.from_numpy(u * rows + v).to(model.device)
        around = self._features.flatten(0, 1)[places]
        kinds = torch.from_numpy(anchors).to(model.device)
        votes = model.codes(around.flatten(0, 1), kinds.repeat(9)).cpu().numpy()
        weights = (1.001 - self._background[anchors, u, v, None].astype(float)) ** 2
        weights /= weights.sum(axis=0)
        codes = (votes.reshape(9, -1, CODE_SIZE) * weights).sum(axis=0)
        positions = anchor_positions((np.stack([u, v], axis=-1) * weights).sum(axis=0), spec)

        shapes = np.array(spec.anchors)[anchors]
        boxes = decode(codes, positions, shapes)
        self._turn.undo_on_boxes(boxes, self._far)
        along_axes = shapes[:, 3] == Symmetry.UNTURNED
        boxes[along_axes] = align(boxes[along_axes], 0.0)
        boxes[:, 6] = wrap(boxes[:, 6])
        return boxes, model.logits(around[4], kinds).cpu().double().softmax(dim=1).numpy()


def look_at(
    members: Sequence[Detector],
    points: np.ndarray,
    cells: Sequence[int],
    sampling: Sampling,
    rng: np.random.Generator,
) -> Iterator[Look]:
    """`points` hold x and y from the corner of a grid of `cells`, and height above ground."""
    spec = members[0].spec
    far = [side * spec.cell for side in cells]
    turned, dropped = sampling.source == "augmentation", sampling.source.endswith("dropout")
    squares = np.zeros((0, 2), int)
    for number in range(sampling.passes):
        model, turn = members[number % len(members)], TURNS[number % len(TURNS) * turned]
        if number == 0 or turned:
            seen = points
            if number > 0:
                seen = np.column_stack(
                    [*turn.apply(points[:, 0], points[:, 1], far), points[:, 2:]]
                )
            if number >= len(TURNS):
                seen = seen[rng.random(len(seen)) < THINNED_SHARE]
            grouped = model.backbone.group([seen], cells[:: -1 if turn.swap else 1], spec)
        if number == 0 or not dropped:
            trunk = model.trunk(grouped)
        if number == 0 or sampling.source != "head-dropout":
            features = model.features(trunk, grouped, rng if dropped else None)[0]
            yield (first := Look(model, features, turn, far))
        else:
            squares = _unsure_squares(first.background) if number == 1 else squares
            yield Look(model, _run_again(model, trunk, grouped, features, squares, rng), turn, far)


def _unsure_squares(background: np.ndarray) -> np.ndarray:
    """The squares of anchors in or beside which a pass saw even a faint chance of an object."""
    unsure = maximum_filter(background.min(axis=0) < SURE_BACKGROUND, 3)
    return np.argwhere(unsure.reshape(len(unsure) // SQUARE, SQUARE, -1, SQUARE).any(axis=(1, 3)))


def _run_again(
    model: Detector,
    trunk: Tensor,
    grouped: Grouped,
    first: Tensor,
    squares: np.ndarray,
    rng: np.random.Generator,
) -> Tensor:
    """The first pass's features, with new dropout in the squares. The rest is plainly bare."""
    if len(squares) == 0:
        return first
    steps = squares[..., None] * SQUARE + np.arange(-1, SQUARE + 1)  # with the last layer's border
    i, j = (steps[:, axis].clip(0, first.shape[axis] - 1) for axis in (0, 1))
    places = torch.from_numpy(i[:, :, None] * first.shape[1] + j[:, None]).to(model.device)
    patches = trunk[0].flatten(0, 1).index_select(0, places.flatten()).unflatten(0, places.shape)
    fresh = model.features(patches, grouped, rng)[:, 1:-1, 1:-1].flatten(0, 2)
    return first.flatten(0, 1).index_copy(0, places[:, 1:-1, 1:-1].flatten(), fresh).view_as(first)
