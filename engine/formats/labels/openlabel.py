"""ASAM OpenLABEL 1.0: cuboids in metres, each in its scene's coordinate system."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from engine.formats.labels.driver import Contents, Coordinates, FileDriver, LabelFile
from engine.formats.labels.openlabel_poses import Poses
from engine.formats.labels.records import (
    DONT_CARE,
    KNOWN_COLUMNS,
    Batches,
    BoxRecord,
    levelled,
    rounded,
    write_long_json,
)

SYSTEMS = "local_labeler_scenes"
IMAGES = (".jpg", ".jpeg", ".png")


def _read(file: LabelFile) -> Iterator[BoxRecord | None]:
    root = file.json["openlabel"]
    objects, frames = root.get("objects", {}), root.get("frames", {})
    systems, poses = root.get("metadata", {}).get(SYSTEMS, {}), Poses(file.path, root)
    for key, about in objects.items():
        yield from _cuboids(key, about, about, poses, systems, "")
    for number, frame in frames.items():
        properties = frame.get("frame_properties", {})
        uris = [PurePosixPath(s.get("uri", "")) for s in properties.get("streams", {}).values()]
        clouds = [uri.stem for uri in uris if uri.suffix.lower() not in ("", *IMAGES)]
        name = clouds[0] if clouds else str(number) if len(frames) > 1 else ""
        moved = poses.in_frame(properties.get("transforms", {}))
        for key, item in frame.get("objects", {}).items():
            yield from _cuboids(key, objects[key], item, moved, systems, name)


def _write(path: Path, batches: Batches, contents: Contents) -> None:
    systems = contents.systems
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


def _cuboids(
    key: str,
    about: Mapping[str, Any],
    item: Mapping[str, Any],
    poses: Poses,
    systems: Mapping[str, Any],
    frame: str,
) -> Iterator[BoxRecord | None]:
    data, dont_care = item.get("object_data", {}), about.get("type") == DONT_CARE
    flags = [flag["val"] for flag in data.get("boolean", []) if flag.get("name") == "ignore"]
    texts = {text["name"]: str(text["val"]) for text in data.get("text", []) if "name" in text}
    extra = {name: text for name, text in texts.items() if name.lower() not in KNOWN_COLUMNS}
    for cuboid in data.get("cuboid", []):
        if cuboid["val"] is None:
            continue
        values = list(map(float, cuboid["val"]))
        size, angles = values[-3:], values[3:-3]
        # KITTI's DontCare is a region of an image, with no box in space.
        if dont_care and min(size) <= 0:
            yield None
            continue
        turn = (
            Rotation.from_quat(angles) if len(angles) == 4 else Rotation.from_euler("xyz", angles)
        )
        own = str(cuboid.get("coordinate_system") or about.get("coordinate_system", ""))
        scene, pose = poses.to_cloud(own)
        centre, axes = (pose @ [*values[:3], 1])[:3], pose[:3, :3] @ turn.as_matrix()
        if scene != own:
            size, axes = _upright(size, axes)
        yield replace(
            levelled(about["type"], centre, size, axes, f"object {key}"),
            scene=scene,
            frame="" if scene in systems else frame,
            system=systems.get(scene),
            doubtful=any(flags) if flags else dont_care,
            extra=extra,
            states_doubtful=bool(flags) or dont_care,
        )


def _upright(size: list[float], axes: np.ndarray) -> tuple[list[float], np.ndarray]:
    """The same solid, with z as its axis nearest the vertical. In a camera's system that is y."""
    up = int(np.abs(axes[2]).argmax())
    order = [*(axis for axis in range(3) if axis != up), up]
    return [size[axis] for axis in order], axes[:, order] * (1, 1, np.sign(axes[2, up]))


DRIVER = FileDriver(
    read=_read,
    recognises=lambda file: file.has_key("openlabel"),
    write=_write,
    coordinates=Coordinates.METRES,
)
