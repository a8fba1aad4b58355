"""The network: a point encoder, one of two backbones, and an anchor head."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from engine.detector.backbone import CHANNELS, Backbone, PillarBackbone
from engine.detector.coder import CODE_SIZE
from engine.detector.dropout import drop_out
from engine.detector.encoder import Encoder
from engine.detector.grouping import Grouped, feature_names
from engine.detector.spec import Spec
from engine.settings import require_backbone

OBJECT_PRIOR = 0.005


def _backbone(name: str) -> Backbone:
    require_backbone(name)
    if name == "voxel":
        from engine.detector.voxel_backbone import VoxelBackbone

        return VoxelBackbone()
    return PillarBackbone()


class Detector(nn.Module):
    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.spec, self._drops_early = spec, spec.source == "encoder-dropout"
        self.encoder = Encoder(len(feature_names(spec)))
        self.backbone = _backbone(spec.backbone)
        anchors = len(spec.anchors)
        self.classifier = nn.Linear(CHANNELS, anchors * (spec.classes + 1))
        self.regressor = nn.Linear(CHANNELS, anchors * CODE_SIZE)

    @property
    def device(self) -> torch.device:
        return self.classifier.weight.device

    def initialise(self, generator: torch.Generator) -> None:
        for module in self.modules():
            for name, parameter in module.named_parameters(recurse=False):
                if parameter.dim() > 1:
                    nn.init.kaiming_uniform_(parameter, math.sqrt(5), generator=generator)
                elif name == "bias":
                    nn.init.zeros_(parameter)
        with torch.no_grad():
            self.regressor.weight *= 0.1
            background = self.classifier.bias.view(len(self.spec.anchors), -1)[:, -1]
            background.fill_(math.log(self.spec.classes / OBJECT_PRIOR))

    def trunk(self, grouped: Grouped) -> Tensor:
        """All that comes before the dropout, which the passes share."""
        encoded = self.encoder(grouped, self.device)
        return encoded if self._drops_early else self.backbone(encoded, grouped)

    def features(self, trunk: Tensor, grouped: Grouped, rng: np.random.Generator | None) -> Tensor:
        """Shape (samples, x, y, channels), at the anchors' positions. No `rng`, no dropout."""
        values = drop_out(trunk, rng) if rng else trunk
        return self.backbone.finish(self.backbone(values, grouped) if self._drops_early else values)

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
