"""A large survey: time and memory at 100,000 tiles."""

import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import laspy
import numpy as np
from PySide6.QtCore import Qt

from benchmarks.common import command, seconds_of, show
from benchmarks.driver import Driver, wait
from engine.formats.labels.box_csv import write_boxes
from engine.formats.labels.records import BoxRecord
from engine.labeler import Labeler
from engine.project.label_import import Completion
from engine.project.project import Project
from engine.settings import Settings
from engine.synthetic.landscape import COUNTRY
from engine.synthetic.survey import EAST, NORTH, simulate
from engine.uncertainty.options import Scoring
from local_gui.pages.survey_map import SurveyMap

PATCH = 320.0  # metres, so a hundred tiles
DENSITY = 3.65  # which gives about 4,000 points to a tile
PATCHES = 40, 25
TIME_F5 = (
    "import pathlib, sys; from benchmarks.rounds import time_f5;"
    "time_f5(pathlib.Path(sys.argv[1]), until_the_end=False)"
)


def run(folder: Path) -> None:
    columns, rows = PATCHES
    cloud, project = folder / "survey.laz", folder / "project"
    points = _write_survey(folder, columns, rows)
    print(f"  {points:,} points in {100 * columns * rows:,} tiles")

    def timed(title: str, *words: object) -> float:
        usage = command(*words)
        show(title, f"{usage.seconds:.1f} s", f"{usage.megabytes:.0f} MB")
        return usage.seconds

    bare = seconds_of(lambda: _read(cloud))
    show("laspy's bare read", f"{bare:.1f} s")
    show("import, in bare reads", f"{timed('import', 'import', project, cloud) / bare:.1f}×")
    timed("import the first patch's labels", "import-labels", project, folder / "first.csv")
    with Project(project) as opened:
        _finish_first_patch(opened)
    command_line = [sys.executable, "-c", TIME_F5, str(project)]
    subprocess.run(command_line, check=True)
    timed("score the rest", "train", project, "--resume")
    with Labeler(project) as labeler:
        for metric in ("local-mi", "default"):
            labeler.store_settings(Settings(scoring=Scoring(metric)))
            show(f"re-rank by {metric}", f"{seconds_of(labeler.rerank):.1f} s")
    timed("deliver", "deliver", project, "-o", folder / "found.csv")
    shutil.copytree(project, folder / "copy", ignore=shutil.ignore_patterns("points"))
    timed(f"import {100 * columns * rows:,} labels", "import-labels", project, folder / "all.csv")
    timed("merge them into a copy", "merge", folder / "copy", project)
    timed("export", "export", project, "-o", folder / "labels.gpkg")
    started = time.perf_counter()
    with Driver(project) as driver:
        show("open in the window", f"{time.perf_counter() - started:.1f} s")
        show("Enter", f"{1000 * seconds_of(partial(driver.press, Qt.Key.Key_Return)):.0f} ms")
        _time_map(driver)


def _time_map(driver: Driver) -> None:
    started = time.perf_counter()
    driver.press(Qt.Key.Key_M)
    assert driver.window.bench
    page = driver.window.bench.pages["map"]
    assert isinstance(page, SurveyMap)
    while not page.map.has_picture:
        wait(5)
    show("the map", f"{time.perf_counter() - started:.2f} s")
    while not (page.reader.is_idle and page.map.is_complete):
        wait(20)
    show("the map, with every label and proposal", f"{time.perf_counter() - started:.1f} s")
    frames = []
    for number in range(200):
        page.map.zoom(1.12) if number % 4 == 0 else page.map.pan(np.array([6.0, 3]))
        frames.append(1000 * seconds_of(page.map.repaint))
        wait(80 if number % 10 == 9 else 5)
    show("its frames, panning and zooming", f"99% within {np.quantile(frames, 0.99):.0f} ms")


def _finish_first_patch(project: Project) -> None:
    corner = np.min([tile.cell for tile in project.tiles()], axis=0)
    first = [tile for tile in project.tiles() if (tile.cell - corner < 10).all()]
    Labeler(project).import_placed([], Completion([tile.id for tile in first]))


def _write_survey(folder: Path, columns: int, rows: int) -> int:
    """One simulated patch, repeated, with a label for every tile."""
    survey = simulate(90, PATCH, PATCH, DENSITY, COUNTRY._replace(parked_rows=2))
    chunks = list(survey.cloud.chunks())
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.offsets, header.scales = [EAST, NORTH, 0], [0.01] * 3
    patch = laspy.LasData(header)
    patch.x, patch.y, patch.z = (np.concatenate([getattr(c, a) for c in chunks]) for a in "xyz")
    for name in ("intensity", "classification", "return_number"):
        patch[name] = np.concatenate([chunk.attributes[name] for chunk in chunks])
    x, y = (np.clip(axis, 0, round(100 * PATCH) - 1) for axis in (patch.X, patch.Y))
    labels = []
    with laspy.open(folder / "survey.laz", "w", header=header) as writer:
        for i, j in np.ndindex(columns, rows):
            patch.X, patch.Y = x + round(100 * PATCH) * i, y + round(100 * PATCH) * j
            writer.write_points(patch.points)
            for record in survey.boxes[:100]:
                box = record.box._replace(x=record.box.x + i * PATCH, y=record.box.y + j * PATCH)
                labels.append(BoxRecord(record.class_name, box))
    write_boxes(folder / "first.csv", [survey.boxes], {})
    write_boxes(folder / "all.csv", [labels], {})
    return len(patch) * columns * rows


def _read(path: Path) -> None:
    with laspy.open(path) as reader:
        for _ in reader.chunk_iterator(1_000_000):
            pass
