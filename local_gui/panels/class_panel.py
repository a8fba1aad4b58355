"""The classes: choose, add, rename and recolour."""

from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QColor
from PySide6.QtWidgets import QColorDialog, QHeaderView, QInputDialog, QTreeWidget, QTreeWidgetItem

from engine.project.records import ObjectClass
from local_gui.editing import classes as editing
from local_gui.panels.widgets import Panel, button, row, swatch
from local_gui.theme import theme
from local_gui.workspace import Workspace


class ClassPanel(Panel):
    def __init__(self, space: Workspace) -> None:
        super().__init__("Classes")
        self.space, self.list = space, QTreeWidget()
        self.list.setHeaderLabels(["Name", "Key", "Boxes"])
        self.list.setUniformRowHeights(True)
        self.list.setRootIsDecorated(False)
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.list.setMinimumHeight(90)
        self.list.header().setStretchLastSection(False)
        self.list.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.list.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.list.itemClicked.connect(self._choose)
        self.list.itemDoubleClicked.connect(self._rename)

        self.add, self.rename, self.recolour, self.remove = (
            QAction(title, self) for title in ("Add", "Rename", "Colour", "Remove")
        )
        self.add.triggered.connect(self._add)
        self.rename.triggered.connect(self._rename)
        self.recolour.triggered.connect(self._recolour)
        self.remove.triggered.connect(self._remove)
        self.body.addWidget(self.list)
        self.body.addLayout(row(*map(button, (self.add, self.rename, self.recolour, self.remove))))
        space.classes_changed.connect(self._refresh)
        self._refresh()

    @property
    def _current(self) -> ObjectClass:
        return self.space.classes[self.space.current_class or 0]

    def _refresh(self) -> None:
        classes, counts = self.space.classes, self.space.project.class_counts()
        while self.list.topLevelItemCount() > len(classes):
            self.list.takeTopLevelItem(len(classes))
        for index, (key, item) in enumerate(classes.items()):
            line = self.list.topLevelItem(index) or QTreeWidgetItem(self.list)
            line.setIcon(0, swatch(item.colour))
            line.setText(0, item.name)
            for column, content in (
                (1, str(index + 1) * (index < 9)),
                (2, f"{counts.get(key, 0):,}"),
            ):
                line.setText(column, content)
                line.setForeground(column, QColor(theme().muted))
            if key == self.space.current_class:
                self.list.setCurrentItem(line)
        for action in (self.rename, self.recolour, self.remove):
            action.setEnabled(bool(classes))

    def _choose(self, line: QTreeWidgetItem) -> None:
        self.space.choose_class(list(self.space.classes)[self.list.indexOfTopLevelItem(line)])

    def _add(self) -> None:
        name, confirmed = QInputDialog.getText(self, "Add a class", "Name:")
        if confirmed:
            editing.add(self.space, name)

    def _rename(self) -> None:
        before = self._current
        name, confirmed = QInputDialog.getText(self, "Rename the class", "Name:", text=before.name)
        if confirmed:
            editing.change(self.space, before, replace(before, name=name.strip()))

    def _remove(self) -> None:
        doomed = self._current
        others = [item for item in self.space.classes.values() if item != doomed]
        heirs = {f"Merge them into {item.name}": item for item in others}
        choice, confirmed = QInputDialog.getItem(
            self,
            "Remove the class",
            "What becomes of its boxes?",
            [*heirs, "Delete them"],
            0,
            False,
        )
        if confirmed:
            editing.remove(self.space, doomed, heirs.get(choice))

    def _recolour(self) -> None:
        before = self._current
        colour = QColorDialog.getColor(QColor(before.colour), self, "Colour of the class")
        if colour.isValid():
            editing.change(self.space, before, replace(before, colour=colour.name()))
