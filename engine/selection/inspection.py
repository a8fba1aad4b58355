"""Why a tile is uncertain: its objects, ranked by their share of its score."""

from typing import NamedTuple

import numpy as np

from engine.geometry.box import Box
from engine.project import results
from engine.project.project import Project
from engine.project.records import Reason, Tile
from engine.project.round_records import Round
from engine.selection.strategy import REASONS, class_weights, gain_of
from engine.uncertainty.detections import Detections
from engine.uncertainty.objects import Objects, find_objects
from engine.uncertainty.options import METRICS
from engine.uncertainty.scores import combine, tile_terms


class Doubted(NamedTuple):
    share: float
    box: Box
    sightings: Detections  # one from each pass that found it
    classes: dict[int, float]  # by id, likeliest first; what is left over is background
    spread: float  # the standard deviation of its centre and sides together, in metres
    doubt: Reason


def inspect(project: Project, record: Round, tile: Tile) -> list[Doubted]:
    found, owners = results.read_passes(project, record, [tile])
    objects = find_objects(found, record.sampling.passes)
    sets, own = objects.sets, np.flatnonzero(owners[objects.sets.seeds] == 0)
    values = _values(project, record, found, objects)
    boxes, chances = sets.mean(sets.boxes), objects.chances
    spreads = np.sqrt(sets.mean((sets.boxes - boxes[:, None]) ** 2)[:, :6].sum(axis=1))
    return [
        Doubted(
            float(values[k] / (values[own].sum() or 1)),
            Box(*boxes[k].tolist()),
            found[sets.members[k, sets.counted[k]]],
            {record.class_ids[c]: float(chances[k, c]) for c in np.argsort(-chances[k]).tolist()},
            float(spreads[k]),
            REASONS[objects.doubts[k].argmax()],
        )
        for k in own[np.argsort(-values[own], kind="stable")]
    ]


def _values(project: Project, record: Round, found: Detections, objects: Objects) -> np.ndarray:
    """What each object adds to the score, under the project's metric."""
    scoring, sets = project.settings().scoring, objects.sets
    if scoring.find is not None:
        return objects.presence * (objects.classes @ np.equal(record.class_ids, scoring.find))
    if scoring.metric in METRICS and scoring.metric != "random":
        owners = np.zeros(len(found), int)
        owners[sets.members[sets.counted]] = np.nonzero(sets.counted)[0]
        terms = tile_terms(found, owners, len(sets.seeds), record.sampling.passes, scoring)
        maxima = np.array(project.round_tables.weights())
        return combine(terms, maxima if len(maxima) == 2 else np.ones(2), scoring)
    return gain_of(objects) @ class_weights(project.counts_for(record))
