"""The whole job: the raw suburb to a delivered layer, by a stand-in who clicks and corrects."""

import time
from functools import partial
from pathlib import Path

import laspy
import numpy as np

from benchmarks.common import command, labelled, real_data, seconds_of, show
from engine.cluster import HERE
from engine.delivery.findings import Boxes
from engine.delivery.points import write_clouds
from engine.delivery.result import Result
from engine.delivery.sources import find_sources
from engine.evaluation.average_precision import Truth, judge
from engine.formats.labels.box_csv import read_boxes
from engine.geometry.box import as_array
from engine.geometry.overlap import iou_with
from engine.labeler import Labeler
from engine.progress import SILENT
from engine.project.project import Project
from engine.project.records import Tile
from engine.selection.review import PAGE
from engine.settings import Training
from engine.study.analyst import GOOD_FIT, Analyst, Work
from engine.study.ground import Ground
from engine.uncertainty.merging import Merged

BUDGET = 600.0  # seconds, for everything
CORRECTION_SECONDS = 4.0  # for a box that a click or the model got wrong
# Shares of the budget at which the analyst presses F5, and whether they review before that.
PLAN = ((0.2, False), (0.36, True), (0.55, True))
CHECKS_UNTIL = 0.93


class Clicker(Analyst):
    """It has only the window's means: a proposal, a click, and correcting either by hand."""

    corrections = 0

    def label(self, tile: Tile) -> None:
        labeler, rng = self.labeler, np.random.default_rng(tile.id)
        for true in self.ground.labels.get(tile.place, ()):
            boxed = [k.box for k in labeler.labels_near(tile) if k.class_id == true.class_id]
            if true.doubtful or (iou_with(true.box, as_array(boxed)) >= GOOD_FIT).any():
                continue
            offered = [k for k in labeler.proposals(tile) if k.class_id == true.class_id]
            fits = iou_with(true.box, as_array(k.box for k in offered))
            if (fits >= GOOD_FIT).any():
                labeler.accept([offered[fits.argmax()]])
            else:
                spot = true.box.from_local(rng.uniform(-0.15, 0.15, 2) * true.box[3:5])
                box = labeler.fit(tile, spot[0], spot[1], true.class_id)
                good = box and iou_with(true.box, as_array([box]))[0] >= GOOD_FIT
                self.corrections += not good
                labeler.add(tile, box if box and good else true.box, true.class_id)
            self.work.boxes += 1
        super().label(tile)  # the doubtful boxes, the rejections and Enter


def run(scratch: Path) -> None:
    data, folder, layer = real_data("suburb"), scratch / "project", scratch / "layer.csv"
    with Project(labelled(scratch / "known", "suburb")) as known:
        ground, names = Ground(known, False, 0), [kind.name for kind in known.classes().values()]
    waited = command("import", folder, data / "train", data / "test").seconds
    with Labeler(folder, author="") as labeler:
        for name in names:
            labeler.add_class(name)
        analyst = Clicker(labeler, ground, Work())

        def spent() -> float:
            return (
                waited + analyst.work.seconds + CORRECTION_SECONDS * analyst.corrections
            ) / BUDGET

        for until, reviews in PLAN:
            for proposal in labeler.to_review(2 * PAGE) if reviews else ():
                analyst.review(proposal)
            while spent() < until:
                analyst.label(next(tile for tile in labeler.queue() if not tile.is_check))
            # The stand-in sits out the rounds but for the last, during which it labels check tiles.
            started = time.perf_counter()
            labeler.train(Training())
            waited += (time.perf_counter() - started) * (until != PLAN[-1][0])
        while spent() < CHECKS_UNTIL:
            waiting = [tile for tile in labeler.queue() if tile.is_check]
            analyst.label((waiting or labeler.draw_check_tiles(3, analyst.work.tiles))[0])
        started = time.perf_counter()
        summary = labeler.deliver(layer, report=scratch / "report.html")
        waited += time.perf_counter() - started
        work = f"{analyst.work}, {analyst.corrections} corrections, {summary['check_tiles']} checks"
        show(
            "modelled minutes",
            f"{spent() * BUDGET / 60:.1f}",
            f"{waited:.0f} s of them waiting",
            work,
        )
    for index, name in enumerate(names):
        _show_class(name, index + 1, layer, ground, summary["classes"][name])
    _time_delivery(scratch, folder)
    time_points(scratch, folder)


def _show_class(name: str, key: int, layer: Path, ground: Ground, figures: dict) -> None:
    found = as_array(k.box for k in read_boxes(layer) if k.class_name == name and not k.doubtful)
    own = [label for label in ground.all_labels if label.class_id == key]
    doubtful, zeros = np.array([k.doubtful for k in own]), np.zeros(len(own), int)
    ones = np.ones(len(found), int)
    merged = Merged(found, ones, np.column_stack([ones, 0 * ones]), ones, ones, 0 * ones)
    verdicts = judge(Truth(as_array(k.box for k in own), zeros, doubtful, zeros), merged)
    hits, judged, true = verdicts.hit.sum(), verdicts.judged.sum(), np.count_nonzero(~doubtful)
    quality = f"precision {hits / judged:.2f}, recall {hits / true:.2f}"
    count = "counted {count} ({low}–{high})".format_map(figures)
    show(f"{name}: F1", f"{2 * hits / (judged + true):.2f}", quality, f"{count} of {true}")


def _time_delivery(scratch: Path, folder: Path) -> None:
    words = folder, "-o", scratch / "out.gpkg", "--force"
    detect, deliver = (command(name, *words).seconds for name in ("detect", "deliver"))
    show("deliver, against detect", f"{deliver:.1f} s", f"{deliver / detect:.2f}×")


def time_points(scratch: Path, folder: Path) -> None:
    """From finding the sources to the last file, given the boxes."""
    with Project(folder) as project:
        (result := Result(project, [])).run_model(project, SILENT, HERE)
        objects, started = Boxes.join([result.sure, result.delivered()]), time.perf_counter()
        sources = find_sources(project, result.tiles, [], SILENT)
        write_clouds(project, sources, objects, result.classes, scratch, SILENT)
        ours = time.perf_counter() - started
    bare = sum(seconds_of(partial(_rewrite, k.path, scratch / "bare.laz")) for k in sources)
    show("--points, against laspy's read and write", f"{ours:.1f} s", f"{ours / bare:.2f}×")


def _rewrite(source: Path, target: Path) -> None:
    laspy.read(source).write(target)
