"""Finishing, skipping and reopening tiles, and drawing check tiles."""

from collections.abc import Iterable, Sequence
from random import Random

from engine.geometry.box import as_array
from engine.project.project import Project
from engine.project.records import CheckTile, ClassIds, Edit, Proposal, Tile, TileMark, TileState
from engine.survey.scene import cells_of

CHECK_EVERY = 10
CHECKS_AHEAD = 5


def finish_tiles(project: Project, tiles: Iterable[Tile], classes: ClassIds | None) -> list[Edit]:
    """For some classes, or with None for all. `tiles` say which points the analyst saw."""
    if classes is None:
        return _marked(project, tiles, TileState.DONE, project.class_ids())
    return _marked(project, tiles, None, classes)


def skip_tiles(project: Project, tiles: Iterable[Tile]) -> list[Edit]:
    return _marked(project, tiles, TileState.SKIPPED, frozenset())


def reopen_tile(project: Project, tile: Tile) -> list[Edit]:
    return [Edit(project.work.get(TileMark, tile.id), None)]


def _marked(
    project: Project, tiles: Iterable[Tile], state: TileState | None, classes: ClassIds
) -> list[Edit]:
    """Adds to what the tiles are done for. With no `state`, each keeps its own."""
    change = []
    for tile in tiles:
        stored = project.work.get(TileMark, tile.id)
        if stored and stored.points > tile.points:
            continue  # someone has marked it with more points than these
        standing = stored if stored and stored.points == tile.points else None
        old = (standing.state, standing.done_for) if standing else (TileState.OPEN, frozenset())
        new = state or old[0], old[1] | classes
        if new != old:
            change.append(Edit(stored, TileMark(tile.id, *new, tile.points)))
    return change


def check_candidates(project: Project, tiles: Iterable[Tile]) -> list[Tile]:
    """The open tiles that no model has trained on, and where none has had its boxes answered."""
    proposals = project.work.all(Proposal)
    cells = cells_of(as_array(item.box for item in proposals), project.tile_size)
    seen_by_model = {(item.scene, cell) for item, cell in zip(proposals, cells, strict=True)}
    return [
        tile
        for tile in tiles
        if tile.state is TileState.OPEN
        and not (tile.is_check or tile.trained or tile.place in seen_by_model)
    ]


def checks_due(tiles: Iterable[Tile]) -> int:
    """How many more check tiles would keep one in ten at the head of the queue."""
    pool = [tile for tile in tiles if tile.state is TileState.OPEN]
    return max(min(len(pool) // CHECK_EVERY, CHECKS_AHEAD) - sum(t.is_check for t in pool), 0)


def draw_check_tiles(candidates: Sequence[Tile], count: int, rng: Random) -> list[Edit]:
    """Uniformly, since tiles that were picked by their score give a biased accuracy."""
    pool = len(candidates)
    drawn = rng.sample(candidates, min(count, pool))
    return [Edit(None, CheckTile(tile.id, len(drawn) / pool, pool)) for tile in drawn]
