"""OpenPCDet's custom data set: `x y z dx dy dz heading class`, about the geometric centre."""

from pathlib import Path

import numpy as np

from engine.errors import LabelerError
from engine.formats.labels.frames import (
    Frame,
    add_to_split,
    in_folder,
    numbers,
    one_word,
    word_rows,
    write_lines,
)
from engine.formats.labels.records import DONT_CARE, BoxRecord, reading
from engine.geometry.box import Box


def read_openpcdet(path: Path) -> list[BoxRecord]:
    records = []
    for where, words in word_rows(path):
        if len(words) != 8:
            raise LabelerError(f"{path}, {where}: OpenPCDet has 8 columns, not {len(words)}.")
        with reading(Path(f"{path}, {where}"), "OpenPCDet"):
            box = Box(*map(float, words[:7]))
        records.append(BoxRecord(words[7], box, "", words[7] == DONT_CARE, where=where))
    return records


def write_openpcdet(folder: Path, frame: Frame) -> None:
    """OpenPCDet fails on an empty file, and learns nothing from a frame with no object."""
    if frame.records:
        lines = [f"{numbers(record.box)} {one_word(record)}" for record in frame.records]
        write_lines(folder / "labels" / f"{frame.name}.txt", lines)
        np.save(in_folder(folder / "points" / f"{frame.name}.npy"), frame.points)
    teaches = not all(record.doubtful for record in frame.records)
    add_to_split(folder, frame if teaches else frame._replace(split=""))
