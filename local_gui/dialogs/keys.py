"""The list of keys and gestures, in which any key can be changed."""

import sys
from collections.abc import Sequence

from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QKeySequenceEdit, QPushButton, QTreeWidgetItem, QWidget

from local_gui.common.actions import Action, Actions, key_names
from local_gui.common.widgets import row, text
from local_gui.dialogs.lists import framed, table

CTRL = "⌘" if sys.platform == "darwin" else "Ctrl"  # Qt reports the Command key as Control
GESTURES = (
    ("Box an object", f"{CTRL}+click, or click while drawing"),
    ("Box it within a circle, facing the way you drag", f"{CTRL}+drag"),
    ("Draw a box by hand, from back to front", f"{CTRL}+Shift+drag"),
    ("Select a box; select more", "Click; Shift+click or Shift+drag"),
    ("Move, resize or turn the selected box", "Drag it or a handle"),
    ("Snap a side to the points", "Double-click its handle"),
    ("Orbit; pan; zoom", "Drag; right-drag; wheel"),
)


class KeysDialog:
    def __init__(self, parent: QWidget, groups: Sequence[Actions]) -> None:
        self.entries = [(actions, record) for actions in groups for record in actions.records]
        self.list = table(
            ("Action", "Key or gesture"), [*GESTURES, *((r.title, "") for _, r in self.entries)]
        )
        self.editor = QKeySequenceEdit(maximumSequenceLength=1)
        self.editor.setEnabled(False)
        self.reset, controls = QPushButton("Reset all", autoDefault=False), QWidget()
        controls.setLayout(
            row(text("Choose an action, then press its new key here:"), self.editor, self.reset)
        )
        self.dialog = framed(parent, "Keys and mouse", [self.list, controls])
        self.dialog.resize(680, 620)
        self.list.currentItemChanged.connect(lambda *_: self._choose())
        self.editor.editingFinished.connect(lambda: self._assign())
        self.reset.clicked.connect(lambda: self._reset())
        self._refresh()
        self.dialog.open()

    @property
    def _entry(self) -> tuple[Actions, Action] | None:
        index = self.list.currentIndex().row() - len(GESTURES)
        return self.entries[index] if index >= 0 else None

    def _choose(self) -> None:
        self.editor.clear()
        self.editor.setEnabled(self._entry is not None)

    def _assign(self) -> None:
        """The key is taken from any action that had it, since Qt would then run neither."""
        key = self.editor.keySequence()
        if self._entry and not key.isEmpty():
            for actions, record in self.entries:
                if key in (keys := actions[record.id].shortcuts()):
                    actions.remap(record, [k.toString() for k in keys if k != key])
            actions, record = self._entry
            actions.remap(record, [key.toString(QKeySequence.SequenceFormat.PortableText)])
            self._refresh()

    def _reset(self) -> None:
        for actions, record in self.entries:
            actions.remap(record, record.keys)
        self._refresh()

    def _refresh(self) -> None:
        for index, (actions, record) in enumerate(self.entries, len(GESTURES)):
            line = self.list.topLevelItem(index)
            assert isinstance(line, QTreeWidgetItem)
            line.setText(1, key_names(actions[record.id]))
