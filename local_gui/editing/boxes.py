"""Making, reshaping and classing boxes, and answering proposals."""

from collections.abc import Callable
from typing import Any

import numpy as np

from engine.geometry.box import Box, wrap
from engine.labeler import Labeler
from engine.progress import counted
from engine.project.history import Gesture
from engine.project.records import Label, Proposal
from local_gui.state.workspace import Item, Workspace

FIRST_CLASS_NAME = "object"
NOTHING_THERE = "Nothing stands there to fit a box to. Press G, and drag to draw one by hand."


def draw(space: Workspace, box: Box | None, class_id: int | None = None) -> None:
    assert space.contents
    if box is None:
        return space.message.emit(NOTHING_THERE)
    tile = space.tile

    def work(labeler: Labeler) -> None:
        assert tile
        labeler.add(
            tile, box, class_id or space.current_class or labeler.add_class(FIRST_CLASS_NAME)
        )

    if space.can_add_to(class_id or space.current_class) and _is_in_sight(space, box):
        space.commit("draw a box", work)


def duplicate(space: Workspace) -> None:
    item = space.selected
    assert space.contents and item
    copy = space.fitter(item).next_in_row(item.box)
    draw(space, copy, item.class_id) if copy else space.message.emit("There is no room beside it.")


def reshape(
    space: Workspace, item: Item, box: Box | None, title: str, gesture: Gesture | None = None
) -> None:
    """Correcting a proposal accepts it."""
    if box is None:
        return space.message.emit("There are no points there to fit it to.")
    if box == item.box or not _is_in_sight(space, box, item.box):
        return space.boxes_changed.emit()
    box = box._replace(yaw=float(wrap(box.yaw))) if box.yaw != item.box.yaw else box
    if isinstance(item, Label):
        space.commit(title, lambda labeler: labeler.change(item, box), gesture=gesture)
    else:
        space.commit("correct a proposal", lambda labeler: labeler.accept([item], box=box))


def turn(space: Workspace, angle: float, refit: bool = False) -> None:
    item = space.selected
    assert item
    turned = item.box._replace(yaw=item.box.yaw + angle)
    box = space.fitter(item).refit(turned) if refit else turned
    gesture = Gesture.TURN if 0 < abs(angle) < 1 else None
    reshape(space, item, box, "refit a box" if refit else "turn a box", gesture)


def nudge(space: Workspace, shift: np.ndarray) -> None:
    item = space.selected
    assert space.contents and item
    moved = item.box._replace(x=float(item.box.x + shift[0]), y=float(item.box.y + shift[1]))
    reshape(space, item, space.contents.scene.slid(item.box, moved), "nudge a box", Gesture.NUDGE)


def set_class(space: Workspace, class_id: int) -> None:
    """Chooses the class for new boxes, and gives it to the selected ones."""
    space.choose_class(class_id)
    if space.selection and space.can_add_to(class_id):
        _change_all(
            space, "change a class" if _labels(space) else "accept a proposal", kind=class_id
        )


def toggle_doubtful(space: Workspace) -> None:
    doubtful = bool(_proposals(space)) or not all(label.doubtful for label in _labels(space))
    _change_all(space, "mark a box", doubtful=doubtful)


def delete(space: Workspace) -> None:
    def work(labeler: Labeler) -> None:
        labeler.delete(_labels(space))
        labeler.reject(_proposals(space))

    _answer(space, f"delete {counted(len(space.selection), 'box', 'boxes')}", work)


def answer(space: Workspace, accepted: bool, all_shown: bool = False) -> None:
    waiting = space.proposals if all_shown else _proposals(space)
    title = f"{'accept' if accepted else 'reject'} {counted(len(waiting), 'proposal')}"
    _answer(space, title, lambda labeler: (labeler.accept if accepted else labeler.reject)(waiting))


def select_next(space: Workspace, step: int) -> None:
    if items := space.items:
        start = items.index(space.selection[-1]) if space.selection else min(-step, 0)
        space.select([items[(start + step) % len(items)]])


def _labels(space: Workspace) -> list[Label]:
    return [item for item in space.selection if isinstance(item, Label)]


def _proposals(space: Workspace) -> list[Proposal]:
    return [item for item in space.selection if isinstance(item, Proposal)]


def _change_all(space: Workspace, title: str, **fields: Any) -> None:
    """Changes the selected labels, and accepts the selected proposals with the same change."""

    def work(labeler: Labeler) -> None:
        labeler.change_all(_labels(space), **fields)
        labeler.accept(_proposals(space), **fields)

    if space.selection:
        _answer(space, title, work)


def _answer(space: Workspace, title: str, work: Callable[[Labeler], object]) -> None:
    """After a proposal, goes on to the next, so that a tile is cleared with one key a box."""
    item = space.selected
    position = space.proposals.index(item) if isinstance(item, Proposal) else None
    if space.commit(title, work) and position is not None:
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
