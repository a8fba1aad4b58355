"""The shape of one network, which finds one group of classes at one scale."""

import json
from dataclasses import asdict, dataclass
from enum import IntEnum
from typing import NamedTuple, Self

from engine.survey.appearance import Cue

SLICES = 8
MOST_CLASSES = 200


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
    class_anchors: tuple[int, ...]  # each of its classes' anchor
    class_indices: tuple[int, ...]  # and each one's place among the whole model's classes
    source: str  # of the passes that it was trained for
    backbone: str
    cues: tuple[int, ...] = ()  # what it reads of each point besides its position, as `Cue`s
    roof_span: float = 0.0  # if not 0, heights count from any roof or deck that is this wide

    @property
    def classes(self) -> int:
        return len(self.class_anchors)

    def checked(self) -> Self:
        """One from a file may be anything, and an absurd one would take all the memory."""
        sizes = [self.ceiling, *(side for anchor in self.anchors for side in anchor[:3])]
        if not (
            0.04 <= self.cell <= 100
            and 0 < len(self.anchors) <= self.classes == len(self.class_indices) <= MOST_CLASSES
            and all(0 < size < 5000 for size in sizes)
            and all(0 <= index < len(self.anchors) for index in self.class_anchors)
            and all(0 <= index < MOST_CLASSES for index in self.class_indices)
            and all(anchor.symmetry in list(Symmetry) for anchor in self.anchors)
            and all(cue in list(Cue) for cue in self.cues)
            and (self.roof_span == 0 or 1 <= self.roof_span <= 1000)
        ):
            raise ValueError("its description is out of range")
        return self

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        fields["anchors"] = [Anchor(*anchor) for anchor in fields["anchors"]]
        # A model from before 0.5.0 is one network for all classes, with three cues or none.
        fields.setdefault("class_indices", list(range(len(fields["class_anchors"]))))
        if fields.pop("appearance", False):
            fields["cues"] = [Cue.BRIGHTNESS, Cue.GREENNESS, Cue.INTENSITY]
        frozen: dict = {k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()}
        return cls(**frozen)


def footprint_likeness(a: Anchor, b: Anchor) -> float:
    """The IoU of the footprints when laid on each other."""
    shared = min(a.length, b.length) * min(a.width, b.width)
    return (a.symmetry == b.symmetry) * shared / (a.length * a.width + b.length * b.width - shared)
