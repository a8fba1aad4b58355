"""Prints labelCloud's milliseconds for the next cloud and for a frame. Run by its own Python."""

import json
import time
from collections.abc import Callable
from importlib import import_module
from statistics import median

app = import_module("PyQt5.QtWidgets").QApplication([])
# It opens with a dialog.
import_module("PyQt5.QtCore").QTimer.singleShot(0, lambda: app.activeModalWidget().accept())
control = import_module("labelCloud.control.controller").Controller()
window = import_module("labelCloud.view.gui").GUI(control)
window.gl_widget.setFixedSize(950, 850)
window.show()
window.timer.stop()
app.processEvents()


def milliseconds(change: Callable[[], object]) -> float:
    started = time.perf_counter()
    change()
    window.gl_widget.updateGL()
    import_module("OpenGL.GL").glFinish()
    return 1000 * (time.perf_counter() - started)


clouds = [milliseconds(control.next_pcd) for _ in range(3)]
frames = [milliseconds(lambda: control.pcd_manager.rotate_around_z(1)) for _ in range(9)]
print(json.dumps([median(clouds), median(frames)]))
