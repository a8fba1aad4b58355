"""SECOND (Yan et al., 2018) at its published widths, as the peer.

Its cells are as coarse as ours, and it strides by 2 across the ground, not 8.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import spconv.pytorch as spconv
import torch
from torch import Tensor, nn

from engine.detector.backbone import CHANNELS, Backbone, convolution
from engine.detector.device import CORES
from engine.detector.encoder import ENCODED
from engine.detector.grouping import Grouped
from engine.detector.sparse import Sites, SparseBlock, find_rules, to_top_view
from engine.detector.spec import Spec
from engine.detector.voxel_backbone import CUBE, ONES, sites_of, voxel_groups

LEVELS = 41
# The outputs, kernel, stride and padding of each sparse layer.
LAYERS = [
    *[(16, CUBE, ONES, ONES)] * 2,
    (32, CUBE, (2, 2, 2), ONES),
    *[(32, CUBE, ONES, ONES)] * 2,
    (64, CUBE, (1, 1, 2), ONES),
    *[(64, CUBE, ONES, ONES)] * 2,
    (64, CUBE, (1, 1, 2), (1, 1, 0)),
    *[(64, CUBE, ONES, ONES)] * 2,
    (128, (1, 1, 3), (1, 1, 2), (0, 0, 0)),
]
WIDTHS = list(pairwise([ENCODED, *(layer[0] for layer in LAYERS)]))


@contextmanager
def on_all_cores() -> Iterator[None]:
    """Its tensors are large enough for torch's own threads to pay."""
    before = torch.get_num_threads()
    torch.set_num_threads(CORES)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class Second(Backbone):
    """Trainable, by our sparse arithmetic. `on_spconv` is the same network on spconv's own."""

    def __init__(self) -> None:
        nn.Module.__init__(self)
        kernels = (layer[1] for layer in LAYERS)
        self.sparse = nn.ModuleList(
            SparseBlock(*w, k) for w, k in zip(WIDTHS, kernels, strict=True)
        )
        self.fine = nn.Sequential(convolution(256, 128), *(convolution(128, 128) for _ in range(5)))
        self.coarse = nn.Sequential(
            convolution(128, 256, 2), *(convolution(256, 256) for _ in range(5))
        )
        self.fine_up, self.widen = (
            convolution(128, 256, kernel=1),
            nn.ConvTranspose2d(256, 256, 2, 2),
        )
        self.blend = convolution(512, CHANNELS, kernel=1)

    def group(self, samples: Sequence[np.ndarray], shape: Sequence[int], spec: Spec) -> Grouped:
        return voxel_groups(samples, shape, spec, LEVELS)

    def forward(self, encoded: Tensor, grouped: Grouped) -> Tensor:
        sites, rules = sites_of(grouped, LEVELS), None
        for block, (_, kernel, stride, padding) in zip(self.sparse, LAYERS, strict=True):
            if rules is None or stride != ONES:
                rules = find_rules(sites, kernel, stride, padding, encoded.device)
            encoded, sites = block(encoded, rules), rules.outputs
            rules = rules if stride == ONES else None
        return self.dense(to_top_view(encoded, sites))

    def dense(self, top_view: Tensor) -> Tensor:
        fine = self.fine(top_view)
        both = [self.fine_up(fine), self.widen(self.coarse(fine)).relu()]
        return torch.cat(both, dim=1).permute(0, 2, 3, 1)


class OnSpconv(nn.Module):
    """For timing alone, since these convolutions can't be trained on a CPU."""

    def __init__(self) -> None:
        super().__init__()
        layers, stage = [], 0
        for widths, (_, kernel, stride, padding) in zip(WIDTHS, LAYERS, strict=True):
            stage += stride != ONES
            layer = (
                spconv.SubMConv3d(*widths, kernel, bias=False, indice_key=str(stage))
                if stride == ONES
                else spconv.SparseConv3d(*widths, kernel, stride, padding, bias=False)
            )
            layers += [layer, nn.BatchNorm1d(widths[1]), nn.ReLU()]
        self.sparse, self.rest = spconv.SparseSequential(*layers), Second()

    def forward(self, grouped: Grouped) -> Tensor:
        sites = sites_of(grouped, LEVELS)
        rows = torch.rand(len(sites.indices), ENCODED)
        out = self.sparse(spconv.SparseConvTensor(rows, sites.indices, sites.shape, 1))
        top_view = to_top_view(out.features, Sites(out.indices, 1, out.spatial_shape))
        return self.rest.blend(self.rest.dense(top_view).permute(0, 3, 1, 2))
