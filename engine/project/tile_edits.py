"""Finishing, skipping and reopening tiles."""

from collections.abc import Iterable

from engine.project.project import Project
from engine.project.records import ClassIds, Edit, Tile, TileMark, TileState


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
