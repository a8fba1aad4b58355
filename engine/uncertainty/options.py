"""How tiles are scored. Light to import, so that the command line can list the choices."""

from dataclasses import dataclass

from engine.errors import LabelerError

METRICS = (
    "local-mi",
    "local-entropy",
    "variance",
    "mutual-information",
    "matched-entropy",
    "entropy",
    "least-confidence",
    "random",
)
AGGREGATES = ("sum", "mean", "max")
MATCHINGS = ("fabricated", "bsas")
MAX_PASSES = 100


@dataclass(frozen=True)
class Scoring:
    passes: int = 3
    metric: str = "local-mi"
    match_iou: float = 0.5
    matching: str = "fabricated"
    aggregate: str = "sum"
    variance_weight: float = 1.0

    def __post_init__(self) -> None:
        if not 1 <= self.passes <= MAX_PASSES:
            raise LabelerError(f"The number of passes must be from 1 to {MAX_PASSES}.")
        if not 0 < self.match_iou <= 1:
            raise LabelerError("The match IoU must be above 0 and at most 1.")
        if not 0 <= self.variance_weight <= 1000:
            raise LabelerError("The variance weight must be from 0 to 1000.")
