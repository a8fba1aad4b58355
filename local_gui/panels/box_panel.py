"""The selected box: its class and its seven parameters, any of which can be typed."""

import html
import math
from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QGridLayout, QSizePolicy, QWidget

from engine.geometry.box import MAX_COORDINATE, MAX_SIDE, MIN_SIDE
from engine.geometry.reshaping import with_height
from engine.project.records import Label, ObjectClass
from local_gui.common.widgets import NumberField, Panel, check_box, choice, swatch, text
from local_gui.editing import boxes
from local_gui.state.workspace import Item, Workspace

# Each parameter's title, and its row and column.
LAYOUT = {
    "x": ("x", 1, 0),
    "y": ("y", 2, 0),
    "z": ("z", 3, 0),
    "dx": ("Length", 1, 2),
    "dy": ("Width", 2, 2),
    "dz": ("Height", 3, 2),
    "yaw": ("Yaw", 4, 2),
}


class BoxPanel(Panel):
    def __init__(self, space: Workspace, actions: Mapping[str, QAction]) -> None:
        super().__init__("Box")
        self.space = space
        self._shown: Item | None = None
        self._classes: dict[int, ObjectClass] = {}  # as listed
        self.origin = text(role="hint")
        self.origin.setMinimumWidth(1)  # a long name is cut, and doesn't widen the panel
        self.header.addWidget(self.origin)

        self.form = QWidget()
        grid = QGridLayout(self.form)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(5)
        grid.setColumnStretch(1, 3)
        grid.setColumnStretch(3, 2)
        self.class_choice = choice()
        self.class_choice.setMaximumWidth(2000)
        self.class_choice.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.class_choice.activated.connect(self._reclass)
        grid.addWidget(self.class_choice, 0, 0, 1, 4)
        self.fields: dict[str, NumberField] = {}
        for name, (title, line, column) in LAYOUT.items():
            self.fields[name] = field = _field(name)
            field.valueChanged.connect(partial(self._typed, name))
            grid.addWidget(text(title, "hint"), line, column)
            grid.addWidget(field, line, column + 1)
        self.doubtful = check_box("Doubtful")
        self.doubtful.setToolTip("Neither object nor background: training leaves it out (D)")
        self.doubtful.clicked.connect(actions["doubtful"].trigger)
        grid.addWidget(self.doubtful, 4, 0, 1, 2)
        self.body.addWidget(self.form)
        space.boxes_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        item = self.space.selected
        # A round that ends mid-number must not wipe what is being typed.
        typing, self._shown = item == self._shown, item
        self._list_classes(item)
        for name, field in self.fields.items():
            with QSignalBlocker(field):
                if item is None:
                    field.setValue(field.minimum())
                elif not (typing and field.hasFocus() and field.is_edited()):
                    value = getattr(item.box, name)
                    field.setValue(math.degrees(value) if name == "yaw" else value)
                field.setSpecialValueText("" if item else "–")
        self.form.setEnabled(item is not None)
        self.doubtful.setChecked(isinstance(item, Label) and item.doubtful)
        tip = ""
        if isinstance(item, Label):
            self.origin.setText(" · ".join(filter(None, (item.origin, item.author))))
            lines = (
                f"Changed {item.time[:19].replace('T', ' ')} UTC" if item.time else "",
                item.author,
                item.label_id,
            )
            tip = "<p>" + "<br>".join(map(html.escape, filter(None, lines)))
        elif item:
            self.origin.setText(f"proposal, {item.score:.0%}")
        else:
            self.origin.setText(f"{len(self.space.selection) or 'none'} selected")
        self.origin.setToolTip(tip)

    def _list_classes(self, item: Item | None) -> None:
        if self._classes != self.space.classes:
            self._classes = self.space.classes
            self.class_choice.clear()
            for key, option in self._classes.items():
                self.class_choice.addItem(swatch(option.colour), option.name, key)
        self.class_choice.setCurrentIndex(self.class_choice.findData(item.class_id) if item else -1)

    def _reclass(self) -> None:
        boxes.set_class(self.space, self.class_choice.currentData())

    def _typed(self, name: str, value: float) -> None:
        if (item := self.space.selected) is None:
            return
        if name == "dz":
            box = with_height(item.box, value)
        else:
            box = item.box._replace(**{name: math.radians(value) if name == "yaw" else value})
        boxes.reshape(self.space, item, box, f"set a box's {LAYOUT[name][0].lower()}")


def _field(name: str) -> NumberField:
    if name == "yaw":
        field = NumberField(-360, 360, 1, 1, "°")
        field.setToolTip("Degrees counter-clockwise from east")
    elif name.startswith("d"):
        field = NumberField(MIN_SIDE, MAX_SIDE, 2, 0.05, " m")
    else:
        field = NumberField(-MAX_COORDINATE, MAX_COORDINATE, 2, 0.05, "")
        field.setToolTip("The centre, in metres")
    return field
