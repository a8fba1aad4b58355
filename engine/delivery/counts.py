"""How many objects of one class the unfinished ground holds."""

import math
from collections.abc import Sequence

import numpy as np

from engine.evaluation.trial import Trial
from engine.project.records import Tile
from engine.uncertainty.counting import MISSED_SHARE, Guide, ratio_from


class ClassCount:
    def __init__(
        self,
        class_id: int,
        scores: np.ndarray,
        undone: np.ndarray,
        shares: np.ndarray,
        trial: Trial,
        checks: Sequence[Tile],
        check_sizes: np.ndarray,
    ) -> None:
        """`scores` are of the model's boxes in the `undone` tiles. Sizes are in whole tiles."""
        index = trial.index_of(class_id)
        # The check tiles that correct a guide must not also make it.
        self._calibration = trial.usual_calibration(index)
        own = trial.found.classes == index
        true = (trial.truth.classes == index) & ~trial.truth.doubtful
        guide = self._guide(trial.found.scores[own], trial.found_tiles[own], len(checks))
        expected = self._calibration.chances(scores).sum() + guide.counts.sum() + 1
        self._undone = undone
        self._missed = MISSED_SHARE * expected / max(shares @ undone, 1)
        used = np.array([class_id in tile.done_for for tile in checks], bool)
        self.check_tiles = int(np.count_nonzero(used))
        self.ratio = ratio_from(
            np.bincount(trial.truth_tiles[true], minlength=len(checks))[used],
            Guide(*(k[used] for k in guide.with_misses(self._missed * check_sizes))),
            trial.weights[used] * len(checks) / max(self.check_tiles, 1),
        )

    def unlabelled(
        self, scores: np.ndarray, owners: np.ndarray, shares: np.ndarray
    ) -> tuple[float, float, float] | None:
        """The estimate and its interval on these `shares` of the tiles, if it can be told."""
        shares = shares * self._undone
        if not (shares.any() or len(scores)):
            return 0.0, 0.0, 0.0
        guide = self._guide(scores, owners, len(shares)).with_misses(self._missed * shares)
        return self.ratio and self.ratio.estimate(guide.counts.sum(), guide.variances.sum())

    def tiles_needed(self, count: float, low: float, high: float, margin: float) -> int:
        """About how many more check tiles would bring the interval within `margin` of the count."""
        times = ((high - low) / 2 / max(margin * count, 0.5)) ** 2
        wanted = math.ceil(self.check_tiles * (times - 1))
        return max(min(wanted, int(np.count_nonzero(self._undone))), 0)

    def _guide(self, scores: np.ndarray, owners: np.ndarray, tiles: int) -> Guide:
        chances = self._calibration.chances(scores)
        return Guide(*(np.bincount(owners, k, tiles) for k in (chances, chances * (1 - chances))))
