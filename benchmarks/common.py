"""What the suites share."""

import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import mean
from typing import NamedTuple

SHARED = Path(__file__).parents[2] / "shared"
COMMAND = str(Path(sys.executable).with_name("local-labeler"))
SEEDS = (0, 1, 2)


class Skipped(Exception):
    pass


class Usage(NamedTuple):
    seconds: float
    megabytes: float  # the peak, without mapped files
    out: str


def real_data(name: str) -> Path:
    if not SHARED.is_dir():
        raise Skipped("it needs the real surveys in ../shared")
    return SHARED / "data" / name


def labelled(folder: Path, name: str, parts: Sequence[str] = ("train", "test")) -> Path:
    """A project of a real survey with all its boxes, done everywhere."""
    data = real_data(name)
    command("import", folder, *(data / part for part in parts))
    command("import-labels", folder, *(data / f"{part}.csv" for part in parts), "--complete")
    return folder


def command(*words: object) -> Usage:
    """Runs local-labeler, watching its memory."""
    started, peak = time.perf_counter(), 0
    with subprocess.Popen(
        [COMMAND, *map(str, words)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        while True:
            try:
                out, errors = process.communicate(timeout=0.05)
                break
            except subprocess.TimeoutExpired:
                peak = max(peak, anonymous_kilobytes(process.pid))
    if process.returncode:
        raise RuntimeError(errors)
    return Usage(time.perf_counter() - started, peak / 1024, out)


def anonymous_kilobytes(process: int) -> int:
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{process}/status").read_text().split("RssAnon:")[1].split()[0])
    return 0


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def spread(values: Sequence[float], digits: int = 3) -> str:
    return f"{mean(values):.{digits}f} ({min(values):.{digits}f}–{max(values):.{digits}f})"


def show(measure: str, *figures: object) -> None:
    print(f"  {measure:<52}", *figures, sep="  ", flush=True)
