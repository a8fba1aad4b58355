"""SUSTechPOINTS: a list of objects, each with position, scale and rotation."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from engine.formats.clouds.pcd import write_pcd
from engine.formats.labels.driver import FrameDriver, LabelFile
from engine.formats.labels.frames import Frame, in_folder
from engine.formats.labels.records import (
    BoxRecord,
    levelled,
    reading,
    rounded,
    write_json,
)

FULL_INTENSITY = 255
PSR_KEYS = ("position", "scale", "rotation")


def _read(file: LabelFile) -> list[BoxRecord]:
    records = []
    with reading(file.path, "a SUSTechPOINTS file"):
        for number, item in enumerate(file.json["objs"] if file.has_key("objs") else file.json, 1):
            centre, size, angles = ([item["psr"][part][a] for a in "xyz"] for part in PSR_KEYS)
            turn = Rotation.from_euler("XYZ", angles).as_matrix()
            records.append(levelled(item["obj_type"], centre, size, turn, f"object {number}"))
    return records


def _write_frame(folder: Path, frame: Frame) -> None:
    objects = []
    # It sorts ids as numbers, and takes boxes with one id for one object in several frames.
    for number, record in enumerate(frame.records, frame.boxes_before + 1):
        box = rounded(record.box)
        triples = (dict(zip("xyz", v, strict=True)) for v in (box[:3], box[3:6], (0, 0, box.yaw)))
        item = {"psr": dict(zip(PSR_KEYS, triples, strict=True)), "obj_type": record.class_name}
        # An annotator marks a box that a machine made.
        made = {"annotator": "local-labeler"} if "sd_x" in record.extra else {}
        objects.append({**item, "obj_id": str(number), **made})
    points = frame.points * np.array([1, 1, 1, FULL_INTENSITY], np.float32)
    write_pcd(in_folder(folder / "lidar" / f"{frame.name}.pcd"), points)
    write_json(in_folder(folder / "label" / f"{frame.name}.json"), objects)


DRIVER = FrameDriver(
    read=_read,
    recognises=lambda file: isinstance(file.json, list) or file.has_key("objs"),
    write_frame=_write_frame,
)
