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


def local(terms: np.ndarray, maxima: np.ndarray, variance_weight: float) -> np.ndarray:
    """Equation 5: the variance and the class term, each divided by its maximum over the tiles."""
    return terms / np.where(maxima > 0, maxima, 1) @ (variance_weight, 1)


SET_TERMS = {
    "variance": (total_variance,),
    "matched-entropy": (matched_entropy,),
    "mutual-information": (mutual_information,),
    "local-entropy": (total_variance, matched_entropy),
    "local-mi": (total_variance, mutual_information),
}


def match_sets(found: Detections, passes: int, scoring: Scoring) -> Sets:
    match = match_bsas if scoring.matching == "bsas" else match_with_fabrication
    return match(found, passes, scoring.match_iou)


def tile_terms(
    found: Detections, owners: np.ndarray, tiles: int, passes: int, scoring: Scoring
) -> np.ndarray:
    """Shape (tiles, terms): the metric's one term, or the two that LOCAL adds.

    `owners` gives each detection's tile. One that is owned by none of them (-1) can still be
    another's match, so an object on a tile's edge doesn't seem to flicker.
    """
    first, aggregate = found.passes == 0, scoring.aggregate
    if scoring.metric in SET_TERMS:
        sets = match_sets(found, passes, scoring)
        terms, owners = [term(sets) for term in SET_TERMS[scoring.metric]], owners[sets.seeds]
    elif scoring.metric == "least-confidence":
        terms, owners, aggregate = [1 - found.confidence[first]], owners[first], "mean"
    else:
        terms, owners = [entropy(found.probabilities[first])], owners[first]
    return per_tile(np.column_stack(terms), owners, tiles, aggregate)


def combine(terms: np.ndarray, maxima: np.ndarray, scoring: Scoring) -> np.ndarray:
    return terms[:, 0] if terms.shape[1] == 1 else local(terms, maxima, scoring.variance_weight)


def tile_scores(
    found: Detections, tiles: int, passes: int, scoring: Scoring, rng: np.random.Generator
) -> np.ndarray:
    """A score for each tile, where `found.groups` are the tiles' numbers."""
    if scoring.metric == "random":
        return rng.random(tiles)
    terms = tile_terms(found, found.groups, tiles, passes, scoring)
    return combine(terms, terms.max(axis=0, initial=0), scoring)


def per_tile(
    values: np.ndarray, owners: np.ndarray, tiles: int, aggregate: str = "sum"
) -> np.ndarray:
    """From a row of values for each object to a row for each tile."""
    values, owners = np.where(values > NEGLIGIBLE, values, 0)[owners >= 0], owners[owners >= 0]
    result = np.zeros((tiles, values.shape[1]))
    (np.maximum if aggregate == "max" else np.add).at(result, owners, values)
    if aggregate == "mean":
        result /= np.bincount(owners, minlength=tiles).clip(min=1)[:, None]
    return result
