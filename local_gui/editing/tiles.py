"""Finishing, skipping and reopening tiles."""

from collections.abc import Callable
from itertools import chain

from engine.labeler import Labeler
from engine.progress import counted
from engine.project.records import ClassIds, Proposal, Tile, TileState
from engine.survey.store import Cell
from local_gui.state.workspace import Workspace

NO_CHECK_TILE = "No tile is left that is open and that no model has seen."


def finish(space: Workspace, accepting: bool = False, classes: ClassIds | None = None) -> None:
    """For some classes, or for all. `accepting` takes all the proposals that are shown."""
    contents, tile = space.contents, space.tile
    assert contents and tile
    accepted, waiting = space.proposals if accepting else [], list[Proposal]()
    boxes = len(accepted) + sum(
        contents.owns(label.box) and (classes is None or label.class_id in classes)
        for label in contents.labels
    )

    def work(labeler: Labeler) -> None:
        labeler.accept(accepted)
        waiting.extend(labeler.finish(tile, classes, contents.proposals, space.confidence))

    following = _following(space, lambda other: classes is None or not classes <= other.done_for)
    if space.commit(f"finish tile {tile.id}", work, following):
        some = f" for {class_names(space, classes)}" if classes else ""
        report = f"Finished tile {tile.id}{some} with {counted(boxes, 'box', 'boxes')}."
        if waiting:
            report += f" Left {counted(len(waiting), 'unanswered proposal')} out of training."
        _report(space, report, following)
        space.tile_finished.emit()
        if tile.id in space.check_route and following not in space.check_route:
            space.check_route = []
            space.checks_done.emit()


def skip(space: Workspace) -> None:
    tile, following = space.tile, _following(space)
    assert tile
    if space.commit(f"skip tile {tile.id}", lambda labeler: labeler.skip(tile), following):
        _report(space, f"Skipped tile {tile.id}.", following)


def reopen(space: Workspace) -> None:
    tile = space.tile
    assert tile
    space.commit(f"reopen tile {tile.id}", lambda labeler: labeler.reopen(tile))


def open_check_tile(space: Workspace) -> None:
    if waiting := _following(space, lambda tile: tile.is_check):
        return space.open_tile(waiting)
    drawn: list[Tile] = []
    if space.commit("draw a check tile", lambda labeler: drawn.extend(labeler.draw_check_tiles(1))):
        if drawn:
            space.open_tile(drawn[0].id)
        else:
            space.message.emit(NO_CHECK_TILE)


def label_checks(space: Workspace, count: int) -> None:
    """Leads through so many check tiles: those that wait, and then new ones."""
    waiting = [tile for tile in space.queue if tile.is_check]
    if (more := count - len(waiting)) > 0:
        space.commit(
            "draw check tiles", lambda k: waiting.extend(k.draw_check_tiles(more)), on_tile=False
        )
    space.check_route = [tile.id for tile in waiting[:count]]
    if waiting:
        space.open_tile(waiting[0].id)
    else:
        space.message.emit(NO_CHECK_TILE)


def open_neighbour(space: Workspace, east: int, north: int) -> None:
    assert space.tile and space.contents
    column, row = space.tile.cell
    if not open_at(space, space.tile.scene, (column + east, row + north)):
        space.message.emit("The survey ends there.")


def open_at(space: Workspace, scene: int, cell: Cell) -> bool:
    if key := space.project.tile_tables.id_at(scene, cell):
        space.open_tile(key)
    return bool(key)


def class_names(space: Workspace, ids: ClassIds) -> str:
    names = [item.name for key, item in space.classes.items() if key in ids]
    return ", ".join(names) if len(names) <= 2 else counted(len(names), "class", "classes")


def _following(space: Workspace, wanted: Callable[[Tile], bool] = bool) -> int | None:
    here = space.tile and space.tile.id
    route = [space.tiles[key] for key in space.check_route] if here in space.check_route else []
    ahead = chain((tile for tile in route if tile.state is TileState.OPEN), space.queue)
    return next((tile.id for tile in ahead if tile.id != here and wanted(tile)), None)


def _report(space: Workspace, report: str, following: int | None) -> None:
    space.message.emit(report if following else f"{report} No other tile is left to do.")
