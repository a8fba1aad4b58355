"""Stochastic passes over tiles, a block of neighbours at a time so that they share margins."""

import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from engine.detector.coder import anchor_positions, decode
from engine.detector.network import CONTEXT_CELLS, GRID_MULTIPLE, Detector, place
from engine.detector.pillars import pillarise
from engine.geometry.overlap import nms
from engine.progress import Progress
from engine.survey.scene import Area, Scene
from engine.survey.store import Cell
from engine.uncertainty.detections import Detections

BLOCK_CELLS = 384
NMS_IOU = 0.15
RIM = 2.0  # metres beyond the wanted tiles in which an object may still be another pass's match


def run_passes(
    model: Detector,
    scenes: Mapping[int, Scene],
    tiles: Sequence[tuple[int, Cell]],
    passes: int,
    max_background: float,
    seed: int,
    progress: Progress,
) -> Detections:
    """Each pass's boxes in and just around the tiles, after NMS. `frames` are scene ids."""
    model = _folded(model)
    blocks = list(_blocks(scenes, tiles, model.spec.cell))
    parts = []
    for index, (scene, area) in enumerate(blocks):
        progress.advance("Scoring tiles", index / len(blocks))
        # Seeded by place, so that a block's result doesn't depend on which others are run.
        place_key = [round(edge) % 2**32 for edge in area[:2]]
        rng = np.random.default_rng([seed, *place_key])
        with torch.inference_mode():
            parts += _block_passes(model, scene, area, passes, max_background, rng)
    found = Detections.join(parts, model.spec.classes)
    return found[nms(found.boxes, found.objectness, NMS_IOU, found.frames * passes + found.passes)]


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
    model: Detector,
    scene: Scene,
    area: Area,
    passes: int,
    max_background: float,
    rng: np.random.Generator,
) -> list[Detections]:
    spec = model.spec
    seen, pitch = area.grown(CONTEXT_CELLS * spec.cell - RIM / 2), GRID_MULTIPLE * spec.cell
    seen = seen._replace(west=seen.west // pitch * pitch, south=seen.south // pitch * pitch)
    shape = (
        math.ceil((seen.east - seen.west) / pitch) * GRID_MULTIPLE,
        math.ceil((seen.north - seen.south) / pitch) * GRID_MULTIPLE,
    )
    points = [np.zeros((0, 3), np.float32)]
    for cell in scene.cells_in(seen):
        west, south, *_ = scene.core(cell)
        points.append(scene.tile_heights(cell, (west - seen.west, south - seen.south)))
    pillars = pillarise([np.concatenate(points)], shape, spec)
    if len(pillars.cells) == 0:
        return []
    encoded = model.encode(pillars)

    results = []
    for number in range(passes):
        boxes, probabilities = _peaks(model, model.features(encoded, rng)[0], max_background)
        boxes[:, :2] += seen[:2]
        count = len(boxes)
        found = Detections(boxes, probabilities, np.full(count, number), np.full(count, scene.id))
        found = found[area.holds(boxes[:, 0], boxes[:, 1])]
        ground = np.outer(scene.ground(found.boxes), np.arange(7) == 2)
        results.append(replace(found, boxes=found.boxes + ground))
    return results


def _peaks(
    model: Detector, features: Tensor, max_background: float
) -> tuple[np.ndarray, np.ndarray]:
    """The boxes and class vectors of the anchors that are surer than their neighbours."""
    columns, rows, _ = features.shape
    background = model.background(features.flatten(0, 1)).T.reshape(-1, columns, rows)
    anchors, i, j = (background < max_background).nonzero().T
    padded = functional.pad(background, (1, 1, 1, 1), value=1.0)
    steps = torch.arange(9, device=model.device)[:, None]
    peak = background[anchors, i, j] <= padded[anchors, i + steps // 3, j + steps % 3].amin(dim=0)
    anchors, i, j = anchors[peak], i[peak], j[peak]

    probabilities = model.logits(features[i, j], anchors).cpu().double().softmax(dim=1).numpy()
    codes = model.codes(features[i, j], anchors).cpu().double().numpy()
    positions = anchor_positions(torch.stack([i, j], dim=1).cpu().numpy(), model.spec)
    return decode(
        codes, positions, np.array(model.spec.anchors)[anchors.cpu().numpy()]
    ), probabilities


def _folded(model: Detector) -> Detector:
    """A copy with each batch norm folded into its convolution."""
    model = copy.deepcopy(model).eval()
    for module in model.modules():
        if isinstance(module, nn.Sequential) and isinstance(module[0], nn.Conv2d):
            assert isinstance(module[1], nn.BatchNorm2d)
            module[0], module[1] = fuse_conv_bn_eval(module[0], module[1]), nn.Identity()
    return place(model)
