"""Which ground a model has learned from, in a form that can travel with it.

A tile is named by its cloud's digest and its place within that cloud, which says nothing of where
on earth it is. A project with the same cloud can then keep it from being a check tile.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.project.project import Project

Lineage = list[dict[str, Any]]


def lineage_of(project: Project) -> Lineage:
    trained = {tile.id: tile.cell for tile in project.tiles() if tile.trained}
    cells: dict[int, list[tuple[int, int]]] = {}
    for tile, cloud in project.clouds.tiles_and_clouds():
        if tile in trained:
            cells.setdefault(cloud, []).append(trained[tile])
    own = [
        {
            "cloud": cloud.digest,
            "side": project.tile_size,
            "corners": (np.multiply(cells[cloud.id], project.tile_size) - cloud.area[:2])
            .round(2)
            .tolist(),
        }
        for cloud in project.clouds.all()
        if cloud.id in cells
    ]
    return own + [
        part for record in project.rounds() for part in record.taught_by if part not in own
    ]


def tiles_in(project: Project, lineage: Sequence[dict[str, Any]]) -> list[int]:
    """The ids of the project's tiles that overlap that ground."""
    if not lineage:
        return []
    clouds, size, found = {k.digest: k for k in project.clouds.all()}, project.tile_size, set()
    for part in lineage:
        if cloud := clouds.get(part["cloud"]):
            corners = np.reshape(part["corners"], (-1, 2)) + cloud.area[:2]
            first, last = (((corners + k) // size).astype(int) for k in (0.1, part["side"] - 0.1))
            for (west, south), (east, north) in zip(first.tolist(), last.tolist(), strict=True):
                found |= {
                    (cloud.scene, c, r)
                    for c in range(west, east + 1)
                    for r in range(south, north + 1)
                }
    return [key for key, *place in project.tile_tables.places().tolist() if (*place,) in found]


def mark_inherited(project: Project) -> None:
    """For clouds that are imported after a model that had learned from them."""
    lineage = [part for record in project.rounds() for part in record.taught_by]
    project.tile_tables.mark_trained(tiles_in(project, lineage))
