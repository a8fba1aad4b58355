"""The finished blocks of a long detection, kept on disk so that a stopped one can resume."""

import hashlib
from contextlib import suppress
from pathlib import Path

import numpy as np

from engine.uncertainty.merging import Merged

ARRAYS = len(Merged.__dataclass_fields__)


class Journal:
    def __init__(self, path: Path, job: str) -> None:
        """What another `job` left at the path is dropped."""
        self.path, self.blocks = path, list[Merged]()
        self._head = hashlib.sha256(job.encode()).digest()
        self._end = 0
        # A block that was cut off in the writing is simply done again.
        with suppress(OSError, ValueError, EOFError), path.open("rb") as file:
            if file.read(len(self._head)) == self._head:
                while True:
                    self.blocks.append(Merged(*(np.load(file) for _ in range(ARRAYS))))
                    self._end = file.tell()

    def add(self, block: Merged) -> None:
        self.blocks.append(block)
        with self.path.open("ab") as file:
            file.truncate(self._end)
            file.write(self._head * (self._end == 0))
            for values in vars(block).values():
                np.lib.format.write_array(file, values, allow_pickle=False)
        self._end = self.path.stat().st_size

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
