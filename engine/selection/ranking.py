"""From the stored passes to each tile's score and reason, without running the network."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from engine.project import results
from engine.project.project import Project
from engine.project.records import Round, Tile, TileState
from engine.project.results import Ranking
from engine.selection import strategy
from engine.selection.queue import CHECK_EVERY
from engine.selection.second_look import DISAGREES, Answers, disputed_tiles
from engine.selection.strategy import TileEstimates
from engine.uncertainty.objects import find_objects
from engine.uncertainty.options import Scoring
from engine.uncertainty.scores import combine, tile_terms

TILES_AT_ONCE = 2000
EXPLORE_EVERY = 8
EXPLORED_TILES = 25
UNEXPLAINED = 0.3  # the chance of an object, below which the model has nothing to say of a tile


def change_scoring(project: Project, scoring: Scoring) -> None:
    results.store_settings(project, replace(project.settings(), scoring=scoring))
    rerank(project)


def rerank(project: Project) -> None:
    """Ranks by the project's settings. The analyst's edits wait only for the last step."""
    with project.db.transaction(write=False):
        record, scoring = project.current_round(), project.settings().scoring
        ranking = rank(project, scoring)
    with project.db.transaction():
        # Whoever changed either of these meanwhile ranks for themselves.
        if (project.current_round(), project.settings().scoring) == (record, scoring):
            results.store_ranking(project, ranking)


def rank(project: Project, scoring: Scoring) -> Ranking:
    if (record := project.current_round()) is None:
        return Ranking({}, [])
    scored = results.scored_tiles(project)
    tiles = [tile for tile in project.tiles() if tile.id in scored]
    pool = [tile for tile in tiles if tile.state is TileState.OPEN]
    ranking = _rank_pool(project, record, pool, scoring) if pool else Ranking({}, [])
    done = [tile for tile in tiles if tile.state is TileState.DONE and not tile.is_check]
    if not done:
        return ranking
    answers = Answers.of(project, done)
    for chunk in _chunks(done):
        disputed = disputed_tiles(project, record, chunk, answers)
        ranking.scores.update({t.id: (None, DISAGREES * (t.id in disputed)) for t in chunk})
    return ranking


def _rank_pool(project: Project, record: Round, pool: list[Tile], scoring: Scoring) -> Ranking:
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
    reasons = np.array(strategy.REASONS, object)[estimates.reasons.argmax(axis=1)]
    reasons[~estimates.reasons.any(axis=1)] = "nothing found"

    rng, weights = np.random.default_rng([record.seed, record.id]), strategy.class_weights(counts)
    if scoring.find is not None:
        scores = estimates.surest @ np.equal(record.class_ids, scoring.find)
        reasons[:] = np.where(scores > 0, "likely match", "nothing found")
    elif published:
        weights = np.concatenate(terms).max(axis=0)
        scores = combine(np.concatenate(terms), weights, scoring)
    elif scoring.metric == "random":
        scores, reasons[:] = rng.random(len(pool)), strategy.EXPLORATION
    else:
        places = np.array([(tile.scene, *tile.cell) for tile in pool])
        explored = _unexplained(pool, estimates, rng)
        scores = strategy.default_scores(estimates, counts, places)
        scores = strategy.interleave(scores, explored, EXPLORE_EVERY - 1, EXPLORE_EVERY)
        reasons[explored] = strategy.EXPLORATION
    if scoring.find is None:
        checks = np.flatnonzero([tile.is_check for tile in pool])
        scores = strategy.interleave(scores, checks, CHECK_EVERY // 2, CHECK_EVERY)
    outcomes = zip(scores.tolist(), reasons, strict=True)
    return Ranking(dict(zip((tile.id for tile in pool), outcomes, strict=True)), weights.tolist())


def _unexplained(
    pool: Sequence[Tile], estimates: TileEstimates, rng: np.random.Generator
) -> np.ndarray:
    """A draw of tiles with relief in which the model sees nothing. A new class would hide there."""
    odds = np.array([tile.structure + 0.01 for tile in pool])
    quiet = np.flatnonzero(estimates.surest.sum(axis=1) < UNEXPLAINED)
    order = np.argsort(rng.exponential(size=len(quiet)) / odds[quiet])
    return quiet[order[: min(EXPLORED_TILES, len(pool) // EXPLORE_EVERY)]]


def _chunks(tiles: Sequence[Tile]) -> Iterator[Sequence[Tile]]:
    return (tiles[start : start + TILES_AT_ONCE] for start in range(0, len(tiles), TILES_AT_ONCE))
