"""The current model's boxes for a project's own clouds or for others, and how good they are."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from engine.cluster import HERE, Workers
from engine.errors import LabelerError
from engine.evaluation.report import report
from engine.formats.clouds.cloud import Georeference
from engine.formats.labels.gis import MEASURES
from engine.formats.labels.records import BoxRecord
from engine.geometry.box import Box
from engine.journal import Journal
from engine.prediction import Predictor
from engine.progress import Progress
from engine.project.cloud_import import import_clouds
from engine.project.export import Target, export_boxes
from engine.project.project import Project
from engine.project.records import TileState
from engine.project.results import require_model
from engine.settings import Detecting


def detect(
    project: Project,
    clouds: Sequence[Path],
    target: Target,
    detecting: Detecting,
    progress: Progress,
    workers: Workers = HERE,
    georeference: Georeference | None = None,
) -> int:
    """Writes the merged boxes of the passes to `target`, and returns how many there are."""
    record, classes = require_model(project), project.classes()
    # A cluster's workers must be able to read the points, so those go beside the output.
    scratch = None if workers is HERE else target.path.parent
    with _holding(project, clouds, scratch, progress, georeference) as source:
        scenes = source.scenes()
        places = [(key, cell) for key, scene in scenes.items() for cell in scene.runs]
        predictor = Predictor(project, record, progress, workers)
        journal = _journal(target, source, predictor, detecting)
        found = predictor.boxes(scenes, places, detecting, journal)
        columns = found.classes, found.boxes, found.frames, found.scores, found.deviations
        records = [
            BoxRecord(
                item.name,
                Box(*box.tolist()),
                scenes[frame].name,
                extra={k: f"{v:.4f}" for k, v in zip(MEASURES, (score, *spread), strict=True)},
            )
            for index, box, frame, score, spread in zip(*columns, strict=True)
            if (item := classes.get(record.class_ids[index]))
        ]
        colours = {item.name: item.colour for item in classes.values()}
        journal.discard()
        export_boxes(source, records, MEASURES, colours, target, progress)
    return len(records)


def evaluate(
    project: Project, detecting: Detecting, progress: Progress, workers: Workers = HERE
) -> dict[str, Any]:
    """On the check tiles. If they hold no box, on all done tiles, and the result says so."""
    record, labels = require_model(project), project.labels()
    done = [tile for tile in project.tiles() if tile.state is TileState.DONE]
    predictor = Predictor(project, record, progress, workers)
    tiles = [tile for tile in done if tile.is_check]
    trial = predictor.trial(tiles, labels, detecting)
    if not (held_out := trial.boxes > 0):
        tiles, trial = done, predictor.trial(done, labels, detecting)
    if not trial.boxes:
        raise LabelerError(f"{project.folder}: no done tile holds a label to compare with.")
    names = {key: item.name for key, item in project.classes().items()}
    about = {"round": record.id, "held_out": held_out, "tiles": len(tiles)}
    return about | report(trial, names, detecting.sampling.passes)


def _journal(
    target: Target, source: Project, predictor: Predictor, detecting: Detecting
) -> Journal:
    job = [
        source.digests(),
        [s.system for s in source.scenes().values()],
        predictor.model_file.name,
    ]
    return Journal(target.path.with_name(f".{target.path.name}.unfinished"), f"{job} {detecting}")


@contextmanager
def _holding(
    project: Project,
    clouds: Sequence[Path],
    scratch: Path | None,
    progress: Progress,
    georeference: Georeference | None,
) -> Iterator[Project]:
    """The project itself, or a passing one that holds the clouds."""
    if not clouds:
        yield project
        return
    with (
        TemporaryDirectory(prefix=".local-labeler-", dir=scratch) as folder,
        Project.create(Path(folder), project.tile_size) as source,
    ):
        if failures := import_clouds(source, clouds, progress, None, georeference).failures:
            raise LabelerError(" ".join(failures))
        yield source
