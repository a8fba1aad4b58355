"""Accuracy for a time budget on real and simulated surveys, judged by the independent scorer."""

import json
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from unittest.mock import patch

import laspy
import numpy as np
import pyproj

from benchmarks.common import SEEDS, SHARED, command, real_data, show, spread
from engine.detection import detect
from engine.formats.labels.box_csv import read_boxes, write_boxes
from engine.formats.labels.records import BoxRecord
from engine.geometry.box import Box
from engine.labeler import Labeler
from engine.progress import SILENT
from engine.project.export import Target
from engine.project.project import Project
from engine.settings import Detecting, Training, is_available
from engine.synthetic.districts import LIGHT, District
from engine.synthetic.sampling import from_the_air, from_the_street
from engine.synthetic.survey import EAST, NORTH

Judged = dict[str, dict[str, float]]  # by class, and then by measure
# The simulator's theme, its objects by class, and whether they are seen from the street.
SIMULATED = {
    "terraced houses": ("terraces", ("terraced house",), False),
    "rooftop units": ("works", ("unit", "plant"), False),
    "poles and lamps": ("terraces", ("pole", "lamp"), False),
    "cars in ground-level frames": ("terraces", LIGHT, True),
}


def run(scratch: Path) -> None:
    vehicles = real_data("vehicles")
    for name, measure, seconds in (
        ("suburb", "ap50_3d", 45),
        ("trees", "ap50_top", 45),
        ("vehicles", "ap50_3d", 45),
        ("vehicles", "ap50_3d", 10),
    ):
        runs = [trained(scratch, real_data(name), "--seconds", seconds, "--seed", s) for s in SEEDS]
        for kind in runs[0]:
            show(
                f"{name}: {kind}, {measure}, {seconds} s", spread([k[kind][measure] for k in runs])
            )
    for title, more in (
        ("alone", ()),
        ("with a hall and a pole", [_hall_and_pole(scratch, vehicles)]),
    ):
        runs = [
            trained(scratch, vehicles, "--seconds", 30, "--seed", k, more_labels=more)
            for k in SEEDS
        ]
        show(f"vehicles {title}, 30 s", spread([k["vehicle"]["ap50_3d"] for k in runs]))
    for title, recipe in SIMULATED.items():
        data = _simulated(scratch / title, *recipe)
        boxes = sum(not record.doubtful for record in read_boxes(data / "train.csv"))
        show(
            f"simulated {title}, from {boxes} boxes, one seed",
            trained(scratch, data, "--steps", 600)["object"]["ap50_3d"],
        )
    if is_available("voxel"):
        show("SECOND on vehicles, ap50_3d, 45 s, one seed", _second(scratch, vehicles))


def trained(
    scratch: Path, data: Path, *options: object, more_labels: Sequence[Path] = ()
) -> Judged:
    project, found = _project(scratch, data, more_labels), scratch / "found.csv"
    command("train", project, *options)
    command("detect", project, data / "test", "-o", found, "--force", "--min-score", 0.05)
    return judged(data, found)


def _project(scratch: Path, data: Path, more_labels: Sequence[Path] = ()) -> Path:
    shutil.rmtree(project := scratch / "project", ignore_errors=True)
    command("import", project, data / "train")
    command("import-labels", project, data / "train.csv", *more_labels, "--complete")
    return project


def _hall_and_pole(scratch: Path, data: Path) -> Path:
    """Two made-up labels of extreme sizes, amid the real ones."""
    middle = Box(*np.median([record.box for record in read_boxes(data / "train.csv")], axis=0))
    sizes = {"hall": (60, 30, 10), "pole": (0.2, 0.2, 8)}
    records = [
        BoxRecord(name, Box(middle.x, middle.y, middle.bottom + dz / 2, dx, dy, dz, 0.3))
        for name, (dx, dy, dz) in sizes.items()
    ]
    write_boxes(path := scratch / "extremes.csv", [records], {})
    return path


def _simulated(folder: Path, theme: str, names: Sequence[str], from_street: bool) -> Path:
    """Laid out like a real set."""
    for part, seeds in (("train", range(3)), ("test", range(3, 8))):
        (folder / part).mkdir(parents=True)
        records = []
        for seed in seeds:
            rng, east = np.random.default_rng(seed), 512 * seed
            land = District(theme, 128, rng, level=from_street)
            scan = from_the_street(land, rng) if from_street else from_the_air(land, 15, rng)
            [chunk] = scan.cloud("", east).chunks()
            cloud = laspy.create(point_format=6)
            cloud.header.offsets = np.array([EAST, NORTH, 0])
            cloud.header.add_crs(pyproj.CRS("EPSG:32631"))
            cloud.x, cloud.y, cloud.z = chunk.x, chunk.y, chunk.z
            cloud.classification = chunk.attributes["classification"]
            cloud.write(folder / part / f"{seed}.las")
            records += scan.records(dict.fromkeys(names, "object"), east=east)
        write_boxes(folder / f"{part}.csv", [records], {"ignore": int})
    return folder


def judged(data: Path, found: Path) -> Judged:
    """The scorer gives the mean over classes, so it is shown one at a time."""
    header, *rows = (data / "test.csv").read_text(encoding="utf-8").splitlines()
    result, truth, column = {}, found.with_name("truth.csv"), header.split(",").index("class")
    for name in sorted({row.split(",")[column] for row in rows}):
        own = (row for row in rows if row.split(",")[column] == name)
        truth.write_text("\n".join([header, *own]), encoding="utf-8")
        scorer = [sys.executable, str(SHARED / "score.py"), str(truth), str(found)]
        result[name] = json.loads(subprocess.check_output(scorer))
    return result


def _second(scratch: Path, data: Path) -> str:
    """With our crops, head, loss and optimiser around it."""
    from benchmarks.second import Second, on_all_cores

    target = Target(scratch / "second.csv", "csv")
    with (
        on_all_cores(),
        patch("engine.detector.network._backbone", lambda _: Second()),
        Project(_project(scratch, data)) as project,
    ):
        steps = Labeler(project).train(Training(45, starter=False)).steps
        detect(project, [data / "test"], target, Detecting(), SILENT, raw=True)
    return f"{judged(data, target.path)['vehicle']['ap50_3d']:.3f} after {steps} steps"
