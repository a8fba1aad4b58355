"""Delimited text as people save it: any usual separator, a title above the header, empty rows."""

import csv
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from engine.errors import LabelerError
from engine.formats.delimited import (
    HEADER_WITHIN_LINES,
    NUMBER,
    has_decimal_comma,
    lines_of,
    splits,
)

# Text that a spreadsheet would run as a formula, and such text once it has been escaped.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
# Among these characters, float() accepts just what NUMBER does.
_PLAIN_DIGITS = re.compile(r"[0-9eE.+-]*")


class Row(NamedTuple):
    path: Path
    line: int
    cells: dict[str, str]
    decimal_comma: bool

    def error(self, cause: str) -> LabelerError:
        return LabelerError(f"{self.path}, line {self.line}: {cause}")

    def text(self, column: str) -> str:
        value = self.cells.get(column, "")
        return value[1:] if value[:1] == "'" and _FORMULA.match(value) else value

    def required_text(self, column: str) -> str:
        if not (value := self.text(column)):
            raise self.error(f"{column} is empty.")
        return value

    def number(self, column: str) -> float:
        typed = self.required_text(column)
        plain = typed.replace("−", "-")
        if self.decimal_comma:
            if "." in plain:
                raise self.error(f"{column} is {typed!r}, but other numbers use a decimal comma.")
            plain = plain.replace(",", ".")
        if not NUMBER.fullmatch(plain) or not math.isfinite(value := float(plain)):
            raise self.error(f"{column} is {typed!r}, which is not a plain number such as 1234.5.")
        return value

    def numbers(self, columns: Sequence[str]) -> list[float]:
        """As `number` for each, but several times as fast on a clean row."""
        cells = [self.cells[column] for column in columns]
        if not self.decimal_comma and _PLAIN_DIGITS.fullmatch("".join(cells)):
            try:
                if math.isfinite(sum(values := list(map(float, cells)))):
                    return values
            except ValueError:
                pass
        return list(map(self.number, columns))


class Table:
    """The rows under the line that is most like a header. They are read as they are asked for."""

    def __init__(self, path: Path, likeness: Callable[[list[str]], int]) -> None:
        """`likeness` counts the wanted columns among a line's cells, given in lower case."""
        top = list(islice(lines_of(path), HEADER_WITHIN_LINES))
        if not any(map(str.strip, top)):
            raise LabelerError(f"{path}: the file is empty.")
        self.path = path
        self._header = max(splits(enumerate(top)), key=lambda s: likeness(_names(s.cells)))
        _, typed = next(self._records(), (0, []))
        self._names = _names(typed)
        # From each lower-case name to its spelling in the file.
        self.columns = {name: cell for name, cell in zip(self._names, typed, strict=True) if name}

    def lacks(self, missing: Iterable[str]) -> LabelerError:
        return LabelerError(f"{self.path}: found no header with the columns {', '.join(missing)}.")

    def rows(self, numbers: Sequence[str]) -> Iterator[Row]:
        """Every row must reach the columns `numbers`, which also decide the decimal mark."""
        path, names, separator = self.path, self._names, self._header.separator
        if twice := [name for name in names if name and names.count(name) > 1]:
            raise LabelerError(f"{path}: the column {twice[0]} appears more than once.")
        numeric = [names.index(name) for name in numbers]
        comma = has_decimal_comma(
            path, ([cells[k] for k in numeric if k < len(cells)] for _, cells in self._body())
        )
        width, last_number = max(k for k, name in enumerate(names) if name) + 1, max(numeric)
        for line, cells in self._body():
            row = Row(path, line, dict(zip(names, cells, strict=False)), comma)
            if len(cells) <= last_number or any(cells[len(names) :]):
                raise row.error(f"the header has {width} columns, but this row has {len(cells)}.")
            if "\n" in "".join(cells) and any(
                "\n" in cell and cell.count(separator) >= width - 1 for cell in cells
            ):
                raise row.error("a quotation mark on an earlier line is never closed.")
            yield row

    def _body(self) -> Iterator[tuple[int, list[str]]]:
        """Without empty rows, or a header that is repeated where two files were joined."""
        names = self._names
        for line, cells in islice(self._records(), 1, None):
            if any(cells) and (cells[0].lower() != names[0] or _names(cells) != names):
                yield line, cells

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        start, separator, _ = self._header
        lines = islice(lines_of(self.path), start, None)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            for cells in reader:
                yield start + reader.line_num, list(map(str.strip, cells))
        except csv.Error as error:
            raise LabelerError(f"{self.path}, line {start + reader.line_num}: {error}.") from error


def read_table(path: Path, required: Sequence[str]) -> Table:
    """The table whose header names all these columns, in any order and case."""
    table = Table(path, lambda names: len(set(names) & set(required)))
    if missing := [name for name in required if name not in table.columns]:
        raise table.lacks(missing)
    return table


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(_as_text, header))
        writer.writerows(map(_as_text, row) for row in rows)


def folded(name: str) -> str:
    """Names that differ only in letter case, or in how an accent is encoded, are one name."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def _as_text(cell: str) -> str:
    return "'" + cell if _FORMULA.match(cell) and not NUMBER.fullmatch(cell) else cell


def _names(cells: Iterable[str]) -> list[str]:
    return [cell.lower() for cell in cells]
