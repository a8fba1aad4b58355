"""A model's accuracy on the check tiles, how sure that figure is, and whether it still rises."""

from collections.abc import Sequence

import numpy as np

from engine.evaluation.average_precision import judge
from engine.evaluation.trial import Trial
from engine.project.round_records import GROWTH, LEAST_LEARNED, Accuracy, Round, Trend

MIN_BOXES = 20
MIN_OCCUPIED_TILES = 5
RESAMPLES = 200
INTERVAL = (0.05, 0.95)
WORTHWHILE_GAIN = 0.03


def can_tell(trial: Trial) -> bool:
    occupied = len(np.unique(trial.truth_tiles[~trial.truth.doubtful]))
    return trial.boxes >= MIN_BOXES and occupied >= MIN_OCCUPIED_TILES


def baseline_round(rounds: Sequence[Round], labels: int) -> Round | None:
    """The latest round that learned from far fewer labels."""
    return next((record for record in rounds[::-1] if record.labels * GROWTH <= labels), None)


def mean_ap50(trial: Trial) -> tuple[float, float]:
    """In 3D, and from the top."""
    in_3d, from_top = (
        judge(trial.truth, trial.found, from_top=top).mean(trial.truth, trial.box_weights())
        for top in (False, True)
    )
    return in_3d, from_top


def check_accuracy(trial: Trial, tiles: int, earlier: Trial | None) -> Accuracy:
    """`earlier` is the baseline round's trial on the same tiles."""
    if not trial.boxes:
        return Accuracy(tiles)
    in_3d, from_top = mean_ap50(trial)
    if not can_tell(trial):
        return Accuracy(tiles, trial.boxes, in_3d, from_top)
    now = _resampled(trial, tiles)
    low, high = np.nanquantile(now, INTERVAL).tolist()
    gains = now - _resampled(earlier, tiles) if earlier else None
    measured = trial.truth.classes[~trial.truth.doubtful]
    unmeasured = len(np.setdiff1d(range(len(trial.class_ids)), measured))
    trend = _trend(in_3d, gains)
    return Accuracy(tiles, trial.boxes, in_3d, from_top, low, high, trend, unmeasured)


def _trend(ap50: float, gains: np.ndarray | None) -> Trend:
    """`gains` are over the baseline round, one for each resampling."""
    likely, at_best = (
        (np.inf, np.inf) if gains is None else np.nanquantile(gains, (0.5, INTERVAL[1]))
    )
    if likely < -WORTHWHILE_GAIN and at_best < 0:
        return Trend.WORSE
    if ap50 < LEAST_LEARNED:
        return Trend.NOT_LEARNED
    if likely >= -WORTHWHILE_GAIN and at_best < WORTHWHILE_GAIN:
        return Trend.LEVELLED
    return Trend.UNKNOWN


def _resampled(trial: Trial, tiles: int) -> np.ndarray:
    """A bootstrap over whole tiles, since their boxes aren't independent. Always the same draws."""
    verdicts = judge(trial.truth, trial.found)
    draws = np.random.default_rng(0).multinomial(tiles, np.full(tiles, 1 / tiles), RESAMPLES)
    return np.array([verdicts.mean(trial.truth, trial.box_weights(times)) for times in draws])
