"""The analyst's edits. Each is one undo step."""

from dataclasses import replace
from random import Random

from engine.geometry.box import Box, wrap
from engine.progress import counted
from engine.project import edits
from engine.project.class_edits import delete_class, merge_class
from engine.project.edits import Edit
from engine.project.records import Label, ObjectClass, Proposal, TileState
from engine.selection import proposals
from engine.selection.queue import draw_check_tile
from local_gui.workspace import Item, Workspace

FIRST_CLASS_NAME = "object"


def draw(space: Workspace, box: Box) -> None:
    assert space.contents
    project, scene = space.project, space.contents.scene.id

    def store() -> edits.Change:
        first = (
            []
            if space.classes
            else edits.apply(project, [edits.new_class(project, FIRST_CLASS_NAME)])
        )
        label = Label(None, scene, space.current_class or project.newest_class(), box)
        return [*first, *edits.apply(project, [Edit(None, label)])]

    if _is_in_sight(space, box):
        space.commit("draw a box", store)


def reshape(space: Workspace, item: Item, box: Box, title: str) -> None:
    """Correcting a proposal accepts it."""
    if box == item.box or not _is_in_sight(space, box, item.box):
        return space.boxes_changed.emit()
    box = box._replace(yaw=float(wrap(box.yaw))) if box.yaw != item.box.yaw else box
    if isinstance(item, Label):
        space.commit(title, [Edit(item, replace(item, box=box))])
    else:
        space.commit("correct a proposal", proposals.accept(item, box=box))


def turn(space: Workspace, angle: float) -> None:
    if item := space.selected:
        reshape(space, item, item.box._replace(yaw=item.box.yaw + angle), "turn a box")


def set_class(space: Workspace, class_id: int) -> None:
    """Chooses the class for new boxes, and gives it to the selected one."""
    space.choose_class(class_id)
    item = space.selected
    if isinstance(item, Proposal):
        _answer(space, "accept a proposal", proposals.accept(item, class_id))
    elif item and item.class_id != class_id:
        space.commit("change a box's class", [Edit(item, replace(item, class_id=class_id))])


def toggle_doubtful(space: Workspace) -> None:
    if isinstance(item := space.selected, Label):
        space.commit("mark a box", [Edit(item, replace(item, doubtful=not item.doubtful))])


def delete(space: Workspace) -> None:
    if isinstance(space.selected, Label):
        space.commit("delete a box", [Edit(space.selected, None)])
    else:
        reject(space)


def accept(space: Workspace) -> None:
    if isinstance(space.selected, Proposal):
        _answer(space, "accept a proposal", proposals.accept(space.selected))


def reject(space: Workspace) -> None:
    if isinstance(space.selected, Proposal):
        _answer(space, "reject a proposal", proposals.reject(space.selected))


def answer_all(space: Workspace, accepted: bool) -> None:
    assert space.contents
    waiting = space.contents.proposals
    change = [
        e for p in waiting for e in (proposals.accept(p) if accepted else proposals.reject(p))
    ]
    space.commit(
        f"{'accept' if accepted else 'reject'} {counted(len(waiting), 'proposal')}", change
    )


def select_next(space: Workspace, step: int) -> None:
    if items := space.items:
        start = items.index(space.selected) if space.selected else min(-step, 0)
        space.select(items[(start + step) % len(items)])


def finish_tile(space: Workspace) -> None:
    assert space.contents and space.tile
    tile, waiting = space.tile, space.contents.proposals
    boxes = sum(space.contents.owns(label.box) for label in space.contents.labels)
    report = f"Finished tile {tile.id} with {counted(boxes, 'box', 'boxes')}."
    if waiting:
        report += f" Left {counted(len(waiting), 'unanswered proposal')} out of training."
    _leave(space, f"finish tile {tile.id}", proposals.finish(space.project, tile, waiting), report)


def skip_tile(space: Workspace) -> None:
    assert space.tile
    change = [edits.mark_tile(space.tile, TileState.SKIPPED)]
    _leave(space, f"skip tile {space.tile.id}", change, f"Skipped tile {space.tile.id}.")


def reopen_tile(space: Workspace) -> None:
    assert space.tile
    space.commit(f"reopen tile {space.tile.id}", [edits.mark_tile(space.tile, TileState.OPEN)])


def open_check_tile(space: Workspace) -> None:
    if tile := draw_check_tile(space.queue, Random()):
        space.commit("draw a check tile", [edits.mark_tile(tile, tile.state, check=True)], tile.id)
    else:
        space.message.emit("No open tile is left to draw.")


def remove_class(space: Workspace, doomed: ObjectClass, heir: ObjectClass | None) -> None:
    """The heir, if there is one, takes over its labels."""
    if heir:
        space.commit("merge two classes", merge_class(space.project, doomed, heir))
    else:
        space.commit("delete a class", delete_class(space.project, doomed))


def add_class(space: Workspace, name: str) -> None:
    def store() -> edits.Change:
        return edits.apply(space.project, [edits.new_class(space.project, name)])

    if space.commit("add a class", store):
        space.choose_class(max(space.classes))


def change_class(space: Workspace, before: ObjectClass, after: ObjectClass) -> None:
    if after != before:
        space.commit("change a class", [Edit(before, after)])


def _answer(space: Workspace, title: str, change: edits.Change) -> None:
    """Goes on to the next proposal, so that a tile is cleared with one key a box."""
    assert space.contents and isinstance(space.selected, Proposal)
    position = space.contents.proposals.index(space.selected)
    if space.commit(title, change):
        waiting = space.contents.proposals
        space.select(waiting[position % len(waiting)] if waiting else None)


def _leave(space: Workspace, title: str, change: edits.Change, report: str) -> None:
    following = next((tile.id for tile in space.queue if tile != space.tile), None)
    if space.commit(title, change, following):
        space.message.emit(report if following else f"{report} No tile is left open.")


def _is_in_sight(space: Workspace, box: Box, before: Box | None = None) -> bool:
    """A slip of the mouse or of a digit must not put a box where nobody would find it."""
    assert space.contents
    if (
        before and not space.contents.shows(before) and before.covers(box[:2])
    ) or space.contents.shows(box):
        return True
    space.message.emit("A box has to stay on the tile or its margin.")
    return False
