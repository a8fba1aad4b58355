"""ASAM OpenLABEL 1.0: cuboids in metres, each in its scene's coordinate system."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any

from scipy.spatial.transform import Rotation

from engine.formats.labels.records import (
    KNOWN_COLUMNS,
    Batches,
    BoxRecord,
    levelled,
    read_json,
    reading,
    rounded,
    write_long_json,
)

SYSTEMS = "local_labeler_scenes"


def read_openlabel(path: Path) -> tuple[list[BoxRecord], dict[str, Any]]:
    """The boxes in metres, and for a file of ours each scene's coordinate system."""
    with reading(path, "OpenLABEL"):
        root = read_json(path)["openlabel"]
        objects, frames = root.get("objects", {}), root.get("frames", {})
        records = [r for key in objects for r in _cuboids(key, objects[key], objects[key])]
        for number, frame in frames.items():
            streams = frame.get("frame_properties", {}).get("streams", {}).values()
            clouds = [PurePosixPath(s.get("uri", "")) for s in streams]
            stems = [
                c.stem for c in clouds if c.suffix.lower() not in ("", ".jpg", ".jpeg", ".png")
            ]
            name = stems[0] if stems else str(number) * (len(frames) > 1)
            for key, item in frame.get("objects", {}).items():
                records += [replace(r, frame=name) for r in _cuboids(key, objects[key], item)]
        return records, dict(root.get("metadata", {}).get(SYSTEMS, {}))


def write_openlabel(path: Path, batches: Batches, systems: Mapping[str, Any]) -> None:
    root = {
        "metadata": {"schema_version": "1.0.0", SYSTEMS: systems},
        "coordinate_systems": {name: {"type": "scene_cs", "parent": ""} for name in systems},
        "objects": {},
    }
    keys = map(str, count())
    parts = ({(key := next(keys)): _object(key, r) for r in records} for records in batches)
    write_long_json(path, {"openlabel": root}, parts)


def _object(key: str, record: BoxRecord) -> dict[str, Any]:
    box = rounded(record.box)
    quaternion = 0.0, 0.0, math.sin(box.yaw / 2), math.cos(box.yaw / 2)
    cuboid = {"name": "box", "val": [*box[:3], *quaternion, *box[3:6]]}
    data = {
        "cuboid": [cuboid | {"coordinate_system": record.scene}],
        "boolean": [{"name": "ignore", "val": record.doubtful}],
        "text": [{"name": name, "val": text} for name, text in record.extra.items()],
    }
    return {"name": key, "type": record.class_name, "object_data": data}


def _cuboids(key: str, about: Mapping[str, Any], item: Mapping[str, Any]) -> Iterator[BoxRecord]:
    data = item.get("object_data", {})
    doubtful = any(flag["val"] for flag in data.get("boolean", []) if flag.get("name") == "ignore")
    texts = {text["name"]: str(text["val"]) for text in data.get("text", []) if "name" in text}
    extra = {name: text for name, text in texts.items() if name.lower() not in KNOWN_COLUMNS}
    for cuboid in data.get("cuboid", []):
        if (values := cuboid["val"]) is not None:
            angles = values[3:-3]
            turn = (
                Rotation.from_quat(angles)
                if len(angles) == 4
                else Rotation.from_euler("xyz", angles)
            )
            record = levelled(
                about["type"], values[:3], values[-3:], turn.as_matrix(), f"object {key}"
            )
            scene = str(cuboid.get("coordinate_system", ""))
            yield replace(record, scene=scene, doubtful=doubtful, extra=extra)
