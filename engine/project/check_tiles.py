"""Drawing check tiles with known chances, and how many tiles each then stands for."""

from collections import Counter
from collections.abc import Iterable, Sequence
from random import Random

import numpy as np

from engine.geometry.box import as_array
from engine.project.project import Project
from engine.project.records import CheckTile, Edit, Proposal, Tile, TileState
from engine.survey.scene import cells_of

CHECK_EVERY = 10
CHECKS_AHEAD = 5
LEAST_ODDS = 0.15  # of the mean, since an object that the model missed may be anywhere


def candidates(project: Project, tiles: Iterable[Tile]) -> list[Tile]:
    """The open tiles that no model has trained on, and where none has had its boxes answered."""
    proposals = project.work.all(Proposal)
    cells = cells_of(as_array(item.box for item in proposals), project.tile_size)
    seen_by_model = {(item.scene, cell) for item, cell in zip(proposals, cells, strict=True)}
    return [
        tile
        for tile in tiles
        if tile.state is TileState.OPEN
        and not (tile.is_check or tile.trained or tile.outside or tile.place in seen_by_model)
    ]


def due(tiles: Iterable[Tile]) -> int:
    """How many more check tiles would keep one in ten at the head of the queue."""
    pool = [tile for tile in tiles if tile.state is TileState.OPEN and not tile.outside]
    return max(min(len(pool) // CHECK_EVERY, CHECKS_AHEAD) - sum(t.is_check for t in pool), 0)


def draw(
    pool: Sequence[Tile], count: int, rng: Random, odds: np.ndarray | None = None
) -> list[Edit]:
    """In proportion to the `odds`, which go by a tile's id. With none, uniformly."""
    known = np.append(np.zeros(0) if odds is None else odds, 0.0)
    own = known.take([tile.id for tile in pool], mode="clip") if pool else np.zeros(0)
    rows, chances = systematic_draw(own, count, rng)
    return [Edit(None, CheckTile(pool[k].id, float(chances[k]), len(pool))) for k in rows]


def systematic_draw(odds: np.ndarray, count: int, rng: Random) -> tuple[list[int], np.ndarray]:
    """The rows drawn, in random order, and every row's exact chance. Odds of 0 are unknown."""
    count, usual = min(count, len(odds)), odds[odds > 0].mean() if odds.any() else 1.0
    odds = np.where(odds > 0, odds, usual).clip(min=LEAST_ODDS * usual)
    chances, certain = np.zeros(len(odds)), np.zeros(len(odds), bool)
    while not certain.all():
        chances = np.where(certain, 1, (count - certain.sum()) * odds / odds[~certain].sum())
        if not (chances > 1).any():
            break
        certain |= chances > 1
    # Equal steps along the chances. Like odds lie together, so each draw has its share of them.
    jitter = np.random.default_rng(rng.getrandbits(64)).normal(0, 0.1, len(odds))
    order = np.argsort(np.log(odds) + jitter)
    steps = np.searchsorted(np.cumsum(chances[order].clip(max=1)), rng.random() + np.arange(count))
    rows = np.unique(order[steps.clip(max=len(odds) - 1)]).tolist()
    return rng.sample(rows, len(rows)), chances.clip(max=1)


def weights(project: Project, tiles: Sequence[Tile]) -> np.ndarray:
    """How many tiles each of these check tiles stands for. Each draw counts by its size."""
    records = {item.id: item for item in project.work.all(CheckTile)}
    sizes = Counter((item.time, item.pool) for item in records.values())
    drawn = (records.get(tile.id) for tile in tiles)
    pools = np.array([sizes[k.time, k.pool] / k.chance if k and k.chance else 0.0 for k in drawn])
    # Format 1 drew uniformly, and recorded no chances.
    usual = pools[pools > 0].mean() if pools.any() else len(project.tile_tables.places())
    return np.where(pools > 0, pools, usual) / max(len(tiles), 1)
