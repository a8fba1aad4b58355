"""Progress and messages go to stderr, results to stdout."""

import io
import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any, Self

from tqdm import tqdm

from engine.progress import Progress


def prepare_streams() -> None:
    """So that any name prints. A file or a pipe gets UTF-8, as our other text does."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def say(message: object) -> None:
    tqdm.write(str(message), file=sys.stderr)


def print_rows(rows: Sequence[Mapping[str, Any]], as_json: bool) -> None:
    if as_json:
        print(json.dumps(rows))
    elif rows:
        table = [list(rows[0]), *([_shown(value) for value in row.values()] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for line in table:
            print("  ".join(map(str.ljust, line, widths)).rstrip())


def _shown(value: object) -> str:
    if value is None:
        return "-"
    return str(round(value, 5) if isinstance(value, float) else value)


class TerminalProgress(Progress):
    """A bar for each stage on a terminal. A log gets a line for a stage that lasts."""

    def __init__(self) -> None:
        self.has_published, self._stage = False, ""
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def advance(self, stage: str, fraction: float) -> None:
        if stage != self._stage or self._bar is None:
            self.close()
            interval = 0.2 if sys.stderr.isatty() else 5.0
            self._stage, self._bar = (
                stage,
                tqdm(
                    desc=stage,
                    total=1.0,
                    bar_format="{desc}: {percentage:3.0f}% |{bar:30}| {remaining} left",
                    mininterval=interval,
                    delay=interval,
                    miniters=0,
                    leave=not sys.stderr.isatty(),
                ),
            )
        self._bar.update(fraction - self._bar.n)

    def warn(self, message: str) -> None:
        self.close()
        say(f"warning: {message}")

    def queue_changed(self) -> None:
        self.has_published = True

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar = None
