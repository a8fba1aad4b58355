"""A model's accuracy on the check tiles, how sure that figure is, and whether it still rises."""

from collections.abc import Sequence

import numpy as np

from engine.evaluation.average_precision import judge
from engine.evaluation.trial import Trial
from engine.project.records import Accuracy, Round

MIN_BOXES = 20
MIN_OCCUPIED_TILES = 5
RESAMPLES = 200
INTERVAL = (0.05, 0.95)
GROWTH = 1.5  # labels must have grown by this much before the lack of a gain means anything
WORTHWHILE_GAIN = 0.03


def can_tell(trial: Trial) -> bool:
    occupied = len(np.unique(trial.truth_tiles[~trial.truth.doubtful]))
    return trial.boxes >= MIN_BOXES and occupied >= MIN_OCCUPIED_TILES


def baseline_round(rounds: Sequence[Round], labels: int) -> Round | None:
    """The latest round that learned from far fewer labels."""
    return next((record for record in rounds[::-1] if record.labels * GROWTH <= labels), None)


def check_accuracy(trial: Trial, tiles: int, earlier: Trial | None) -> Accuracy:
    """`earlier` is the baseline round's trial on the same tiles."""
    if not trial.boxes:
        return Accuracy(tiles)
    in_3d, from_top = (
        judge(trial.truth, trial.found, from_top=top).mean(trial.truth) for top in (False, True)
    )
    if not can_tell(trial):
        return Accuracy(tiles, trial.boxes, in_3d, from_top)
    now = _resampled(trial, tiles)
    low, high = np.nanquantile(now, INTERVAL).tolist()
    gain = np.nanquantile(now - _resampled(earlier, tiles), INTERVAL[1]) if earlier else np.inf
    return Accuracy(tiles, trial.boxes, in_3d, from_top, low, high, bool(gain < WORTHWHILE_GAIN))


def _resampled(trial: Trial, tiles: int) -> np.ndarray:
    """A bootstrap over whole tiles, since their boxes aren't independent. Always the same draws."""
    verdicts = judge(trial.truth, trial.found)
    draws = np.random.default_rng(0).multinomial(tiles, np.full(tiles, 1 / tiles), RESAMPLES)
    return np.array(
        [verdicts.mean(trial.truth, (n[trial.found_tiles], n[trial.truth_tiles])) for n in draws]
    )
