"""The classes: choose, add, rename, recolour, hide, lock, remove, and set a profile."""

from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QColor
from PySide6.QtWidgets import QColorDialog, QHeaderView, QInputDialog, QTreeWidget, QTreeWidgetItem

from engine.project.records import ObjectClass
from local_gui.common.theme import icon, theme
from local_gui.common.widgets import Panel, button, row, swatch
from local_gui.dialogs.classes import ask_for_heir, ask_for_profile
from local_gui.dialogs.fields import ask_for_fields
from local_gui.editing import classes as editing
from local_gui.state.workspace import Workspace

EYE, LOCK = 3, 4  # columns
ICON_COLUMN = 24


class Row(NamedTuple):
    item: ObjectClass
    boxes: int
    hidden: bool
    locked: bool


class ClassPanel(Panel):
    def __init__(self, space: Workspace) -> None:
        super().__init__("Classes")
        self.space, self.list = space, QTreeWidget()
        self.list.setHeaderLabels(["Name", "Key", "Boxes", "", ""])
        self.list.setUniformRowHeights(True)
        self.list.setRootIsDecorated(False)
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.list.setMinimumHeight(90)
        self.list.header().setStretchLastSection(False)
        for column, widest in ((1, "Key"), (2, "999,999")):
            self.list.setColumnWidth(column, self.fontMetrics().horizontalAdvance(widest) + 14)
        self.list.header().setMinimumSectionSize(ICON_COLUMN)
        for column in (EYE, LOCK):
            self.list.setColumnWidth(column, ICON_COLUMN)
        self.list.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.list.itemClicked.connect(self._choose)
        self.list.itemDoubleClicked.connect(self._double_clicked)

        self.add, self.rename, self.recolour, self.remove = (
            QAction(title, self) for title in ("Add", "Rename", "Colour", "Remove")
        )
        self.profile, self._rows = QAction("Profile…", self), list[Row]()
        self.profile.setToolTip("The class's usual size, its heading and what it stands on")
        self.profile.triggered.connect(self._edit_profile)
        self.fields = QAction("Fields…", self)
        self.fields.setToolTip("What can be noted of each box, such as a species or an owner")
        self.fields.triggered.connect(self._edit_fields)
        for action in (self.fields, self.profile):
            self.header.addWidget(link := button(action, "link"))
            link.setSizePolicy(self.title.sizePolicy())
        self.add.triggered.connect(self._add)
        self.rename.triggered.connect(self._rename)
        self.recolour.triggered.connect(self._recolour)
        self.remove.triggered.connect(self._remove)
        self.body.addWidget(self.list)
        self.body.addLayout(row(*map(button, (self.add, self.rename, self.recolour, self.remove))))
        space.classes_changed.connect(self._refresh)
        self._refresh()

    @property
    def _current(self) -> int:
        return self.space.current_class or 0

    def _refresh(self) -> None:
        classes, counts = self.space.classes, self.space.project.class_counts()
        rows = [
            Row(item, counts.get(key, 0), key in self.space.hidden, key in self.space.locked)
            for key, item in classes.items()
        ]
        while self.list.topLevelItemCount() > len(rows):
            self.list.takeTopLevelItem(len(rows))
        for index, own in enumerate(rows):
            if self._rows[index : index + 1] != [own]:
                self._fill(index, *own)
        self._rows = rows
        if classes:
            line = self.list.topLevelItem(list(classes).index(self._current))
            assert line
            self.list.setCurrentItem(line)
        for action in (self.rename, self.recolour, self.remove, self.profile, self.fields):
            action.setEnabled(bool(classes))

    def _fill(self, index: int, item: ObjectClass, count: int, hidden: bool, locked: bool) -> None:
        line = self.list.topLevelItem(index) or QTreeWidgetItem(self.list)
        line.setIcon(0, swatch(item.colour))
        line.setIcon(EYE, icon("hidden") if hidden else icon("shown", faint=True))
        line.setIcon(LOCK, icon("locked") if locked else icon("unlocked", faint=True))
        line.setToolTip(EYE, "Show its boxes" if hidden else "Hide its boxes")
        line.setToolTip(LOCK, "Unlock its boxes" if locked else "Lock its boxes against changes")
        for column, content in enumerate(
            (item.name, str(index + 1) if index < 9 else "", f"{count:,}")
        ):
            line.setText(column, content)
            if column:
                line.setForeground(column, QColor(theme().muted))

    def _choose(self, line: QTreeWidgetItem, column: int) -> None:
        act = {EYE: self.space.toggle_hidden, LOCK: self.space.toggle_locked}
        class_id = list(self.space.classes)[self.list.indexOfTopLevelItem(line)]
        act.get(column, self.space.choose_class)(class_id)

    def _double_clicked(self, line: QTreeWidgetItem, column: int) -> None:
        self._choose(line, column) if column in (EYE, LOCK) else self._rename()

    def _add(self) -> None:
        name, confirmed = QInputDialog.getText(self, "Add a class", "Name:")
        if confirmed:
            editing.add(self.space, name)

    def _rename(self) -> None:
        before = self.space.classes[self._current].name
        name, confirmed = QInputDialog.getText(self, "Rename the class", "Name:", text=before)
        if confirmed:
            editing.change(self.space, self._current, name=name)

    def _remove(self) -> None:
        others = {key: item for key, item in self.space.classes.items() if key != self._current}
        confirmed, heir = ask_for_heir(self, others)
        if confirmed:
            editing.remove(self.space, self._current, heir)

    def _recolour(self) -> None:
        before = QColor(self.space.classes[self._current].colour)
        if (colour := QColorDialog.getColor(before, self, "Colour of the class")).isValid():
            editing.change(self.space, self._current, colour=colour.name())

    def _edit_profile(self) -> None:
        key, space = self._current, self.space
        if fields := ask_for_profile(self, space.classes[key], space.labeler.profile(key)):
            editing.change(space, key, **fields)

    def _edit_fields(self) -> None:
        key, space = self._current, self.space
        answer = ask_for_fields(self, space.classes[key].name, space.labeler.fields(key))
        if answer is not None:
            fields, renamed = (
                [new for _, new in answer],
                {old: new.name for old, new in answer if old},
            )
            space.commit("change a class's fields", lambda k: k.set_fields(key, fields, renamed))
