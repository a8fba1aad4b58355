"""What a round leaves behind: its record, the boxes of its passes, and each tile's score."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from engine.errors import LabelerError
from engine.geometry.box import MAX_COORDINATE
from engine.project.project import Project
from engine.project.records import Round, Tile
from engine.settings import Settings
from engine.uncertainty.detections import Detections

MODEL_ENDING = ".safetensors"


class Ranking(NamedTuple):
    scores: dict[int, tuple[float | None, str]]  # for each tile's id, its score and the reason
    weights: list[float]  # what the scores' terms were scaled by


def model_path(project: Project, record: Round) -> Path:
    return (project.models / Path(record.model_file).name).resolve()


def require_model(project: Project) -> Round:
    if (record := project.current_round()) is None:
        raise LabelerError(f"{project.folder}: there is no model yet. Train one first.")
    return record


def add_round(project: Project, record: Round) -> int:
    fields = {k: v for k, v in asdict(record).items() if k not in ("id", "model_file")}
    insert = "INSERT INTO rounds VALUES (NULL, ?, ?) RETURNING id"
    return project.db.value(insert, record.model_file, json.dumps(fields))


def put_in_use(project: Project, number: int) -> None:
    """All that the last model said goes, so that two models' scores are never compared."""
    project.db.rows("UPDATE project SET current_round = ?", number)
    project.db.rows("DELETE FROM passes")
    project.db.rows(
        "UPDATE tiles SET score = NULL, reason = '' WHERE score NOT NULL OR reason > ''"
    )


def remove_unused_models(project: Project) -> None:
    used = {name for (name,) in project.db.rows("SELECT model_file FROM rounds")}
    project.remove_unused(project.models, MODEL_ENDING, used)


def store_settings(project: Project, settings: Settings) -> None:
    project.db.rows("UPDATE project SET settings = ?", settings.to_json())


def store_ranking(project: Project, ranking: Ranking) -> None:
    with project.db.transaction():
        project.db.rows("UPDATE project SET weights = ?", json.dumps(ranking.weights))
        project.db.many(
            "UPDATE tiles SET score = ?, reason = ? WHERE id = ?",
            ((*outcome, key) for key, outcome in ranking.scores.items()),
        )


def ranking_weights(project: Project) -> np.ndarray:
    return np.array(json.loads(project.db.value("SELECT weights FROM project")))


def pack_passes(tile: Tile, tile_size: float, found: Detections) -> bytes:
    table = np.column_stack([found.passes, found.boxes, found.probabilities])
    table[:, 1:3] -= np.multiply(tile.cell, tile_size)
    return table.astype("<f4").tobytes()


def store_passes(project: Project, packed: Mapping[int, bytes]) -> None:
    project.db.many("INSERT OR REPLACE INTO passes VALUES (?, ?)", packed.items())


def scored_tiles(project: Project) -> set[int]:
    return {key for (key,) in project.db.rows("SELECT tile FROM passes")}


def read_passes(
    project: Project, record: Round, tiles: Sequence[Tile]
) -> tuple[Detections, np.ndarray]:
    """What the passes found in the tiles and their rims, with positions in `tiles` as groups.

    Also each detection's owner: that position again, or -1 if it is centred on the rim.
    """
    chosen = "SELECT tile, detections FROM passes WHERE tile IN (SELECT value FROM json_each(?))"
    stored = dict(project.db.rows(chosen, json.dumps([tile.id for tile in tiles])))
    width = 1 + 7 + len(record.class_ids) + 1
    # A damaged entry counts as empty: the next round replaces it.
    blobs = [b if len(b := stored.get(tile.id, b"")) % (4 * width) == 0 else b"" for tile in tiles]
    table = np.frombuffer(b"".join(blobs), "<f4").reshape(-1, width)
    groups = np.repeat(np.arange(len(tiles)), [len(blob) // (4 * width) for blob in blobs])
    passes, sides, chances = table[:, 0], table[:, 4:7], table[:, 8:]
    sound = (np.abs(table) < MAX_COORDINATE).all(axis=1) & (sides > 0).all(axis=1)
    sound &= (passes >= 0) & (passes < record.sampling.passes) & (chances >= 0).all(axis=1)
    table, groups = table[sound].astype(float), groups[sound]
    owners = np.where((table[:, 1:3] // project.tile_size == 0).all(axis=1), groups, -1)
    table[:, 1:3] += np.reshape([tile.cell for tile in tiles], (-1, 2))[groups] * project.tile_size
    return Detections(table[:, 1:8], table[:, 8:], table[:, 0].astype(int), groups), owners
