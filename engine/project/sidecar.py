"""The file beside an export of frames: where each frame lies, and what its format can't hold."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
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

_system = lru_cache(maxsize=16)(CoordinateSystem)  # each sets up its projections once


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
    """Gives boxes back their columns, their flags and their classes' real names."""
    written = [
        BoxRecord(str(item["class"]), Box(*item["box"]), "", bool(item["ignore"]), item["extra"])
        for item in frame["boxes"]
    ]
    names = {one_word(record): record.class_name for record in written if not record.doubtful}
    originals, result = _originals(records, written), []
    for index, record in enumerate(records):
        if before := originals.get(index):
            extra = {k: str(v) for k, v in before.extra.items() if k.lower() not in KNOWN_COLUMNS}
            record = replace(record, extra=extra)
        if before and _same_class(record, before):
            name, doubtful = before.class_name, before.doubtful
            record = replace(record, class_name=name, doubtful=doubtful, states_doubtful=True)
        elif before and record.class_name == DONT_CARE:
            record = replace(record, class_name=before.class_name)
        else:
            record = replace(record, class_name=names.get(record.class_name, record.class_name))
        result.append(record)
    return result


def _originals(records: Sequence[BoxRecord], written: Sequence[BoxRecord]) -> dict[int, BoxRecord]:
    """The written box that each record is, or was edited from. None is given to two records."""
    if not written or not records:
        return {}
    now, then = (as_array(record.box for record in side) for side in (records, written))
    # So near, a box still covers most of the object that it was on.
    limits = np.maximum(then[:, 3:5].min(axis=1) / 2, SAME_BOX_METRES)
    pairs = [
        (math.dist(now[k, :6], then[j, :6]) + (0 if _same_class(records[k], before) else 1), k, j)
        for j, (before, near) in enumerate(
            zip(written, cKDTree(now[:, :2]).query_ball_point(then[:, :2], limits), strict=True)
        )
        for k in near
        if abs(now[k, 2] - then[j, 2]) < (now[k, 5] + then[j, 5]) / 2
    ]
    originals, taken = dict[int, BoxRecord](), set()
    for _, k, j in sorted(pairs):
        if k not in originals and j not in taken:
            originals[k] = written[j]
            taken.add(j)
    return originals


def _same_class(record: BoxRecord, before: BoxRecord) -> bool:
    return record.class_name in (before.class_name, one_word(before))


def on_the_map(records: Sequence[BoxRecord]) -> list[BoxRecord]:
    """Those that are in metres, in a frame or a whole scene, go to the source's own coordinates."""
    result = []
    for about, members in groupby(records, attrgetter("system")):
        group = list(members)
        if about:
            system = _system(about["crs"], about["xy_unit"], about["z_unit"], about["meridian"])
            boxes = as_array(record.box for record in group)
            boxes[:, :3] += about.get("origin_m", 0)
            moved = zip(group, system.boxes_to_source(boxes).tolist(), strict=True)
            group = [replace(record, box=Box(*box), system=None) for record, box in moved]
        result += group
    return result


def sidecar_above(path: Path) -> Path | None:
    candidates = (folder / SIDECAR for folder in path.resolve().parents[:2])
    return next((candidate for candidate in candidates if candidate.is_file()), None)
