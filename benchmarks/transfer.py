"""What a model of one survey saves on another, and whether orthophotos help with crowns."""

import shutil
from pathlib import Path

import laspy
import numpy as np

from benchmarks.accuracy import trained
from benchmarks.common import SEEDS, command, labelled, real_data, show, spread
from engine.evaluation.check import mean_ap50
from engine.formats.orthophoto import Orthophoto
from engine.labeler import Labeler
from engine.prediction import Predictor
from engine.progress import SILENT
from engine.project.results import require_model
from engine.project.scratch import blank_copy
from engine.settings import Detecting, Settings, Training
from engine.study.analyst import Analyst, Work
from engine.study.ground import Ground

BOXES, STEPS = (3, 10, 30), 150


def run(scratch: Path) -> None:
    donor = labelled(scratch / "vehicles", "vehicles", ["train"])
    command("train", donor, "--steps", 600)
    with Labeler(labelled(scratch / "suburb", "suburb")) as known:
        for name in ("building", "tree"):
            known.delete_class(name)
        grounds = [Ground(known.project, False, seed) for seed in SEEDS]
    for title, model in (("from the starter weights", None), ("from the vehicles' model", donor)):
        curves = np.array([_curve(ground, model, scratch / "work") for ground in grounds])
        for boxes, values in curves.transpose(1, 2, 0):
            show(f"{title}, {boxes.mean():.0f} boxes", spread(values.tolist()))
    forest = real_data("trees")
    for title, data in (("without", forest), ("with", _coloured(forest, scratch / "coloured"))):
        runs = [trained(scratch, data, "--steps", 600, "--seed", seed) for seed in SEEDS]
        show(
            f"crowns {title} the orthophotos' colours",
            spread([k["tree"]["ap50_top"] for k in runs]),
        )


def _curve(ground: Ground, model: Path | None, folder: Path) -> list[tuple[int, float]]:
    shutil.rmtree(folder, ignore_errors=True)
    test = [tile for tile in ground.test if tile.place in ground.labels] + ground.test[::4]
    with Labeler(blank_copy(ground.folder, folder, ground.pool), author="") as labeler:

        def measured() -> tuple[int, float]:
            predictor = Predictor(labeler.project, require_model(labeler.project), SILENT)
            trial = predictor.trial([*dict.fromkeys(test)], ground.all_labels, Detecting())
            return sum(not label.doubtful for label in labeler.labels()), mean_ap50(trial)[0]

        labeler.store_settings(Settings(draws_checks=False))
        curve = []
        if model:
            labeler.import_model(model)
            curve.append(measured())
        for boxes in BOXES:
            while sum(not label.doubtful for label in labeler.labels()) < boxes:
                Analyst(labeler, ground, Work()).label(labeler.queue()[0])
            labeler.train(Training(steps=STEPS))
            curve.append(measured())
    return curve


def _coloured(data: Path, folder: Path) -> Path:
    """The forest, with each point given its orthophoto's colour."""
    photos = [Orthophoto(path) for path in (data / "ortho").glob("*.tif")]
    for path in data.glob("t*/*.la?"):
        cloud = laspy.convert(laspy.read(path), point_format_id=7, file_version="1.4")
        colours = np.max([photo.colours_at(cloud.xyz[:, :2]) for photo in photos], axis=0)
        cloud.red, cloud.green, cloud.blue = colours[:, :3].T.astype(np.uint16) * 257
        (folder / path.parent.name).mkdir(parents=True, exist_ok=True)
        cloud.write(folder / path.parent.name / path.name)
    for path in data.glob("*.csv"):
        shutil.copyfile(path, folder / path.name)
    return folder
