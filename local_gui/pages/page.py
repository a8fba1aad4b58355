"""A page that is brought up to date only while it is in sight."""

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent

from local_gui.common.widgets import Panel
from local_gui.state.workspace import Workspace


class Page(Panel):
    label_chosen = Signal(object)

    def __init__(self, title: str, space: Workspace) -> None:
        super().__init__(title)
        self.space = space
        self.space.queue_changed.connect(self._changed)
        self.space.classes_changed.connect(self._changed)

    def refresh(self) -> None:
        raise NotImplementedError

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()

    def _changed(self) -> None:
        if self.isVisible():
            self.refresh()
