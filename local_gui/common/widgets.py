"""Small widgets that the panels share."""

from collections.abc import Callable, Iterable
from functools import lru_cache

from PySide6.QtCore import QAbstractItemModel, QEvent, Qt, QTimer, Signal
from PySide6.QtGui import QAction, QColor, QFocusEvent, QIcon, QKeyEvent, QPainter, QPixmap
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QMenu,
    QSizePolicy,
    QTableView,
    QToolButton,
    QVBoxLayout,
    QWidget,
)


def text(content: str = "", role: str = "", wrap: bool = False) -> QLabel:
    """A label that never takes a class's or a file's name for markup."""
    label = QLabel(content, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    label.setProperty("role", role)
    return label


def button(action: QAction, role: str = "") -> QToolButton:
    widget = QToolButton()
    widget.setDefaultAction(action)
    widget.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextOnly)
    widget.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    widget.setProperty("role", role or "button")
    return widget


def link(title: str, run: Callable[[], object], role: str = "link") -> QToolButton:
    """A button as wide as its title, for what has no action of its own."""
    widget = QToolButton()
    widget.setText(title)
    widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    widget.setProperty("role", role)
    widget.clicked.connect(lambda: run())
    return widget


def menu_button(title: str, actions: Iterable[QAction]) -> QToolButton:
    widget = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
    widget.setText(f"{title} ▾")
    widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    widget.setMenu(menu := QMenu(widget))
    menu.addActions(list(actions))
    return widget


def check_box(title: str) -> QCheckBox:
    widget = QCheckBox(title)
    widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return widget


def choice(options: Iterable[str] = ()) -> QComboBox:
    widget = QComboBox()
    widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    widget.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
    widget.setMaximumWidth(260)
    widget.addItems(list(options))
    return widget


def row_table(model: QAbstractItemModel) -> QTableView:
    """Compact rows that are picked whole. It never takes the keys from the tile."""
    table = QTableView()
    table.setModel(model)
    table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
    table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    table.setShowGrid(False)
    table.setWordWrap(False)
    table.verticalHeader().hide()
    table.verticalHeader().setDefaultSectionSize(table.fontMetrics().height() + 8)
    table.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
    return table


def row(*widgets: QWidget) -> QHBoxLayout:
    layout = QHBoxLayout()
    for widget in widgets:
        layout.addWidget(widget)
    return layout


@lru_cache(256)
def swatch(colour: str) -> QIcon:
    pixmap = QPixmap(28, 28)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QColor(128, 128, 128))
        painter.setBrush(QColor(colour))
        painter.drawRoundedRect(3, 3, 22, 22, 5, 5)
    icon = QIcon(pixmap)
    icon.addPixmap(pixmap, QIcon.Mode.Selected)
    return icon


class Panel(QWidget):
    def __init__(self, title: str) -> None:
        super().__init__()
        self.body = QVBoxLayout(self)
        self.body.setContentsMargins(10, 8, 10, 6)
        self.body.setSpacing(5)
        self.title = text(title, "heading")
        self.header = row(self.title)
        self.header.addStretch()
        self.body.addLayout(self.header)


LEAVING_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Escape)


def _claims(event: QEvent) -> bool:
    """While a field has the focus, Enter, Tab and Esc belong to it and not to the tile."""
    own_keys = (*LEAVING_KEYS, Qt.Key.Key_Tab, Qt.Key.Key_Backtab)
    overriding = event.type() == QEvent.Type.ShortcutOverride
    if claimed := overriding and isinstance(event, QKeyEvent) and event.key() in own_keys:
        event.accept()
    return claimed


class TextField(QLineEdit):
    left = Signal()

    def event(self, event: QEvent) -> bool:
        return _claims(event) or super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        while event.key() == Qt.Key.Key_Escape and self.isUndoAvailable():
            self.undo()
        super().keyPressEvent(event)
        if event.key() in LEAVING_KEYS:
            event.accept()
            self.left.emit()


class NumberField(QDoubleSpinBox):
    left = Signal()

    def __init__(self, low: float, high: float, decimals: int, step: float, unit: str) -> None:
        super().__init__(decimals=decimals, minimum=low, maximum=high, singleStep=step, suffix=unit)
        self.setKeyboardTracking(False)
        self.setButtonSymbols(QDoubleSpinBox.ButtonSymbols.NoButtons)
        self.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def event(self, event: QEvent) -> bool:
        return _claims(event) or super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.setValue(self.value())  # drops what was typed
        else:
            super().keyPressEvent(event)
        if event.key() in LEAVING_KEYS:
            event.accept()
            self.left.emit()

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        # After the click has placed the cursor, so that typing replaces the number.
        QTimer.singleShot(0, self, self.selectAll)

    def is_edited(self) -> bool:
        return self.lineEdit().isModified()
