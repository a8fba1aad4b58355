"""From a model's score to the chance that its box is right."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

PRIOR_SPREADS = np.array([1.2, 1.0])  # of a class's offset and slope about the usual ones
LEAST_SLOPE, USUAL_SLOPE = 0.5, 2.8
USUAL_TAUGHT_SCORE = 0.85
EVEN_SHARE = 0.66  # of that score, at which a new find is as likely right as wrong


class Calibration(NamedTuple):
    """A straight line between the two logits."""

    offset: float
    slope: float

    def chances(self, scores: ArrayLike) -> np.ndarray:
        return expit(self.offset + self.slope * _logit(scores))

    def score_for(self, chance: float) -> float:
        return float(expit((logit(chance) - self.offset) / self.slope))


def usual_for(taught_score: float) -> Calibration:
    """For a class whose own training boxes the model scores about so high.

    Training dwells on objects, so a model overrates its faint finds.
    """
    even = EVEN_SHARE * min(max(taught_score, 0.25), 0.9)
    return Calibration(-USUAL_SLOPE * float(logit(even)), USUAL_SLOPE)


USUAL = usual_for(USUAL_TAUGHT_SCORE)


def calibrated(scores: np.ndarray, hits: np.ndarray, usual: Calibration = USUAL) -> Calibration:
    """The likeliest line, by Newton's method. Few boxes move it little from the usual one."""
    inputs, prior = np.column_stack([np.ones(len(scores)), _logit(scores)]), PRIOR_SPREADS**-2.0
    line = np.array(usual)
    for _ in range(40):
        chances = expit(inputs @ line)
        slope = inputs.T @ (hits - chances) - prior * (line - usual)
        bend = (inputs.T * chances * (1 - chances)) @ inputs + np.diag(prior)
        line += np.linalg.solve(bend, slope).clip(-0.3, 0.3)
    return Calibration(float(line[0]), max(float(line[1]), LEAST_SLOPE))


def _logit(scores: ArrayLike) -> np.ndarray:
    return logit(np.clip(scores, 1e-4, 1 - 1e-4))
