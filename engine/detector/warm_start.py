"""Starts a model from another, whose classes, anchors and height range may all differ."""

import math
from collections.abc import Callable, Mapping, Sequence
from importlib.resources import as_file, files
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from engine.detector.grouping import ABOVE_CEILING, FEATURES, HEIGHT, point_features
from engine.detector.network import Detector
from engine.detector.spec import SLICES, Anchor, Spec, Symmetry, footprint_likeness
from engine.detector.weights import load_model

MAX_RESCALE = 1.6
SUPPRESSED = 7.0  # logits below the background, for a class that is not an anchor's own


class Donor(NamedTuple):
    name: str
    members: Sequence[Detector]
    classes: Mapping[int, int]  # from a class of the new model to the same class in this one
    stretch: float = 1.0  # how many times as tall the new objects are


Start = Callable[[Spec], Donor | None]


def starter_name(spec: Spec) -> str:
    kind = "crowns" if spec.anchors[0].symmetry == Symmetry.UNTURNED else "objects"
    return f"{spec.backbone}-{kind}.safetensors"


def starter(spec: Spec) -> Donor | None:
    """Weights that were trained on simulated scenes, if there are any for this backbone."""
    resource = files("resources") / "starters" / starter_name(spec)
    if not resource.is_file():
        return None
    with as_file(resource) as path:
        [model] = load_model(path)
    source = model.spec.anchors[_nearest_anchor(spec.anchors[0], spec, model.spec)]
    return Donor("starter weights", [model], {}, spec.anchors[0].height / source.height)


def scratch(_: Spec) -> None:
    return None


def resume(donor: Donor, otherwise: Start) -> Start:
    """The donor, unless the labels now call for another scale or the user for another backbone."""

    def start(spec: Spec) -> Donor | None:
        old = donor.members[0].spec
        alike = abs(math.log(spec.cell / old.cell)) < math.log(MAX_RESCALE)
        fits = alike and old.backbone == spec.backbone and donor.classes
        return donor if fits else otherwise(spec)

    return start


@torch.no_grad()
def inherit(model: Detector, donor: Donor, member: int) -> None:
    parent = donor.members[member % len(donor.members)]
    new, old = model.spec, parent.spec
    model.backbone.load_state_dict(parent.backbone.state_dict())
    model.encoder.norm.load_state_dict(parent.encoder.norm.state_dict())
    weight, old_weight = model.encoder.linear.weight, parent.encoder.linear.weight
    # Either of the two may read appearance, which comes last.
    weight[:] = functional.pad(old_weight, (0, weight.shape[1] - old_weight.shape[1]))

    # The encoder is linear in height between slice edges, so it can be read off at the new ones.
    heights = np.append(np.linspace(0, 0.999 * new.ceiling, SLICES + 1), 1e6) / donor.stretch
    probes = np.column_stack([np.full((len(heights), 2), old.cell / 2), heights]).astype(np.float32)
    features = torch.from_numpy(point_features(probes, old.cell, old.ceiling))
    weight[:, : ABOVE_CEILING + 1] = old_weight[:, :FEATURES] @ features.T
    weight[:, HEIGHT] = 0

    for index in range(len(new.anchors)):
        _inherit_anchor(model, parent, donor.classes, index)


def _inherit_anchor(
    model: Detector, parent: Detector, same_classes: Mapping[int, int], index: int
) -> None:
    new, old = model.spec, parent.spec
    members = [c for c, anchor in enumerate(new.class_anchors) if anchor == index]
    known = [old.class_anchors[same_classes[c]] for c in members if c in same_classes]
    source = known[0] if known else _nearest_anchor(new.anchors[index], new, old)
    old_members = [c for c, anchor in enumerate(old.class_anchors) if anchor == source]

    def rows(detector: Detector, anchor: int) -> list[torch.Tensor]:
        heads = detector.classifier, detector.regressor
        count = len(detector.spec.anchors)
        return [p.unflatten(0, (count, -1))[anchor] for h in heads for p in (h.weight, h.bias)]

    weight, bias, box_weight, box_bias = rows(model, index)
    old_weight, old_bias, old_box_weight, old_box_bias = rows(parent, source)
    box_weight[:], box_bias[:] = old_box_weight, old_box_bias
    weight[:], bias[:] = old_weight[-1], old_bias[-1]
    bias[:-1] -= SUPPRESSED
    for member in members:
        # A new class begins as the average of those that had this anchor.
        same = same_classes.get(member, -1)
        likes = [same] if same in old_members else old_members
        weight[member], bias[member] = old_weight[likes].mean(dim=0), old_bias[likes].mean()


def _nearest_anchor(anchor: Anchor, spec: Spec, other: Spec) -> int:
    """The anchor of `other` that covers the most alike set of cells."""
    scale = other.cell / spec.cell
    scaled = anchor._replace(length=anchor.length * scale, width=anchor.width * scale)
    return int(np.argmax([footprint_likeness(scaled, option) for option in other.anchors]))
