"""Every box of one class side by side, for finding mistakes."""

from functools import lru_cache
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractListModel, QSize, Qt
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import QListView

from engine.geometry.box import as_array
from engine.progress import counted
from engine.project.records import Label
from engine.selection.odd_sizes import oddness
from local_gui.common.widgets import choice, swatch, text
from local_gui.pages.page import Page
from local_gui.panels.queue_panel import Index, Role
from local_gui.state.workspace import Workspace
from local_gui.views.thumbnail import thumbnail

PICTURE = QSize(168, 150)
ORDERS = {
    "Oddest size first": lambda boxes: -oddness(boxes),
    "Largest first": lambda boxes: -boxes[:, 3:6].prod(axis=1),
    "Smallest first": lambda boxes: boxes[:, 3:6].prod(axis=1),
    "Newest first": lambda boxes: -np.arange(len(boxes)),
}


class GalleryModel(QAbstractListModel):
    def __init__(self, page: Page) -> None:
        super().__init__(page)
        self.labels: list[Label] = []
        self._page, self._picture = page, lru_cache(300)(self._draw)

    def show(self, labels: list[Label]) -> None:
        self.beginResetModel()
        self.labels = labels
        self.endResetModel()

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.labels)

    def data(self, index: Index, role: int = 0) -> Any:
        label = self.labels[index.row()]
        if role == Role.DisplayRole:
            size = " × ".join(f"{side:.1f}" for side in label.box[3:6])
            return f"{size} m ?" if label.doubtful else f"{size} m"
        if role == Role.DecorationRole and label.class_id in self._page.space.classes:
            return self._picture(label, self._page.space.classes[label.class_id].colour)
        return None

    def _draw(self, label: Label, colour: str) -> QPixmap:
        scene = self._page.space.project.scenes()[label.scene]
        return thumbnail(scene, [(label.box, colour)], PICTURE, self._page.devicePixelRatioF())


class Gallery(Page):
    def __init__(self, space: Workspace) -> None:
        super().__init__("Gallery", space)
        self.classes, self.order, self.note = choice(), choice(ORDERS), text(role="hint")
        self.model, self.list = GalleryModel(self), QListView(uniformItemSizes=True, spacing=4)
        self.list.setModel(self.model)
        self.list.setViewMode(QListView.ViewMode.IconMode)
        self.list.setResizeMode(QListView.ResizeMode.Adjust)
        self.list.setMovement(QListView.Movement.Static)
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.header.addWidget(self.classes)
        self.header.addWidget(self.order)
        self.body.addWidget(self.list)
        self.body.addWidget(self.note)
        self.classes.activated.connect(lambda: self.space.choose_class(self.classes.currentData()))
        self.order.activated.connect(self.refresh)
        self.list.clicked.connect(
            lambda index: self.label_chosen.emit(self.model.labels[index.row()])
        )

    def refresh(self) -> None:
        self.classes.clear()
        for key, item in self.space.classes.items():
            self.classes.addItem(swatch(item.colour), item.name, key)
        self.classes.setCurrentIndex(self.classes.findData(self.space.current_class))
        labels = self.space.project.work.of_class(Label, self.space.current_class)
        keys = [*ORDERS.values()][self.order.currentIndex()](
            as_array(label.box for label in labels)
        )
        self.model.show([labels[index] for index in np.argsort(keys, kind="stable").tolist()])
        advice = (
            "Click one to correct it." if labels else "Draw some in the tile, and they show here."
        )
        self.note.setText(f"{counted(len(labels), 'box', 'boxes')}. {advice}")
