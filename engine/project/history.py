"""Undo and redo. A step is already in the database; undoing it commits its inverse."""

import time
from dataclasses import dataclass, field
from enum import Enum, auto

from engine.project import edits, import_log
from engine.project.project import Project
from engine.project.records import Edit

HELD_KEY_SECONDS = 0.7


class Gesture(Enum):
    """What a held key repeats. Its steps become one."""

    NUDGE = auto()
    TURN = auto()
    CHOOSE = auto()


@dataclass(eq=False)
class Step:
    title: str
    change: list[Edit] = field(default_factory=list)  # as it was last applied, forwards
    import_id: int | None = None  # an import's edits stay on disk, since there may be millions
    gesture: Gesture | None = None
    # The tiles to show once it is undone, and once it is redone.
    tile_before: int | None = None
    tile_after: int | None = None
    is_whole: bool = True  # false if others had changed some of it before it was undone or redone


class History:
    def __init__(self, project: Project) -> None:
        self._project, self._last_time = project, 0.0
        self.past: list[Step] = []
        self.future: list[Step] = []

    def record(self, step: Step) -> None:
        now, last = time.monotonic(), self.past[-1] if self.past else None
        if last and now < self._last_time + HELD_KEY_SECONDS and _continues(last, step):
            pairs = zip(last.change, step.change, strict=True)
            last.change = [Edit(old.before, new.after) for old, new in pairs]
        else:
            self.past.append(step)
        self._last_time = now
        self.future.clear()

    def undo(self, author: str) -> Step:
        step = self.past[-1]
        if step.import_id:
            import_log.take_back(self._project, step.import_id, author)
        else:
            step.change = edits.inverse(self._apply(step, edits.inverse(step.change), author))
        self.future.append(self.past.pop())
        return step

    def redo(self, author: str) -> Step:
        step = self.future[-1]
        if step.import_id:
            import_log.apply_again(self._project, step.import_id, author)
        else:
            step.change = self._apply(step, step.change, author)
        self.past.append(self.future.pop())
        return step

    def _apply(self, step: Step, change: list[Edit], author: str) -> list[Edit]:
        """What others have changed since is left alone, so a step never blocks those behind it."""
        applied = edits.apply(self._project, change, author, skipping=True)
        self._last_time, step.is_whole = 0.0, applied == change
        return applied


def _continues(last: Step, step: Step) -> bool:
    follows = [edit.after for edit in last.change] == [edit.before for edit in step.change]
    return step.gesture is not None and step.gesture is last.gesture and follows
