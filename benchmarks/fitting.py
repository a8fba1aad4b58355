"""One click near the middle of each object, through the window and from above."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks import unseen
from benchmarks.common import command, real_data, seconds_of, show
from benchmarks.driver import CTRL, Driver
from engine.formats.labels.box_csv import read_boxes
from engine.geometry.box import Box, as_array
from engine.geometry.overlap import iou_with
from engine.project.cloud_import import import_clouds
from engine.project.project import Project
from engine.synthetic.sampling import from_the_air

AIM = 0.15  # a click lands within this share of each side from the middle
EARLIER = 10
DENSITIES = (5, 15, 60)


def run(scratch: Path) -> None:
    show("3D IoU ≥ 0.5 (≥ 0.7; among the candidates)", "first box", "after ten", "time")
    for kind in unseen.KINDS:
        truth = []
        with Project.create(scratch / kind) as project:
            for seed, density in enumerate(DENSITIES):
                rng, east = np.random.default_rng(seed), 4 * unseen.SIDE * seed
                scan = from_the_air(unseen.Site(kind, rng), density, rng)
                import_clouds(project, [scan.cloud(str(seed), east)], scene_name="site")
                records = scan.records({"unseen": kind}, east=east)
                truth += [k.box for k in records if not k.doubtful]
        _measure(f"simulated {kind}", scratch / kind, truth)
    for name in ("suburb", "trees", "vehicles"):
        data = real_data(name)
        command("import", scratch / name, data / "test")
        records = [record for record in read_boxes(data / "test.csv") if not record.doubtful]
        for kind in sorted({record.class_name for record in records}):
            _measure(
                f"{name}: {kind}", scratch / name, [k.box for k in records if k.class_name == kind]
            )


def _measure(title: str, project: Path, truth: Sequence[Box]) -> None:
    """The ten earlier boxes are true ones, as an analyst would have corrected them."""
    rng, figures, times = np.random.default_rng(0), [], list[float]()
    truth = [truth[index] for index in rng.permutation(len(truth))]
    with Driver(project) as driver:
        space = driver.space
        space.run(lambda labeler: labeler.add_class(title))
        space.choose_class(space.project.class_id(title))
        for earlier in (0, EARLIER):
            for box in truth[:earlier]:
                space.labeler.add(space.queue[0], box, title)
            clicks = [_click(driver, box, rng) for box in truth[earlier:]]
            first, best, seconds = np.array(clicks).T
            shares = np.mean([first >= 0.5, first >= 0.7, best >= 0.5], axis=1)
            figures.append("{:.0%} ({:.0%}; {:.0%})".format(*shares))
            times += seconds.tolist()
        space.labeler.delete_class(title)
    milliseconds = 1000 * np.array([median(times), times[0], max(times)])
    taken = "{:.0f} ms, the first {:.0f}, at most {:.0f}".format(*milliseconds)
    show(f"{title}, {len(truth)}", *figures, taken)


def _click(driver: Driver, box: Box, rng: np.random.Generator) -> tuple[float, float, float]:
    """The IoU of the box that it gives, the best IoU of its candidates, and its time."""
    spot, space = box.from_local(rng.uniform(-AIM, AIM, 2) * box[3:5]), driver.space
    driver.open_at(*spot)
    before, space.candidates = set(space.items), []
    seconds = seconds_of(partial(driver.click, driver.pixel([*spot, box.z]), CTRL))
    drawn = as_array(item.box for item in set(space.items) - before)
    if len(drawn):
        space.undo()
    return (
        iou_with(box, drawn).sum(),
        iou_with(box, as_array(space.candidates)).max(initial=0),
        seconds,
    )
