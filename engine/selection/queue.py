"""The order in which tiles are offered, and the check tiles among them."""

from collections import Counter
from collections.abc import Iterable
from random import Random

from engine.geometry.box import as_array
from engine.project import edits
from engine.project.project import Project
from engine.project.records import Proposal, Tile, TileState
from engine.selection.strategy import CHECK, EXPLORATION
from engine.survey.scene import cells_of

CHECK_EVERY = 10
CHECKS_AHEAD = 5
RELIEF_BAND = 0.5


def queue(tiles: Iterable[Tile]) -> list[Tile]:
    """The open tiles by score. With none, by their object-sized relief, in varied heights."""
    pool = sorted((t for t in tiles if t.state is TileState.OPEN), key=lambda t: -t.structure)
    alike: Counter[float] = Counter()

    def priority(tile: Tile) -> tuple[float, float]:
        alike[band := tile.relief // RELIEF_BAND] += 1
        return -(tile.score or 0.0), -((tile.structure / alike[band]) if tile.structure else 0)

    return sorted(pool, key=priority)


def reason(tile: Tile) -> str:
    """Why an open tile stands where it does."""
    if tile.is_check:
        return CHECK
    if tile.score is not None:
        return tile.reason
    return "raised shapes" if tile.structure else EXPLORATION


def draw_check_tiles(project: Project, rng: Random, count: int | None = None) -> list[edits.Edit]:
    """Draws open tiles uniformly, since those picked by their score give a biased accuracy.

    With no `count`, as many as keep one in ten at the head of the queue.
    """
    pool = [tile for tile in project.tiles() if tile.state is TileState.OPEN]
    if count is None:
        count = min(len(pool) // CHECK_EVERY, CHECKS_AHEAD) - sum(tile.is_check for tile in pool)
    # Where the analyst has answered the model, the labels can't judge it.
    seen = project.select(Proposal)
    cells = cells_of(as_array(item.box for item in seen), project.tile_size)
    spoilt = {(item.scene, cell) for item, cell in zip(seen, cells, strict=True)}
    pool = [tile for tile in pool if not tile.is_check and tile.place not in spoilt]
    drawn = rng.sample(pool, min(max(count, 0), len(pool)))
    return [edits.mark_tile(tile, tile.state, check=True) for tile in drawn]
