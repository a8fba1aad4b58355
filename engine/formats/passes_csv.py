"""Passes CSV: `tile,pass,x,y,z,dx,dy,dz,yaw,p_<class>...,p_background`."""

from pathlib import Path

import numpy as np

from engine.errors import LabelerError
from engine.formats.labels.records import fault_in
from engine.formats.table import folded, read_table
from engine.geometry.box import Box, as_array
from engine.uncertainty.detections import Detections

SUM_TOLERANCE = 0.02


def read_passes(path: Path, passes: int) -> tuple[list[str], Detections]:
    """The tiles' names, and detections whose `groups` are positions in that list."""
    numeric = ["pass", *Box._fields, "p_background"]
    table = read_table(path, ["tile", *numeric])
    classes = [name for name in table.columns if name.startswith("p_") and name != "p_background"]
    if not classes:
        raise LabelerError(f"{path}: there is no p_<class> column besides p_background.")
    tiles: dict[str, tuple[int, str]] = {}
    boxes, vectors, numbers, groups = [], [], [], []
    for row in table.rows(numeric):
        number = row.number("pass")
        if not (number.is_integer() and 0 <= number < passes):
            raise row.error(f"pass is {number:g}; {passes} passes count from 0 to {passes - 1}.")
        vector = [row.number(name) for name in [*classes, "p_background"]]
        if min(vector) < 0 or max(vector) > 1 or abs(sum(vector) - 1) > SUM_TOLERANCE:
            raise row.error("the probabilities must lie from 0 to 1 and add up to 1.")
        if fault := fault_in(box := Box(*row.numbers(Box._fields))):
            raise row.error(fault)
        boxes.append(box)
        vectors.append(vector)
        numbers.append(number)
        name = row.required_text("tile")
        groups.append(tiles.setdefault(folded(name), (len(tiles), name))[0])
    probabilities = np.array(vectors).reshape(-1, len(classes) + 1)
    return [name for _, name in tiles.values()], Detections(
        as_array(boxes), probabilities, np.array(numbers, int), np.array(groups, int)
    )
