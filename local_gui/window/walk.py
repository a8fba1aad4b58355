"""A walk through some labels, to approve, fix or send back each."""

from collections.abc import Callable, Sequence

from PySide6.QtWidgets import QInputDialog, QWidget

from engine.project.records import Label
from local_gui.state.workspace import Workspace


class Walk:
    def __init__(self, parent: QWidget, space: Workspace, show: Callable[[Label], None]) -> None:
        self._parent, self._space, self._show = parent, space, show
        self.label_ids: list[str] = []
        self.place = 0

    def start(self, labels: Sequence[Label]) -> None:
        self.label_ids, self.place = [label.label_id for label in labels], -1
        self.step(1)

    def stop(self) -> bool:
        """Whether there was one."""
        was, self.label_ids = bool(self.label_ids), []
        return was

    def step(self, by: int) -> None:
        """Over any that have been deleted."""
        for place in range(self.place + by, len(self.label_ids) if by > 0 else -1, by):
            for label in self._space.project.work.labels_with_ids([self.label_ids[place]]):
                self.place = place
                return self._show(label)
        if by > 0 and self.stop():
            self._space.message.emit("That was the last box to review.")
            self._space.boxes_changed.emit()

    def judge(self, approved: bool) -> None:
        labels, note = [item for item in self._space.selection if isinstance(item, Label)], ""
        if not approved:
            note, confirmed = QInputDialog.getText(
                self._parent, "Send back", "What should be done?"
            )
            if not confirmed:
                return
        if self._space.commit(
            "review a box", lambda labeler: labeler.judge(labels, approved, note)
        ):
            self.step(1)
