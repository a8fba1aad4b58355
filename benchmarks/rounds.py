"""How soon a round helps: F5 in the window, and accuracy from one labelled square of the suburb."""

import time
from pathlib import Path

import numpy as np
from PySide6.QtCore import Qt

from benchmarks.accuracy import judged
from benchmarks.common import SEEDS, command, real_data, show, spread
from benchmarks.driver import Driver, wait
from engine.formats.labels.box_csv import read_boxes, write_boxes
from engine.labeler import Labeler
from engine.survey.scene import Area

SQUARE = Area(1606272, 1206848, 1606272 + 96, 1206848 + 96)


def run(scratch: Path) -> None:
    data, project, found = real_data("suburb"), scratch / "project", scratch / "found.csv"
    command("import", project, data / "train")
    with Labeler(project) as labeler:
        tiles = [t.id for t in labeler.tiles() if SQUARE.contains(*labeler.core(t)[:2])]
    boxes = [
        record for record in read_boxes(data / "train.csv") if SQUARE.contains(*record.box[:2])
    ]
    write_boxes(scratch / "square.csv", [boxes], {"ignore": int})
    command("import-labels", project, scratch / "square.csv", "--complete", "--tiles", *tiles)
    time_f5(project)
    for title, options in (("after 5 s", ("--seconds", 5)), ("by default", ())):
        means = []
        for seed in SEEDS:
            command("train", project, "--fresh", "--seed", seed, *options)
            command("detect", project, data / "test", "-o", found, "--force", "--min-score", 0.05)
            means.append(float(np.mean([k["ap50_3d"] for k in judged(data, found).values()])))
        show(f"AP50 on the test part, {title}", spread(means))


def time_f5(project: Path, until_the_end: bool = True) -> None:
    """It must be the first use of the detector in this process, as it is after a launch."""
    with Driver(project) as driver:
        started, frames = time.perf_counter(), []
        driver.press(Qt.Key.Key_F5)
        while not driver.space.latest:
            wait(20)
        scored = sum(tile.score is not None for tile in driver.space.queue)
        first = f"{time.perf_counter() - started:.1f} s", f"{scored:,} tiles scored"
        show("F5 to first proposals and scores", *first, f"{len(driver.space.proposals)} proposals")
        while driver.window.jobs.job and (until_the_end or driver.space.latest.early):
            before = time.perf_counter()
            driver.view.camera.orbit(np.array([3.0, 0]))
            driver.view.camera_moved()
            driver.view.repaint()
            frames.append(1000 * (time.perf_counter() - before))
            wait(25)
        show("F5 to the final model's queue", f"{time.perf_counter() - started:.0f} s")
        show("frames meanwhile, orbiting", f"99% within {np.quantile(frames, 0.99):.0f} ms")
