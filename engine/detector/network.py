"""The network: a pillar feature encoder, a three-scale backbone and an anchor head."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from engine.detector.coder import CODE_SIZE
from engine.detector.pillars import FEATURES, Pillars
from engine.detector.spec import Spec

GRID_MULTIPLE = 8  # the coarsest scale; a grid's sides are multiples of it
CONTEXT_CELLS = 32  # how far the network looks to either side, in effect
ENCODED = 16
OBJECT_PRIOR = 0.005


class _PillarMax(torch.autograd.Function):
    """Max pooling of non-negative rows into cells, with a cheaper gradient than torch's own."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, cells: Tensor, count: int) -> Tensor:
        pooled = rows.new_zeros(count, rows.shape[1])
        pooled.scatter_reduce_(0, cells[:, None].expand_as(rows), rows, "amax")
        ctx.save_for_backward(rows, cells, pooled)
        return pooled

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        rows, cells, pooled = ctx.saved_tensors
        won = pooled.index_select(0, cells).eq_(rows)
        return gradients[0].index_select(0, cells).mul_(won), None, None


class Encoder(nn.Module):
    """Linear, batch norm, ReLU and max pool, with no concatenation (Moses et al., 3.1)."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(FEATURES, ENCODED, bias=False), nn.BatchNorm1d(ENCODED), nn.ReLU(inplace=True)
        )

    def forward(self, pillars: Pillars, device: torch.device) -> Tensor:
        """Shape (samples, x, y, channels)."""
        rows = self.layers(torch.from_numpy(pillars.features).to(device))
        cells = torch.from_numpy(pillars.cells).to(device)
        pooled = _PillarMax.apply(rows, cells, math.prod(pillars.shape))
        return pooled.view(*pillars.shape, ENCODED)


def _convolution(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class PillarBackbone(nn.Module):
    """Down through three scales and back up to the finest of them, adding as it goes."""

    channels = 32

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(_convolution(ENCODED, 32, 2, kernel=4), _convolution(32, 32))
        self.middle = nn.Sequential(_convolution(32, 48, 2), _convolution(48, 48))
        self.coarse = nn.Sequential(_convolution(48, 64, 2), _convolution(64, 64))
        self.coarse_up = nn.Conv2d(64, 48, 1)
        self.middle_up = nn.Sequential(_convolution(48, 32))
        self.blend = _convolution(32, self.channels)

    def forward(self, grid: Tensor) -> Tensor:
        fine = self.fine(grid)
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        middle = middle + functional.interpolate(self.coarse_up(coarse), scale_factor=2.0)
        return self.blend(fine + functional.interpolate(self.middle_up(middle), scale_factor=2.0))


class Detector(nn.Module):
    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.spec = spec
        self.encoder = Encoder()
        self.backbone = PillarBackbone()
        anchors = len(spec.anchors)
        self.classifier = nn.Linear(self.backbone.channels, anchors * (spec.classes + 1))
        self.regressor = nn.Linear(self.backbone.channels, anchors * CODE_SIZE)

    @property
    def device(self) -> torch.device:
        return self.classifier.weight.device

    def initialise(self, generator: torch.Generator) -> None:
        for module in self.modules():
            if isinstance(module, nn.Conv2d | nn.Linear):
                nn.init.kaiming_uniform_(module.weight, math.sqrt(5), generator=generator)
                if module.bias is not None:
                    nn.init.zeros_(module.bias)
        with torch.no_grad():
            self.regressor.weight *= 0.1
            background = self.classifier.bias.view(len(self.spec.anchors), -1)[:, -1]
            background.fill_(math.log(self.spec.classes / OBJECT_PRIOR))

    def encode(self, pillars: Pillars) -> Tensor:
        return self.encoder(pillars, self.device)

    def features(self, encoded: Tensor, rng: np.random.Generator) -> Tensor:
        """One stochastic pass: dropout on the encoder's output, in training and after it."""
        # Random bytes from NumPy cost a fraction of torch's dropout, and repeat on any device.
        noise = rng.bit_generator.random_raw(encoded.numel() // 8).view(np.uint8)
        kept = torch.from_numpy((noise >= round(256 * self.spec.dropout)).view(np.uint8))
        grid = encoded * kept.to(self.device, encoded.dtype).view_as(encoded)
        return self.backbone(grid.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)

    def background(self, features: Tensor) -> Tensor:
        """Shape (rows, anchors): the probability of background, for each row of features."""
        # With the rows last, the softmax runs along long vectors: many times faster on a CPU.
        logits = torch.addmm(self.classifier.bias[:, None], self.classifier.weight, features.T)
        return logits.view(len(self.spec.anchors), -1, len(features)).softmax(dim=1)[:, -1].T

    def logits(self, features: Tensor, anchors: Tensor) -> Tensor:
        """The class logits, background last, of one anchor for each row of features."""
        return self._of_anchors(self.classifier(features), anchors)

    def codes(self, features: Tensor, anchors: Tensor) -> Tensor:
        """The box code of one anchor for each row of features."""
        return self._of_anchors(self.regressor(features), anchors)

    def _of_anchors(self, outputs: Tensor, anchors: Tensor) -> Tensor:
        count = len(self.spec.anchors)
        rows = torch.arange(len(anchors), device=self.device) * count + anchors
        return outputs.view(-1, outputs.shape[1] // count).index_select(0, rows)


def place(model: Detector) -> Detector:
    """Moves the model to CUDA if there is one, in the layout that convolves fastest."""
    model.to(torch.device("cuda" if torch.cuda.is_available() else "cpu"))
    for parameter in model.parameters():
        if parameter.dim() == 4:
            parameter.data = parameter.data.contiguous(memory_format=torch.channels_last)
    return model
