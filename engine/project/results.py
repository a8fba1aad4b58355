"""What a round leaves behind: its record, each tile's score, and the boxes of its passes."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace

import numpy as np

from engine.project.project import Project
from engine.project.records import Round
from engine.survey.scene import Area
from engine.uncertainty.detections import Detections

MODEL_ENDING = ".safetensors"


def publish_round(
    project: Project, record: Round, found: Detections, scores: Mapping[int, float]
) -> Round:
    """Replaces the scores and passes in one step. `found.frames` are scene ids."""
    fields = {k: v for k, v in asdict(record).items() if k not in ("id", "model_file")}
    table = np.column_stack([found.passes, found.boxes, found.probabilities]).astype("<f8")
    cells = np.floor(found.boxes[:, :2] / project.tile_size).astype(int)
    members: dict[tuple[int, ...], list[int]] = {}
    for index, place in enumerate(np.column_stack([found.frames, cells]).tolist()):
        members.setdefault(tuple(place), []).append(index)
    db = project.db
    with db.transaction():
        insert = "INSERT INTO rounds VALUES (NULL, ?, ?) RETURNING id"
        number = db.value(insert, record.model_file, json.dumps(fields))
        db.rows("DELETE FROM passes")
        db.many(
            "INSERT INTO passes VALUES (?, ?, ?, ?)",
            ((*place, table[rows].tobytes()) for place, rows in members.items()),
        )
        db.rows("UPDATE tiles SET score = NULL WHERE score IS NOT NULL")
        db.many("UPDATE tiles SET score = ?2 WHERE id = ?1", scores.items())
    return replace(record, id=number)


def remove_unused_models(project: Project) -> None:
    used = {name for (name,) in project.db.rows("SELECT model_file FROM rounds")}
    project.remove_unused(project.models, MODEL_ENDING, used)


def passes_in(project: Project, latest: Round, scene: int, area: Area) -> Detections:
    """The latest round's detections that are centred in the area."""
    blobs = project.db.rows(
        "SELECT detections FROM passes"
        " WHERE scene = ? AND col >= ? AND row >= ? AND col <= ? AND row <= ?",
        scene,
        *(edge // project.tile_size for edge in area),
    )
    table = np.frombuffer(b"".join(blob for (blob,) in blobs), "<f8")
    table = table.reshape(-1, 1 + 7 + len(latest.class_ids) + 1)
    table = table[area.holds(table[:, 1], table[:, 2])]
    return Detections(
        table[:, 1:8], table[:, 8:], table[:, 0].astype(int), np.full(len(table), scene)
    )
