"""Starts a model from another, whose classes, anchors and height range may all differ."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.resources import as_file, files
from typing import NamedTuple

import numpy as np
import torch

from engine.detector.grouping import ABOVE_CEILING, FEATURES, HEIGHT, feature_names, point_features
from engine.detector.network import Detector
from engine.detector.size_groups import MAX_RESCALE, form_of
from engine.detector.spec import SLICES, Anchor, Spec, footprint_likeness
from engine.detector.weights import Model, load_model

SUPPRESSED = 7.0  # logits below the background, for a class that is not an anchor's own


class Donor(NamedTuple):
    name: str
    members: Sequence[Detector]
    classes: Mapping[int, int]  # from a class of the new network to the same class in this one
    stretch: float = 1.0  # how many times as tall the new objects are


class Start(NamedTuple):
    """What training may begin from."""

    starters: bool = False
    earlier: Model = ()  # an earlier round's
    name: str = ""  # of that round
    renumbered: Sequence[int] = ()  # each of its classes' index now, or UNSURE if it has gone

    def earlier_specs(self) -> list[Spec]:
        specs = (members[0].spec for members in self.earlier)
        return [
            replace(k, class_indices=tuple(self.renumbered[c] for c in k.class_indices))
            for k in specs
        ]

    def donor(self, spec: Spec) -> Donor | None:
        """The earlier network that knew most of these classes at about this scale, if any did."""
        donors = []
        for members, old in zip(self.earlier, self.earlier_specs(), strict=True):
            places = {index: number for number, index in enumerate(old.class_indices)}
            shared = {k: places[c] for k, c in enumerate(spec.class_indices) if c in places}
            alike = abs(math.log(spec.cell / old.cell)) < math.log(MAX_RESCALE)
            if shared and alike and old.backbone == spec.backbone:
                donors.append(Donor(self.name, members, shared))
        if donors:
            return max(donors, key=lambda donor: len(donor.classes))
        return _starter(spec) if self.starters else None


def starter_name(backbone: str, form: str) -> str:
    return f"{backbone}-{form}.safetensors"


def _starter(spec: Spec) -> Donor | None:
    """Weights that were trained on simulated scenes, if there are any for this backbone."""
    resource = (
        files("resources") / "starters" / starter_name(spec.backbone, form_of(spec.anchors[0]))
    )
    if not resource.is_file():
        return None
    with as_file(resource) as path:
        [[model]] = load_model(path)
    source = model.spec.anchors[_nearest_anchor(spec.anchors[0], spec, model.spec)]
    return Donor("starter weights", [model], {}, spec.anchors[0].height / source.height)


@torch.no_grad()
def inherit(model: Detector, donor: Donor, member: int) -> None:
    parent = donor.members[member % len(donor.members)]
    new, old = model.spec, parent.spec
    model.backbone.load_state_dict(parent.backbone.state_dict())
    model.encoder.norm.load_state_dict(parent.encoder.norm.state_dict())
    weight, old_weight = model.encoder.linear.weight, parent.encoder.linear.weight
    columns = dict(zip(feature_names(old), old_weight.T, strict=True))
    for column, name in enumerate(feature_names(new)):
        weight[:, column] = columns.get(name, 0)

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
        if not known:  # they share what the donor gave to one
            bias[member] -= math.log(len(members))


def _nearest_anchor(anchor: Anchor, spec: Spec, other: Spec) -> int:
    """The anchor of `other` that covers the most alike set of cells."""
    scale = other.cell / spec.cell
    scaled = anchor._replace(length=anchor.length * scale, width=anchor.width * scale)
    return int(np.argmax([footprint_likeness(scaled, option) for option in other.anchors]))
