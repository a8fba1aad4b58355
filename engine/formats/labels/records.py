"""What every reader of boxes hands over, and every writer takes."""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from engine.errors import LabelerError
from engine.formats.table import read_text
from engine.geometry.box import MAX_COORDINATE, MAX_SIDE, Box

ORIGIN_COLUMN = "label_origin"
KNOWN_COLUMNS = {"class", *Box._fields, "scene", "ignore", ORIGIN_COLUMN}
FLAGS = {
    **dict.fromkeys(["", "0", "false", "no", "n"], False),
    **dict.fromkeys(["1", "true", "yes", "y"], True),
}
MAX_TILT = math.radians(0.5)
DONT_CARE = "DontCare"


@dataclass(frozen=True, slots=True)
class BoxRecord:
    """A box as files hold it: its position in the source's coordinates, its size in metres."""

    class_name: str
    box: Box
    scene: str = ""
    doubtful: bool = False
    extra: Mapping[str, str] = field(default_factory=dict)
    where: str = ""  # in its file, for messages: "line 3"
    frame: str = ""  # in a format with a file for each cloud, that cloud's name
    tilted: bool = False  # the file leans it, which we can't hold
    outline: np.ndarray | None = None  # from a GIS: a polygon, which overrules `box`
    crs: str = ""  # of the outline


def fault_in(box: Box) -> str:
    """What makes the box unusable, or nothing."""
    for name, value in box._asdict().items():
        if not math.isfinite(value):
            return f"{name} is {value}, which is not a number."
        if name.startswith("d") and not 0 < value <= MAX_SIDE:
            return f"{name} is {value:g}; a size must be above 0 and at most {MAX_SIDE:g} m."
        if abs(value) > MAX_COORDINATE:
            return f"{name} is {value:g}, beyond the limit of {MAX_COORDINATE:g}."
    if abs(box.yaw) > 4 * math.pi:
        return f"yaw is {box.yaw:g}; it must be in radians, not degrees."
    return ""


def levelled(name: object, centre: Any, size: Any, turn: np.ndarray, where: str) -> BoxRecord:
    """The upright box nearest to one that is turned by the matrix `turn`."""
    box = Box(*map(float, (*centre, *size)), yaw=math.atan2(turn[1, 0], turn[0, 0]))  # type: ignore[misc]
    return BoxRecord(
        "" if name is None else str(name), box, where=where, tilted=turn[2, 2] < math.cos(MAX_TILT)
    )


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turns a missing or mistyped field into one clear line."""
    try:
        yield
    except KeyError as error:
        raise LabelerError(f"{path}: not {kind}: the field {error} is missing.") from error
    except (TypeError, ValueError, IndexError, AttributeError, RecursionError) as error:
        raise LabelerError(f"{path}: damaged, or not {kind} ({error}).") from error


def read_json(path: Path) -> Any:
    with reading(path, "JSON"):
        return json.loads(read_text(path))


def write_json(path: Path, content: object) -> None:
    with path.open("w", encoding="utf-8") as file:
        json.dump(content, file)


def rounded(box: Box) -> Box:
    """Nine decimals hold a tenth of a millimetre even in degrees."""
    return Box(*(round(float(value), 9) + 0.0 for value in box))
