"""Every label in one table, to sort, filter and fly to."""

import json
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QAbstractTableModel, Qt, Signal

from engine.formats.labels.attributes import number_in
from engine.progress import counted
from engine.project.label_fields import APPROVED, SENT_BACK
from engine.project.records import NOTE_COLUMN, REVIEW_COLUMN, Label
from local_gui.common.widgets import TextField, choice, link, row_table, swatch, text
from local_gui.pages.page import Page
from local_gui.panels.queue_panel import Index, Role
from local_gui.state.workspace import Workspace

OWN_TITLES = {REVIEW_COLUMN: "Review", NOTE_COLUMN: "Note"}
VERDICTS: dict[str, Callable[[str], bool]] = {
    "Any verdict": lambda _: True,
    "Not approved": lambda verdict: not verdict.startswith(APPROVED),
    "Sent back": lambda verdict: verdict.startswith(SENT_BACK),
    "Approved": lambda verdict: verdict.startswith(APPROVED),
}
WALK_METRES = 64  # boxes are reviewed a patch of ground at a time

Row = tuple[Label, dict[str, str]]  # with its fields, by their names in lower case


class LabelModel(QAbstractTableModel):
    def __init__(self, page: Page) -> None:
        super().__init__(page)
        self._space = page.space
        self.rows: list[Row] = []
        self.columns: dict[str, Callable[[Row], str | float]] = {}

    def show(self, rows: list[Row], fields: dict[str, str]) -> None:
        classes = self._space.classes
        self.beginResetModel()
        self.rows = rows
        self.columns = {
            "Class": lambda row: classes[row[0].class_id].name + " ?" * row[0].doubtful,
            "Length": lambda row: row[0].box.dx,
            "Width": lambda row: row[0].box.dy,
            "Height": lambda row: row[0].box.dz,
            "Author": lambda row: row[0].author,
            "Changed (UTC)": lambda row: row[0].time[:16].replace("T", " "),
        }
        for key, title in fields.items():
            self.columns[f"{title} "] = lambda row, key=key: row[1].get(key, "")  # type: ignore[misc]
        self.endResetModel()

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: Index | None = None) -> int:
        return len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        across = orientation == Qt.Orientation.Horizontal and role == Role.DisplayRole
        return [*self.columns][section] if across else None

    def data(self, index: Index, role: int = 0) -> Any:
        row = self.rows[index.row()]
        if role == Role.DisplayRole:
            value = [*self.columns.values()][index.column()](row)
            return f"{value:.2f}" if isinstance(value, float) else value
        kind = self._space.classes.get(row[0].class_id)
        return (
            swatch(kind.colour)
            if kind and role == Role.DecorationRole and not index.column()
            else None
        )

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        def key(row: Row) -> tuple[int, float, str]:
            if isinstance(value := read(row), float):
                return 0, value, ""
            number = number_in(value) if value[-1:].isdigit() else None
            return (1 + (not value), 0, value.casefold()) if number is None else (0, number, "")

        if 0 <= column < len(self.columns):
            read = [*self.columns.values()][column]
            self.beginResetModel()
            self.rows.sort(key=key, reverse=order == Qt.SortOrder.DescendingOrder)
            self.endResetModel()


class LabelTable(Page):
    wide = True
    walk_chosen = Signal(object)  # labels

    def __init__(self, space: Workspace) -> None:
        super().__init__("Labels", space)
        self.search, self.authors, self.verdicts = TextField(), choice(), choice(VERDICTS)
        self.search.setPlaceholderText("Filter by class or by any field")
        self.search.setMinimumWidth(220)
        self.walk = link("Review these", self._walk, "button")
        self.walk.setToolTip("Walk through the boxes listed, to approve, fix or send back each")
        for widget in (self.search, self.authors, self.verdicts, self.walk):
            self.header.addWidget(widget)
        self.model, self.note = LabelModel(self), text(role="hint")
        self._rows, self._fields = list[Row](), dict[str, str]()
        self.table = table = row_table(self.model)
        header = table.horizontalHeader()
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.setResizeContentsPrecision(50)
        header.setMinimumSectionSize(80)
        header.setMaximumSectionSize(320)
        header.setStretchLastSection(True)
        table.setSortingEnabled(True)
        self.body.addWidget(table)
        self.body.addWidget(self.note)
        table.clicked.connect(lambda index: self.label_chosen.emit(self.model.rows[index.row()][0]))
        self.search.left.connect(self.setFocus)
        for signal in (self.search.textChanged, self.authors.activated, self.verdicts.activated):
            signal.connect(self._filter)

    def refresh(self) -> None:
        classes = self.space.classes
        self._fields = {f.name.lower(): f.name for kind in classes.values() for f in kind.fields}
        self._rows = []
        for label in (label for label in self.space.project.labels() if label.class_id in classes):
            extra = json.loads(label.extra) if label.extra != "{}" else {}
            for name in extra:
                self._fields.setdefault(name.lower(), OWN_TITLES.get(name, name))
            self._rows.append((label, {name.lower(): value for name, value in extra.items()}))
        chosen, names = self.authors.currentData(), sorted({row[0].author for row in self._rows})
        self.authors.clear()
        self.authors.addItem("Anyone's", None)
        for name in names:
            self.authors.addItem(name or "(no name)", name)
        self.authors.setCurrentIndex(names.index(chosen) + 1 if chosen in names else 0)
        self.authors.setVisible(len(names) > 1)
        self.verdicts.setVisible(REVIEW_COLUMN in self._fields or self.verdicts.currentIndex() > 0)
        self._filter()
        self.table.resizeColumnsToContents()

    def _filter(self) -> None:
        words, author = self.search.text().casefold().split(), self.authors.currentData()
        wanted, classes = VERDICTS[self.verdicts.currentText()], self.space.classes

        def shown(label: Label, fields: dict[str, str]) -> bool:
            if author not in (None, label.author) or not wanted(fields.get(REVIEW_COLUMN, "")):
                return False
            about = " ".join(
                [classes[label.class_id].name, label.author, *fields.values()]
            ).casefold()
            return all(word in about for word in words)

        self.model.show([row for row in self._rows if shown(*row)], self._fields)
        header = self.table.horizontalHeader()
        self.model.sort(header.sortIndicatorSection(), header.sortIndicatorOrder())
        self.walk.setEnabled(bool(self.model.rows))
        total = counted(len(self._rows), "box", "boxes")
        self.note.setText(f"{len(self.model.rows):,} of {total}. Click one to fly there.")

    def _walk(self) -> None:
        labels = (label for label, _ in self.model.rows)
        self.walk_chosen.emit(
            sorted(
                labels,
                key=lambda k: (k.scene, k.box.x // WALK_METRES, k.box.y // WALK_METRES, k.box.x),
            )
        )
