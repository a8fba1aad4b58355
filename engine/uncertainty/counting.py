"""How many objects unlabelled ground holds, from the model's count and a sample of check tiles."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

MISSED_SHARE = 0.04  # of a class's objects, which are taken to lie anywhere, unseen by the model
SHARED_ERROR = 0.03  # neighbours are often right or wrong together
PRIOR_TILES = 4.0  # the variance that the model expects counts as that of so many check tiles
FEW_OBJECTS = 30  # a class with fewer can't be counted closely, and mustn't take all the draws
FEWEST_TILES, FEWEST_TELLING = 8, 3
CONFIDENCE = 0.9


class Guide(NamedTuple):
    """What the model expects of each of some tiles, or stretches of ground."""

    counts: np.ndarray
    variances: np.ndarray

    def with_misses(self, per_tile: np.ndarray | float) -> "Guide":
        variances = self.variances + SHARED_ERROR * self.counts**2
        return Guide(self.counts + per_tile, variances + per_tile)


class Ratio(NamedTuple):
    """True objects for each that the guide expects."""

    value: float
    variance: float
    scatter: float  # how much tiles stray from it, in the variances that the guide expects
    reach: float  # of the interval, in standard deviations

    def estimate(self, expected: float, variance: float) -> tuple[float, float, float]:
        """The estimate and its interval, for ground of which the guide expects this."""
        count = self.value * expected
        half = self.reach * (self.variance * expected**2 + self.scatter * variance) ** 0.5
        # A count can be far too low more easily than far too high.
        lean = half**2 / (2 * max(count, half, 1e-9))
        return count, max(count - half + lean / 2, 0.0), count + half + lean


def check_odds(counts: np.ndarray, variances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each tile, given its row of each class. They make the relative errors least in all."""
    totals = counts.sum(axis=0) + labels + FEW_OBJECTS
    # A model may be wrong about a whole car park, so crowded tiles count beyond their doubts.
    spread = variances + counts**2 / 2 + MISSED_SHARE / 2 * totals / len(counts)
    return np.sqrt(spread @ totals**-2.0)


def ratio_from(truth: np.ndarray, guide: Guide, weights: np.ndarray) -> Ratio | None:
    """From the check tiles, each of which stands for `weights` tiles. None if they are too few."""
    telling = np.count_nonzero((truth > 0) | (guide.counts > 0.5 + guide.counts.min(initial=9e9)))
    if len(truth) < FEWEST_TILES or telling < FEWEST_TELLING:
        return None
    others = (weights - 1).clip(min=0.05)  # the tile itself is known
    shares = others * guide.counts / (others @ guide.counts)
    value = others @ truth / (others @ guide.counts)
    # Each tile has drawn the ratio towards itself, and so seems nearer to it than it is.
    squares = (truth - value * guide.counts) ** 2 / (1 - shares).clip(min=0.3)
    expected = max(value, 0.5) * guide.variances
    blended = (telling * squares + PRIOR_TILES * expected) / (telling + PRIOR_TILES)
    return Ratio(
        float(value),
        float(others**2 @ blended / (others @ guide.counts) ** 2),
        float(others @ blended / (others @ guide.variances)),
        float(stdtrit(telling + PRIOR_TILES, (1 + CONFIDENCE) / 2)),
    )
