"""What is kept of each round."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from engine.progress import counted
from engine.settings import Sampling

LEAST_LEARNED = 0.2  # in AP50
GROWTH = 1.5  # labels must have grown by this much before the lack of a gain means anything


class Trend(StrEnum):
    UNKNOWN = "unknown"
    LEVELLED = "levelled"
    WORSE = "worse"
    NOT_LEARNED = "not-learned"


TREND_TEXTS = {
    Trend.UNKNOWN: "",
    Trend.LEVELLED: "; more labeling has stopped paying",
    Trend.WORSE: "; the model got worse, so look for wrong labels or go back a round",
    Trend.NOT_LEARNED: "; the model hasn't learned these objects yet",
}


@dataclass(frozen=True)
class Accuracy:
    """On the finished check tiles. With too few boxes there is no interval, and with none no AP."""

    tiles: int
    boxes: int = 0
    ap50: float | None = None  # by 3D IoU
    ap50_top: float | None = None
    low: float | None = None
    high: float | None = None
    trend: Trend = Trend.UNKNOWN
    unmeasured: int = 0  # the classes that have no box there

    def __str__(self) -> str:
        boxes = counted(self.boxes, "box", "boxes")
        if self.low is None:
            return f"too few to tell ({boxes})" if self.tiles else "none finished"
        figure = f"AP50 {self.ap50:.2f} ({self.low:.2f}–{self.high:.2f}) on {boxes}"
        if self.unmeasured:
            figure += f", leaving out {counted(self.unmeasured, 'class', 'classes')}"
        return figure + TREND_TEXTS[self.trend]


@dataclass(frozen=True)
class Round:
    id: int
    model_file: str
    finished: str
    class_ids: list[int]  # in the order of the model's outputs
    labels: int
    tiles_done: int
    steps: int
    started_from: str
    device: str
    accuracy: Accuracy
    training: dict[str, Any]
    settings: dict[str, Any]
    losses: list[tuple[float, float]]  # seconds, loss
    early: bool = False  # a first model, which the round's final one replaces unless it is stopped
    # For each class, the usual score of the boxes that it learned from. Earlier rounds lack them.
    taught_scores: list[float] = field(default_factory=list)
    # Only once a model has been imported: the classes that it knew, and what it learned from.
    inherited: list[int] = field(default_factory=list)
    taught_by: list[dict[str, Any]] = field(default_factory=list)

    @property
    def passes_key(self) -> int:
        """Under which its passes are stored, apart from those of the round's other model."""
        return -self.id if self.early else self.id

    @property
    def seed(self) -> int:
        return self.training["seed"]

    @property
    def sampling(self) -> Sampling:
        return Sampling(**self.settings["sampling"])

    def __str__(self) -> str:
        return self.describe(self.accuracy.tiles)

    def describe(self, check_tiles: int) -> str:
        """Given how many check tiles are finished by now."""
        if not self.steps:
            return f"Round {self.id} is {self.started_from}. Retrain to go on from it."
        if self.early:
            return f"Round {self.id} has only its first, brief model. Retrain for a better one."
        checks = str(self.accuracy)
        if (since := check_tiles - self.accuracy.tiles) > 0:
            waiting = f"{since:,} more" if self.accuracy.tiles else f"{since:,}"
            checks = (
                f"{checks}; " * bool(self.accuracy.tiles)
                + f"{waiting} finished since, for the next round"
            )
        return (
            f"Round {self.id} learned from {counted(self.labels, 'label')} in "
            f"{counted(self.tiles_done, 'tile')}. Check tiles: {checks}."
        )
