"""The default strategy: what a tile would teach, for the effort of labeling it."""

from typing import NamedTuple

import numpy as np

from engine.project.records import Reason
from engine.selection.work import BOX_SECONDS, TILE_SECONDS
from engine.uncertainty.calibration import USUAL
from engine.uncertainty.objects import Objects
from engine.uncertainty.scores import per_tile

SURE_GAIN = 2.0  # what an object teaches even when the passes agree on it
PRIOR_LABELS = 2.0
NEIGHBOUR_DISCOUNT = 0.8
PLANNED_TILES = 200
CANDIDATES = 2000
RARE_SHARE = 0.25  # of the commonest class's labels
REASONS = (
    *(Reason.CLASS_DOUBT, Reason.OBJECT_DOUBT, Reason.POSITION_DOUBT, Reason.FLICKER),  # the doubts
    *(Reason.RARE_CLASS, Reason.OBJECTS),
)


class TileEstimates(NamedTuple):
    """One row for each tile."""

    gain: np.ndarray  # (tiles, classes): the model's finds, each weighted by its doubts
    boxes: np.ndarray  # (tiles, classes): how many of them are likely to be real, and need a box
    surest: np.ndarray  # (tiles, classes): the chance of the likeliest one
    reasons: np.ndarray  # (tiles, REASONS)
    variances: np.ndarray  # (tiles, classes): of `boxes`
    seconds: np.ndarray  # (tiles,): the work of labeling it


def class_weights(counts: np.ndarray) -> np.ndarray:
    """What one more label of each class is worth."""
    return 1 / (counts + PRIOR_LABELS)


def gain_of(objects: Objects) -> np.ndarray:
    """Shape (objects, classes)."""
    worth = USUAL.chances(objects.presence) * (SURE_GAIN + objects.doubts.sum(axis=1))
    return worth[:, None] * objects.classes


def estimate_tiles(
    objects: Objects, owners: np.ndarray, tiles: int, counts: np.ndarray
) -> TileEstimates:
    """`owners` gives each object's tile, and `counts` the labels that each class has."""
    chances = objects.chances
    rarity = objects.classes @ (counts < RARE_SHARE * counts.max())
    reasons = np.column_stack([objects.doubts, 0.8 * rarity, np.full(len(rarity), 0.2)])
    reasons *= (chances @ class_weights(counts))[:, None]
    real = USUAL.chances(objects.presence)[:, None] * objects.classes
    return TileEstimates(
        per_tile(gain_of(objects), owners, tiles),
        per_tile(real, owners, tiles),
        per_tile(chances, owners, tiles, "max"),
        per_tile(reasons, owners, tiles),
        per_tile(real * (1 - real), owners, tiles),
        # A faint find takes work too: it is rejected, or turns out to be a doubtful object.
        TILE_SECONDS
        + BOX_SECONDS * np.bincount(owners[owners >= 0], objects.presence[owners >= 0], tiles),
    )


def default_scores(estimates: TileEstimates, counts: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Picks the best tile again and again, as if those before it had been labelled.

    So the head of the queue spreads over classes and over the map. A tile's score is its worth
    when picked, relative to the first. `places` holds each tile's scene, column and row.
    """
    effort, counts = estimates.seconds, counts.astype(float)
    discounts = np.ones(len(effort))

    def worth(tiles: np.ndarray) -> np.ndarray:
        growth = np.log1p(estimates.gain[tiles] * class_weights(counts)).sum(axis=1)
        return growth * discounts[tiles] / effort[tiles]

    everything = np.arange(len(effort))
    waiting = np.argsort(-worth(everything), kind="stable")[:CANDIDATES]
    picked: dict[int, float] = {}
    while len(waiting) and len(picked) < PLANNED_TILES:
        values = worth(waiting)
        best, waiting = waiting[values.argmax()], np.delete(waiting, values.argmax())
        picked[best] = values.max()
        counts += estimates.boxes[best]
        beside = (np.abs(places[waiting] - places[best]) <= (0, 1, 1)).all(axis=1)
        discounts[waiting[beside]] *= NEIGHBOUR_DISCOUNT
    scores = worth(everything).clip(max=min(picked.values(), default=0))
    scores[list(picked)] = list(picked.values())
    return scores / (scores.max(initial=0) or 1)


def interleave(scores: np.ndarray, inserted: np.ndarray, first: int, every: int) -> np.ndarray:
    """Gives the inserted tiles the scores that put one at every so many places in the queue."""
    others = -np.sort(-np.delete(scores, inserted))
    if len(others) < 2:
        return scores
    slots = (first + np.arange(len(inserted)) * (every - 1)).clip(max=len(others) - 1)
    result = scores.copy()
    result[inserted] = (others[slots - 1] + others[slots]) / 2
    return result
