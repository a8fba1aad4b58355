"""Dialogs about classes: which a tile is done for, a class's profile, and removing one."""

from collections.abc import Mapping
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QComboBox,
    QFormLayout,
    QListWidget,
    QListWidgetItem,
    QSpinBox,
    QWidget,
)

from engine.geometry.profile import Profile, Support
from engine.project.records import ClassIds, ObjectClass
from local_gui.common.widgets import swatch, text
from local_gui.dialogs.lists import ask

HEADINGS = {True: "Has a front and a back", False: "None: boxes lie along the map's axes"}
SUPPORTS = {Support.GROUND: "The ground", Support.STRUCTURE: "A roof or a deck"}


def choose_classes(
    parent: QWidget, classes: Mapping[int, ObjectClass], ticked: ClassIds
) -> ClassIds | None:
    choices = QListWidget()
    for key, item in classes.items():
        line = QListWidgetItem(swatch(item.colour), item.name, choices)
        line.setCheckState(Qt.CheckState.Checked if key in ticked else Qt.CheckState.Unchecked)
    choices.setCurrentRow(0)
    advice = (
        "Tick the classes whose objects are all boxed here. The tile stays open for the others."
    )
    if not ask(parent, "Finish for some classes", [text(advice, wrap=True), choices], "Finish"):
        return None
    states = (choices.item(row).checkState() for row in range(len(classes)))
    return frozenset(
        key for key, state in zip(classes, states, strict=True) if state is Qt.CheckState.Checked
    )


def ask_for_profile(parent: QWidget, item: ObjectClass, profile: Profile) -> dict[str, Any] | None:
    """The class's fields as the analyst has set them."""
    form = QWidget()
    layout = QFormLayout(form)
    size = " × ".join(f"{side:.1f}" for side in profile.size or ())
    layout.addRow("Usual size", text(f"{size} m" if size else "unknown until it has a box"))

    def choice(title: str, options: Mapping[Any, str], chosen: object, now: object) -> Any:
        values, box = [None, *options], QComboBox()
        usual = f" ({options[now].partition(':')[0].lower()})" if chosen is None else ""
        box.addItems([f"As its boxes suggest{usual}", *options.values()])
        box.setCurrentIndex(values.index(chosen))
        layout.addRow(title, box)
        return lambda: values[box.currentIndex()]

    heading = choice("Heading", HEADINGS, item.has_heading, profile.has_heading)
    support = choice("Stands on", SUPPORTS, item.stands_on, profile.stands_on)
    code = QSpinBox(minimum=-1, maximum=255)
    code.setSpecialValueText("none")
    code.setValue(-1 if item.las_code is None else item.las_code)
    code.setToolTip("Its points get this class in delivered clouds: 6 is a building, 5 a tree")
    layout.addRow("LAS class code", code)
    note = text("A click, the detector and the queue go by the first three.", "hint", wrap=True)
    if not ask(parent, f"Profile of {item.name}", [form, note], "Apply"):
        return None
    return {
        "has_heading": heading(),
        "stands_on": support(),
        "las_code": None if code.value() < 0 else code.value(),
    }


def ask_for_heir(parent: QWidget, others: Mapping[int, ObjectClass]) -> tuple[bool, int | None]:
    """Whether to go on, and the class that takes the boxes over, if any."""
    box = QComboBox()
    for key, item in others.items():
        box.addItem(f"Merge them into {item.name}", key)
    box.addItem("Delete them", None)
    question = text("What becomes of its boxes?")
    return ask(parent, "Remove the class", [question, box], "Remove"), box.currentData()
