"""What is kept of each round."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from engine.progress import counted
from engine.settings import Sampling

LEAST_LEARNED = 0.2  # in AP50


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

    @property
    def seed(self) -> int:
        return self.training["seed"]

    @property
    def sampling(self) -> Sampling:
        return Sampling(**self.settings["sampling"])

    def __str__(self) -> str:
        return (
            f"Round {self.id} learned from {counted(self.labels, 'label')} in "
            f"{counted(self.tiles_done, 'tile')}. Check tiles: {self.accuracy}."
        )
