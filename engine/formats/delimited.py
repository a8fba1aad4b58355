"""Tells how delimited text is laid out: its separator, its header and its decimal mark."""

import csv
import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from engine.errors import LabelerError

HEADER_WITHIN_LINES = 50
MAX_LINE = 2**20
SEPARATORS = ";|\t ,"  # the comma last, since it may be the decimal mark

NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_THOUSANDS_OR_DECIMAL = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


class Split(NamedTuple):
    """One way to read a line."""

    line: int  # counted from 0
    separator: str
    cells: list[str]


def lines_of(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield from iter(partial(file.readline, MAX_LINE), "")
    except UnicodeDecodeError as error:
        raise not_text(path) from error


def not_text(path: Path) -> LabelerError:
    return LabelerError(f'{path}: not UTF-8 text. Save it as "CSV UTF-8".')


def cells_of(line: str, separator: str) -> list[str]:
    line = line[: csv.field_size_limit()]
    line = " ".join(line.split()) if separator == " " else line.rstrip().rstrip(separator)
    row = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in row]


def splits(lines: Iterable[tuple[int, str]], first: str = "") -> Iterator[Split]:
    """Each numbered line under each separator, the likeliest first."""
    for index, line in lines:
        for separator in first + SEPARATORS:
            cells = cells_of(line, separator)
            # In "x , y" the spaces only pad the comma.
            if separator != " " or "," not in cells:
                yield Split(index, separator, cells)


def has_decimal_comma(path: Path, rows: Iterable[Iterable[str]]) -> bool:
    """`rows` give the cells that should be numbers. It reads only as far as it must."""
    unclear = ""
    for row in rows:
        numbers = [c for c in row if NUMBER.fullmatch(c.replace(",", ".").replace("−", "-"))]
        commas = [cell for cell in numbers if "," in cell]
        if not all(map(_THOUSANDS_OR_DECIMAL.fullmatch, commas)):
            return True
        unclear = unclear or next(iter(commas), "")
        if any("." in cell for cell in numbers):
            break
    if unclear:
        raise LabelerError(f"{path}: the comma in {unclear} could mark decimals or thousands.")
    return False
