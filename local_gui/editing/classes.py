"""Adding, changing and removing classes."""

from engine.project import edits
from engine.project.class_edits import delete_class, merge_class
from engine.project.edits import Edit
from engine.project.records import ObjectClass
from local_gui.workspace import Workspace


def add(space: Workspace, name: str) -> None:
    def store() -> edits.Change:
        return edits.apply(space.project, [edits.new_class(space.project, name)])

    if space.commit("add a class", store):
        space.choose_class(max(space.classes))


def change(space: Workspace, before: ObjectClass, after: ObjectClass) -> None:
    if after != before:
        space.commit("change a class", [Edit(before, after)])


def remove(space: Workspace, doomed: ObjectClass, heir: ObjectClass | None) -> None:
    """The heir, if there is one, takes over its labels."""
    if heir:
        space.commit("merge two classes", merge_class(space.project, doomed, heir))
    else:
        space.commit("delete a class", delete_class(space.project, doomed))
