"""Undo and redo. A step is already in the database; undoing it commits its inverse."""

from typing import NamedTuple

from engine.project import edits
from engine.project.project import Project


class Step(NamedTuple):
    title: str
    change: edits.Change
    tile_before: int | None
    tile_after: int | None


class History:
    def __init__(self, project: Project) -> None:
        self._project = project
        self.past: list[Step] = []
        self.future: list[Step] = []

    def record(self, step: Step) -> None:
        self.past.append(step)
        self.future.clear()

    def undo(self) -> Step:
        return self._move(self.past, self.future, edits.inverse(self.past[-1].change))

    def redo(self) -> Step:
        return self._move(self.future, self.past, self.future[-1].change)

    def _move(self, source: list[Step], target: list[Step], change: edits.Change) -> Step:
        try:
            edits.apply(self._project, change)
        except edits.Conflict:
            source.pop()  # it can never apply again, and would block the steps behind it
            raise
        target.append(source.pop())
        return target[-1]._replace(change=change)
