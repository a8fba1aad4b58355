"""Edits in a project with many classes, in a crowded tile, and while many labels are imported."""

import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from PySide6.QtCore import Qt

from benchmarks.common import COMMAND, anonymous_kilobytes, command, seconds_of, show
from benchmarks.driver import Driver, wait
from engine.formats.labels.box_csv import write_boxes
from engine.formats.labels.records import BoxRecord
from engine.geometry.box import Box
from engine.project.cloud_import import import_clouds
from engine.project.project import Project
from engine.synthetic.landscape import TOWN
from engine.synthetic.survey import EAST, NORTH, simulate

SIDE = 640.0
IMPORTED = 400_000


def run(scratch: Path) -> None:
    for title, classes, boxes in (
        ("20 boxes in the tile", 2, 20),
        ("200 classes", 200, 200),
        ("5,000 boxes in the tile", 2, 5000),
    ):
        with _opened(scratch / title, 64, classes, boxes) as driver:
            for name, key in (("a nudge", Qt.Key.Key_Right), ("Tab", Qt.Key.Key_Tab)):
                times = [seconds_of(partial(driver.press, key)) for _ in range(15)]
                show(f"{name}, with {title}", f"{1000 * median(times):.0f} ms")

    # Clear of the open tile.
    path = _write_labels(scratch / "many.csv", IMPORTED, 2, 64, SIDE)
    with _opened(folder := scratch / "import", SIDE, 2, 20) as driver:
        started, times, peak = time.perf_counter(), [], 0
        with subprocess.Popen(
            [COMMAND, "import-labels", folder, path], stderr=subprocess.DEVNULL
        ) as job:
            while job.poll() is None:
                times.append(seconds_of(partial(driver.press, Qt.Key.Key_Q)))
                peak = max(peak, anonymous_kilobytes(job.pid))
                wait(200)
        show(
            f"importing {IMPORTED:,} labels",
            f"{time.perf_counter() - started:.0f} s",
            f"{peak / 1024:.0f} MB",
        )
        figures = (f"{1000 * np.quantile(times, q):.0f} ms" for q in (0.5, 0.95, 1))
        show("an edit meanwhile: median, 95%, slowest", *figures)
        times = [seconds_of(partial(driver.press, Qt.Key.Key_E)) for _ in range(15)]
        show("an edit afterwards", f"{1000 * median(times):.0f} ms")


def _opened(folder: Path, side: float, classes: int, boxes: int) -> Driver:
    """With one of the boxes in the south-western tile selected."""
    with Project.create(folder) as project:
        import_clouds(project, [simulate(50, side, side, 4, TOWN).cloud])
    command(
        "import-labels", folder, _write_labels(folder.with_suffix(".csv"), boxes, classes, 1, 31)
    )
    driver = Driver(folder)
    driver.open_at(EAST + 16, NORTH + 16)
    driver.press(Qt.Key.Key_Tab)
    return driver


def _write_labels(path: Path, count: int, classes: int, low: float, high: float) -> Path:
    def records() -> Iterator[BoxRecord]:
        spots = np.random.default_rng(0).uniform(low, high, (count, 2)) + np.array([EAST, NORTH])
        for k, (x, y) in enumerate(spots.tolist()):
            yield BoxRecord(f"class {k % classes}", Box(x, y, 140, 0.8, 0.4, 1, k % 6))

    write_boxes(path, [list(records())], {})
    return path
