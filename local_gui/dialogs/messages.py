"""Messages and questions. Their text is never taken for markup."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QMessageBox,
    QProgressBar,
    QProgressDialog,
    QWidget,
)

from local_gui.state.job_runner import JobRunner

APP_NAME = "LOCAL Labeler"
LINES_SHOWN = 8


def tell(parent: QWidget | None, message: str) -> None:
    """Returns at once, leaving the message on screen."""
    lines = message.splitlines()
    box = _message_box(parent, QMessageBox.Icon.Warning, "\n".join(lines[:LINES_SHOWN]))
    if len(lines) > LINES_SHOWN:
        box.setDetailedText(message)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.open()


def ask_to_reopen(parent: QWidget, message: str, still_there: bool) -> bool:
    """After a project was moved or replaced."""
    box = _message_box(parent, QMessageBox.Icon.Warning, message)
    title = "Open It Again" if still_there else "Find It…"
    reopen = box.addButton(title, QMessageBox.ButtonRole.AcceptRole)
    box.addButton(QMessageBox.StandardButton.Close)
    box.exec()
    box.deleteLater()
    return box.clickedButton() is reopen


class JobDialog(QProgressDialog):
    """Follows the job that is about to start, and goes when it ends."""

    def __init__(self, parent: QWidget, jobs: JobRunner, title: str, modal: bool = True) -> None:
        super().__init__(f"{title}…", "Cancel", 0, 1000, parent)
        self.setWindowTitle(title)
        self.setMinimumWidth(380)
        self.setAutoReset(False)
        self.bar = QProgressBar(maximum=1000, textVisible=False)
        self.setBar(self.bar)
        self.canceled.connect(jobs.stop)
        jobs.advanced.connect(self._advance)
        jobs.ended.connect(self._dismiss)
        if modal:
            self.open()
        else:
            self.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating)
            self.show()

    def _advance(self, stage: str, fraction: float) -> None:
        self.setLabelText(f"{stage}…")
        self.bar.setValue(round(1000 * fraction))  # the dialog's own setter runs the event loop

    def _dismiss(self) -> None:
        self.hide()
        self.deleteLater()


def _message_box(parent: QWidget | None, icon: QMessageBox.Icon, message: str) -> QMessageBox:
    box = QMessageBox(icon, APP_NAME, message, parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    return box
