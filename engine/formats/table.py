"""Delimited text as people save it: any usual separator, a title above the header, empty rows."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from engine.errors import LabelerError

MAX_BYTES = 256 * 2**20
HEADER_WITHIN_LINES = 50
SEPARATORS = ",;\t| "

NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
THOUSANDS_OR_DECIMAL = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
# Text that a spreadsheet would run as a formula, and such text once it has been escaped.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    cells: dict[str, str]
    decimal_comma: bool

    def error(self, cause: str) -> LabelerError:
        return LabelerError(f"{self.path}, line {self.line}: {cause}")

    def text(self, column: str) -> str:
        value = self.cells.get(column, "")
        return value[1:] if value.startswith("'") and _FORMULA.match(value) else value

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


@dataclass(frozen=True)
class Table:
    columns: dict[str, str]  # from each lower-case name to its spelling in the file
    rows: Iterator[Row]


def read_table(path: Path, texts: Sequence[str], numbers: Sequence[str]) -> Table:
    """The rows under the first line that names all these columns, in any order and case."""
    if not (text := read_text(path)).strip():
        raise LabelerError(f"{path}: the file is empty.")
    lines = io.StringIO(text).readlines()
    start, separator = _find_header(path, lines, [*texts, *numbers])
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    try:
        header, *body = [(start + reader.line_num, [c.strip() for c in cells]) for cells in reader]
    except csv.Error as error:
        raise LabelerError(f"{path}, line {start + reader.line_num}: {error}.") from error
    names = [_column_name(cell) for cell in header[1]]
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise LabelerError(f"{path}: the column {twice[0]} appears more than once.")
    body = [
        (line, cells)
        for line, cells in body
        if any(cells) and (cells[0].lower() != names[0] or list(map(_column_name, cells)) != names)
    ]
    numeric = [names.index(name) for name in numbers]
    # One comma that can't be a thousands separator settles it for the file.
    decimal_comma = any(
        "," in cell
        and not THOUSANDS_OR_DECIMAL.fullmatch(cell)
        and NUMBER.fullmatch(cell.replace(",", "."))
        for _, cells in body
        for cell in (cells[i] for i in numeric if i < len(cells))
    )
    width = max(i for i, name in enumerate(names) if name) + 1

    def rows() -> Iterator[Row]:
        for line, cells in body:
            row = Row(path, line, dict(zip(names, cells, strict=False)), decimal_comma)
            if any(cells[len(names) :]) or len(cells) <= max(numeric):
                raise row.error(f"the header has {width} columns, but this row has {len(cells)}.")
            if any("\n" in cell and cell.count(separator) >= width - 1 for cell in cells):
                raise row.error("a quotation mark on an earlier line is never closed.")
            yield row

    return Table({n: cell for n, cell in zip(names, header[1], strict=True) if n}, rows())


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(_as_text, header))
        writer.writerows(map(_as_text, row) for row in rows)


def folded(name: str) -> str:
    """Names that differ only in letter case, or in how an accent is encoded, are one name."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise LabelerError(f"{path}: larger than the limit of {MAX_BYTES // 2**20} MB for labels.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise LabelerError(f'{path}: not UTF-8 text. Save it as "CSV UTF-8".') from error


def _as_text(cell: str) -> str:
    return "'" + cell if _FORMULA.match(cell) and not NUMBER.fullmatch(cell) else cell


def _column_name(cell: str) -> str:
    return cell.strip().lower()


def _find_header(path: Path, lines: list[str], required: list[str]) -> tuple[int, str]:
    fewest_missing = required
    for number, line in enumerate(lines[:HEADER_WITHIN_LINES]):
        for separator in SEPARATORS:
            start = line[: csv.field_size_limit()]
            cells = next(csv.reader([start], delimiter=separator, skipinitialspace=True), [])
            names = set(map(_column_name, cells))
            if not (missing := [name for name in required if name not in names]):
                return number, separator
            fewest_missing = min(fewest_missing, missing, key=len)
    raise LabelerError(f"{path}: found no header with the columns {', '.join(fewest_missing)}.")
