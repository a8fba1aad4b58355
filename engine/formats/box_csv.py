"""Box CSV: `class,x,y,z,dx,dy,dz,yaw`, with optional `scene`, `ignore` and other columns."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from engine.formats.table import Row, read_table, write_table
from engine.geometry.box import MAX_COORDINATE, MAX_SIDE, Box

ORIGIN_COLUMN = "label_origin"
_KNOWN_COLUMNS = {"class", *Box._fields, "scene", "ignore", ORIGIN_COLUMN}
_FLAGS = {
    **dict.fromkeys(["", "0", "false", "no", "n"], False),
    **dict.fromkeys(["1", "true", "yes", "y"], True),
}


@dataclass(frozen=True)
class BoxRecord:
    """A box as files hold it: its position in the source's coordinates, its size in metres."""

    class_name: str
    box: Box
    scene: str = ""
    doubtful: bool = False
    extra: Mapping[str, str] = field(default_factory=dict)
    line: int = 0


def read_box(row: Row) -> Box:
    box = Box(*(row.number(name) for name in Box._fields))
    for name in ("x", "y", "z"):
        if abs(getattr(box, name)) > MAX_COORDINATE:
            raise row.error(f"{name} is {row.text(name)}, beyond the limit of {MAX_COORDINATE:g}.")
    for name in ("dx", "dy", "dz"):
        if not 0 < getattr(box, name) <= MAX_SIDE:
            raise row.error(
                f"{name} is {row.text(name)}; a size must be above 0 and at most {MAX_SIDE:g} m."
            )
    if abs(box.yaw) > 4 * math.pi:
        raise row.error(f"yaw is {row.text('yaw')}; it must be in radians, not degrees.")
    return box


def read_boxes(path: Path) -> list[BoxRecord]:
    table = read_table(path, ["class"], Box._fields)
    others = {name: typed for name, typed in table.columns.items() if name not in _KNOWN_COLUMNS}
    return [
        BoxRecord(
            row.required_text("class"),
            read_box(row),
            row.text("scene"),
            _is_doubtful(row),
            {typed: row.text(name) for name, typed in others.items() if row.text(name)},
            row.line,
        )
        for row in table.rows
    ]


def write_boxes(path: Path, records: Sequence[BoxRecord], columns: Sequence[str]) -> None:
    """`columns` follow the box's own, and are followed by any others that the records hold."""
    # Files are read without regard to case, so two spellings of a name must share a column.
    spellings = {name.lower(): name for record in records for name in record.extra}
    others = {**spellings, **{name: name for name in columns}}
    names = list(dict.fromkeys([*columns, *others]))

    def cells(record: BoxRecord) -> list[str]:
        known = {name.lower(): value for name, value in record.extra.items()}
        known |= {"scene": record.scene, "ignore": str(int(record.doubtful))}
        # Nine decimals hold a tenth of a millimetre even in degrees.
        numbers = [repr(round(value, 9) + 0.0) for value in record.box]
        return [record.class_name, *numbers, *(known.get(name, "") for name in names)]

    write_table(path, ["class", *Box._fields, *(others[n] for n in names)], map(cells, records))


def _is_doubtful(row: Row) -> bool:
    flag = _FLAGS.get(row.text("ignore").lower())
    if flag is None and row.number("ignore") not in (0, 1):
        raise row.error(f"ignore is {row.text('ignore')!r}; it must be 0 or 1.")
    return row.number("ignore") == 1 if flag is None else flag
