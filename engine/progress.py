"""How long jobs talk to whoever started them."""

import warnings
from enum import StrEnum


class Stage(StrEnum):
    """The stages of a round that a listener may want to tell apart."""

    TRAINING = "Training"
    DETECTING = "Detecting"
    SCORING = "Scoring tiles"


class Progress:
    """Hears nothing; front ends override it. `advance` may raise `Cancelled` to stop the job."""

    def advance(self, stage: str, fraction: float) -> None:
        """The job is `fraction` of the way through `stage`."""

    def loss(self, seconds: float, value: float) -> None:
        """The loss was `value` after `seconds` of training."""

    def warn(self, message: str) -> None:
        """The job's result needs the user's attention."""

    def queue_changed(self) -> None:
        """The job has put new scores in the project, and may go on to refine them."""


class PythonWarnings(Progress):
    def warn(self, message: str) -> None:
        warnings.warn(message, stacklevel=2)


SILENT = Progress()


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
