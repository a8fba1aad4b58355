"""The conflicts that merges have left: each side's box, and a key to keep either."""

import json
from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QResizeEvent
from PySide6.QtWidgets import QGridLayout, QLabel, QListWidget, QSizePolicy

from engine.progress import counted
from engine.project.records import Label
from engine.sharing.conflicts import CHOICES, Conflict
from local_gui.common.actions import first_key
from local_gui.common.widgets import link, text
from local_gui.pages.page import Page
from local_gui.state.workspace import Workspace
from local_gui.views.thumbnail import thumbnail

OTHER_COLOUR = "#6b7585"
LISTED = 500


class Conflicts(Page):
    wide = True

    def __init__(self, space: Workspace, actions: Mapping[str, QAction]) -> None:
        super().__init__("Conflicts", space)
        self.conflicts: list[Conflict] = []
        self.list, self.note = QListWidget(), text(role="hint", wrap=True)
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.list.setFixedWidth(230)
        self.pictures, self.details = [QLabel(), QLabel()], [text(wrap=True), text(wrap=True)]
        grid = QGridLayout()
        grid.addWidget(self.list, 0, 0, 4, 1)
        grid.setRowStretch(1, 1)
        for column, title in enumerate(("Ours", "Theirs"), 1):
            picture, about = self.pictures[column - 1], self.details[column - 1]
            picture.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
            about.setAlignment(Qt.AlignmentFlag.AlignTop)
            about.setFixedHeight(5 * self.fontMetrics().lineSpacing())
            grid.setColumnStretch(column, 1)
            for line, widget in enumerate((text(title, "heading"), picture, about)):
                grid.addWidget(widget, line, column)
        for number, side in enumerate(CHOICES, 1):
            self.keys[name := f"class_{number}"] = partial(self._settle, side)
            self.header.addWidget(
                link(f"Keep {side}  {first_key(actions[name])}", self.keys[name], "button")
            )
        self.keys |= {"nudge_up": partial(self._move, -1), "nudge_down": partial(self._move, 1)}
        self.body.addLayout(grid, 1)
        self.body.addWidget(self.note)
        self.list.currentRowChanged.connect(self._show)

    def refresh(self) -> None:
        place, self.conflicts = self.list.currentRow(), self.space.labeler.conflicts()
        self.list.clear()
        self.list.addItems(
            [f"{self._name(k.ours or k.theirs)}: {k.cause}" for k in self.conflicts[:LISTED]]
        )
        self.list.setCurrentRow(min(max(place, 0), self.list.count() - 1))
        left = f"{counted(len(self.conflicts), 'conflict')} left. Ours stands until you choose."
        self.note.setText(
            left if self.conflicts else "No conflict is left. Esc goes back to the tile."
        )
        self._show()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._show()

    def _name(self, label: Label | None) -> str:
        kind = self.space.classes.get(label.class_id) if label else None
        return kind.name if kind else "box"

    def _show(self) -> None:
        row = self.list.currentRow()
        sides = self.conflicts[row][1:] if 0 <= row < len(self.conflicts) else (None, None)
        present = [label for label in sides if label]
        for label, picture, about in zip(sides, self.pictures, self.details, strict=True):
            about.setText(self._describe(label) if label else "Deleted" * bool(present))
            picture.clear()
            if present:
                boxes = [(k.box, OTHER_COLOUR) for k in present if label and k is not label]
                kind = self.space.classes.get(label.class_id) if label else None
                boxes += [(label.box, kind.colour if kind else "white")] if label else []
                frame = max((k.box for k in present), key=lambda box: box.dx * box.dy)
                scene, size = (
                    self.space.project.scenes()[present[0].scene],
                    picture.size().expandedTo(QSize(80, 80)),
                )
                picture.setPixmap(
                    thumbnail(
                        scene, boxes, size, self.devicePixelRatioF(), size.height() / 10, frame
                    )
                )

    def _describe(self, label: Label) -> str:
        size = " × ".join(f"{side:.2f}" for side in label.box[3:6])
        lines = (
            f"{self._name(label)}{', doubtful' * label.doubtful}, {size} m",
            f"{label.author or 'No name'}, {label.time[:16].replace('T', ' ')} UTC",
            "; ".join(f"{name}: {value}" for name, value in json.loads(label.extra).items()),
        )
        return "\n".join(lines)

    def _move(self, rows: int) -> None:
        self.list.setCurrentRow(min(max(self.list.currentRow() + rows, 0), self.list.count() - 1))

    def _settle(self, side: str) -> None:
        if self.conflicts:
            conflict = self.conflicts[self.list.currentRow()]
            self.space.commit(
                "settle a conflict", lambda k: k.settle(conflict, side), on_tile=False
            )
