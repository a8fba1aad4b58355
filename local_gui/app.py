"""Starts Qt and runs the window."""

import logging
import os
import signal
import sys
from pathlib import Path
from types import TracebackType

from platformdirs import user_log_path
from PySide6.QtCore import QMessageLogContext, QtMsgType, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from engine.errors import LabelerError, describe
from engine.fitting.warm_up import warm_up
from local_gui.common.theme import apply_theme
from local_gui.dialogs.messages import APP_NAME
from local_gui.window.main_window import MainWindow

NO_DISPLAY = "There is no display to open the window on. The other commands need none."
DISPLAY_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")


def configure(app: QApplication) -> None:
    app.setOrganizationName("local-labeler")
    app.setApplicationName(APP_NAME)
    apply_theme(app)
    # An edit gives up Python's lock at each SQL statement, and by default a busy job then keeps it
    # for 5 ms.
    sys.setswitchinterval(0.0005)


def run(project: Path | None) -> int:
    # Qt would abort the process.
    if sys.platform == "linux" and not any(map(os.environ.get, DISPLAY_VARIABLES)):
        raise LabelerError(NO_DISPLAY)
    qInstallMessageHandler(_explain_fatal)
    app = QApplication(sys.argv[:1])
    qInstallMessageHandler(None)
    configure(app)
    window = MainWindow()
    report_errors_in(window)
    # Python would not see Ctrl+C while Qt waits. Every edit is already stored.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if project:
        window.open_project(project)
    window.show()
    window.activateWindow()
    if not project:
        warm_up()
    return app.exec()


def _explain_fatal(kind: QtMsgType, _: QMessageLogContext, message: str) -> None:
    """Qt aborts the process when it can't reach the screen. Its warnings name the cause."""
    if kind == QtMsgType.QtWarningMsg:
        print(message, file=sys.stderr)
    if kind == QtMsgType.QtFatalMsg:
        print(f"error: {NO_DISPLAY}", file=sys.stderr, flush=True)
        os._exit(1)


def report_errors_in(window: MainWindow) -> None:
    """Shows whatever an action raises, and logs what we didn't expect. The app goes on."""
    log = user_log_path("local-labeler", appauthor=False, ensure_exists=True) / "errors.log"
    handler = logging.FileHandler(log, encoding="utf-8", delay=True)
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    logging.getLogger("local_gui").addHandler(handler)

    def report(
        kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        if isinstance(error, LabelerError | OSError):
            return window.report(describe(error))
        logging.getLogger(__name__).error("Unexpected error", exc_info=(kind, error, trace))
        if QApplication.activeModalWidget() is None:  # an error in painting would repeat for ever
            window.report(f"Something went wrong: {error!r}\nThe details are in {log}.")

    sys.excepthook = report
