"""What every reader of boxes hands over, and every writer takes."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from engine.errors import LabelerError
from engine.formats.delimited import not_text
from engine.formats.labels.attributes import FieldType, common_type, type_of
from engine.geometry.box import MAX_COORDINATE, MAX_SIDE, Box

ORIGIN_COLUMN = "label_origin"
KNOWN_COLUMNS = {"class", *Box._fields, "scene", "ignore", ORIGIN_COLUMN}
MEASURES = ("score", *(f"sd_{name}" for name in Box._fields))
MAX_BYTES = 256 * 2**20  # of a file that is held whole
MAX_TILT = math.radians(0.5)
MAX_YAW = 4 * math.pi
DONT_CARE = "DontCare"
_MISTYPED = TypeError, ValueError, IndexError, AttributeError, OverflowError, RecursionError


@dataclass(frozen=True, slots=True)
class BoxRecord:
    """A box as files hold it: its position in the source's coordinates, its size in metres."""

    class_name: str
    box: Box
    scene: str = ""
    doubtful: bool = False
    extra: Mapping[str, str] = field(default_factory=dict)  # with "" for an empty cell
    where: str = ""  # in its file, for messages: "line 3"
    frame: str = ""  # in a format with a file for each cloud, that cloud's name
    tilted: bool = False  # the file leans it, which we can't hold
    outline: np.ndarray | None = None  # from a GIS: a polygon or a point, which overrules `box`
    crs: str = ""  # of the outline
    states_doubtful: bool = False  # the file has a column or a flag for `doubtful`
    system: Mapping[str, Any] | None = None  # only if `box` is in a scene's metres: that scene's

    @property
    def is_point(self) -> bool:
        """Whether it only marks where an object is, so that a box must be fitted."""
        if self.outline is None:
            return math.isnan(self.box.dx) and all(map(math.isnan, self.box[4:]))
        return len(self.outline) == 1 and any(map(math.isnan, self.box[3:]))


# Writers take boxes a batch at a time, so that an export of any size fits in memory.
Batches = Iterable[Sequence[BoxRecord]]
Columns = Mapping[str, type]  # those that follow the box's own, and what each holds


def fault_in(box: Box) -> str:
    """What makes the box unusable, or nothing."""
    x, y, z, dx, dy, dz, yaw = box
    sized = 0 < dx <= MAX_SIDE and 0 < dy <= MAX_SIDE and 0 < dz <= MAX_SIDE
    if sized and abs(x) + abs(y) + abs(z) <= MAX_COORDINATE and abs(yaw) <= MAX_YAW:
        return ""
    for name, value in box._asdict().items():
        if not math.isfinite(value):
            return f"{name} is {value}, which is not a number."
        if name.startswith("d") and not 0 < value <= MAX_SIDE:
            return f"{name} is {value:g}; a size must be above 0 and at most {MAX_SIDE:g} m."
        if abs(value) > MAX_COORDINATE:
            return f"{name} is {value:g}, beyond the limit of {MAX_COORDINATE:g}."
    if abs(yaw) > MAX_YAW:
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
    except _MISTYPED as error:
        raise LabelerError(f"{path}: damaged, or not {kind} ({error}).") from error


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        limit = f"{MAX_BYTES // 2**20} MB"
        raise LabelerError(f"{path}: larger than the limit of {limit}. Use a CSV or a GeoPackage.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise not_text(path) from error


def read_json(path: Path) -> Any:
    with reading(path, "JSON"):
        return json.loads(read_text(path))


def write_json(path: Path, content: object) -> None:
    with path.open("w", encoding="utf-8") as file:
        json.dump(content, file)


def write_long_json(path: Path, shell: object, parts: Iterable[list[Any] | dict[str, Any]]) -> None:
    """`shell` ends in an empty list or dict, which gets the items of each of `parts` in turn."""
    text = json.dumps(shell)
    opening = text.rstrip("]}")
    with path.open("w", encoding="utf-8") as file:
        file.write(opening)
        for number, part in enumerate(filter(None, parts)):
            file.write((", " if number else "") + json.dumps(part)[1:-1])
        file.write(text.removeprefix(opening))


def columns_of(
    first: Sequence[str],
    extras: Iterable[Mapping[str, str]],
    declared: Mapping[str, FieldType] | None = None,
) -> Columns:
    """`first`, then the others that the boxes have. Two spellings of a name share a column.

    A column has the type that all of its values can take. `declared` are the classes' fields.
    """
    spellings, kinds = {name: name for name in first}, dict[str, type]()
    types = {spellings.setdefault(name.lower(), name): t for name, t in (declared or {}).items()}
    types |= dict.fromkeys(MEASURES, FieldType.NUMBER)
    for extra in extras:
        for name, text in extra.items():
            spelling = spellings.setdefault(name.lower(), name)
            if text and kinds.get(spelling) is not str:
                own = type_of(text, types.get(spelling))
                kinds[spelling] = common_type(kinds.get(spelling, own), own)
    for name, kind in types.items():
        if kind is FieldType.NUMBER and kinds.get(name) is not str:
            kinds[name] = float
        elif kind is FieldType.YES_NO:
            kinds.setdefault(name, bool)
    return {name: int if name == "ignore" else kinds.get(name, str) for name in spellings.values()}


def other_cells(record: BoxRecord, columns: Iterable[str]) -> list[str]:
    known = {name.lower(): value for name, value in record.extra.items()}
    known |= {"scene": record.scene, "ignore": str(int(record.doubtful))}
    return [known.get(name.lower(), "") for name in columns]


def rounded(box: Box) -> Box:
    """Nine decimals hold a tenth of a millimetre even in degrees."""
    return Box(*(round(float(value), 9) + 0.0 for value in box))
