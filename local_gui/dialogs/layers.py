"""The project's orthophotos and reference layers, to hide or remove."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QPushButton, QWidget

from engine.labeler import Labeler
from engine.project.layers import file_of, name_of
from local_gui.common.widgets import text
from local_gui.dialogs.lists import ask
from local_gui.state.workspace import Workspace


def show_layers(parent: QWidget, space: Workspace) -> None:
    layers, choices = space.labeler.layers(), QListWidget()
    choices.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
    lines = []
    for layer in layers:
        missing = "" if file_of(layer) else " (missing)"
        lines.append(QListWidgetItem(Path(name_of(layer)).name + missing, choices))
        lines[-1].setCheckState(Qt.CheckState.Checked if layer.shown else Qt.CheckState.Unchecked)
    remove = QPushButton("Remove the selected ones", autoDefault=False)

    def hide_selected() -> None:
        for line in choices.selectedItems():
            line.setHidden(True)

    remove.clicked.connect(hide_selected)
    advice = text("Ticked layers are shown. The files themselves are never changed.", "hint")

    def work(labeler: Labeler) -> None:
        for layer, line in zip(layers, lines, strict=True):
            if line.isHidden():
                labeler.remove_layers([layer])
            else:
                labeler.show_layers([layer], line.checkState() is Qt.CheckState.Checked)

    if ask(parent, "Layers", [advice, choices, remove], "Apply", 420):
        space.commit("change the layers", work, on_tile=False)
