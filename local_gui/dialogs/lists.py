"""Dialogs that show tables: rounds, backups, and the model's evaluation."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QHeaderView,
    QPlainTextEdit,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from engine.evaluation.report import as_tables, ground_of
from engine.project.backups import Backup
from engine.project.round_records import Round
from local_gui.common.widgets import text

Buttons = QDialogButtonBox.StandardButton


def table(headers: Iterable[str], rows: Iterable[Iterable[object]]) -> QTreeWidget:
    widget = QTreeWidget()
    widget.setRootIsDecorated(False)
    widget.setHeaderLabels([f"{header}  " for header in headers])
    widget.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
    for cells in rows:
        QTreeWidgetItem(widget, [f"{'' if cell is None else cell}  " for cell in cells])
    return widget


def framed(parent: QWidget, title: str, parts: Iterable[QWidget], verb: str = "") -> QDialog:
    """With a button for the verb and Cancel, or with Close alone."""
    dialog, buttons = QDialog(parent), QDialogButtonBox(Buttons.Cancel if verb else Buttons.Close)
    dialog.setWindowTitle(title)
    if verb:
        buttons.addButton(verb, QDialogButtonBox.ButtonRole.AcceptRole)
    else:
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    buttons.accepted.connect(dialog.accept)
    buttons.rejected.connect(dialog.reject)
    layout = QVBoxLayout(dialog)
    for part in (*parts, buttons):
        layout.addWidget(part)
    return dialog


def ask(parent: QWidget, title: str, parts: Iterable[QWidget], verb: str, width: int = 0) -> bool:
    """Whether the analyst confirmed. The parts can be read until the event loop runs again."""
    dialog = framed(parent, title, parts, verb)
    dialog.setMinimumWidth(width)
    confirmed = bool(dialog.exec())
    dialog.deleteLater()
    return confirmed


def choose_round(parent: QWidget, rounds: Sequence[Round], current: int) -> Round | None:
    headers = "Round", "Finished", "Labels", "Steps", "Started from", "Backbone", "Check tiles"
    rows = (
        (
            f"{record.id} (in use)" if record.id == current else record.id,
            _when(datetime.fromisoformat(record.finished)),
            *(f"{record.labels:,}", f"{record.steps:,}", record.started_from),
            *(record.settings["backbone"], record.accuracy),
        )
        for record in rounds[::-1]
    )
    row = _choose(parent, "Rounds", table(headers, rows), "Use this model", 900)
    return None if row is None else rounds[-1 - row]


def choose_backup(parent: QWidget, backups: Sequence[Backup]) -> Backup | None:
    rows = ((_when(backup.made), f"{backup.labels:,}") for backup in backups)
    row = _choose(parent, "Backups", table(("Made", "Labels"), rows), "Restore these labels", 420)
    return None if row is None else backups[row]


def show_evaluation(parent: QWidget, result: Mapping[str, Any]) -> None:
    tables = [
        table((key.replace("_", " ") for key in rows[0]), (row.values() for row in rows))
        for rows in as_tables(result)
    ]
    tables[-1].setFixedHeight(6 * parent.fontMetrics().height())
    dialog = framed(parent, "Evaluation", [text(ground_of(result), wrap=True), *tables])
    dialog.resize(900, 460)
    dialog.open()


def show_lines(parent: QWidget, title: str, lines: Sequence[str]) -> None:
    dialog = framed(parent, title, [QPlainTextEdit("\n".join(lines), readOnly=True)])
    dialog.resize(820, 360)
    dialog.open()


def _choose(parent: QWidget, title: str, choices: QTreeWidget, verb: str, width: int) -> int | None:
    choices.setCurrentIndex(choices.model().index(0, 0))
    choices.setMinimumHeight(280)
    return choices.currentIndex().row() if ask(parent, title, [choices], verb, width) else None


def _when(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}"
