"""The list of rounds, from which the analyst can go back to an earlier model."""

from collections.abc import Sequence
from datetime import datetime

from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QHeaderView,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from engine.project.records import Round

HEADERS = ("Round", "Finished", "Labels", "Steps", "Started from", "Backbone", "Check tiles")


class RoundsDialog(QDialog):
    def __init__(self, parent: QWidget, rounds: Sequence[Round], current: int) -> None:
        super().__init__(parent)
        self.setWindowTitle("Rounds")
        self.rounds, self.list = rounds[::-1], QTreeWidget()
        self.list.setHeaderLabels(HEADERS)
        self.list.setRootIsDecorated(False)
        self.list.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        for record in self.rounds:
            cells = (
                f"{record.id} (in use)" if record.id == current else record.id,
                f"{datetime.fromisoformat(record.finished).astimezone():%Y-%m-%d %H:%M}",
                f"{record.labels:,}",
                f"{record.steps:,}",
                record.started_from,
                record.training["backbone"],
                record.accuracy,
            )
            line = QTreeWidgetItem(self.list, [f"{cell}  " for cell in cells])
            if record.id == current:
                self.list.setCurrentItem(line)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.use = buttons.addButton("Use this model", QDialogButtonBox.ButtonRole.AcceptRole)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        layout = QVBoxLayout(self)
        layout.addWidget(self.list)
        layout.addWidget(buttons)
        self.resize(860, 340)

    @property
    def chosen(self) -> Round:
        return self.rounds[self.list.currentIndex().row()]
