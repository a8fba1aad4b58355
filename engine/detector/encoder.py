"""Linear, batch norm, ReLU and max pool, with no concatenation (Moses et al., section 3.1)."""

from typing import Any

import torch
from torch import Tensor, nn

from engine.detector.grouping import Grouped

ENCODED = 16


class _GroupMax(torch.autograd.Function):
    """Max pooling of non-negative rows into groups, with a cheaper gradient than torch's own."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, groups: Tensor, count: int) -> Tensor:
        pooled = rows.new_zeros(count, rows.shape[1])
        pooled.scatter_reduce_(0, groups[:, None].expand_as(rows), rows, "amax")
        ctx.save_for_backward(rows, groups, pooled)
        return pooled

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        rows, groups, pooled = ctx.saved_tensors
        won = pooled.index_select(0, groups).eq_(rows)
        return gradients[0].index_select(0, groups).mul_(won), None, None


class Encoder(nn.Module):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.linear = nn.Linear(features, ENCODED, bias=False)
        self.norm = nn.BatchNorm1d(ENCODED)

    def forward(self, grouped: Grouped, device: torch.device) -> Tensor:
        """Shape (groups, ENCODED)."""
        rows = self.norm(self.linear(torch.from_numpy(grouped.features).to(device))).relu_()
        return _GroupMax.apply(
            rows, torch.from_numpy(grouped.groups).to(device), grouped.group_count
        )
