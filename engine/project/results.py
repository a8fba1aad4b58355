"""What a round leaves behind: its model's file, and the boxes of its passes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from engine.errors import LabelerError
from engine.geometry.box import MAX_COORDINATE
from engine.project.project import Project
from engine.project.records import Tile, TileState
from engine.project.round_records import GROWTH, Round
from engine.uncertainty.detections import Detections

MODEL_ENDING = ".safetensors"
LATEST_KEPT, MILESTONES_KEPT = 8, 3


def model_path(project: Project, record: Round) -> Path:
    return (project.models / Path(record.model_file).name).resolve()


def require_model(project: Project) -> Round:
    if (record := project.current_round()) is None:
        raise LabelerError(f"{project.folder}: there is no model yet. Train one first.")
    return record


def has_model(project: Project, record: Round) -> bool:
    return model_path(project, record).is_file()


def remove_unused_models(project: Project) -> None:
    """Keeps the model in use, the latest few, and a few older ones to measure progress against."""
    rounds, milestones = project.rounds(), list[Round]()
    for record in rounds:
        if not milestones or record.labels >= GROWTH * milestones[-1].labels:
            milestones.append(record)
    kept = [*rounds[-LATEST_KEPT:], *milestones[-MILESTONES_KEPT:], project.current_round()]
    project.remove_unused(project.models, MODEL_ENDING, {k.model_file for k in kept if k})


def pack_passes(tile: Tile, tile_size: float, found: Detections) -> bytes:
    table = np.column_stack([found.passes, found.boxes, found.probabilities])
    table[:, 1:3] -= np.multiply(tile.cell, tile_size)
    return table.astype("<f4").tobytes()


def read_passes(
    project: Project, record: Round, tiles: Sequence[Tile]
) -> tuple[Detections, np.ndarray]:
    """The round's passes in the tiles and their rims, with positions in `tiles` as groups.

    Also each detection's owner: that position again, or -1 if it is centred on the rim.
    Objects of a class that the tile doesn't ask for are left out.
    """
    stored = project.round_tables.passes(record.passes_key, [tile.id for tile in tiles])
    width = 1 + 7 + len(record.class_ids) + 1
    # A damaged entry counts as empty: the next round replaces it.
    blobs = [b if len(b := stored.get(tile.id, b"")) % (4 * width) == 0 else b"" for tile in tiles]
    table = np.frombuffer(b"".join(blobs), "<f4").reshape(-1, width)
    groups = np.repeat(np.arange(len(tiles)), [len(blob) // (4 * width) for blob in blobs])
    passes, sides, chances = table[:, 0], table[:, 4:7], table[:, 8:]
    sound = (np.abs(table) < MAX_COORDINATE).all(axis=1) & (sides > 0).all(axis=1)
    sound &= (passes >= 0) & (passes < record.sampling.passes) & (chances >= 0).all(axis=1)
    if any(tile.done_for and tile.state is TileState.OPEN for tile in tiles):
        asked = [[tile.asks_for(key) for key in record.class_ids] for tile in tiles]
        sound &= np.array(asked)[groups, chances[:, :-1].argmax(axis=1)]
    table, groups = table[sound].astype(float), groups[sound]
    owners = np.where((table[:, 1:3] // project.tile_size == 0).all(axis=1), groups, -1)
    table[:, 1:3] += np.reshape([tile.cell for tile in tiles], (-1, 2))[groups] * project.tile_size
    return Detections(table[:, 1:8], table[:, 8:], table[:, 0].astype(int), groups), owners
