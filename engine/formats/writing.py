"""Files and folders that are written whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from engine.errors import LabelerError


@contextmanager
def whole_file(path: Path, within: Path | None = None) -> Iterator[Path]:
    """Gives a scratch path of the same name, for a file or a folder, which then takes its place."""
    try:
        with TemporaryDirectory(prefix=".partial-", dir=within or path.parent) as scratch:
            partial = Path(scratch) / path.name
            yield partial
            if partial.is_dir() and path.is_dir():
                path.rename(Path(scratch) / f"{path.name}.old")
            partial.replace(path)
    except OSError as error:
        raise LabelerError(f"{path}: can't be written: {error.strerror}.") from error
