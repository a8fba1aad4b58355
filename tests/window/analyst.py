"""Works the window as a person does: by mouse and keys, and by looking at it."""

import numpy as np
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QColor, QDragEnterEvent, QDropEvent, QImage, QKeySequence, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QLineEdit, QMessageBox, QProgressDialog

from engine.project.project import Project
from local_gui.state.job_runner import JobRunner
from local_gui.window.main_window import MainWindow

LEFT, RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton
NO_KEY, CTRL, SHIFT = (
    Qt.KeyboardModifier.NoModifier,
    Qt.KeyboardModifier.ControlModifier,
    Qt.KeyboardModifier.ShiftModifier,
)


class Analyst:
    def __init__(self, qtbot, folder=None, size=(1366, 728)):
        self.qtbot, self.window = qtbot, MainWindow()
        self.window.resize(*size)
        self.window.move(0, 0)
        if folder:
            self.window.open_project(folder)
        self.window.show()
        self.activate()

    @property
    def space(self):
        return self.window.space

    @property
    def bench(self):
        return self.window.bench

    @property
    def view(self):
        return self.bench.view

    def activate(self):
        self.window.activateWindow()
        self.qtbot.waitUntil(self.window.isActiveWindow)
        QApplication.processEvents()

    def stored(self):
        """The labels that another program would find right now."""
        with Project(self.space.project.folder) as project:
            return project.labels()

    def box(self):
        [label] = self.stored()
        return label.box

    def press(self, *keys):
        for key in keys:
            QTest.keySequence(QApplication.focusWidget() or self.window, QKeySequence(key))
            QApplication.processEvents()

    def pixel(self, place, view=None):
        """Of a map position, which is on the ground unless it has a z."""
        if isinstance(place, QPoint):
            return place
        ground = self.space.contents.scene.ground(np.array([place[:2]]))[0]
        return QPoint(*map(round, (view or self.view).camera.project([*place, ground][:3])))

    def click(self, place, keys=NO_KEY):
        QTest.mouseClick(self.view, LEFT, keys, self.pixel(place))

    def hover(self, place):
        QTest.mouseMove(self.view, self.pixel(place))

    def choose(self, combo, title):
        """From a drop-down list."""
        combo.showPopup()
        self.qtbot.wait(QApplication.doubleClickInterval())  # until then, a list ignores releases
        spot = combo.view().visualRect(combo.model().index(combo.findText(title), 0)).center()
        QTest.mouseClick(combo.view().viewport(), LEFT, pos=spot)

    def menu(self, title):
        menus = self.window.menus.values()
        [action] = [a for menu in menus for a in menu.actions() if a.text().startswith(title)]
        assert action.isEnabled()
        action.trigger()

    def drop(self, *paths):
        data, rest = QMimeData(), (LEFT, NO_KEY)
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        for kind in (QDragEnterEvent, QDropEvent):
            event = kind(QPointF(9, 99), Qt.DropAction.CopyAction, data, *rest)
            QApplication.sendEvent(self.window, event)

    def drag(self, start, end, keys=NO_KEY, button=LEFT, midway=lambda: None, view=None):
        view = view or self.view
        start, end = self.pixel(start, view), self.pixel(end, view)
        QTest.mousePress(view, button, keys, start)
        QTest.mouseMove(view, (start + end) / 2)
        midway()
        QTest.mouseMove(view, end)
        QTest.mouseRelease(view, button, keys, end)

    def scroll(self, place, notches, keys=NO_KEY):
        at, turn = QPointF(self.pixel(place)), QPoint(0, 120 * notches)
        still = Qt.MouseButton.NoButton, keys, Qt.ScrollPhase.NoScrollPhase, False
        QApplication.sendEvent(self.view, QWheelEvent(at, at, QPoint(), turn, *still))

    def draw(self, box):
        self.drag(box.from_local((-box.dx / 2, 0)), box.from_local((box.dx / 2, 0)), CTRL | SHIFT)

    def type_in(self, field, text):
        QTest.mouseClick(field, LEFT)
        self.qtbot.wait(5)
        QTest.keyClicks(field, text)
        QTest.keyClick(field, Qt.Key.Key_Return)

    def answering(self, trigger, *answers):
        """Each dialog that `trigger` opens gets the next text typed in, or a function run on it."""
        waiting, timer = list(answers), QTimer(interval=10)

        def answer():
            dialog = QApplication.activeModalWidget()
            if waiting and dialog and not isinstance(dialog, QProgressDialog):
                if callable(reply := waiting.pop(0)):
                    return reply(dialog)
                line = dialog.findChild(QLineEdit, "fileNameEdit") or dialog.findChild(QLineEdit)
                line.setText(str(reply))
                dialog.accept()

        timer.timeout.connect(answer)
        timer.start()
        trigger()
        self.qtbot.waitUntil(lambda: not waiting)
        timer.stop()
        self.wait_for_job()
        if not self.window.findChild(QMessageBox):
            self.activate()

    def wait_for_job(self):
        self.qtbot.waitUntil(
            lambda: not any(r.job for r in self.window.findChildren(JobRunner)), timeout=90_000
        )

    def message(self):
        """Reads the message on screen, and dismisses it."""
        self.qtbot.waitUntil(lambda: isinstance(QApplication.activeModalWidget(), QMessageBox))
        box = QApplication.activeModalWidget()
        text = box.text()
        box.close()
        self.activate()
        return text

    def screen(self, widget=None):
        """Shape (rows, columns, 3), once the points are all drawn."""
        self.view.grab()
        self.qtbot.waitUntil(lambda: self.view.picture.is_complete)
        image = (
            (widget or self.view).grab().toImage().convertToFormat(QImage.Format.Format_RGBX8888)
        )
        pixels = np.array(image.constBits()).reshape(image.height(), image.width(), 4)
        return pixels[..., :3].astype(int)

    def around(self, place, radius=6):
        x, y = self.pixel(place).toTuple()
        return self.screen()[y - radius : y + radius, x - radius : x + radius]


def count_of(colour, pixels, tolerance=40):
    return int((np.abs(pixels - QColor(colour).getRgb()[:3]).max(axis=-1) < tolerance).sum())


def choosing(title):
    """Clicks the button or option that begins so, and then confirms."""

    def choose(dialog):
        buttons = dialog.findChildren(QAbstractButton)
        next(b for b in buttons if b.text().startswith(title)).click()
        if dialog.isVisible():
            dialog.accept()

    return choose
