"""The shape of a detector, which follows from the labels, so that nobody has to tune it."""

import json
from dataclasses import asdict, dataclass
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from engine.detector.examples import UNSURE, Examples
from engine.geometry.profile import Profile
from engine.settings import Settings

SLICES = 8
CELLS_ACROSS_NARROWEST = 7
MIN_CELLS_ACROSS = 4
CELL_PER_SPACING = 0.5
CELLS_ALONG_LONGEST = 56
# Low, since classes are told apart best within one softmax: a car and a bus share an anchor.
SHARED_ANCHOR_IOU = 0.15


class Symmetry(IntEnum):
    """How many times a footprint repeats in a full turn."""

    UNTURNED = 0  # always boxed along the map's axes, like tree crowns
    OBLONG = 2
    SQUARE = 4


class Anchor(NamedTuple):
    length: float
    width: float
    height: float
    symmetry: int


@dataclass(frozen=True)
class Spec:
    cell: float  # the side of a pillar, in metres
    ceiling: float  # points higher above the ground than this share one slice
    anchors: tuple[Anchor, ...]
    class_anchors: tuple[int, ...]  # each class's anchor
    source: str  # of the passes that it was trained for
    backbone: str
    appearance: bool = False  # whether it reads colour and intensity

    @property
    def classes(self) -> int:
        return len(self.class_anchors)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        fields["anchors"] = tuple(Anchor(*anchor) for anchor in fields["anchors"])
        fields["class_anchors"] = tuple(fields["class_anchors"])
        return cls(**fields)


def spec_for(examples: Examples, settings: Settings) -> Spec:
    """Each class's usual box is an anchor, unless a commoner class's is like enough."""
    anchors: list[Anchor] = []
    class_anchors = [0] * len(examples.profiles)
    counts = np.bincount(examples.classes[examples.classes != UNSURE])
    commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
    medians = [_anchor(examples.profiles[index]) for index in commonest]
    for index, own in zip(commonest, medians, strict=True):
        likeness = [footprint_likeness(own, anchor) for anchor in anchors]
        if max(likeness, default=0) < SHARED_ANCHOR_IOU:
            anchors.append(own)
            likeness.append(1.0)
        class_anchors[index] = int(np.argmax(likeness))

    narrowest = min(median.width for median in medians)
    cell = max(
        narrowest / CELLS_ACROSS_NARROWEST,
        # Pillars much finer than the points cost time and show nothing more.
        min(CELL_PER_SPACING * examples.spacing(), narrowest / MIN_CELLS_ACROSS),
        max(median.length for median in medians) / CELLS_ALONG_LONGEST,
        0.05,
    )
    tops = [np.quantile(b[:, 2] + b[:, 5] / 2, 0.95) for b in map(examples.of_class, commonest)]
    ceiling = max(1.4 * float(max(tops)), 0.5)
    return Spec(
        round(cell, 3),
        round(ceiling, 2),
        tuple(anchors),
        tuple(class_anchors),
        settings.sampling.source,
        settings.backbone,
        # Shape alone carries best to other surveys, but it can't part crowns that touch.
        all(a.symmetry == Symmetry.UNTURNED for a in anchors) and examples.has_appearance(),
    )


def _anchor(profile: Profile) -> Anchor:
    assert profile.size  # since the class has examples
    length, width, height = profile.size
    if not profile.has_heading:
        side = (length * width) ** 0.5
        return Anchor(side, side, height, Symmetry.UNTURNED)
    return Anchor(
        length, width, height, Symmetry.SQUARE if length < 1.2 * width else Symmetry.OBLONG
    )


def footprint_likeness(a: Anchor, b: Anchor) -> float:
    """The IoU of the footprints when laid on each other."""
    shared = min(a.length, b.length) * min(a.width, b.width)
    return (a.symmetry == b.symmetry) * shared / (a.length * a.width + b.length * b.width - shared)
