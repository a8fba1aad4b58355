"""The demo project: a simulated survey with enough tiles labelled for a first round."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from platformdirs import user_data_path

from engine.errors import LabelerError
from engine.formats.labels.records import BoxRecord
from engine.geometry.box import as_array
from engine.labeler import Labeler
from engine.progress import SILENT, Progress
from engine.project.cloud_import import import_clouds
from engine.project.label_import import Completion
from engine.project.placing import place_records
from engine.project.project import UNFINISHED_NAME, Project, is_project, make_room
from engine.survey.store import Cell
from engine.synthetic.catalogue import KINDS
from engine.synthetic.survey import simulate

SEED = 7
WIDTH, DEPTH = 576.0, 448.0
OCCUPIED_TILES_DONE = 12
EMPTY_TILES_DONE = 14


def default_demo_folder() -> Path:
    return user_data_path("local-labeler", appauthor=False) / "Demo"


def make_demo(folder: Path, progress: Progress = SILENT) -> None:
    """Leaves a project that is already there as it is, and never leaves half of one."""
    if is_project(folder):
        return
    make_room(folder)
    with TemporaryDirectory(prefix=UNFINISHED_NAME, dir=folder) as scratch:
        with Labeler(Project.create(Path(scratch)), author="") as labeler:
            _fill(labeler, progress)
        # The database moves last, since it is what makes the folder a project.
        for part in sorted(Path(scratch).iterdir(), key=Path.is_file):
            part.rename(folder / part.name)


def _fill(labeler: Labeler, progress: Progress) -> None:
    project = labeler.project
    progress.advance("Simulating a survey", 0.0)
    survey = simulate(SEED, WIDTH, DEPTH)
    if failures := import_clouds(project, [survey.cloud], progress, "demo").failures:
        raise LabelerError(failures[0])
    for name in KINDS:
        labeler.add_class(name)

    [scene] = project.scenes().values()
    contents: dict[Cell, list[BoxRecord]] = {}
    cells = scene.cells_of(as_array(record.box for record in survey.boxes))
    for cell, record in zip(cells, survey.boxes, strict=True):
        contents.setdefault(cell, []).append(record)

    rng, tiles = np.random.default_rng(SEED), project.tiles()
    shuffled = [tiles[index] for index in rng.permutation(len(tiles))]
    occupied = [tile for tile in shuffled if tile.cell in contents]
    # One tile of each class comes first, so that the first round knows them all.
    showcases = [
        next(tile for tile in occupied if any(r.class_name == name for r in contents[tile.cell]))
        for name in KINDS
    ]
    done = list(dict.fromkeys(showcases + occupied))[:OCCUPIED_TILES_DONE]
    labels = [record for tile in done for record in contents[tile.cell]]
    done += [tile for tile in shuffled if tile.cell not in contents][:EMPTY_TILES_DONE]
    labeler.import_placed(place_records(project, "demo", labels), Completion([t.id for t in done]))
