"""The choices for one training run. Light to import: no torch."""

from dataclasses import dataclass
from importlib.util import find_spec

from engine.errors import LabelerError

MAX_SECONDS = 86_400
THOROUGH_SECONDS = 300.0
BACKBONES = ("pillar", "voxel")
NO_SPCONV = "The voxel backbone needs spconv, which is not installed here."


def is_available(backbone: str) -> bool:
    return backbone != "voxel" or find_spec("spconv") is not None


def require_backbone(backbone: str) -> None:
    if not is_available(backbone):
        raise LabelerError(NO_SPCONV)


@dataclass(frozen=True)
class Training:
    seconds: float = 30.0
    seed: int = 0
    steps: int | None = None  # in place of the clock, so that a seed repeats exactly
    dropout: float = 0.2
    backbone: str = "pillar"
    fresh: bool = False  # start from the starter weights, not from the current model

    def __post_init__(self) -> None:
        if not 0 < self.seconds <= MAX_SECONDS:
            raise LabelerError(f"The training time must be above 0 and at most {MAX_SECONDS} s.")
        if self.seed < 0:
            raise LabelerError("The seed must not be negative.")
        if self.steps is not None and self.steps < 1:
            raise LabelerError("The number of steps must be at least 1.")
