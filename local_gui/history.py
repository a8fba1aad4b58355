"""Undo and redo. A step is already in the database; undoing it commits its inverse."""

import time
from typing import NamedTuple

from engine.project import edits
from engine.project.project import Project

HELD_KEY_SECONDS = 0.7


class Step(NamedTuple):
    title: str
    change: edits.Change
    tile_before: int | None
    tile_after: int | None


class History:
    def __init__(self, project: Project) -> None:
        self._project, self._last_repeat = project, 0.0
        self.past: list[Step] = []
        self.future: list[Step] = []

    def record(self, step: Step, repeats: bool = False) -> None:
        """A step that `repeats`, as from a held key, joins the one just before it."""
        now, last = time.monotonic(), self.past[-1] if self.past else step
        follows = [edit.after for edit in last.change] == [edit.before for edit in step.change]
        if (
            repeats
            and follows
            and last.title == step.title
            and now < self._last_repeat + HELD_KEY_SECONDS
        ):
            pairs = zip(self.past.pop().change, step.change, strict=True)
            step = step._replace(change=[edits.Edit(old.before, new.after) for old, new in pairs])
        self._last_repeat = now * repeats
        self.past.append(step)
        self.future.clear()

    def undo(self) -> Step:
        return self._move(self.past, self.future, edits.inverse(self.past[-1].change))

    def redo(self) -> Step:
        return self._move(self.future, self.past, self.future[-1].change)

    def _move(self, source: list[Step], target: list[Step], change: edits.Change) -> Step:
        self._last_repeat = 0.0
        try:
            edits.apply(self._project, change)
        except edits.Conflict:
            source.pop()  # it can never apply again, and would block the steps behind it
            raise
        target.append(source.pop())
        return target[-1]._replace(change=change)
