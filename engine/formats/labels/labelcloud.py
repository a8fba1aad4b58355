"""labelCloud's JSON: centroids with angles in degrees or radians, or eight vertices."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from engine.errors import LabelerError
from engine.formats.clouds.pcd import write_pcd
from engine.formats.labels.driver import Contents, FrameDriver, LabelFile
from engine.formats.labels.frames import Frame, in_folder
from engine.formats.labels.records import (
    BoxRecord,
    levelled,
    read_json,
    reading,
    rounded,
    write_json,
)

CLASSES_FILE = "_classes.json"
SIDES = ("length", "width", "height")


def dialect_beside(path: Path) -> str:
    """The format that labelCloud was set to, since a label file doesn't say."""
    if not (classes := path.with_name(CLASSES_FILE)).is_file():
        return ""
    with reading(classes, "labelCloud's list of classes"):
        return str(read_json(classes).get("format", ""))


def _read(file: LabelFile) -> list[BoxRecord]:
    with reading(file.path, "a labelCloud file"):
        objects = file.json["objects"]
        angles = [float(a) for item in objects for a in item.get("rotations", {}).values()]
        degrees = file.dialect == "degrees" if file.dialect else _in_degrees(file.path, angles)
        return [_record(item, degrees, f"object {k}") for k, item in enumerate(objects, 1)]


def _write_frame(folder: Path, frame: Frame) -> None:
    objects = []
    for record in frame.records:
        box = rounded(record.box)
        objects.append(
            {
                "name": record.class_name,
                "centroid": dict(zip("xyz", box[:3], strict=True)),
                "dimensions": dict(zip(SIDES, box[3:6], strict=True)),
                # labelCloud reads these by their order.
                "rotations": {"x": 0.0, "y": 0.0, "z": round(math.degrees(box.yaw) % 360, 8)},
            }
        )
    cloud = f"{frame.name}.pcd"
    write_pcd(in_folder(folder / "pointclouds" / cloud), frame.points)
    about = {"folder": "pointclouds", "filename": cloud, "path": f"pointclouds/{cloud}"}
    write_json(in_folder(folder / "labels" / f"{frame.name}.json"), about | {"objects": objects})


def _write_classes(folder: Path, contents: Contents) -> None:
    colours = contents.colours
    classes = [{"name": n, "id": k, "color": c} for k, (n, c) in enumerate(colours.items())]
    content = {
        "classes": classes,
        "default": 0,
        "type": "object_detection",
        "format": "centroid_abs",
    }
    write_json(in_folder(folder / "labels" / CLASSES_FILE), content)


def _in_degrees(path: Path, angles: list[float]) -> bool:
    if (dialect := dialect_beside(path)) in ("centroid_abs", "centroid_rel"):
        return dialect == "centroid_abs"
    # Degrees run from 0 to 360, and radians from -π to π.
    if max(map(abs, angles), default=0) > math.tau:
        return True
    if min(angles, default=0) < 0 or not any(angles):
        return False
    raise LabelerError(
        f"{path}: its angles could be degrees or radians. Put labelCloud's {CLASSES_FILE} beside "
        "it, or give --format labelcloud-degrees or labelcloud-radians."
    )


def _record(item: Mapping[str, Any], degrees: bool, where: str) -> BoxRecord:
    if "vertices" in item:
        corners = np.array(item["vertices"], float).reshape(8, 3)
        edges = corners[[3, 1, 4]] - corners[0]
        size = np.linalg.norm(edges, axis=1)
        return levelled(
            item["name"], corners.mean(axis=0), size, edges.T / size.clip(min=1e-12), where
        )
    turn = Rotation.from_euler("xyz", [item["rotations"][axis] for axis in "xyz"], degrees)
    centre, size = [item["centroid"][a] for a in "xyz"], [item["dimensions"][s] for s in SIDES]
    return levelled(item["name"], centre, size, turn.as_matrix(), where)


DRIVER = FrameDriver(
    read=_read,
    recognises=lambda file: file.has_key("objects"),
    write_frame=_write_frame,
    finish=_write_classes,
)
