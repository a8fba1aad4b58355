"""Box CSV: `class,x,y,z,dx,dy,dz,yaw`, or just `class,x,y`, with any other columns."""

import math
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from engine.errors import LabelerError
from engine.formats.delimited import NUMBER
from engine.formats.labels.attributes import FLAGS
from engine.formats.labels.driver import Coordinates, FileDriver, LabelFile, Layer, ReadOptions
from engine.formats.labels.fields import (
    box_columns,
    choose_class_field,
    class_candidates,
    usual_class_field,
)
from engine.formats.labels.records import (
    KNOWN_COLUMNS,
    Batches,
    BoxRecord,
    Columns,
    other_cells,
    rounded,
)
from engine.formats.table import Row, Table, write_table
from engine.geometry.box import Box


def read_boxes(path: Path) -> list[BoxRecord]:
    return list(_read(LabelFile(path, ReadOptions())))


def write_boxes(path: Path, batches: Batches, columns: Columns) -> None:
    rows = (
        [record.class_name, *map(repr, rounded(record.box)), *other_cells(record, columns)]
        for record in chain.from_iterable(batches)
    )
    write_table(path, ["class", *Box._fields, *columns], rows)


def names_classes(path: Path) -> bool:
    """Whether its first row has a class in words, as a cloud's has not."""
    try:
        record = next(_read(LabelFile(path, ReadOptions())), None)
    except LabelerError:
        return False
    return record is not None and not NUMBER.fullmatch(record.class_name)


def _read(file: LabelFile) -> Iterator[BoxRecord]:
    table, numbers = _open(file.path)
    fallback, typed = file.options.class_name, table.columns.values()
    field = choose_class_field(file.path, typed, _candidates(table, numbers), file.options)
    if not (field or fallback):
        raise LabelerError(f"{file.path}: it has no column for the class. Give one with --class.")
    column = field.lower() if field else None
    used = {*KNOWN_COLUMNS, *numbers, column}
    others = [(name, spelling) for name, spelling in table.columns.items() if name not in used]
    has_flag = "ignore" in table.columns
    for row in table.rows(numbers):
        name = row.text(column) if column else ""
        yield BoxRecord(
            name or fallback or "",
            _box(row, numbers),
            row.text("scene"),
            has_flag and _is_doubtful(row),
            {spelling: row.text(name) for name, spelling in others},
            f"line {row.line}",
            states_doubtful=has_flag,
        )


def _layers(file: LabelFile) -> list[Layer]:
    table, numbers = _open(file.path)
    geometry = "boxes" if len(numbers) == len(Box._fields) else "points"
    count, usual = sum(1 for _ in table.rows(numbers)), usual_class_field(table.columns.values())
    return [Layer(file.path.stem, geometry, count, "", _candidates(table, numbers), usual, True)]


def _open(path: Path) -> tuple[Table, list[str]]:
    """With the columns of the box's parameters, in order; for points, of x, y and perhaps z."""
    table = Table(path, lambda names: len(box_columns(names)) + bool(usual_class_field(names)))
    found = box_columns(table.columns)
    # A height or a width alone is a note about a point, as in a list of trees.
    sized = {"dx", "dy"} <= found.keys() or {"dx", "dy", "dz"} & table.columns.keys()
    if missing := [name for name in (Box._fields if sized else "xy") if name not in found]:
        raise table.lacks(missing)
    return table, [found[name] for name in (Box._fields if sized else "xyz") if name in found]


def _candidates(table: Table, numbers: list[str]) -> list[str]:
    return class_candidates(typed for name, typed in table.columns.items() if name not in numbers)


def _box(row: Row, numbers: list[str]) -> Box:
    """What a point doesn't give is NaN."""
    if any(map(row.cells.get, numbers[3:])):
        return Box(*row.numbers(numbers))
    z = row.number(numbers[2]) if numbers[2:] and row.text(numbers[2]) else math.nan
    return Box._make([*row.numbers(numbers[:2]), z, *[math.nan] * 4])


def _is_doubtful(row: Row) -> bool:
    flag = FLAGS.get(row.text("ignore").lower())
    if flag is None and row.number("ignore") not in (0, 1):
        raise row.error(f"ignore is {row.text('ignore')!r}; it must be 0 or 1.")
    return row.number("ignore") == 1 if flag is None else flag


DRIVER = FileDriver(
    read=_read,
    layers=_layers,
    write=lambda path, batches, contents: write_boxes(path, batches, contents.columns),
    coordinates=Coordinates.SOURCE,
)
