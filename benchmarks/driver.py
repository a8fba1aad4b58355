"""Works the real window with input events, and waits until each is on screen."""

from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from PySide6.QtCore import QEventLoop, QPoint, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from engine.survey.scene import cells_of
from local_gui.app import configure
from local_gui.window.main_window import MainWindow

VIEW = (950, 850)
LEFT, NO_KEY = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
CTRL = Qt.KeyboardModifier.ControlModifier


def wait(milliseconds: int) -> None:
    """QTest's own wait would hold Python's lock, and starve a round."""
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


class Driver:
    def __init__(self, project: Path) -> None:
        if QApplication.instance() is None:
            configure(QApplication([]))
        self.window = MainWindow()
        self.window.open_project(project)
        assert self.window.bench and self.window.space
        self.space, self.view = self.window.space, self.window.bench.view
        self.view.setFixedSize(*VIEW)
        self.window.resize(VIEW[0] + 770, VIEW[1] + 130)
        self.window.show()
        self.window.activateWindow()
        QTest.qWaitForWindowActive(self.window)
        self.settle()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.window.close()

    def settle(self) -> None:
        QApplication.processEvents()
        while not self.view.picture.is_complete:
            wait(5)

    def open_at(self, x: float, y: float) -> None:
        [cell] = cells_of(np.array([[x, y]]), self.space.project.tile_size)
        self.space.open_tile(next(t.id for t in self.space.tiles.values() if t.cell == cell))
        self.settle()

    def pixel(self, position: ArrayLike) -> QPoint:
        x, y = self.view.camera.project(position)
        return QPoint(round(x), round(y))

    def click(self, at: QPoint, keys: Qt.KeyboardModifier = NO_KEY) -> None:
        QTest.mouseClick(self.view, LEFT, keys, at)
        QApplication.processEvents()

    def press(self, key: Qt.Key) -> None:
        QTest.keyClick(self.view, key)
        QApplication.processEvents()

    def move(self, to: QPoint) -> None:
        QTest.mouseMove(self.view, to)
        QApplication.processEvents()
