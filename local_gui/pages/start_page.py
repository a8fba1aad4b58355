"""What the window shows when there is no tile to show: a title and the next steps."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QHBoxLayout, QLabel, QVBoxLayout, QWidget

from local_gui.common.widgets import button, text


class StartPage(QWidget):
    def __init__(
        self, title: str, advice: str, steps: Sequence[QAction], recent: Sequence[QAction] = ()
    ) -> None:
        super().__init__()
        card = QWidget()
        card.setFixedWidth(420)
        column = QVBoxLayout(card)
        column.setSpacing(8)
        column.addStretch(2)
        column.addWidget(QLabel(pixmap=self.windowIcon().pixmap(64, 64)))
        column.addWidget(text(title, "title", wrap=True))
        column.addWidget(text(advice, "hint", wrap=True))
        column.addSpacing(12)
        for action in steps:
            column.addWidget(button(action, "primary" if action is steps[0] else "plain"))
        if recent:
            column.addSpacing(12)
            column.addWidget(text("Recent projects", "heading"))
        for action in recent:
            column.addWidget(button(action, "plain"))
        column.addStretch(3)
        QHBoxLayout(self).addWidget(card, alignment=Qt.AlignmentFlag.AlignHCenter)
