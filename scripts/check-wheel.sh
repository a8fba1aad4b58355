#!/bin/sh
# Builds the wheel, installs it outside the checkout, and runs the whole loop from there.
# The dependencies are borrowed from the Python given as the argument.
set -eu
python=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$python" -m pip wheel --quiet --no-deps --wheel-dir "$scratch" .
libraries=$("$python" -c "import sysconfig; print(sysconfig.get_path('purelib'))")
cd "$scratch"
"$python" -m venv --without-pip venv
"$python" -m pip --python venv/bin/python install --quiet --no-deps ./*.whl
# A folder named in a .pth file brings its packages, but not its link to the checkout.
echo "$libraries" > "$(venv/bin/python -c "import sysconfig; print(sysconfig.get_path('purelib'))")/borrowed.pth"

PATH=$scratch/venv/bin:$PATH
export XDG_CONFIG_HOME="$scratch" XDG_STATE_HOME="$scratch"
local-labeler demo project --no-window
local-labeler train project --steps 20
local-labeler rounds project | grep -q "starter weights"
local-labeler queue project --json | grep -q '"scored": true'
local-labeler deliver project -o objects.gpkg --report report.html
python - <<'PYTHON'
from pathlib import Path
from PySide6.QtWidgets import QApplication
import numpy as np
from engine.fitting import network
from engine.fitting.view import View, picture
from local_gui import app
from local_gui.common import theme
from local_gui.window import main_window

assert Path.cwd().resolve() in Path(app.__file__).resolve().parents
app.configure(application := QApplication([]))
window = main_window.MainWindow()
window.open_project(Path("project"))
window.grab()
assert window.bench.view.picture.shown_points and not theme.icon("draw").isNull()
assert network.predict([picture(np.zeros((2, 3), "f4"), View(0, 0, 2), np.ones((1, 7)), None)]).any()
window.close()
PYTHON
echo "The wheel runs."
