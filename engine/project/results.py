"""What a round leaves behind: its record, each tile's score, and the boxes of its passes."""

import json
from collections.abc import Mapping
from dataclasses import asdict

import numpy as np

from engine.project.project import Project
from engine.project.records import Round
from engine.survey.scene import Area, cells_of
from engine.uncertainty.detections import Detections

MODEL_ENDING = ".safetensors"


def add_round(project: Project, record: Round) -> int:
    fields = {k: v for k, v in asdict(record).items() if k not in ("id", "model_file")}
    insert = "INSERT INTO rounds VALUES (NULL, ?, ?) RETURNING id"
    return project.db.value(insert, record.model_file, json.dumps(fields))


def publish(project: Project, number: int, found: Detections, scores: Mapping[int, float]) -> None:
    """Puts a round in use, with its scores and passes, in one step. `frames` are scene ids."""
    table = np.column_stack([found.passes, found.boxes, found.probabilities]).astype("<f8")
    members: dict[tuple[int, int, int], list[int]] = {}
    for index, cell in enumerate(cells_of(found.boxes, project.tile_size)):
        members.setdefault((int(found.frames[index]), *cell), []).append(index)
    db = project.db
    with db.transaction():
        db.rows("UPDATE project SET current_round = ?", number)
        db.rows("DELETE FROM passes")
        db.many(
            "INSERT INTO passes VALUES (?, ?, ?, ?)",
            ((*place, table[rows].tobytes()) for place, rows in members.items()),
        )
        db.rows("UPDATE tiles SET score = NULL WHERE score IS NOT NULL")
        db.many("UPDATE tiles SET score = ? WHERE id = ?", ((s, t) for t, s in scores.items()))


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
