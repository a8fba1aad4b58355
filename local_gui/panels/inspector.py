"""Why the model is unsure of the open tile: its objects, and what each pass made of them."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QGridLayout, QHeaderView, QTreeWidget, QTreeWidgetItem

from engine.selection.inspection import Doubted, inspect
from engine.uncertainty.detections import Detections
from local_gui.common.widgets import Panel, check_box, swatch, text
from local_gui.drawing.colours import pass_colour
from local_gui.state.workspace import Workspace
from local_gui.views.tile_view import TileView

SWITCHES_IN_A_ROW = 3
MOST_OBJECTS = 50


class Inspector(Panel):
    def __init__(self, space: Workspace, view: TileView) -> None:
        super().__init__("Doubts")
        self.space, self.view = space, view
        self.objects: list[Doubted] = []
        self.switches: list[QCheckBox] = []
        self._passes: Detections | None = None  # as listed, with these classes
        self._classes, self._round = space.classes, space.latest
        self.grid, self.empty = QGridLayout(), text(role="hint", wrap=True)
        self.empty.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.list = QTreeWidget()
        self.list.setIndentation(0)
        self.list.setRootIsDecorated(False)
        self.list.setHeaderLabels(["Share", "Object", "Why"])
        self.list.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.list.setMinimumHeight(70)
        self.list.itemClicked.connect(self._fly)
        self.grid.setHorizontalSpacing(10)
        self.header.addLayout(self.grid)
        self.body.addWidget(self.list, 1)
        self.body.addWidget(self.empty, 1)
        space.boxes_changed.connect(self._refresh)
        view.changed.connect(self._refresh_switches)
        self._refresh()

    def _refresh(self) -> None:
        space, tile, contents = self.space, self.space.tile, self.space.contents
        assert tile and contents
        if contents.passes is self._passes and space.classes == self._classes:
            return
        self._passes, self._classes = contents.passes, space.classes
        self._round = record = contents.round
        seen = record and len(contents.passes)
        self.objects = inspect(space.project, record, tile) if record and seen else []
        self.list.clear()
        for item in self.objects[:MOST_OBJECTS]:
            self._add(item)
        self.list.setVisible(bool(self.objects))
        self.empty.setVisible(not self.objects)
        if record is None:
            self.empty.setText("After a round, this shows where the model's passes disagree.")
        elif tile.is_check:
            self.empty.setText("Hidden in a check tile.")
        else:
            self.empty.setText(
                "No pass found anything here." if tile.reason else "Nothing to show."
            )
        self._refresh_switches()

    def _add(self, item: Doubted) -> None:
        assert self._round
        chances = [f"{self._name(key)} {p:.0%}" for key, p in item.classes.items()]
        line = QTreeWidgetItem(self.list, [f"{item.share:.0%}", chances[0], item.doubt.text])

        def detail(content: str) -> QTreeWidgetItem:
            child = QTreeWidgetItem(line, [content])
            child.setFirstColumnSpanned(True)
            child.setFlags(Qt.ItemFlag.ItemIsEnabled)
            return child

        detail(", ".join(chances[: 1 + sum(p >= 0.05 for p in [*item.classes.values()][1:3])]))
        detail(f"spread ±{item.spread:.2f} m")
        found = item.sightings
        seen = dict(zip(found.passes.tolist(), range(len(found)), strict=True))
        for number in range(self._round.sampling.passes):
            content = "missed it"
            if (k := seen.get(number)) is not None:
                name = self._name(self._round.class_ids[found.classes[k]])
                size = " × ".join(f"{side:.1f}" for side in found.boxes[k, 3:6])
                content = f"{name} {found.confidence[k]:.0%}, {size}"
            detail(content).setIcon(0, swatch(pass_colour(number)))

    def _name(self, class_id: int) -> str:
        return self.space.classes[class_id].name if class_id in self.space.classes else "(removed)"

    def _fly(self, line: QTreeWidgetItem) -> None:
        line = line.parent() or line
        item = self.objects[self.list.indexOfTopLevelItem(line)]
        self.list.collapseAll()
        line.setExpanded(True)
        self.list.scrollToItem(line, QTreeWidget.ScrollHint.PositionAtTop)
        self.space.select([p for p in self.space.proposals if p.box.covers(item.box[:2])][:1])
        self.view.fly_to(item.box, item.sightings)

    def _refresh_switches(self) -> None:
        passes = self.space.latest.sampling.passes if self.space.latest else 0
        for number in range(len(self.switches), min(passes, 4 * SWITCHES_IN_A_ROW)):
            switch = check_box("")
            switch.setIcon(swatch(pass_colour(number)))
            switch.setToolTip(f"Show the boxes of pass {number + 1}")
            switch.clicked.connect(partial(self._switched, number))
            self.grid.addWidget(switch, *divmod(number, SWITCHES_IN_A_ROW))
            self.switches.append(switch)
        for number, switch in enumerate(self.switches):
            switch.setVisible(number < passes)
            switch.setChecked(number not in self.view.hidden_passes)

    def _switched(self, number: int, _: bool = False) -> None:
        self.view.show_pass(number, self.switches[number].isChecked())
