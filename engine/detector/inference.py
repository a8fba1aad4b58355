"""Runs the passes over one block of tiles. These are the jobs that a cluster's workers do too."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from engine.detector.backbone import GRID_MULTIPLE
from engine.detector.coder import STRIDE
from engine.detector.device import current_device, place, using_device
from engine.detector.evidence import Evidence
from engine.detector.looks import NEIGHBOURS, Look, look_at
from engine.detector.network import Detector
from engine.detector.reading import read_points
from engine.detector.spec import Spec
from engine.detector.weights import Model, load_model
from engine.geometry.overlap import SAME_OBJECT_IOU, nms
from engine.settings import Detecting, Sampling
from engine.survey.blocks import CONTEXT_CELLS, RIM, Block, Place
from engine.survey.scene import Area, Scene
from engine.uncertainty.detections import Detections
from engine.uncertainty.merging import Merged, merge, merge_by_anchor

MAX_BACKGROUND = 0.7
FAINTEST = 0.02  # a pass keeps boxes below the cut, since they count towards the mean score
POSITIONS_PER_OBJECT = 24


@using_device()
def passes_by_tile(
    model_file: Path, sampling: Sampling, seed: int, block: Block
) -> dict[Place, Detections]:
    """Each pass's boxes in each tile and its rim, after NMS."""
    found = _passes(_prepared(model_file), sampling, seed, block, MAX_BACKGROUND, by_anchor=False)
    x, y, scene = found.boxes[:, 0], found.boxes[:, 1], block.scene
    return {(scene.id, c): found[scene.core(c).grown(RIM).holds(x, y)] for c in block.cells}


@using_device()
def merged_boxes(model_file: Path, detecting: Detecting, seed: int, block: Block) -> Merged:
    """One box for each object in the block and its rim. `groups` is the scene's id."""
    sampling, by_anchor = detecting.sampling, detecting.merging == "pre-nms"
    found = _passes(_prepared(model_file), sampling, seed, block, 1 - FAINTEST, by_anchor)
    return (merge_by_anchor if by_anchor else merge)(found, sampling.passes, detecting.min_score)


@using_device()
def cell_sizes(model_file: Path) -> list[float]:
    return [members[0].spec.cell for members in _prepared(model_file)]


@torch.inference_mode()
def _passes(
    model: Model,
    sampling: Sampling,
    seed: int,
    block: Block,
    max_background: float,
    by_anchor: bool,
) -> Detections:
    classes = 1 + max(index for members in model for index in members[0].spec.class_indices)
    parts = [
        _among_all_classes(part, members[0].spec, classes)
        for members in model
        for area in block.areas(members[0].spec.cell)
        for part in _area_passes(
            members, sampling, seed, block.scene, area, max_background, by_anchor
        )
    ]
    found = Detections.join(parts, classes)
    if by_anchor:
        return found
    return found[nms(found.boxes, found.objectness, SAME_OBJECT_IOU, found.passes)]


def _among_all_classes(found: Detections, spec: Spec, classes: int) -> Detections:
    probabilities = np.zeros((len(found), classes + 1))
    probabilities[:, [*spec.class_indices, classes]] = found.probabilities
    return replace(found, probabilities=probabilities)


def _area_passes(
    members: Sequence[Detector],
    sampling: Sampling,
    seed: int,
    scene: Scene,
    area: Area,
    max_background: float,
    by_anchor: bool,
) -> Iterator[Detections]:
    """With `by_anchor`, every pass reports the anchors at which the passes' average peaks."""
    cell = members[0].spec.cell
    seen, pitch = area.grown(max(CONTEXT_CELLS * cell - RIM, 0)), GRID_MULTIPLE * cell
    corner = np.floor(np.divide(seen[:2], pitch)) * pitch
    cells = np.ceil((seen[2:] - corner) / pitch).astype(int) * GRID_MULTIPLE
    points, roofs = read_points(scene, corner, seen, members[0].spec)
    evidence = Evidence(points, cells // STRIDE, cell * STRIDE)
    if not (near_points := evidence.near_points).any():
        return
    # Seeded by place, so that a block's result doesn't depend on which others are run.
    rng = np.random.default_rng([seed, *(round(edge) % 2**32 for edge in area[:2])])
    looks: Iterator[Look] | list[Look] = look_at(members, points, cells.tolist(), sampling, rng)
    if by_anchor:
        looks = list(looks)
        average = np.mean([look.background for look in looks], axis=0)
        peaks = _peaks(average, near_points, max_background)

    for number, look in enumerate(looks):
        own = peaks if by_anchor else _peaks(look.background, near_points, max_background)
        boxes, probabilities = look.read(*own)
        if number == 0 or not by_anchor:
            kept = evidence.supports(boxes) & area.holds(*(boxes[:, :2] + corner).T)
        boxes, probabilities = boxes[kept], probabilities[kept]
        levels = roofs.at(boxes) if roofs else 0
        boxes[:, :2] += corner
        boxes[:, 2] += scene.bases(boxes) + levels
        yield Detections(
            boxes, probabilities, np.full(len(boxes), number), np.full(len(boxes), scene.id)
        )


def _peaks(
    background: np.ndarray, near_points: np.ndarray, max_background: float
) -> tuple[np.ndarray, ...]:
    """The anchors, and their places, that are surer of an object than their neighbours."""
    anchors, i, j = np.nonzero((background < max_background) & near_points)
    _, columns, rows = background.shape
    u, v = (i + NEIGHBOURS[0]).clip(0, columns - 1), (j + NEIGHBOURS[1]).clip(0, rows - 1)
    own = background[anchors, i, j]
    peaks = np.flatnonzero(own <= background[anchors, u, v].min(axis=0))
    # A barely trained model fires everywhere, but only so many objects fit on the ground.
    peaks = peaks[np.argsort(own[peaks], kind="stable")[: columns * rows // POSITIONS_PER_OBJECT]]
    return anchors[peaks], i[peaks], j[peaks]


def _prepared(model_file: Path) -> Model:
    return _prepared_for(model_file, current_device())


@lru_cache(maxsize=2)
def _prepared_for(model_file: Path, _device: torch.device) -> Model:
    """The networks on the device, with each batch norm folded into its convolution."""
    model = load_model(model_file)
    for module in nn.ModuleList(map(nn.ModuleList, model)).modules():
        if isinstance(module, nn.Sequential) and isinstance(module[0], nn.Conv2d):
            assert isinstance(module[1], nn.BatchNorm2d)
            module[0], module[1] = fuse_conv_bn_eval(module[0], module[1]), nn.Identity()
    return [[place(member) for member in members] for members in model]
