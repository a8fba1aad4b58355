"""Focal loss on a softmax that includes background, plain loss on the class, L1 on the box."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from engine.detector.coder import CODE_SIZE, HEADING
from engine.detector.network import Detector
from engine.detector.targets import Targets

BOX_WEIGHT = 1.5
HEADING_WEIGHT = 0.1
GOOD_IOU = 0.7  # a box that fits worse should score lower, so that the best-placed rank first
# Background this sure adds under a millionth to the focal loss, so it needs no gradient.
EASY_BACKGROUND = 0.99


def detection_loss(model: Detector, features: Tensor, targets: Targets) -> Tensor:
    def tensor(values: np.ndarray, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.as_tensor(values, dtype=dtype, device=model.device)

    anchors, classes = len(model.spec.anchors), model.spec.classes
    features = features.flatten(0, 2)
    positives = tensor(targets.positives, torch.long)
    with torch.no_grad():
        hard = model.background(features) < EASY_BACKGROUND
        hard &= tensor(targets.taught, torch.bool).view(-1, 1)
        negatives = hard.flatten().index_fill(0, positives, False).nonzero()[:, 0]

    chosen = torch.cat([positives, negatives])
    rows = features.index_select(0, chosen // anchors)
    log_p = model.logits(rows, chosen % anchors).log_softmax(dim=1)

    # A tile says nothing of the classes that it isn't done for, so they count as background.
    known = tensor(targets.known, torch.bool).view(-1, classes)[chosen // anchors]
    known[: len(positives)] = True
    absent = functional.pad(known, (0, 1))
    log_nothing = log_p.masked_fill(absent, -torch.inf).logsumexp(dim=1)

    codes, true_codes = (
        model.codes(rows[: len(positives)], positives % anchors),
        tensor(targets.codes),
    )
    fit = (_rough_iou(codes.detach(), true_codes) / GOOD_IOU).clamp(max=1)
    quality = functional.pad(tensor(targets.quality) * fit, (0, len(negatives)))
    truth = functional.pad(tensor(targets.classes, torch.long), (0, len(negatives)))
    log_true = log_p.gather(1, truth[:, None])[:, 0]
    # The focal factor is the squared gap to the target, which is (1 - p)² for a hard label.
    gap = torch.maximum(
        (quality - log_true.exp()).abs() * (quality > 0), (1 - quality - log_nothing.exp()).abs()
    )
    focal = -(gap**2 * (quality * log_true + (1 - quality) * log_nothing)).sum()

    # The focal loss goes quiet once an object is found, long before its class is sure.
    naming = functional.cross_entropy(
        log_p[: len(positives), :-1], truth[: len(positives)], reduction="none"
    )

    code_weights = np.ones(CODE_SIZE)
    code_weights[HEADING] = HEADING_WEIGHT
    errors = functional.smooth_l1_loss(codes, true_codes, reduction="none", beta=0.05)
    of_objects = (naming + BOX_WEIGHT * errors @ tensor(code_weights)) @ tensor(targets.weights)
    return focal / max(targets.quality.sum() / 4, 4.0) + of_objects / max(
        targets.weights.sum(), 2.0
    )


def _rough_iou(a: Tensor, b: Tensor) -> Tensor:
    """Of the footprints that two codes stand for, as if they were square anchors and unturned."""
    size_a, size_b = (a[:, 3:5] / 2).clamp(-3, 3).exp(), (b[:, 3:5] / 2).exp()
    shared = ((size_a + size_b) / 2 - (a[:, :2] - b[:, :2]).abs() / 2).clamp(min=0.01)
    shared = shared.minimum(size_a).minimum(size_b).prod(dim=1)
    return shared / (size_a.prod(dim=1) + size_b.prod(dim=1) - shared)
