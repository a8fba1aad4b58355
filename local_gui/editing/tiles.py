"""Finishing, skipping and reopening tiles."""

from random import Random

from engine.progress import counted
from engine.project import edits
from engine.project.records import TileState
from engine.selection import proposals
from engine.selection.queue import draw_check_tiles
from local_gui.workspace import Workspace


def finish(space: Workspace, accepting: bool = False) -> None:
    """`accepting` takes all the proposals that are shown."""
    contents, tile = space.contents, space.tile
    assert contents and tile
    accepted = space.proposals if accepting else []
    # Raising the slider hides a proposal, but must not make background of it.
    faintest = min(space.confidence, proposals.USUAL_CONFIDENCE)
    waiting = [p for p in contents.proposals if p.score >= faintest and p not in accepted]
    boxes = sum(contents.owns(label.box) for label in contents.labels) + len(accepted)
    report = f"Finished tile {tile.id} with {counted(boxes, 'box', 'boxes')}."
    if waiting:
        report += f" Left {counted(len(waiting), 'unanswered proposal')} out of training."
    change = [edit for proposal in accepted for edit in proposals.accept(proposal)]
    change += proposals.finish(space.project, tile, waiting)
    if _leave(space, f"finish tile {tile.id}", change, report):
        space.tile_finished.emit()


def skip(space: Workspace) -> None:
    assert space.tile
    change = [edits.mark_tile(space.tile, TileState.SKIPPED)]
    _leave(space, f"skip tile {space.tile.id}", change, f"Skipped tile {space.tile.id}.")


def reopen(space: Workspace) -> None:
    assert space.tile
    space.commit(f"reopen tile {space.tile.id}", [edits.mark_tile(space.tile, TileState.OPEN)])


def open_check_tile(space: Workspace) -> None:
    if waiting := next((t for t in space.queue if t.is_check and t != space.tile), None):
        space.open_tile(waiting.id)
    elif drawn := draw_check_tiles(space.project, Random(), 1):
        space.commit("draw a check tile", drawn, drawn[0].after.id if drawn[0].after else None)
    else:
        space.message.emit("No open tile is left to draw.")


def _leave(space: Workspace, title: str, change: edits.Change, report: str) -> bool:
    following = next((tile.id for tile in space.queue if tile != space.tile), None)
    if stored := bool(space.commit(title, change, following)):
        space.message.emit(report if following else f"{report} No tile is left open.")
    return stored
