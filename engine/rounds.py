"""A round: train, predict, score, publish. F5 and `train` both call `run_round`."""

import secrets
from bisect import bisect_right
from dataclasses import asdict
from datetime import UTC, datetime

import numpy as np

from engine.detector.examples import UNSURE, Examples
from engine.detector.settings import Training
from engine.errors import LabelerError
from engine.geometry.box import as_array
from engine.progress import SILENT, Progress
from engine.project.project import Project
from engine.project.records import Label, Proposal, Round, Tile, TileState
from engine.project.results import MODEL_ENDING, publish_round, remove_unused_models
from engine.selection.proposals import left_unanswered
from engine.uncertainty.detections import Detections
from engine.uncertainty.options import Scoring
from engine.uncertainty.scores import tile_scores

MAX_BACKGROUND = 0.7


def run_round(
    project: Project, training: Training, scoring: Scoring, progress: Progress = SILENT
) -> Round:
    """Learns from the labels as they are now. Unless it returns, the project is unchanged."""
    with project.job():
        examples, class_ids = snapshot(project)
        progress.advance("Loading the detector", 0.0)
        # torch takes seconds to import, so nothing waits for it until there is work to do.
        from engine.detector.inference import run_passes
        from engine.detector.training import train
        from engine.detector.weights import save_model

        trained = train(examples, training, progress)
        pool = [tile for tile in project.tiles() if tile.state is TileState.OPEN]
        places = [(tile.scene, tile.cell) for tile in pool]
        found = run_passes(
            trained.model,
            examples.scenes,
            places,
            scoring.passes,
            MAX_BACKGROUND,
            training.seed,
            progress,
        )
        owners = _owners(found, pool, project.tile_size)
        scores = tile_scores(
            found, owners, len(pool), scoring, np.random.default_rng(training.seed)
        )
        progress.advance("Scoring tiles", 1.0)

        record = Round(
            id=0,
            model_file=secrets.token_hex(8) + MODEL_ENDING,
            finished=datetime.now(UTC).isoformat(timespec="seconds"),
            class_ids=class_ids,
            labels=int(np.count_nonzero(examples.classes != UNSURE)),
            tiles_done=len(examples.done),
            tiles_scored=len(pool),
            steps=trained.steps,
            training=asdict(training),
            scoring=asdict(scoring),
            losses=trained.losses,
        )
        try:
            project.models.mkdir(exist_ok=True)
            save_model(trained.model, project.models / record.model_file)
            by_tile = {tile.id: float(score) for tile, score in zip(pool, scores, strict=True)}
            return publish_round(project, record, found, by_tile)
        finally:
            remove_unused_models(project)


def snapshot(project: Project) -> tuple[Examples, list[int]]:
    """What there is to learn from, and the ids of the classes that have examples."""
    with project.db.transaction(write=False):
        scenes, labels = project.scenes(), project.labels()
        done = {(t.scene, t.cell): t for t in project.tiles() if t.state is TileState.DONE}
        placed: list[Label | Proposal] = [*labels, *left_unanswered(project, labels)]

    boxes = as_array(item.box for item in placed)
    box_scenes = np.array([item.scene for item in placed], int)
    teaches = np.array([isinstance(item, Label) and not item.doubtful for item in placed], bool)
    for key in np.unique(box_scenes).tolist():
        here = np.flatnonzero(box_scenes == key)
        boxes[here, 2] -= scenes[key].ground(boxes[here])
        teaches[here] &= [(key, cell) in done for cell in scenes[key].cells_of(boxes[here])]
    if not teaches.any():
        raise LabelerError(_why_nothing_to_learn(labels, len(done)))

    ids = np.array([item.class_id for item in placed])
    class_ids = np.unique(ids[teaches]).tolist()
    classes = np.where(teaches, np.searchsorted(class_ids, ids), UNSURE)
    known = {place: bisect_right(class_ids, tile.newest_class) for place, tile in done.items()}
    return Examples(scenes, known, len(class_ids), boxes, classes, box_scenes), class_ids


def _why_nothing_to_learn(labels: list[Label], tiles_done: int) -> str:
    if labels and all(label.doubtful for label in labels):
        return "Nothing to learn from: every label is marked doubtful."
    if labels:
        return (
            "Nothing to learn from: no label lies in a finished tile. Finish the tiles that hold "
            "your boxes (Enter in the window, or import-labels --complete)."
        )
    if tiles_done:
        return "Nothing to learn from: the finished tiles are all empty. Box at least one object."
    return "Nothing to learn from: there are no labels. Box the objects in a tile and finish it."


def _owners(found: Detections, pool: list[Tile], tile_size: float) -> np.ndarray:
    """For each detection, the position in `pool` of the tile that holds its centre, or -1."""
    positions = {(tile.scene, *tile.cell): index for index, tile in enumerate(pool)}
    places = np.column_stack([found.frames, np.floor(found.boxes[:, :2] / tile_size)]).astype(int)
    return np.array([positions.get(tuple(place), -1) for place in places.tolist()], int)
