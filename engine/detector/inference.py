"""Stochastic passes over tiles, a block of neighbours at a time so that they share margins."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.ndimage import maximum_filter
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from engine.detector.backbone import CONTEXT_CELLS, GRID_MULTIPLE
from engine.detector.coder import CODE_SIZE, STRIDE, anchor_positions, decode
from engine.detector.device import place, reporting_memory
from engine.detector.dropout import Dropout
from engine.detector.grouping import Grouped
from engine.detector.network import Detector
from engine.detector.spec import Symmetry
from engine.geometry.box import align, wrap
from engine.geometry.overlap import nms
from engine.progress import Progress
from engine.survey.scene import Area, Scene
from engine.survey.store import Cell
from engine.uncertainty.detections import Detections
from engine.uncertainty.merging import Merged, merge

BLOCK_CELLS = 384
NMS_IOU = 0.15
FAINTEST = 0.02  # a pass keeps boxes below the cut, since they count towards the mean score
NEAR_CELLS = 6
VOTE = 2
POSITIONS_PER_OBJECT = 24
RIM = 2.0  # metres beyond the wanted tiles in which an object may still be another pass's match


class Passes(NamedTuple):
    passes: int
    seed: int
    max_background: float
    turned: bool = False  # each pass sees the ground a quarter turn on from the last


@reporting_memory()
def run_passes(
    model: Detector,
    scenes: Mapping[int, Scene],
    tiles: Sequence[tuple[int, Cell]],
    plan: Passes,
    progress: Progress,
    stage: str,
) -> Detections:
    """Each pass's boxes in and just around the tiles, after NMS. `frames` are scene ids."""
    model = _folded(model)
    blocks = list(_blocks(scenes, tiles, model.spec.cell))
    dropout = Dropout(model.spec.dropout, np.random.default_rng(plan.seed))
    parts: list[Detections] = []
    for index, (scene, area) in enumerate(blocks):
        progress.advance(stage, index / len(blocks))
        # Seeded by place, so that a block's result doesn't depend on which others are run.
        dropout.rng = np.random.default_rng([plan.seed, *(round(e) % 2**32 for e in area[:2])])
        with torch.inference_mode():
            parts += _block_passes(model, scene, area, plan, dropout)
    found = Detections.join(parts, model.spec.classes)
    return found[
        nms(found.boxes, found.objectness, NMS_IOU, found.frames * plan.passes + found.passes)
    ]


def best_boxes(
    model: Detector,
    scenes: Mapping[int, Scene],
    tiles: Sequence[tuple[int, Cell]],
    min_score: float,
    seed: int,
    progress: Progress,
) -> Merged:
    """The model's best answer: a pass for each quarter turn, merged."""
    plan = Passes(4, seed, 1 - FAINTEST, turned=True)
    return merge(
        run_passes(model, scenes, tiles, plan, progress, "Detecting"), plan.passes, min_score
    )


