"""A class's fields: their names, types and choices."""

from collections.abc import Sequence

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QComboBox, QGridLayout, QLineEdit, QPushButton, QScrollArea, QWidget

from engine.formats.labels.attributes import Field, FieldType
from local_gui.common.widgets import text
from local_gui.dialogs.lists import ask

TITLES = {
    FieldType.TEXT: "Text",
    FieldType.NUMBER: "Number",
    FieldType.YES_NO: "Yes or no",
    FieldType.CHOICE: "One of",
}
ADVICE = "Each box of the class can have these. Empty a name to remove the field and its values."


def ask_for_fields(
    parent: QWidget, class_name: str, before: Sequence[Field]
) -> list[tuple[str, Field]] | None:
    """Each field, with the name that it had before, if any."""
    grid, rows = QGridLayout(form := QWidget()), list[tuple[str, QLineEdit, QComboBox, QLineEdit]]()
    grid.setColumnStretch(2, 1)

    def add(field: Field) -> None:
        name, kind = QLineEdit(field.name, placeholderText="name"), QComboBox()
        choices = QLineEdit("; ".join(field.choices), placeholderText="oak; ash; other")
        kind.addItems(list(TITLES.values()))
        kind.currentTextChanged.connect(
            lambda title: choices.setVisible(title == TITLES[FieldType.CHOICE])
        )
        grid.setRowStretch(len(rows), 0)
        for column, widget in enumerate((name, kind, choices)):
            grid.addWidget(widget, len(rows), column)
        choices.hide()
        kind.setCurrentText(TITLES[field.type])
        rows.append((field.name, name, kind, choices))
        grid.setRowStretch(len(rows), 1)
        QTimer.singleShot(0, name, name.setFocus)  # once it is in the dialog

    for field in (*before, Field("")):
        add(field)
    more, sheet = QPushButton("Another field", autoDefault=False), QScrollArea(widgetResizable=True)
    more.clicked.connect(lambda: add(Field("")))
    sheet.setWidget(form)
    sheet.setMinimumHeight(180)
    if not ask(
        parent, f"Fields of {class_name}", [text(ADVICE, "hint"), sheet, more], "Apply", 600
    ):
        return None
    return [
        (old, Field(name.text(), [*TITLES][kind.currentIndex()], _split(choices.text())))
        for old, name, kind, choices in rows
        if name.text().strip()
    ]


def _split(choices: str) -> tuple[str, ...]:
    return (*choices.split(";" if ";" in choices else ","),)
