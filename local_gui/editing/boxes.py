"""Making, reshaping and classing boxes, and answering proposals."""

from dataclasses import replace

import numpy as np

from engine.geometry.box import Box, wrap
from engine.progress import counted
from engine.project import edits
from engine.project.edits import Edit
from engine.project.records import Label, Proposal
from engine.selection import proposals
from local_gui.workspace import Item, Workspace

FIRST_CLASS_NAME = "object"
NOTHING_THERE = "Nothing stands there to fit a box to. Press G, and drag to draw one by hand."


def draw(space: Workspace, box: Box | None, class_id: int | None = None) -> None:
    assert space.contents
    if box is None:
        return space.message.emit(NOTHING_THERE)
    project, scene = space.project, space.contents.scene.id

    def store() -> edits.Change:
        first = [] if space.classes else [edits.new_class(project, FIRST_CLASS_NAME)]
        first = edits.apply(project, first)
        label = Label(None, scene, class_id or space.current_class or project.newest_class(), box)
        return [*first, *edits.apply(project, [Edit(None, label)])]

    if _is_in_sight(space, box):
        space.commit("draw a box", store)


def duplicate(space: Workspace) -> None:
    item = space.selected
    assert space.contents and item
    copy = space.fitter(item).next_in_row(item.box)
    draw(space, copy, item.class_id) if copy else space.message.emit("There is no room beside it.")


def reshape(
    space: Workspace, item: Item, box: Box | None, title: str, repeats: bool = False
) -> None:
    """Correcting a proposal accepts it."""
    if box is None:
        return space.message.emit("There are no points there to fit it to.")
    if box == item.box or not _is_in_sight(space, box, item.box):
        return space.boxes_changed.emit()
    box = box._replace(yaw=float(wrap(box.yaw))) if box.yaw != item.box.yaw else box
    if isinstance(item, Label):
        space.commit(title, [Edit(item, replace(item, box=box))], repeats=repeats)
    else:
        space.commit("correct a proposal", proposals.accept(item, box=box))


def turn(space: Workspace, angle: float, refit: bool = False) -> None:
    item = space.selected
    assert item
    turned = item.box._replace(yaw=item.box.yaw + angle)
    box = space.fitter(item).refit(turned) if refit else turned
    reshape(space, item, box, "refit a box" if refit else "turn a box", repeats=0 < abs(angle) < 1)


def nudge(space: Workspace, shift: np.ndarray) -> None:
    item = space.selected
    assert space.contents and item
    moved = item.box._replace(x=float(item.box.x + shift[0]), y=float(item.box.y + shift[1]))
    reshape(space, item, space.contents.scene.slid(item.box, moved), "nudge a box", repeats=True)


def set_class(space: Workspace, class_id: int) -> None:
    """Chooses the class for new boxes, and gives it to the selected ones."""
    space.choose_class(class_id)
    change = [
        Edit(k, replace(k, class_id=class_id)) for k in _labels(space) if k.class_id != class_id
    ]
    change += [edit for p in _proposals(space) for edit in proposals.accept(p, class_id)]
    _answer(space, "change a class" if _labels(space) else "accept a proposal", change)


def toggle_doubtful(space: Workspace) -> None:
    doubtful = not all(label.doubtful for label in _labels(space))
    change = [Edit(k, replace(k, doubtful=doubtful)) for k in _labels(space)]
    for proposal in _proposals(space):
        change += proposals.accept(proposal, doubtful=True)
    _answer(space, "mark a box", change)


def delete(space: Workspace) -> None:
    change = [Edit(label, None) for label in _labels(space)]
    change += [edit for proposal in _proposals(space) for edit in proposals.reject(proposal)]
    _answer(space, f"delete {counted(len(space.selection), 'box', 'boxes')}", change)


def answer(space: Workspace, accepted: bool, all_shown: bool = False) -> None:
    waiting = space.proposals if all_shown else _proposals(space)
    change = [e for p in waiting for e in (proposals.accept if accepted else proposals.reject)(p)]
    _answer(
        space, f"{'accept' if accepted else 'reject'} {counted(len(waiting), 'proposal')}", change
    )


def select_next(space: Workspace, step: int) -> None:
    if items := space.items:
        start = items.index(space.selection[-1]) if space.selection else min(-step, 0)
        space.select([items[(start + step) % len(items)]])


def _labels(space: Workspace) -> list[Label]:
    return [item for item in space.selection if isinstance(item, Label)]


def _proposals(space: Workspace) -> list[Proposal]:
    return [item for item in space.selection if isinstance(item, Proposal)]


def _answer(space: Workspace, title: str, change: edits.Change) -> None:
    """After a proposal, goes on to the next, so that a tile is cleared with one key a box."""
    item = space.selected
    position = space.proposals.index(item) if isinstance(item, Proposal) else None
    if change and space.commit(title, change) and position is not None:
        waiting = space.proposals
        space.select([waiting[position % len(waiting)]] if waiting else [])


def _is_in_sight(space: Workspace, box: Box, before: Box | None = None) -> bool:
    """A slip of the mouse or of a digit must not put a box where nobody would find it."""
    assert space.contents
    stays_put = before and not space.contents.shows(before) and before.covers(box[:2])
    if stays_put or space.contents.shows(box):
        return True
    space.message.emit("A box has to stay on the tile or its margin.")
    return False