def _blocks(
    scenes: Mapping[int, Scene], tiles: Sequence[tuple[int, Cell]], cell_size: float
) -> Iterator[tuple[Scene, Area]]:
    """Areas that cover the tiles and their rims, each small enough to stay in the CPU's cache."""
    groups: dict[tuple[int, int, int], list[Area]] = {}
    for key, (column, row) in tiles:
        span = max(round(BLOCK_CELLS * cell_size / scenes[key].tile_size), 1)
        groups.setdefault((key, column // span, row // span), []).append(
            scenes[key].core((column, row))
        )
    for (key, _, _), cores in groups.items():
        low, high = np.min(cores, axis=0)[:2] - RIM, np.max(cores, axis=0)[2:] + RIM
        # With small objects, even one tile has to be cut up.
        cuts = np.ceil((high - low) / (1.6 * BLOCK_CELLS * cell_size)).astype(int)
        xs, ys = (np.linspace(low[axis], high[axis], cuts[axis] + 1).tolist() for axis in (0, 1))
        for i, j in np.ndindex(*cuts):
            yield scenes[key], Area(xs[i], ys[j], xs[i + 1], ys[j + 1])


def _block_passes(
    model: Detector, scene: Scene, area: Area, plan: Passes, dropout: Dropout
) -> Iterator[Detections]:
    spec = model.spec
    seen, pitch = area.grown(CONTEXT_CELLS * spec.cell - RIM), GRID_MULTIPLE * spec.cell
    corner = np.floor(np.divide(seen[:2], pitch)) * pitch
    cells = np.ceil((seen[2:] - corner) / pitch).astype(int) * GRID_MULTIPLE
    parts = [np.zeros((0, 3), np.float32)]
    for cell in scene.cells_in(seen):
        west, south = scene.core(cell)[:2] - corner
        parts.append(scene.tile_heights(cell, (west, south)))
    points, extent = np.concatenate(parts), cells * spec.cell

    for number in range(plan.passes):
        turns = number % 4 * plan.turned
        if number == 0 or plan.turned:
            shape = np.roll(cells, turns).tolist()
            grouped = model.backbone.group([_turned(points, extent, turns)], shape, spec)
            if len(grouped.features) == 0:
                return
            encoded, near_points = model.encode(grouped), _near_points(grouped)
        features = model.features(encoded, grouped, dropout)[0]
        boxes, probabilities = _peaks(model, features, near_points, plan.max_background)
        boxes = _turned(boxes, np.roll(extent, turns), -turns % 4)
        boxes[:, 6] = wrap(boxes[:, 6] - turns * np.pi / 2)
        unturned = np.array([a.symmetry == Symmetry.UNTURNED for a in spec.anchors])
        along_axes = unturned[np.array(spec.class_anchors)[probabilities[:, :-1].argmax(axis=1)]]
        boxes[along_axes] = align(boxes[along_axes], 0.0)
        boxes[:, :2] += corner
        inside = area.holds(boxes[:, 0], boxes[:, 1])
        boxes, count = boxes[inside], inside.sum()
        boxes[:, 2] += scene.ground(boxes)
        yield Detections(
            boxes, probabilities[inside], np.full(count, number), np.full(count, scene.id)
        )


def _turned(rows: np.ndarray, extent: np.ndarray, turns: int) -> np.ndarray:
    """Turns the x and y of each row by quarter turns, keeping the rectangle's corner at 0."""
    if turns == 0:
        return rows
    x, y, (width, depth) = rows[:, 0], rows[:, 1], extent.tolist()
    result = rows.copy()
    result[:, 0] = (depth - y, width - x, y)[turns - 1]
    result[:, 1] = (x, depth - y, width - x)[turns - 1]
    return result


def _near_points(grouped: Grouped) -> np.ndarray:
    """Which anchor positions have points nearby. A model can say anything of a void."""
    _, columns, rows = grouped.shape
    occupied = np.zeros(columns * rows, np.uint8)
    occupied[grouped.pillars] = 1
    grown = maximum_filter(occupied.reshape(columns, rows), 2 * NEAR_CELLS + 1)
    return grown[::STRIDE, ::STRIDE]


def _peaks(
    model: Detector, features: Tensor, near_points: np.ndarray, max_background: float
) -> tuple[np.ndarray, np.ndarray]:
    """The boxes and class vectors of the anchors that are surer than their neighbours."""
    columns, rows, _ = features.shape
    background = model.background(features.flatten(0, 1)).T.reshape(-1, columns, rows).cpu().numpy()
    anchors, i, j = np.nonzero((background < max_background) & near_points)
    padded = np.pad(background, ((0, 0), (1, 1), (1, 1)), constant_values=1)
    steps, own = np.arange(9)[:, None], background[anchors, i, j]
    peaks = np.flatnonzero(own <= padded[anchors, i + steps // 3, j + steps % 3].min(axis=0))
    # A barely trained model fires everywhere, but only so many objects fit on the ground.
    peaks = peaks[np.argsort(own[peaks], kind="stable")[: columns * rows // POSITIONS_PER_OBJECT]]
    anchors, i, j = anchors[peaks], i[peaks], j[peaks]

    chosen = features.flatten(0, 1)[torch.from_numpy(i * rows + j).to(model.device)]
    kinds = torch.from_numpy(anchors).to(model.device)
    probabilities = model.logits(chosen, kinds).cpu().double().softmax(dim=1).numpy()
    # The neighbouring anchors see the same object, and vote on its box.
    u, v = (i + steps // 3 - 1).clip(0, columns - 1), (j + steps % 3 - 1).clip(0, rows - 1)
    around = features.flatten(0, 1)[torch.from_numpy((u * rows + v).ravel()).to(model.device)]
    votes = model.codes(around, kinds.repeat(9)).cpu().double().numpy().reshape(9, -1, CODE_SIZE)
    weights = ((1 - background[anchors, u, v]) ** VOTE)[..., None].astype(float) if VOTE else (steps == 4)[..., None] * np.ones((9, len(i), 1))
    weights /= weights.sum(axis=0)
    codes = (votes * weights).sum(axis=0)
    positions = anchor_positions((np.stack([u, v], axis=-1) * weights).sum(axis=0), model.spec)
    return decode(codes, positions, np.array(model.spec.anchors)[anchors]), probabilities


def _folded(model: Detector) -> Detector:
    """A copy with each batch norm folded into its convolution."""
    model = copy.deepcopy(model).eval()
    for module in model.modules():
        if isinstance(module, nn.Sequential) and isinstance(module[0], nn.Conv2d):
            assert isinstance(module[1], nn.BatchNorm2d)
            module[0], module[1] = fuse_conv_bn_eval(module[0], module[1]), nn.Identity()
    return place(model)
