"""Shows what label files hold, and asks what to read and whether they box everything."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFormLayout,
    QLineEdit,
    QRadioButton,
    QWidget,
)

from engine.formats.labels.driver import Layer, ReadOptions
from engine.progress import counted
from engine.project.check_tiles import CHECK_EVERY
from engine.project.label_import import Completion
from local_gui.common.widgets import text
from local_gui.dialogs.lists import ask

BACKGROUND = "Where a class is done, ground without its box is learned as background."


class _Source(QWidget):
    """Which layer to read, and where its classes come from."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        super().__init__()
        usual = [layer for layer in layers if layer.read_unasked]
        # Several layers that belong together, as in our own export, can be read at once.
        self._choices = [*([usual] if len(usual) > 1 else []), *([layer] for layer in layers)]
        self._named = len(layers) > 1
        self.layer, self.field = QComboBox(), QComboBox()
        self.name, self.found = QLineEdit(placeholderText="such as building"), text(role="hint")
        self.layer.addItems([", ".join(layer.name for layer in c) for c in self._choices])
        self.form = QFormLayout(self)
        self.form.setContentsMargins(0, 0, 0, 8)
        self.form.addRow("Layer", self.layer)
        self.form.addRow("Holds", self.found)
        self.form.addRow("Class from", self.field)
        self.form.addRow("Class", self.name)
        self.form.setRowVisible(self.layer, self._named)
        self.layer.setCurrentIndex(self._choices.index(usual) if usual else 0)
        self.layer.currentIndexChanged.connect(self._show_layer)
        self.field.currentIndexChanged.connect(self._show_field)
        self._show_layer()

    def options(self) -> ReadOptions:
        first, *more = self._choices[self.layer.currentIndex()]
        layer, field = first.name if self._named and not more else None, self.field.currentData()
        if field is None:
            return ReadOptions(layer=layer, class_name=self.name.text().strip() or None)
        return ReadOptions(layer=layer, class_field=None if field == first.class_field else field)

    def _show_layer(self) -> None:
        layers = self._choices[self.layer.currentIndex()]
        first, systems = layers[0], ", ".join(dict.fromkeys(k.crs for k in layers if k.crs))
        count = counted(sum(layer.features for layer in layers), "feature")
        self.found.setText(
            f"{count} ({first.geometry}), in {systems or 'the coordinates of the clouds'}"
        )
        self.field.clear()
        for name in first.class_fields:
            self.field.addItem(f"the field {name}", name)
        self.field.addItem("one class for all", None)
        usual = self.field.findData(first.class_field) if first.class_field else -1
        self.field.setCurrentIndex(usual % self.field.count())
        self.name.setText(first.name)

    def _show_field(self) -> None:
        self.form.setRowVisible(self.name, self.field.currentData() is None)


def ask_how_to_import(
    parent: QWidget, paths: Sequence[Path], layers: Sequence[Layer]
) -> tuple[ReadOptions, Completion | None] | None:
    """`layers` are those of the first file. None if the analyst cancels."""
    more = f" and {counted(len(paths) - 1, 'more file')}" if paths[1:] else ""
    source = _Source(layers) if layers else None
    partial = QRadioButton("No, only add the boxes")
    own = QRadioButton("Yes, every object of their classes. Other classes stay open")
    every = QRadioButton("Yes, every object of every class")
    hold_out = QCheckBox("Keep one tile in ten out of training, to measure accuracy")
    partial.toggled.connect(hold_out.setDisabled)
    partial.setChecked(True)
    question = text("Do they box everything in the project's clouds?", "heading")
    parts = [text(paths[0].name + more, "heading"), *([source] if source else []), question]
    parts += [partial, own, every, hold_out, text(BACKGROUND, "hint", wrap=True)]
    if not ask(parent, "Import labels", parts, "Import"):
        return None
    share = 1 / CHECK_EVERY if hold_out.isChecked() else 0.0
    completion = Completion(classes_of_files=own.isChecked(), hold_out=share)
    return (
        source.options() if source else ReadOptions(),
        None if partial.isChecked() else completion,
    )
