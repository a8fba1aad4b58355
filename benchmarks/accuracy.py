"""Accuracy for a time budget on real surveys, judged by the independent scorer."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

from benchmarks.common import SEEDS, SHARED, command, real_data, show, spread
from engine.detection import detect
from engine.labeler import Labeler
from engine.progress import SILENT
from engine.project.export import Target
from engine.project.project import Project
from engine.settings import Detecting, Training, is_available


def run(scratch: Path) -> None:
    vehicles, trees = real_data("vehicles"), real_data("trees")
    for title, data, measure, seconds in (
        ("vehicles", vehicles, "ap50_3d", 45),
        ("vehicles", vehicles, "ap50_3d", 10),
        ("trees", trees, "ap50_top", 45),
    ):
        values = [trained(scratch, data, "--seconds", seconds, "--seed", s)[measure] for s in SEEDS]
        show(f"{title} {measure}, {seconds} s", spread(values))
    if is_available("voxel"):
        show("SECOND on vehicles, ap50_3d, 45 s, one seed", _second(scratch, vehicles))


def trained(scratch: Path, data: Path, *options: object) -> dict[str, float]:
    project, found = _project(scratch, data), scratch / "found.csv"
    command("train", project, *options)
    command("detect", project, data / "test", "-o", found, "--force")
    return judged(data, found)


def _project(scratch: Path, data: Path) -> Path:
    shutil.rmtree(project := scratch / "project", ignore_errors=True)
    command("import", project, data / "train")
    command("import-labels", project, data / "train.csv", "--complete")
    return project


def judged(data: Path, found: Path) -> dict[str, float]:
    scorer = [sys.executable, str(SHARED / "score.py"), str(data / "test.csv"), str(found)]
    return json.loads(subprocess.check_output(scorer))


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
        detect(project, [data / "test"], target, Detecting(), SILENT)
    return f"{judged(data, target.path)['ap50_3d']:.3f} after {steps} steps"
