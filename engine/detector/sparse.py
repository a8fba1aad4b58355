"""Sparse 3D convolution: spconv finds which voxels meet, and torch does the arithmetic.

spconv's own CPU convolutions give wrong values on several threads, and have no backward pass.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from spconv.core import ConvAlgo
from spconv.pytorch import ops
from spconv.pytorch.utils import PointToVoxel
from torch import Tensor, nn

Triple = tuple[int, int, int]


class Sites(NamedTuple):
    """The occupied voxels of a batch of grids."""

    indices: Tensor  # (n, 4), int32, on the CPU: the sample, then the three axes
    samples: int
    shape: list[int]


class Rules(NamedTuple):
    """For each cell of a kernel, the input rows that it reads and the output rows that it feeds."""

    pairs: list[tuple[Tensor, Tensor]]
    outputs: Sites


def voxelise(
    points: np.ndarray, size: Sequence[float], shape: Sequence[int], per_voxel: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points kept, the voxel of each, and each voxel's x, y and z. The grid starts at 0."""
    extent = np.multiply(size, shape).tolist()
    voxeliser = PointToVoxel(
        list(size), [0, 0, 0, *extent], points.shape[1], max(len(points), 1), per_voxel
    )
    voxels, zyx, counts = (part.numpy() for part in voxeliser(torch.from_numpy(points)))
    filled = np.arange(per_voxel) < counts[:, None]
    return voxels[filled], np.nonzero(filled)[0], zyx[:, ::-1]


def find_rules(
    sites: Sites, kernel: Triple, stride: Triple, padding: Triple, device: torch.device
) -> Rules:
    """With no stride the convolution is submanifold: its outputs are the sites themselves."""
    submanifold, ones = stride == (1, 1, 1), [1, 1, 1]
    geometry = list(kernel), list(stride), list(padding), ones
    indices, table, counts = ops.get_indice_pairs(
        sites.indices,
        sites.samples,
        sites.shape,
        ConvAlgo.Native,
        *geometry,
        [0, 0, 0],
        submanifold,
    )
    table, lengths = table.to(device, torch.long), counts.tolist()
    if submanifold:
        # spconv counts only the first half of the kernel, since the second mirrors it.
        half, rows = len(lengths) // 2, torch.arange(len(indices), device=device)
        lengths = [*lengths[:half], len(rows), *lengths[:half][::-1]]
        table[:, half] = rows
    pairs = [(table[0, k, :length], table[1, k, :length]) for k, length in enumerate(lengths)]
    shape = sites.shape if submanifold else ops.get_conv_output_size(sites.shape, *geometry)
    return Rules(pairs, Sites(indices, sites.samples, shape))


def _gather_multiply_scatter(
    rows: Tensor, kernels: Tensor, pairs: Sequence[tuple[Tensor, Tensor]], count: int
) -> Tensor:
    result = rows.new_zeros(count, kernels.shape[2])
    for kernel, (sources, targets) in zip(kernels, pairs, strict=True):
        result.index_add_(0, targets, rows.index_select(0, sources) @ kernel)
    return result


class _Convolve(torch.autograd.Function):
    """Autograd would make a whole gradient for every cell of the kernel; this makes one."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, kernels: Tensor, rules: Rules) -> Tensor:
        ctx.save_for_backward(rows, kernels)
        ctx.pairs = rules.pairs
        return _gather_multiply_scatter(rows, kernels, rules.pairs, len(rules.outputs.indices))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        (rows, kernels), gradient = ctx.saved_tensors, gradients[0]
        backwards = [(targets, sources) for sources, targets in ctx.pairs]
        of_kernels = [rows.index_select(0, s).T @ gradient.index_select(0, t) for s, t in ctx.pairs]
        of_rows = _gather_multiply_scatter(gradient, kernels.mT, backwards, len(rows))
        return of_rows, torch.stack(of_kernels), None


class SparseConvolution(nn.Module):
    """Its weight is laid out as that of `nn.Conv3d`."""

    def __init__(self, inputs: int, outputs: int, kernel: Triple) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(outputs, inputs, *kernel))

    def forward(self, rows: Tensor, rules: Rules) -> Tensor:
        return _Convolve.apply(rows, self.weight.flatten(2).permute(2, 1, 0).contiguous(), rules)


class SparseBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: Triple = (3, 3, 3)) -> None:
        super().__init__()
        self.convolution = SparseConvolution(inputs, outputs, kernel)
        self.norm = nn.BatchNorm1d(outputs)

    def forward(self, rows: Tensor, rules: Rules) -> Tensor:
        rows = self.convolution(rows, rules)
        return (self.norm(rows) if len(rows) > 1 else rows.clone()).relu_()


def to_top_view(rows: Tensor, sites: Sites) -> Tensor:
    """Shape (samples, slices × channels, x, y), from sites whose axes are x, y and z."""
    shape = (sites.samples, *sites.shape)
    flat = torch.from_numpy(np.ravel_multi_index(sites.indices.numpy().T, shape)).to(rows.device)
    dense = rows.new_zeros(int(np.prod(shape)), rows.shape[1]).index_copy(0, flat, rows)
    return dense.view(*shape[:3], -1).permute(0, 3, 1, 2)
