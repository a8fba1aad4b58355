"""Scans a district by a randomly chosen sensor, and keeps the boxes that its points show."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from engine.formats.clouds.cloud import Chunk, Cloud, Georeference
from engine.formats.labels.records import BoxRecord
from engine.geometry.box import Box
from engine.synthetic.plots import Placed, Plots
from engine.synthetic.scanner import Echoes, Strip
from engine.synthetic.street_scanner import frame
from engine.synthetic.survey import EAST, NORTH

FEWEST_POINTS = 4
OVERTOPPED = 0.45  # a tree with less than this share of its points in the open is understorey


class Scan(NamedTuple):
    chunk: Chunk
    objects: list[Placed]
    clear: np.ndarray  # whether each shows well enough for an analyst to box it

    def cloud(self, name: str, east: float = 0.0) -> Cloud:
        chunk = replace(self.chunk, x=self.chunk.x + EAST + east, y=self.chunk.y + NORTH)
        return Cloud(name, name, len(chunk.x), Georeference(), lambda: iter([chunk]))

    def records(
        self, classes: dict[str, str], scene: str = "", east: float = 0.0
    ) -> list[BoxRecord]:
        """Of the objects whose names `classes` maps."""
        return [
            BoxRecord(
                classes[name],
                box._replace(x=box.x + EAST + east, y=box.y + NORTH),
                scene,
                doubtful=not clear,
            )
            for (name, box, _, _), clear in zip(self.objects, self.clear, strict=True)
            if name in classes
        ]


def from_the_air(land: Plots, density: float, rng: np.random.Generator) -> Scan:
    strips, steepest, seconds = (
        int(rng.integers(1, 4)),
        rng.uniform(0.1, 0.5),
        rng.uniform(0.25, 0.95),
    )
    slants = steepest * rng.uniform(0, 0.7), steepest
    flights = (
        Strip(land, rng.uniform(0, math.tau), density / strips, rng, slants) for _ in range(strips)
    )
    return _scan(land, [flight.returns(seconds) for flight in flights])


def from_the_street(land: Plots, rng: np.random.Generator) -> Scan:
    return _scan(land, [frame(land, land.width / 2, land.depth / 2, rng)])


def _scan(land: Plots, parts: list[Echoes]) -> Scan:
    chunks = [part.chunk for part in parts]
    x, y, z = (np.concatenate([getattr(chunk, axis) for chunk in chunks]) for axis in "xyz")
    attributes = {
        k: np.concatenate([c.attributes[k] for c in chunks]) for k in chunks[0].attributes
    }
    struck = np.concatenate([part.shapes for part in parts])
    order = np.argsort(struck, kind="stable")
    starts = np.searchsorted(struck[order], np.arange(len(land.shapes) + 1))
    cells, canopy = (
        (x.astype(int), y.astype(int)),
        np.zeros((int(land.width) + 1, int(land.depth) + 1)),
    )
    np.maximum.at(canopy, cells, z)
    in_the_open = z > canopy[cells] - 1.0

    objects, clear = [], []
    for item in land.placed:
        own, box = order[starts[item.shapes.start] : starts[item.shapes.stop]], item.box
        shows = len(own) >= max(FEWEST_POINTS, 0.15 * box.dx * box.dy) and z[own].max() > box.z
        if shows and item.name == "tree":
            squares = cells[0][own] * 4096 + cells[1][own]
            lit = len(np.unique(squares[in_the_open[own]])) / len(np.unique(squares))
            shows = lit > OVERTOPPED and len(own) >= 2 * FEWEST_POINTS
            box = _around_points(box, x[own], y[own], z[own]) if shows else box
        objects.append(item._replace(box=box))
        clear.append(shows)
    return Scan(Chunk(x, y, z, attributes), objects, np.array(clear, bool))


def _around_points(box: Box, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> Box:
    """A crown has no edge but where its points end."""
    margin = 0.25 * math.sqrt(box.dx * box.dy / len(x)) * np.array([-1, 1])
    (west, east), (south, north) = (np.quantile(k, (0.004, 0.996)) + margin for k in (x, y))
    height = float(z.max()) - box.bottom
    middle = (west + east) / 2, (south + north) / 2, box.bottom + height / 2
    return Box(*middle, east - west, north - south, height, 0.0)
