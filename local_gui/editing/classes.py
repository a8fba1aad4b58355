"""Adding, changing and removing classes."""

from local_gui.state.workspace import Workspace


def add(space: Workspace, name: str) -> None:
    if space.commit("add a class", lambda labeler: labeler.add_class(name)):
        space.choose_class(max(space.classes))


def change(space: Workspace, class_id: int, **fields: object) -> None:
    space.commit("change a class", lambda labeler: labeler.change_class(class_id, **fields))


def remove(space: Workspace, doomed: int, heir: int | None) -> None:
    """The heir, if there is one, takes over its labels."""
    if heir:
        space.commit("merge two classes", lambda labeler: labeler.merge_class(doomed, heir))
    else:
        space.commit("delete a class", lambda labeler: labeler.delete_class(doomed))
