"""Files and folders that are written whole or not at all."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from filelock import FileLock

from engine.errors import LabelerError

SCRATCH_PREFIX = ".partial-"
SQLITE_JOURNALS = ("-wal", "-journal")


@contextmanager
def whole_file(path: Path, within: Path | None = None) -> Iterator[Path]:
    """Gives a scratch path of the same name, for a file or a folder, which then takes its place."""
    # Not tempfile's folder: on Windows, what is made in it keeps its owner-only rights.
    scratch = (within or path.parent) / f"{SCRATCH_PREFIX}{secrets.token_hex(4)}"
    try:
        for folder in {path.parent, scratch.parent}:
            _clear_abandoned(folder, path.parent)
        scratch.mkdir()
        try:
            with FileLock(scratch / "lock"):
                (scratch / "new").mkdir()
                yield (partial := scratch / "new" / path.name)
                _sync_all(partial)
                refuse_if_open(path)
                if partial.is_dir() and path.is_dir():
                    (scratch / "old").mkdir()
                    path.rename(scratch / "old" / path.name)
                partial.replace(path)
                _sync(path.parent, fully=True)
        finally:
            _clear(scratch, path.parent)
    except OSError as error:
        raise LabelerError(f"{path}: can't be written: {error.strerror}.") from error


def refuse_if_open(path: Path) -> None:
    """SQLite would play the journal of the old file into the new one."""
    for journal in (Path(f"{path}{ending}") for ending in SQLITE_JOURNALS):
        if journal.exists():
            raise LabelerError(
                f"{path}: another program has it open, or left {journal.name} beside it. "
                "Close it there, or choose another name."
            )


def _clear_abandoned(folder: Path, home: Path) -> None:
    """Scratch folders whose writer was killed. A live one holds its lock."""
    for scratch in folder.glob(SCRATCH_PREFIX + "[0-9a-z_]" * 8):
        if scratch.is_dir() and not scratch.is_symlink():
            with suppress(OSError):  # of which filelock's Timeout is one
                with FileLock(scratch / "lock", timeout=0):
                    pass
                _clear(scratch, home)


def _clear(scratch: Path, home: Path) -> None:
    """A folder that was moved aside goes back, unless its replacement arrived."""
    for old in scratch.glob("old/*"):
        if not (home / old.name).exists():
            old.rename(home / old.name)
    shutil.rmtree(scratch, ignore_errors=True)


def _sync_all(top: Path) -> None:
    for path in top.rglob("*") if top.is_dir() else ():
        _sync(path)
    _sync(top, fully=True)


def _sync(path: Path, fully: bool = False) -> None:
    """`fully` also empties the drive's own cache, which on macOS is a slow call apart."""
    is_folder = path.is_dir()
    # Windows opens no folder, and some network file systems sync none.
    with suppress(OSError) if is_folder else nullcontext():
        handle = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
        try:
            os.fsync(handle)
            if sys.platform == "darwin" and fully:
                import fcntl

                with suppress(OSError):
                    fcntl.fcntl(handle, fcntl.F_FULLFSYNC)
        finally:
            os.close(handle)
