"""Prints the screen's scale, and the map position of the brightest patch of the picture."""

import sys
from pathlib import Path

import numpy as np
from PySide6.QtWidgets import QApplication

from local_gui.window.main_window import MainWindow

app, window = QApplication([]), MainWindow()
window.open_project(Path(sys.argv[1]))
window.show()
app.processEvents()
view = window.bench.view
image = view.picture.image(ratio := view.devicePixelRatioF())
green = np.array(image.constBits()).reshape(image.height(), image.width(), 4)[..., 1]
print(ratio, *view.camera.on_level(np.argwhere(green > 150).mean(axis=0)[::-1] / ratio, 0)[:2])
window.close()
