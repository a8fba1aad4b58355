"""The rows that follow a PCD or PLY header, read in parts so that no file is too large."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from engine.errors import LabelerError
from engine.formats.clouds.cloud import Chunk, Cloud, Georeference, digest_of, truncated
from engine.formats.clouds.columns import by_name, chunk_of, cloud_of, meanings, used_columns
from engine.formats.clouds.text import LINES_AT_ONCE

MAX_HEADER_BYTES = 2**20


def header_of(path: Path, last_word: str) -> tuple[list[str], int]:
    """The lines up to the one that begins with `last_word`, and where the body starts."""
    lines, offset = [], 0
    with path.open("rb") as file:
        while line := file.readline(MAX_HEADER_BYTES - offset):
            lines.append(line.decode(errors="replace").strip())
            offset += len(line)
            if lines[-1].startswith(last_word):
                return lines, offset
    raise ValueError(f"its header has no {last_word}")


def binary_cloud(path: Path, offset: int, row: np.dtype, count: int) -> Cloud:
    if (room := (path.stat().st_size - offset) // row.itemsize) < count:
        raise truncated(path, max(room, 0), count)
    return cloud_of(path, by_name(np.memmap(path, row, "r", offset, count)))


def ascii_cloud(
    path: Path, offset: int, row: np.dtype, count: int, own: slice = slice(None)
) -> Cloud:
    """The lines beyond `own` are of something else."""

    def chunks() -> Iterator[Chunk]:
        with path.open("rb") as file:
            file.seek(offset)
            lines, found = islice(filter(bytes.strip, file), own.start, own.stop), 0
            while batch := list(islice(lines, LINES_AT_ONCE)):
                found += len(batch)
                yield chunk_of(used_columns(path, _parsed(path, batch, row)))
        if found < count:
            raise truncated(path, found, count)

    return Cloud(str(path), digest_of(path), count, Georeference(), chunks)


def _parsed(path: Path, lines: list[bytes], row: np.dtype) -> dict[str, np.ndarray]:
    names = row.names or ()
    try:
        table = np.loadtxt(lines, usecols=range(len(names)), ndmin=2)
    except ValueError as error:
        raise LabelerError(f"{path}: truncated or damaged ({error}).") from error
    named = dict(zip(names, table.T, strict=True))
    # Positions keep all their digits, whatever the header says: float32 steps by 0.5 m on a map.
    positions = {k for name, k in meanings(named).items() if name in "xyz"}
    with np.errstate(invalid="ignore", over="ignore"):
        return {
            name: values if k in positions else values.astype(row[name])
            for k, (name, values) in enumerate(named.items())
        }
