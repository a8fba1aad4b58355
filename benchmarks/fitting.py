"""One click near the middle of each vehicle, through the window."""

from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.common import command, real_data, seconds_of, show
from benchmarks.driver import CTRL, Driver
from engine.formats.labels.box_csv import read_boxes
from engine.geometry.box import as_array
from engine.geometry.overlap import overlaps

AIM = 0.15  # a click lands within this share of each side from the middle


def run(scratch: Path) -> None:
    data = real_data("vehicles")
    for part in ("train", "test"):
        command("import", scratch / part, data / part)
        truth = [record.box for record in read_boxes(data / f"{part}.csv") if not record.doubtful]
        with Driver(scratch / part) as driver:
            for title, keeps in (
                ("each as a class's first box", False),
                ("one after another", True),
            ):
                rng, ious, times = np.random.default_rng(0), [], []
                for box in truth:
                    driver.open_at(box.x, box.y)
                    before = set(driver.space.items)
                    spot = driver.pixel(
                        [*box.from_local(rng.uniform(-AIM, AIM, 2) * box[3:5]), box.z]
                    )
                    times.append(seconds_of(lambda at=spot: driver.click(at, CTRL)))  # type: ignore[misc]
                    drawn = as_array(item.box for item in set(driver.space.items) - before)
                    ious.append(overlaps(drawn, as_array([box])).iou.sum())
                    if len(drawn) and not keeps:
                        driver.space.undo()
                shares = [f"IoU ≥ {t}: {np.mean(np.array(ious) >= t):.0%}" for t in (0.5, 0.7)]
                taken = f"{1000 * median(times):.0f} ms, at most {1000 * max(times[1:]):.0f}"
                show(f"{len(truth)} in {part}, {title}", *shares, taken)
