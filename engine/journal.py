"""The finished parts of a long job, kept on disk so that a stopped one can go on from there."""

import hashlib
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tokenize import TokenError
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy

LAYOUT = 1  # raise it when any job's parts change their form

Part = Sequence[np.ndarray]


def name_for(*job: object) -> str:
    """Jobs share a name only if they print alike."""
    return hashlib.sha256(repr((LAYOUT, job)).encode()).hexdigest()[:16]


@contextmanager
def staging_dir(folder: Path, *resumable: type[Exception]) -> Iterator[Path]:
    """A folder for a job's journals. It outlasts only a kill, Ctrl+C and the errors named."""
    if folder.is_symlink():
        folder.unlink()
    folder.mkdir(exist_ok=True)
    stopped = False
    try:
        yield folder
    except BaseException as error:
        stopped = isinstance(error, (KeyboardInterrupt, *resumable)) and any(folder.iterdir())
        if stopped:
            error.add_note(f"Run it again to go on, or delete {folder}.")
        raise
    finally:
        if not stopped:
            shutil.rmtree(folder, ignore_errors=True)


class Journal:
    def __init__(self, folder: Path, *job: object) -> None:
        """`job` is everything that the parts depend on."""
        self.path = folder / f"{name_for(*job)}.journal"

    def resume(self, rest: Callable[[int], Iterable[Part]]) -> Iterator[Part]:
        """The parts that were kept, then those of `rest(how many)`, which are kept in turn."""
        if self.path.is_symlink():
            self.discard()
        with self.path.open("a+b") as file:
            count, end = 0, file.seek(0)
            # What a kill or a power cut has spoilt is simply done again.
            while (part := _intact_part(file)) is not None:
                count, end = count + 1, file.tell()
                yield part
            file.seek(end)
            file.truncate()
            for part in rest(count):
                _write_part(file, part)
                yield part

    def once(self, work: Callable[[], Part]) -> Part:
        """For a job of one part."""
        [part] = self.resume(lambda count: [] if count else [work()])
        return part

    def again(self) -> Iterator[Part]:
        """The parts, once `resume` has been through them."""
        with self.path.open("rb") as file:
            while file.peek(1):
                yield _read_part(file)[0]

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)


def _write_part(file: BinaryIO, part: Part) -> None:
    # NumPy's own writing loses the error number, by which a full disk is known.
    for values in (np.array([len(part), _checksum(part)]), *part):
        kind = npy.dtype_to_descr(values.dtype)
        header = {"descr": kind, "fortran_order": False, "shape": values.shape}
        npy.write_array_header_1_0(file, header)
        file.write(_bytes_of(values))
    file.flush()


def _read_part(file: BinaryIO) -> tuple[Part, int]:
    count, checksum = npy.read_array(file)
    return [npy.read_array(file) for _ in range(count)], checksum


def _intact_part(file: BinaryIO) -> Part | None:
    with suppress(ValueError, TypeError, MemoryError, SyntaxError, TokenError):
        part, checksum = _read_part(file)
        return part if checksum == _checksum(part) else None
    return None


def _checksum(part: Part) -> int:
    return sum(zlib.crc32(_bytes_of(values)) for values in part)


def _bytes_of(values: np.ndarray) -> memoryview:
    return values.ravel().view(np.uint8).data
