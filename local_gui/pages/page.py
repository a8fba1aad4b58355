"""A page that is brought up to date only while it is in sight."""

from typing import TYPE_CHECKING

from PySide6.QtGui import QShowEvent

from local_gui.panels.widgets import Panel

if TYPE_CHECKING:
    from local_gui.workbench import Workbench


class Page(Panel):
    def __init__(self, title: str, bench: "Workbench") -> None:
        super().__init__(title)
        self.bench, self.space = bench, bench.space
        self.space.queue_changed.connect(self._changed)
        self.space.classes_changed.connect(self._changed)

    def refresh(self) -> None:
        raise NotImplementedError

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()

    def _changed(self) -> None:
        if self.isVisible():
            self.refresh()
