"""Box CSV: `class,x,y,z,dx,dy,dz,yaw`, with optional `scene`, `ignore` and other columns."""

from collections.abc import Sequence
from pathlib import Path

from engine.formats.labels.records import FLAGS, KNOWN_COLUMNS, BoxRecord, fault_in, rounded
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


def write_boxes(path: Path, records: Sequence[BoxRecord], columns: Sequence[str]) -> None:
    """`columns` follow the box's own, and are followed by any others that the records hold."""
    names = column_names(records, columns)
    rows = ([r.class_name, *map(repr, rounded(r.box)), *other_cells(r, names)] for r in records)
    write_table(path, ["class", *Box._fields, *names], rows)


def column_names(records: Sequence[BoxRecord], columns: Sequence[str]) -> list[str]:
    """Files are read without regard to case, so two spellings of a name share a column."""
    spellings = {name: name for name in columns}
    for record in records:
        for name in record.extra:
            spellings.setdefault(name.lower(), name)
    return list(spellings.values())


def other_cells(record: BoxRecord, names: Sequence[str]) -> list[str]:
    known = {name.lower(): value for name, value in record.extra.items()}
    known |= {"scene": record.scene, "ignore": str(int(record.doubtful))}
    return [known.get(name.lower(), "") for name in names]


def _is_doubtful(row: Row) -> bool:
    flag = FLAGS.get(row.text("ignore").lower())
    if flag is None and row.number("ignore") not in (0, 1):
        raise row.error(f"ignore is {row.text('ignore')!r}; it must be 0 or 1.")
    return row.number("ignore") == 1 if flag is None else flag
