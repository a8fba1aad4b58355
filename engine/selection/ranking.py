"""From the stored passes to each tile's score and reason, without running the network."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from engine.project import results
from engine.project.check_tiles import CHECK_EVERY
from engine.project.project import Project
from engine.project.records import Reason, Tile, TileState
from engine.project.round_records import Round
from engine.project.tables.tiles import pack_ranking
from engine.selection import strategy
from engine.selection.first_picks import INTEREST, things_in
from engine.selection.second_look import Answers, disputed_tiles
from engine.selection.strategy import TileEstimates
from engine.uncertainty.counting import check_odds
from engine.uncertainty.objects import find_objects
from engine.uncertainty.options import Scoring
from engine.uncertainty.scores import combine, tile_terms

TILES_AT_ONCE = 2000
EXPLORE_EVERY = 8
EXPLORED_TILES = 25
UNEXPLAINED = 0.3  # the chance of an object, below which the model has nothing to say of a tile


class Ranking(NamedTuple):
    outcomes: dict[int, tuple[float | None, Reason]]  # by tile: its score, and the reason
    weights: list[float]  # what the scores' terms were scaled by
    packed: bytes  # the outcomes as they are stored
    odds: np.ndarray  # by a tile's id, of its being drawn as a check tile

    def applied_to(self, tiles: Sequence[Tile]) -> list[Tile]:
        return [tile.scored(*self.outcomes.get(tile.id, (None, Reason.NONE))) for tile in tiles]


def rerank(project: Project) -> None:
    """Ranks by the project's settings. The analyst's edits wait only for one small write."""
    with project.transaction(write=False):
        record, scoring = project.current_round(), project.settings().scoring
        if record is None:
            return
        ranking = rank(project, record, scoring, project.tiles())
    with project.transaction():
        # Whoever changed either of these meanwhile ranks for themselves.
        if (project.current_round(), project.settings().scoring) == (record, scoring):
            store_ranking(project, ranking)


def store_ranking(project: Project, ranking: Ranking) -> None:
    """It replaces the last one whole, so that two models' scores are never compared."""
    project.round_tables.store_weights(ranking.weights)
    project.tile_tables.store_ranking(ranking.packed, ranking.odds)


def rank(project: Project, record: Round, scoring: Scoring, tiles: Sequence[Tile]) -> Ranking:
    """Those of the tiles that the round has scored."""
    scored = project.round_tables.scored_tiles(record.passes_key)
    pool = [tile for tile in tiles if tile.id in scored and tile.state is TileState.OPEN]
    done = [t for t in tiles if t.id in scored and t.state is TileState.DONE and not t.is_check]
    outcomes, weights, own = _rank_pool(project, record, pool, scoring) if pool else ({}, [], 0)
    odds = np.zeros(max(scored, default=0) + 1)
    odds[[tile.id for tile in pool]] = own
    if done:
        answers = Answers.of(project, done)
        for chunk in _chunks(done):
            disputed = disputed_tiles(project, record, chunk, answers)
            outcomes |= dict.fromkeys(disputed, (None, Reason.MODEL_DISAGREES))
    rows = [(tile.id, tile.points, *outcomes[tile.id]) for tile in tiles if tile.id in outcomes]
    return Ranking(outcomes, weights, pack_ranking(rows), odds)


def _rank_pool(
    project: Project, record: Round, pool: list[Tile], scoring: Scoring
) -> tuple[dict[int, tuple[float | None, Reason]], list[float], np.ndarray]:
    counts = project.counts_for(record)
    published = scoring.find is None and scoring.metric not in ("default", "random")
    parts, terms, passes = [], [], record.sampling.passes
    for chunk in _chunks(pool):
        found, owners = results.read_passes(project, record, chunk)
        objects = find_objects(found, passes)
        parts.append(
            strategy.estimate_tiles(objects, owners[objects.sets.seeds], len(chunk), counts)
        )
        if published:
            terms.append(tile_terms(found, owners, len(chunk), passes, scoring))
    estimates = TileEstimates(*map(np.concatenate, zip(*parts, strict=True)))
    reasons = np.array(strategy.REASONS)[estimates.reasons.argmax(axis=1)]
    reasons[~estimates.reasons.any(axis=1)] = Reason.NOTHING_FOUND

    rng, weights = np.random.default_rng([record.seed, record.id]), strategy.class_weights(counts)
    if scoring.find is not None:
        scores = estimates.surest @ np.equal(record.class_ids, scoring.find)
        reasons[:] = np.where(scores > 0, Reason.LIKELY_MATCH, Reason.NOTHING_FOUND)
    elif published:
        weights = np.concatenate(terms).max(axis=0)
        scores = combine(np.concatenate(terms), weights, scoring)
    elif scoring.metric == "random":
        scores, reasons[:] = rng.random(len(pool)), Reason.EXPLORATION
    else:
        places = np.array([(tile.scene, *tile.cell) for tile in pool])
        explored = _unexplained(pool, estimates, rng)
        scores = strategy.default_scores(estimates, counts, places)
        scores = strategy.interleave(scores, explored, EXPLORE_EVERY - 1, EXPLORE_EVERY)
        reasons[explored] = Reason.EXPLORATION
    if scoring.find is None:
        # In an order of their own, so that those finished first are a fair part of their draw.
        checks = np.flatnonzero([tile.is_check for tile in pool])
        checks = checks[np.argsort([pool[k].id * 2654435761 % 2**32 for k in checks])]
        scores = strategy.interleave(scores, checks, CHECK_EVERY // 2, CHECK_EVERY)
    outcomes = zip(scores.tolist(), map(Reason, reasons.tolist()), strict=True)
    odds = check_odds(estimates.boxes, estimates.variances, counts)
    return dict(zip((tile.id for tile in pool), outcomes, strict=True)), weights.tolist(), odds


def _unexplained(
    pool: Sequence[Tile], estimates: TileEstimates, rng: np.random.Generator
) -> np.ndarray:
    """A draw of tiles with things in which the model sees nothing. A new class would hide there."""
    odds = things_in(pool) @ INTEREST + 0.01
    quiet = np.flatnonzero(estimates.surest.sum(axis=1) < UNEXPLAINED)
    order = np.argsort(rng.exponential(size=len(quiet)) / odds[quiet])
    return quiet[order[: min(EXPLORED_TILES, len(pool) // EXPLORE_EVERY)]]


def _chunks(tiles: Sequence[Tile]) -> Iterator[Sequence[Tile]]:
    return (tiles[start : start + TILES_AT_ONCE] for start in range(0, len(tiles), TILES_AT_ONCE))
