"""OpenPCDet's custom data set: `x y z dx dy dz heading class`, about the geometric centre."""

from pathlib import Path

import numpy as np

from engine.errors import LabelerError
from engine.formats.delimited import NUMBER
from engine.formats.labels.driver import FrameDriver, LabelFile
from engine.formats.labels.frames import (
    Frame,
    add_to_split,
    in_folder,
    inside,
    numbers,
    one_word,
    row_record,
    word_rows,
    write_lines,
)
from engine.formats.labels.records import BoxRecord, reading
from engine.formats.labels.registry import LABEL_FOLDERS
from engine.geometry.box import Box


def _recognises(file: LabelFile) -> bool:
    if not (words := file.first_words):
        return file.path.parent.name in LABEL_FOLDERS  # a frame with no objects
    return len(words) == 8 and all(map(NUMBER.fullmatch, words[:7]))


def _read(file: LabelFile) -> list[BoxRecord]:
    path, records = file.path, []
    for where, words in word_rows(path):
        if len(words) != 8:
            raise LabelerError(f"{path}, {where}: OpenPCDet has 8 columns, not {len(words)}.")
        with reading(Path(f"{path}, {where}"), "OpenPCDet"):
            box = Box(*map(float, words[:7]))
        records.append(row_record(words[7], box, where, {}))
    return records


def _write_frame(folder: Path, frame: Frame) -> None:
    """OpenPCDet fails on an empty file, and its evaluation on a class that it wasn't told of."""
    sure = [record for record in frame.records if not record.doubtful]
    doubtful = [record for record in frame.records if record.doubtful]
    for name, records in (("labels", sure), ("doubtful", doubtful)):
        if records:
            lines = [f"{numbers(record.box)} {one_word(record)}" for record in records]
            write_lines(folder / name / f"{frame.name}.txt", lines)
    if sure:
        # It can't ignore a region, and would take what stands there for background.
        hidden = inside(frame.points, doubtful) & ~inside(frame.points, sure)
        np.save(in_folder(folder / "points" / f"{frame.name}.npy"), frame.points[~hidden])
    add_to_split(folder, frame if sure else frame._replace(split=""))


DRIVER = FrameDriver(read=_read, recognises=_recognises, write_frame=_write_frame)
