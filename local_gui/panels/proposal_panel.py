"""The model's view of the open tile: proposals to answer, and a switch for each pass."""

from collections.abc import Mapping
from functools import partial

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QCheckBox, QGridLayout

from engine.progress import counted
from local_gui.panels.widgets import Panel, button, check_box, swatch, text
from local_gui.views.colours import pass_colour
from local_gui.views.tile_view import TileView
from local_gui.workspace import Workspace

SWITCHES_IN_A_ROW = 3


class ProposalPanel(Panel):
    def __init__(self, space: Workspace, actions: Mapping[str, QAction]) -> None:
        super().__init__("Proposals")
        self.space, self.count = space, text(role="hint")
        self.header.addWidget(self.count)
        grid = QGridLayout()
        for index, name in enumerate(("accept", "reject", "accept_all", "reject_all")):
            grid.addWidget(button(actions[name]), *divmod(index, 2))
        self.body.addLayout(grid)
        space.boxes_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        waiting = len(self.space.contents.proposals) if self.space.contents else 0
        self.count.setText(f"{waiting} to answer" if waiting else "none")


class PassPanel(Panel):
    def __init__(self, space: Workspace, view: TileView) -> None:
        super().__init__("Passes")
        self.space, self.view = space, view
        self.switches: list[QCheckBox] = []
        self.grid, self.hint = QGridLayout(), text(role="hint", wrap=True)
        self.body.addLayout(self.grid)
        self.body.addWidget(self.hint)
        space.boxes_changed.connect(self._refresh)
        view.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        latest, contents = self.space.latest, self.space.contents
        passes = latest.scoring["passes"] if latest else 0
        for number in range(len(self.switches), passes):
            switch = check_box(str(number + 1))
            switch.setIcon(swatch(pass_colour(number)))
            switch.clicked.connect(partial(self._switched, number))
            self.grid.addWidget(switch, *divmod(number, SWITCHES_IN_A_ROW))
            self.switches.append(switch)
        for number, switch in enumerate(self.switches):
            found = int((contents.passes.passes == number).sum()) if contents else 0
            switch.setVisible(number < passes)
            switch.setChecked(number not in self.view.hidden_passes)
            switch.setToolTip(f"Pass {number + 1} found {counted(found, 'box', 'boxes')} here")
        self.hint.setText(
            "Faint boxes are unsure. Where the colours part, the passes disagree."
            if latest
            else "After a round, each pass's boxes are drawn over the points."
        )

    def _switched(self, number: int, _: bool = False) -> None:
        self.view.show_pass(number, self.switches[number].isChecked())
