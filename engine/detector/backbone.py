"""What the backbones share, and the one that needs no spconv."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional

from engine.detector.device import fast_arithmetic
from engine.detector.encoder import ENCODED
from engine.detector.grouping import Grouped, pillarise
from engine.detector.spec import Spec

CHANNELS = 32
GRID_MULTIPLE = 8  # the coarsest scale; a grid's sides are multiples of it


def convolution(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class Backbone(nn.Module):
    """A subclass's stem makes a top view at half the grid; this goes down two scales and back."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = convolution(CHANNELS, CHANNELS)
        self.middle = nn.Sequential(convolution(CHANNELS, 48, 2), convolution(48, 48))
        self.coarse = nn.Sequential(convolution(48, 64, 2), convolution(64, 64))
        self.coarse_up = nn.Conv2d(64, 48, 1)
        self.middle_up = convolution(48, CHANNELS)
        self.blend = convolution(CHANNELS, CHANNELS)

    def group(self, samples: Sequence, shape: Sequence[int], spec: Spec) -> Grouped:
        raise NotImplementedError

    def top_view(self, encoded: Tensor, grouped: Grouped) -> Tensor:
        """Shape (samples, CHANNELS, x / 2, y / 2)."""
        raise NotImplementedError

    def forward(self, encoded: Tensor, grouped: Grouped) -> Tensor:
        """Shape (samples, x / 2, y / 2, CHANNELS), as is that of `finish`."""
        top_view = self.top_view(encoded, grouped)
        with fast_arithmetic():
            fine = self.fine(top_view)
            middle = self.middle(fine)
            middle = _doubled(self.coarse_up(self.coarse(middle))).add_(middle)
            return _doubled(self.middle_up(middle)).add_(fine).permute(0, 2, 3, 1)

    def finish(self, grid: Tensor) -> Tensor:
        """The last layer, which is all that dropout near the head has to run again."""
        with fast_arithmetic():
            return self.blend(grid.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).float()


class PillarBackbone(Backbone):
    def __init__(self) -> None:
        super().__init__()
        self.stem = convolution(ENCODED, CHANNELS, 2, kernel=4)

    def group(self, samples: Sequence, shape: Sequence[int], spec: Spec) -> Grouped:
        return pillarise(samples, shape, spec)

    def top_view(self, encoded: Tensor, grouped: Grouped) -> Tensor:
        with fast_arithmetic():
            return self.stem(encoded.view(*grouped.shape, ENCODED).permute(0, 3, 1, 2))


def _doubled(grid: Tensor) -> Tensor:
    return functional.interpolate(grid, scale_factor=2.0)
