"""The file beside an export of frames: where each frame lies, and what its format can't hold."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from engine.formats.labels.frames import one_word
from engine.formats.labels.records import DONT_CARE, KNOWN_COLUMNS, BoxRecord
from engine.geometry.box import Box, as_array
from engine.survey.coordinates import CoordinateSystem
from engine.survey.scene import Scene

SIDECAR = "local-labeler-frames.json"
SAME_BOX_METRES = 0.5


def describe_frame(
    scene: Scene, origin: np.ndarray, records: Sequence[BoxRecord]
) -> dict[str, Any]:
    """`records` are in the frame's own coordinates: metres from `origin`."""
    boxes = [
        {"box": r.box, "class": r.class_name, "ignore": r.doubtful, "extra": dict(r.extra)}
        for r in records
    ]
    return {
        "scene": scene.name,
        "origin_m": origin.tolist(),
        **asdict(scene.system),
        "boxes": boxes,
    }


def with_details(records: Sequence[BoxRecord], frame: Mapping[str, Any]) -> list[BoxRecord]:
    """Gives boxes back their flags and their classes' real names, unless they were edited."""
    written = [
        BoxRecord(
            str(item["class"]),
            Box(*item["box"]),
            "",
            bool(item["ignore"]),
            item["extra"],
        )
        for item in frame["boxes"]
    ]
    if not written or not records:
        return list(records)
    names = {one_word(record): record.class_name for record in written if not record.doubtful}
    tree = cKDTree(as_array(record.box for record in written)[:, :3])
    gaps, nearest = tree.query(as_array(record.box for record in records)[:, :3])
    result = []
    for record, gap, before in zip(records, gaps, (written[k] for k in nearest), strict=True):
        if gap < SAME_BOX_METRES and record.class_name in (before.class_name, one_word(before)):
            extra = {k: str(v) for k, v in before.extra.items() if k.lower() not in KNOWN_COLUMNS}
            record = replace(
                record, class_name=before.class_name, doubtful=before.doubtful, extra=extra
            )
        elif record.class_name != DONT_CARE:
            record = replace(record, class_name=names.get(record.class_name, record.class_name))
        result.append(record)
    return result


def on_the_map(records: Sequence[BoxRecord], about: Mapping[str, Any]) -> list[BoxRecord]:
    """From metres, in a frame or a whole scene, to the source's own coordinates."""
    system = CoordinateSystem(about["crs"], about["xy_unit"], about["z_unit"], about["meridian"])
    boxes = as_array(record.box for record in records)
    boxes[:, :3] += about.get("origin_m", 0)
    moved = system.boxes_to_source(boxes).tolist()
    return [replace(r, box=Box(*box), frame="") for r, box in zip(records, moved, strict=True)]


def sidecar_above(path: Path) -> Path | None:
    candidates = (folder / SIDECAR for folder in path.resolve().parents[:2])
    return next((candidate for candidate in candidates if candidate.is_file()), None)
