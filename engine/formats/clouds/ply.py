"""The vertices of a PLY file."""

from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from engine.errors import LabelerError
from engine.formats.clouds.body import ascii_cloud, binary_cloud, header_of
from engine.formats.clouds.cloud import Cloud

BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
# NumPy knows the other names, such as uint8 and double, by the same meaning.
TYPES = {"char": "i1", "uchar": "u1", "int": "i4", "uint": "u4", "float": "f4"}


class _Element(NamedTuple):
    name: str
    rows: int
    properties: list[list[str]]  # a type and a name; or "list", two types and a name


def open_ply(path: Path) -> Cloud:
    try:
        lines, offset = header_of(path, "end_header")
        encoding, elements = _layout([line.split() for line in lines if line])
        order, skipped = BYTE_ORDERS[encoding], 0
        for element in elements:
            if encoding == "ascii":
                if element.name == "vertex":
                    own = slice(skipped, skipped + element.rows)
                    return ascii_cloud(path, offset, _text_row(element), element.rows, own)
                skipped += element.rows
            else:
                row = _binary_row(path, offset, element, order)
                if element.name == "vertex":
                    return binary_cloud(path, offset, row, element.rows)
                offset += element.rows * row.itemsize
    except (ValueError, LookupError, TypeError, OverflowError) as error:
        raise LabelerError(f"{path}: truncated, damaged or not PLY ({error}).") from error
    raise LabelerError(f"{path}: it holds no points with x, y and z.")


def _layout(lines: list[list[str]]) -> tuple[str, list[_Element]]:
    encoding, elements = "no format", list[_Element]()
    for keyword, *words in lines:
        if keyword == "format":
            encoding = words[0].lower()
        elif keyword == "element":
            elements.append(_Element(words[0], abs(int(words[1])), []))
        elif keyword == "property":
            elements[-1].properties.append(words)
    return encoding, elements


def _text_row(element: _Element) -> np.dtype:
    """Nothing after a list has a fixed place."""
    fixed = takewhile(lambda words: words[0] != "list", element.properties)
    return np.dtype([(name, _type(kind, "=")) for kind, name in fixed])


def _binary_row(path: Path, offset: int, element: _Element, order: str) -> np.dtype:
    fields: list[tuple[Any, ...]] = []
    for *kinds, name in element.properties:
        if kinds[0] != "list":
            fields.append((name, _type(kinds[0], order)))
        elif element.rows:
            counter = _type(kinds[1], order)
            [length] = np.fromfile(path, counter, 1, offset=offset + np.dtype(fields).itemsize)
            fields += [(f"{name} length", counter), (name, _type(kinds[2], order), (length,))]
    row = np.dtype(fields)
    for name in (name for name in row.names or () if name.endswith(" length")):
        if np.ptp(np.memmap(path, row, "r", offset, element.rows)[name]):
            raise LabelerError(f"{path}: lists of uneven length come before or among its points.")
    return row


def _type(name: str, order: str) -> np.dtype:
    if (kind := np.dtype(TYPES.get(name, name))).kind not in "fiu":
        raise ValueError(f"{name} is no type of number")
    return np.dtype(order + kind.str[1:])
