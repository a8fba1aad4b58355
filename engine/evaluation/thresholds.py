"""Each class's calibration and threshold, and its precision and recall there, from check tiles."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from engine.evaluation.average_precision import judge
from engine.evaluation.trial import Trial
from engine.project.records import ObjectClass
from engine.uncertainty.calibration import Calibration, calibrated
from engine.uncertainty.counting import FEWEST_TELLING, FEWEST_TILES

USUAL_F1, PRIOR_BOXES = 0.8, 10
FEWEST_BOXES = 5


class Operating(NamedTuple):
    """What the check tiles say of one class. The arrays have a row for each judged detection."""

    calibration: Calibration
    best: float  # the threshold with the best expected F1
    chances: np.ndarray
    hits: np.ndarray
    weights: np.ndarray
    objects: float  # the weights of the true boxes
    can_tell: bool

    def threshold(self, kind: ObjectClass) -> float:
        return self.best if kind.threshold is None else kind.threshold

    def precision_and_recall(self, threshold: float) -> tuple[float | None, float | None]:
        if not self.can_tell:
            return None, None
        kept = self.weights * (self.chances >= threshold)
        right = float(kept @ self.hits)
        return right / float(kept.sum()) if kept.any() else None, right / self.objects


def operating_points(trial: Trial, classes: Iterable[int]) -> dict[int, Operating]:
    """By the id of each class."""
    verdicts, truth = judge(trial.truth, trial.found), trial.truth
    (of_found, of_truth), result = trial.box_weights(), {}
    for key in classes:
        index = trial.index_of(key)
        own = verdicts.judged & (verdicts.classes == index)
        true = (truth.classes == index) & ~truth.doubtful
        scores, hits, weights = trial.found.scores[own], verdicts.hit[own], of_found[own]
        calibration, objects = (
            calibrated(scores, hits, trial.usual_calibration(index)),
            float(of_truth[true].sum()),
        )
        chances, boxes = calibration.chances(scores), np.count_nonzero(true)
        f1 = 2 * np.cumsum(weights * chances) / (np.cumsum(weights) + objects).clip(min=1e-9)
        expected = (boxes * min(f1.max(initial=0), 1) + PRIOR_BOXES * USUAL_F1) / (
            boxes + PRIOR_BOXES
        )
        # One more box raises the expected F1 exactly if its chance is over half of that.
        best = max(round(float(expected) / 2, 2), 0.05)
        spread = (
            len(trial.weights) >= FEWEST_TILES
            and len(set(trial.truth_tiles[true])) >= FEWEST_TELLING
        )
        can_tell = spread and boxes >= FEWEST_BOXES
        result[key] = Operating(calibration, best, chances, hits, weights, objects, bool(can_tell))
    return result
