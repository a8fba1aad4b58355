"""The proposals in the open tile: how faint a one to show, and buttons to answer them."""

from collections.abc import Mapping

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QGridLayout, QSlider

from engine.selection.proposals import FAINTEST_PROPOSAL
from local_gui.common.widgets import Panel, button, row, text
from local_gui.state.workspace import Workspace


class ProposalPanel(Panel):
    def __init__(self, space: Workspace, actions: Mapping[str, QAction]) -> None:
        super().__init__("Proposals")
        self.space, self.count, self.least = space, text(role="hint"), text(role="hint")
        self.header.addWidget(self.count)
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.slider.setRange(round(100 * FAINTEST_PROPOSAL), 95)
        self.slider.setValue(round(100 * space.confidence))
        self.slider.setToolTip("The least confidence that a proposal needs to be shown")
        self.slider.valueChanged.connect(self._slid)
        self.body.addLayout(row(self.least, self.slider))
        grid = QGridLayout()
        for index, name in enumerate(("accept", "reject", "accept_all", "reject_all")):
            grid.addWidget(button(actions[name]), *divmod(index, 2))
        self.body.addLayout(grid)
        space.boxes_changed.connect(self._refresh)
        self._refresh()

    def _slid(self, percent: int) -> None:
        self.space.set_confidence(percent / 100)

    def _refresh(self) -> None:
        shown = len(self.space.proposals)
        hidden = len(self.space.contents.proposals) - shown if self.space.contents else 0
        fainter = f", {hidden} fainter" if hidden else ""
        self.count.setText(f"{shown or 'none'} to answer{fainter}")
        self.least.setText(f"From {self.space.confidence:.0%}")
