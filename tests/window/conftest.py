import logging
import sys
import threading

import pytest
from PySide6.QtCore import QSettings

from local_gui.app import configure, report_errors_in
from local_gui.state.job_runner import THREAD_NAME
from tests.window.analyst import Analyst


@pytest.fixture(scope="session")
def _themed(qapp):
    configure(qapp)


@pytest.fixture
def launch(qtbot, _themed, tmp_path):
    """Opens windows, and fails the test if one leaves a job running."""
    QSettings.setPath(QSettings.Format.NativeFormat, QSettings.Scope.UserScope, str(tmp_path))
    analysts = []
    QSettings().clear()

    def open_window(*arguments):
        analysts.append(Analyst(qtbot, *arguments))
        return analysts[-1]

    yield open_window
    for analyst in analysts:
        analyst.window.close()
        analyst.window.deleteLater()
    assert THREAD_NAME not in {thread.name for thread in threading.enumerate()}


@pytest.fixture
def reporting(analyst, monkeypatch):
    """Errors reach the analyst as they do in the app, not the test."""
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    monkeypatch.setattr(logging.getLogger("local_gui"), "handlers", [])
    report_errors_in(analyst.window)


@pytest.fixture
def analyst(launch, project):
    """On the tile that holds the car."""
    return launch(project)
