"""A page that is brought up to date only while it is in sight."""

from collections.abc import Callable

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent

from local_gui.common.widgets import Panel
from local_gui.state.workspace import Workspace


class Page(Panel):
    label_chosen = Signal(object)  # or a proposal
    pointed = Signal(str)  # the map coordinates under the cursor
    wide = False  # whether it takes the room of the panels on the right too

    def __init__(self, title: str, space: Workspace) -> None:
        super().__init__(title)
        self.space = space
        # What the keys of the tile's actions do here, by the action's id.
        self.keys: dict[str, Callable[[], object]] = {}
        self.space.queue_changed.connect(self._changed)
        self.space.classes_changed.connect(self._changed)

    def refresh(self) -> None:
        raise NotImplementedError

    def escape(self) -> bool:
        """Backs out of something on the page, if there is anything."""
        return False

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()

    def _changed(self) -> None:
        if self.isVisible():
            self.refresh()
