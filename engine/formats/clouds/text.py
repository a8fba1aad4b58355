"""XYZ, ASC, PTS, CSV and TXT: a point on each line, with or without a header."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from engine.errors import LabelerError
from engine.formats.clouds.cloud import Chunk, Cloud, Georeference, digest_of, truncated
from engine.formats.clouds.columns import COLOURS, chunk_of, meanings
from engine.formats.delimited import (
    HEADER_WITHIN_LINES,
    NUMBER,
    cells_of,
    has_decimal_comma,
    lines_of,
    splits,
)
from engine.formats.labels.fields import box_columns

LINES_AT_ONCE = 250_000
SAMPLE_LINES = 200
# Blank, or a comment. A spreadsheet's #N/A or #REF! is no comment.
_HOLDS_NO_POINT = re.compile(r"""[\s,;|"]*(#(?!N/A|[A-Z/0]+[!?]).*|//.*|\x1a)?$""")
_COUNT = re.compile(r"\s*(\d+)[\s,;]*$")


class NotPoints(LabelerError):
    """The file is some other text, which is no failure when a whole folder is imported."""


class _Layout(NamedTuple):
    first: int  # the index of the first line that holds a point
    separator: str
    decimal_comma: bool
    columns: dict[str, int]
    header: str
    width: int


def open_text(path: Path) -> Cloud:
    sample = list(islice(lines_of(path), HEADER_WITHIN_LINES + SAMPLE_LINES))
    if sample and sample[0].lower().split()[:1] in (["ncols"], ["nrows"]):
        raise NotPoints(f"{path}: it is an Esri raster, not points.")
    layout = _layout(path, sample)
    estimate = path.stat().st_size // len(sample[layout.first]) + 1
    return Cloud(
        str(path), digest_of(path), estimate, Georeference(), partial(_chunks, path, layout)
    )


def _is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell.replace(",", "."))) or cell.lower().lstrip("+-") in (
        "nan",
        "inf",
    )


def _layout(path: Path, sample: list[str]) -> _Layout:
    rows = [(k, line) for k, line in enumerate(sample) if not _HOLDS_NO_POINT.match(line)]
    for index, separator, first in splits(rows[:HEADER_WITHIN_LINES]):
        if sum(map(_is_number, first)) < 3:
            continue
        header, columns = _header(path, sample[:index], separator, len(first))
        if columns or all(map(_is_number, first)):
            body = [cells_of(line, separator) for k, line in rows if k >= index]
            columns = columns or _unnamed_columns(path, body)
            used = ([row[k] for k in columns.values() if k < len(row)] for row in body)
            comma = has_decimal_comma(path, used)
            # Under a header, even a first row that lacks a number is a row, and at fault.
            for earlier, line in rows if header else ():
                cells = cells_of(line, separator)
                if (
                    sample.index(header) < earlier
                    and len(cells) > 2
                    and any(map(_is_number, cells))
                ):
                    index = min(index, earlier)
            return _Layout(index, separator, comma, columns, header, len(first))
    raise NotPoints(f"{path}: found no lines of x, y and z.")


def _header(path: Path, above: list[str], separator: str, width: int) -> tuple[str, dict[str, int]]:
    bare = [re.sub(r"\s*[(\[].*?[)\]]", "", line).lstrip("#/ ") for line in above]
    for index, _, names in splits(reversed(list(enumerate(bare))), first=separator):
        if {"dx", "dy", "dz", "yaw"} <= box_columns(names).keys():
            raise NotPoints(f"{path}: it holds boxes, not points. Import it as labels.")
        if {"x", "y", "z"} <= (columns := meanings(names)).keys():
            columns.pop("rgb", None)
            return above[index], {n: k for n, k in columns.items() if n in "xyz" or k < width}
    # Names that we don't know could stand in any order.
    last = next((line for line in above[::-1] if not _HOLDS_NO_POINT.match(line)), "")
    if len(cells_of(last, separator)) == width and (separator != " " or meanings(last.split())):
        raise NotPoints(f"{path}: its header doesn't name the columns x, y and z.")
    return "", {}


def _unnamed_columns(path: Path, body: list[list[str]]) -> dict[str, int]:
    width = len(body[0])
    body = [row for row in body if len(row) == width and all(map(_is_number, row))]
    values = np.array([[float(cell.replace(",", ".")) for cell in row] for row in body])
    if (
        width > 3
        and len(values) > 2
        and (np.diff(values[:, 0]) == 1).all()
        and np.ptp(values[:, 1])
    ):
        raise LabelerError(f"{path}: its first column seems to number the points. Add a header.")
    names = ["x", "y", "z", "intensity"] if width in (4, 7) else ["x", "y", "z"]
    if width in (6, 7) and (values[:, -3:] % 1 == 0).all() and values[:, -3:].min() >= 0:
        names += COLOURS
    return {name: k for k, name in enumerate(names)}


def _chunks(path: Path, layout: _Layout) -> Iterator[Chunk]:
    lines, start, promised, count = lines_of(path), 0, 0, 0
    counts_points = path.suffix.lower() == ".pts"
    while batch := list(islice(lines, LINES_AT_ONCE)):
        kept = []
        for index, line in enumerate(batch, start):
            if counts_points and (announced := _COUNT.match(line)):
                promised += int(announced[1])
            elif (
                index >= layout.first and line != layout.header and not _HOLDS_NO_POINT.match(line)
            ):
                kept.append(index - start)
        if kept:
            table = _parse(path, [batch[k] for k in kept], [start + k + 1 for k in kept], layout)
            yield chunk_of(dict(zip(layout.columns, table.T, strict=True)))
        start, count = start + len(batch), count + len(kept)
    if count < promised:
        raise truncated(path, count, promised)


def _parse(path: Path, lines: list[str], numbers: list[int], layout: _Layout) -> np.ndarray:
    """`numbers` are the lines', for the error. Halving the lines finds the one at fault."""
    plain = lines
    if layout.decimal_comma and layout.separator == ",":
        plain = [re.sub(r'("[^",]*\d),(\d[^",]*")', r"\1.\2", line) for line in lines]
    elif layout.decimal_comma:
        plain = [line.replace(",", ".") for line in lines]
    delimiter = None if layout.separator == " " else layout.separator
    try:
        columns = list(layout.columns.values())
        return np.loadtxt(
            plain, comments=None, delimiter=delimiter, usecols=columns, ndmin=2, quotechar='"'
        )
    except ValueError as error:
        if half := len(lines) // 2:
            _parse(path, lines[:half], numbers[:half], layout)
            _parse(path, lines[half:], numbers[half:], layout)
        cause = f"{lines[0].strip()[:60]!r} lacks a number for one of {', '.join(layout.columns)}"
        raise LabelerError(f"{path}, line {numbers[0]}: {cause}.") from error
