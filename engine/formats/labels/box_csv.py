"""Box CSV: `class,x,y,z,dx,dy,dz,yaw`, with optional `scene`, `ignore` and other columns."""

from itertools import chain
from pathlib import Path

from engine.formats.labels.records import (
    FLAGS,
    KNOWN_COLUMNS,
    Batches,
    BoxRecord,
    Columns,
    fault_in,
    other_cells,
    rounded,
)
from engine.formats.table import Row, read_table, write_table
from engine.geometry.box import Box


def read_box(row: Row) -> Box:
    box = Box(*(row.number(name) for name in Box._fields))
    if fault := fault_in(box):
        raise row.error(fault)
    return box


def read_boxes(path: Path) -> list[BoxRecord]:
    table = read_table(path, ["class"], Box._fields)
    others = {name: typed for name, typed in table.columns.items() if name not in KNOWN_COLUMNS}
    return [
        BoxRecord(
            row.required_text("class"),
            read_box(row),
            row.text("scene"),
            _is_doubtful(row),
            {typed: row.text(name) for name, typed in others.items() if row.text(name)},
            f"line {row.line}",
        )
        for row in table.rows
    ]


def write_boxes(path: Path, batches: Batches, columns: Columns) -> None:
    rows = (
        [record.class_name, *map(repr, rounded(record.box)), *other_cells(record, columns)]
        for record in chain.from_iterable(batches)
    )
    write_table(path, ["class", *Box._fields, *columns], rows)


def _is_doubtful(row: Row) -> bool:
    flag = FLAGS.get(row.text("ignore").lower())
    if flag is None and row.number("ignore") not in (0, 1):
        raise row.error(f"ignore is {row.text('ignore')!r}; it must be 0 or 1.")
    return row.number("ignore") == 1 if flag is None else flag
