"""Formats with a file of points and a file of boxes for each frame, in float32's reach."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from engine.formats.labels.records import DONT_CARE, BoxRecord, read_text
from engine.geometry.box import Box

SKIN = 0.1  # added to each side of a box, for the points that lie on its faces


class Frame(NamedTuple):
    name: str
    points: np.ndarray  # float32 rows of x, y, z, and intensity from 0 to 1
    records: list[BoxRecord]
    split: str  # "train" or "val"; nothing if it may hold objects that have no box
    boxes_before: int  # in the earlier frames


def inside(points: np.ndarray, records: Sequence[BoxRecord], solid: bool = True) -> np.ndarray:
    """Which points lie in any of the boxes; unless `solid`, at whatever height."""
    found = np.zeros(len(points), bool)
    if not records:
        return found
    order = points[:, 0].argsort()
    eastings = points[order, 0]
    for box in (r.box._replace(dx=r.box.dx + SKIN, dy=r.box.dy + SKIN) for r in records):
        radius = math.hypot(box.dx, box.dy) / 2
        near = order[slice(*eastings.searchsorted([box.x - radius, box.x + radius]))]
        if solid:
            near = near[np.abs(points[near, 2] - box.z) <= (box.dz + SKIN) / 2]
        found[near[box.covers(points[near, :2])]] = True
    return found


def one_word(record: BoxRecord) -> str:
    """The class for formats that split on spaces. The sidecar keeps the real name."""
    return DONT_CARE if record.doubtful else "_".join(record.class_name.split())


def numbers(values: Sequence[float]) -> str:
    return " ".join(f"{value:.6f}" for value in values)


def row_record(name: str, box: Box, where: str, extra: Mapping[str, str]) -> BoxRecord:
    """A box from a format whose only flag is the class DontCare."""
    doubtful = name == DONT_CARE
    return BoxRecord(name, box, "", doubtful, extra, where, states_doubtful=doubtful)


def word_rows(path: Path) -> list[tuple[str, list[str]]]:
    """Each line that has words, with its place for messages. The file may be empty."""
    lines = read_text(path).replace("\x1a", "").splitlines()
    return [(f"line {k}", line.split()) for k, line in enumerate(lines, 1) if line.strip()]


def write_lines(path: Path, lines: Sequence[str], append: bool = False) -> None:
    with in_folder(path).open("a" if append else "w", encoding="utf-8", newline="\n") as file:
        file.writelines(line + "\n" for line in lines)


def in_folder(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def add_to_split(folder: Path, frame: Frame) -> None:
    for split in ("train", "val"):
        names = [frame.name] if split == frame.split else []
        write_lines(folder / "ImageSets" / f"{split}.txt", names, append=True)
