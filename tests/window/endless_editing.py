"""Draws boxes until it is killed, and prints how many the window shows after each."""

import sys
from pathlib import Path

from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from local_gui.window.main_window import MainWindow
from tests.window.analyst import CTRL, LEFT, SHIFT

app, window = QApplication([]), MainWindow()
window.open_project(Path(sys.argv[1]))
window.show()
view = window.bench.view
while True:
    start = view.rect().center()
    QTest.mousePress(view, LEFT, CTRL | SHIFT, start)
    QTest.mouseRelease(view, LEFT, CTRL | SHIFT, start + QPoint(40, 0))
    app.processEvents()
    print(len(window.space.contents.labels), flush=True)
