"""A cloud from named columns, as the formats with no coordinate system hold it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from engine.errors import LabelerError
from engine.formats.clouds.cloud import CHUNK_POINTS, Chunk, Cloud, Georeference, digest_of

COLOURS = ("red", "green", "blue")
_SPELLINGS = {
    "x": "easting east lon long longitude",
    "y": "northing north lat latitude",
    "z": "elevation elev height altitude alt",
    "intensity": "i reflectance amplitude",
    "red": "r diffusered",
    "green": "g diffusegreen",
    "blue": "b diffuseblue",
    "classification": "",
    "return_number": "returnnumber",
    "rgb": "rgba",
}
_MEANINGS = {word: name for name, words in _SPELLINGS.items() for word in words.split()}


def meanings(names: Iterable[str]) -> dict[str, int]:
    """The position of each column that we use. A column with our own name beats a synonym."""
    plain = [re.sub(r"^scalar|[^a-z]", "", re.split(r"[(\[]", n.lower())[0]) for n in names]
    found = {_MEANINGS[name]: k for k, name in enumerate(plain) if name in _MEANINGS}
    return found | {name: plain.index(name) for name in plain if name in _SPELLINGS}


def chunk_of(columns: Mapping[str, np.ndarray]) -> Chunk:
    """`columns` go by our own names."""
    attributes = {name: values for name, values in columns.items() if name not in "xyz"}
    if (packed := attributes.pop("rgb", None)) is not None and packed.itemsize == 4:
        bits = np.ascontiguousarray(packed).view(np.uint32)
        attributes |= {name: bits >> (16 - 8 * k) & 255 for k, name in enumerate(COLOURS)}
    attributes = {
        name: np.nan_to_num(values, posinf=0, neginf=0) for name, values in attributes.items()
    }
    colours = [attributes[name] for name in COLOURS if name in attributes]
    if colours and colours[0].dtype.kind == "f" and max(map(np.max, colours)) <= 1:
        attributes |= {name: attributes[name] * 255 for name in COLOURS if name in attributes}
    x, y, z = (columns[axis].astype(float) for axis in "xyz")
    return Chunk(x, y, z, attributes)


def by_name(rows: np.ndarray) -> dict[str, np.ndarray]:
    """The fields that hold one number in each row."""
    fields = {name: rows[name] for name in rows.dtype.names or ()}
    return {n: f for n, f in fields.items() if f.dtype.kind in "fiu" and f.size == rows.size}


def used_columns(path: Path, named: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Under our own names."""
    values = list(named.values())
    columns = {name: values[k].reshape(-1) for name, k in meanings(named).items()}
    if missing := [axis for axis in "xyz" if axis not in columns]:
        raise LabelerError(f"{path}: its points have no {missing[0]}.")
    return columns


def cloud_of(path: Path, named: Mapping[str, np.ndarray]) -> Cloud:
    columns = used_columns(path, named)
    count = len(columns["x"])

    def chunks() -> Iterator[Chunk]:
        for start in range(0, count, CHUNK_POINTS):
            yield chunk_of(
                {n: column[start : start + CHUNK_POINTS] for n, column in columns.items()}
            )

    return Cloud(str(path), digest_of(path), count, Georeference(), chunks)
