"""Tile scores from the detections of several passes (Moses et al., section 3.3)."""

import numpy as np
from scipy.special import entr

from engine.uncertainty.detections import Detections
from engine.uncertainty.matching import Sets, match_bsas, match_with_fabrication
from engine.uncertainty.options import Scoring

# Below this a term is rounding error, which dividing by the maximum would blow up to 1.
NEGLIGIBLE = 1e-12


def entropy(probabilities: np.ndarray) -> np.ndarray:
    return entr(probabilities).sum(axis=-1)


def matched_entropy(sets: Sets) -> np.ndarray:
    return entropy(sets.mean(sets.probabilities))


def mutual_information(sets: Sets) -> np.ndarray:
    return matched_entropy(sets) - sets.mean(entropy(sets.probabilities)[..., None])[:, 0]


def total_variance(sets: Sets) -> np.ndarray:
    """Equation 4, for each set: the trace of the covariance of the seven parameters."""
    deviations = sets.boxes - sets.mean(sets.boxes)[:, None]
    return sets.mean(deviations**2).sum(axis=1)


def local(variance: np.ndarray, class_doubt: np.ndarray, variance_weight: float) -> np.ndarray:
    """Equation 5: each term is divided by its maximum over the tiles."""

    def scaled(term: np.ndarray) -> np.ndarray:
        return term / term.max() if term.any() else term

    return variance_weight * scaled(variance) + scaled(class_doubt)


SET_TERMS = {
    "variance": total_variance,
    "matched-entropy": matched_entropy,
    "mutual-information": mutual_information,
}
LOCAL_CLASS_TERMS = {"local-entropy": "matched-entropy", "local-mi": "mutual-information"}


def tile_scores(
    found: Detections, owners: np.ndarray, tiles: int, scoring: Scoring, rng: np.random.Generator
) -> np.ndarray:
    """A score for each of `tiles` tiles.

    `owners` gives each detection's tile. One that is owned by none of them (-1) can still be
    another's match, so an object on a tile's edge doesn't seem to flicker.
    """
    if scoring.metric == "random":
        return rng.random(tiles)
    first = found.passes == 0
    if scoring.metric == "least-confidence":
        return _per_tile(1 - found.confidence[first], owners[first], tiles, "mean")
    if scoring.metric == "entropy":
        doubt = entropy(found.probabilities[first])
        return _per_tile(doubt, owners[first], tiles, scoring.aggregate)

    match = match_bsas if scoring.matching == "bsas" else match_with_fabrication
    sets = match(found, scoring.passes, scoring.match_iou)

    def term(name: str) -> np.ndarray:
        return _per_tile(SET_TERMS[name](sets), owners[sets.seeds], tiles, scoring.aggregate)

    if scoring.metric in SET_TERMS:
        return term(scoring.metric)
    return local(term("variance"), term(LOCAL_CLASS_TERMS[scoring.metric]), scoring.variance_weight)


def _per_tile(values: np.ndarray, owners: np.ndarray, tiles: int, aggregate: str) -> np.ndarray:
    values, owners = np.where(values > NEGLIGIBLE, values, 0)[owners >= 0], owners[owners >= 0]
    result = np.zeros(tiles)
    (np.maximum if aggregate == "max" else np.add).at(result, owners, values)
    if aggregate == "mean":
        result /= np.bincount(owners, minlength=tiles).clip(min=1)
    return result
