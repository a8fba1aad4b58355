"""The paper's form: sparse 3D convolutions over voxels, before the top view."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from engine.detector.backbone import CHANNELS, Backbone, convolution
from engine.detector.encoder import ENCODED
from engine.detector.grouping import FLOOR, Grouped, point_features
from engine.detector.sparse import Sites, SparseBlock, find_rules, to_top_view, voxelise
from engine.detector.spec import SLICES, Spec

POINTS_PER_VOXEL = 3
LEVELS = SLICES + 1  # the last holds all that is above the ceiling
CUBE, ONES = (3, 3, 3), (1, 1, 1)
SHRINK = (2, 2, 3)


def voxel_groups(
    samples: Sequence[np.ndarray], shape: Sequence[int], spec: Spec, levels: int = LEVELS
) -> Grouped:
    size = (spec.cell, spec.cell, spec.ceiling / (levels - 1))
    kept, groups, voxels, count = [], [], [], 0
    for index, points in enumerate(samples):
        points = points[points[:, 2] > FLOOR]
        points[:, 2] = points[:, 2].clip(0, spec.ceiling + size[2] / 2)
        inside, voxel, coordinates = voxelise(points, size, (*shape, levels), POINTS_PER_VOXEL)
        kept.append(inside)
        groups.append(voxel + count)
        voxels.append(np.insert(coordinates, 0, index, axis=1))
        count += len(coordinates)
    features = point_features(np.concatenate(kept), spec.cell, spec.ceiling)
    grid = len(samples), shape[0], shape[1]
    return Grouped(features, np.concatenate(groups), count, grid, np.concatenate(voxels))


def sites_of(grouped: Grouped, levels: int = LEVELS) -> Sites:
    samples, columns, rows = grouped.shape
    return Sites(torch.from_numpy(grouped.voxels).contiguous(), samples, [columns, rows, levels])


class VoxelBackbone(Backbone):
    def __init__(self) -> None:
        super().__init__()
        self.first = SparseBlock(ENCODED, ENCODED)
        self.shrink = SparseBlock(ENCODED, CHANNELS, SHRINK)
        self.second = SparseBlock(CHANNELS, CHANNELS)
        self.flatten = convolution(CHANNELS * LEVELS // SHRINK[2], CHANNELS, kernel=1)

    def group(self, samples: Sequence, shape: Sequence[int], spec: Spec) -> Grouped:
        return voxel_groups(samples, shape, spec)

    def top_view(self, encoded: Tensor, grouped: Grouped) -> Tensor:
        sites, device = sites_of(grouped), encoded.device
        rows = self.first(encoded, find_rules(sites, CUBE, ONES, ONES, device))
        shrunk = find_rules(sites, SHRINK, SHRINK, (0, 0, 0), device)
        rows = self.shrink(rows, shrunk)
        rows = self.second(rows, find_rules(shrunk.outputs, CUBE, ONES, ONES, device))
        return self.flatten(to_top_view(rows, shrunk.outputs))
