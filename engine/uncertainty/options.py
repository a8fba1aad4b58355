"""How tiles are scored. Light to import, so that the command line can list the choices."""

from dataclasses import dataclass

from engine.errors import LabelerError, require_choice

# The paper's, which need nothing but passes.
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
STRATEGIES = ("default", *METRICS)
AGGREGATES = ("sum", "mean", "max")
MATCHINGS = ("fabricated", "bsas")
MAX_PASSES = 100


@dataclass(frozen=True)
class Scoring:
    metric: str = "default"
    match_iou: float = 0.5
    matching: str = "fabricated"
    aggregate: str = "sum"
    variance_weight: float = 1.0
    find: int | None = None  # a class's id: in place of the metric, the chance of holding one

    def __post_init__(self) -> None:
        require_choice("metric", self.metric, STRATEGIES)
        require_choice("matching", self.matching, MATCHINGS)
        require_choice("aggregate", self.aggregate, AGGREGATES)
        if not 0 < self.match_iou <= 1:
            raise LabelerError("The match IoU must be above 0 and at most 1.")
        if not 0 <= self.variance_weight <= 1000:
            raise LabelerError("The variance weight must be from 0 to 1000.")
