"""What the user can choose. Light to import, so that the command line starts quickly."""

import json
from dataclasses import asdict, dataclass, field
from importlib.util import find_spec
from typing import Self

from engine.errors import LabelerError, require_choice
from engine.uncertainty.options import MAX_PASSES, Scoring

MAX_SECONDS = 86_400
THOROUGH_SECONDS = 300.0
USUAL_SECONDS = (8.0, 120.0)  # the least and the most, unless the user says
BACKBONES = ("pillar", "voxel")
SOURCES = ("augmentation", "head-dropout", "encoder-dropout", "ensemble")
MERGINGS = ("pre-nms", "bsas")
NO_SPCONV = "The voxel backbone needs spconv, which is not installed here."


def is_available(backbone: str) -> bool:
    return backbone != "voxel" or find_spec("spconv") is not None


def require_backbone(backbone: str) -> None:
    if not is_available(backbone):
        raise LabelerError(NO_SPCONV)


def usual_seconds(labels: int) -> float:
    """A few boxes are soon learned by heart, and more training only makes the model surer."""
    return float(round(min(max(2.5 * labels**0.5, USUAL_SECONDS[0]), USUAL_SECONDS[1])))


@dataclass(frozen=True)
class Sampling:
    """Where the stochastic passes come from, and how many there are."""

    source: str = "head-dropout"
    passes: int = 3

    def __post_init__(self) -> None:
        require_choice("source of passes", self.source, SOURCES)
        if not 1 <= self.passes <= MAX_PASSES:
            raise LabelerError(f"The number of passes must be from 1 to {MAX_PASSES}.")


@dataclass(frozen=True)
class Training:
    """The choices for one round alone."""

    seconds: float | None = None  # by default, as long as pays for the number of labels
    seed: int = 0
    steps: int | None = None  # in place of the clock, so that a seed repeats exactly
    fresh: bool = False  # don't start from the current model
    starter: bool = True  # with no model to start from, use the starter weights
    # Put a first model in use within seconds, and score this tile with it before the others.
    early_for: int | None = None

    def __post_init__(self) -> None:
        if self.seconds is not None and not 0 < self.seconds <= MAX_SECONDS:
            raise LabelerError(f"The training time must be above 0 and at most {MAX_SECONDS} s.")
        if self.seed < 0:
            raise LabelerError("The seed must not be negative.")
        if self.steps is not None and self.steps < 1:
            raise LabelerError("The number of steps must be at least 1.")


@dataclass(frozen=True)
class Detecting:
    """How the model's final boxes are made."""

    sampling: Sampling = Sampling("augmentation", 4)
    merging: str = "bsas"
    min_score: float = 0.05

    def __post_init__(self) -> None:
        require_choice("merging", self.merging, MERGINGS)
        if not 0 <= self.min_score <= 1:
            raise LabelerError("The minimum score must be from 0 to 1.")


@dataclass(frozen=True)
class Settings:
    """What a project keeps from round to round."""

    backbone: str = "pillar"
    sampling: Sampling = field(default_factory=Sampling)
    scoring: Scoring = field(default_factory=Scoring)
    draws_checks: bool = True  # each round keeps one tile in ten at the queue's head a check tile

    def __post_init__(self) -> None:
        require_choice("backbone", self.backbone, BACKBONES)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        stored = json.loads(text)
        parts = {
            "sampling": Sampling(**stored["sampling"]),
            "scoring": Scoring(**stored["scoring"]),
        }
        return cls(**stored | parts)
