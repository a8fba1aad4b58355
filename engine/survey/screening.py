"""Looks over a stored cloud: where its terrain is to come from, and which points are noise."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numba import njit

from engine.cluster import HERE
from engine.formats.clouds.cloud import GROUND, HIGH_NOISE, KEY_POINT, LOW_NOISE
from engine.journal import Journal, Part, name_for
from engine.survey.normalised import is_normalised
from engine.survey.store import TERRAIN_VERSION, ArrayFolder, ArrayWriter, Run, take
from engine.survey.strays import Isolation, may_hold_remote

MIN_GROUND_SHARE = 0.002
SAMPLE_TILES = 32
SAMPLE_POINTS = 2_000_000
BATCH_POINTS = 500_000


class Screening(NamedTuple):
    has_ground: bool
    normalised: bool
    noise_file: str  # as in `Run`
    noise: int  # points that the file classes so
    strays: int

    def applied_to(self, run: Run) -> Run:
        return run._replace(
            has_ground=self.has_ground, normalised=self.normalised, noise_file=self.noise_file
        )


def screen_cloud(
    folder: ArrayFolder, runs: Sequence[Run], tile_size: float, advance: Callable[[float], None]
) -> Screening:
    """`runs` are all those of one cloud."""
    job = "noise", TERRAIN_VERSION, runs[0].file
    path, journal = folder.path / f"{name_for(job)}.npy", Journal(folder.path, job)
    points = folder.array(runs[0].file)
    tiles = [points[run.start : run.start + run.length] for run in sorted(runs)]

    def screen() -> Part:
        classes, suspect = np.zeros(256, np.int64), list[bool]()
        for index, tile in enumerate(tiles):
            if index % 1000 == 0:
                advance(0.0)
            suspect.append(_count_classes(tile, classes) > 0 or may_hold_remote(tile))
        has_ground = classes[[GROUND, KEY_POINT]].sum() > MIN_GROUND_SHARE * len(points)
        # Whoever classified a cloud has mostly dealt with its strays, so a glance will do.
        count = min(max(len(tiles) // 32, 4), SAMPLE_TILES) if has_ground else SAMPLE_TILES
        sample = [take(tile, ~_is_noise(tile)) for tile in _sample(tiles, count)]
        isolations = [Isolation.of_tile(tile) for tile in sample]
        noisy = Isolation.of_all(isolations).is_noisy()
        normalised = not has_ground and is_normalised(
            [take(tile, ~own.strays(noisy)) for tile, own in zip(sample, isolations, strict=True)],
            tile_size,
        )

        def mark(index: int) -> np.ndarray:
            marks = _is_noise(tile := tiles[index])
            if noisy or not has_ground or (suspect[index] and may_hold_remote(tile)):
                isolation = Isolation.of_tile(take(tile, ~marks) if marks.any() else tile)
                marks[~marks] = isolation.strays(noisy or (isolation.is_noisy() and not has_ground))
            return marks

        marked, noise = 0, classes[[LOW_NOISE, HIGH_NOISE]].sum()
        if noisy or not has_ground or any(suspect):
            marked = _write_marks(path, [len(tile) for tile in tiles], mark, advance)
        return [np.array([has_ground, normalised, noise, marked - noise])]

    has_ground, normalised, noise, strays = journal.once(screen)[0].tolist()
    if noise + strays and not path.exists():  # a stopped job had moved it into the project
        screen()
    file = path.name if noise + strays else ""
    return Screening(bool(has_ground), bool(normalised), file, noise, strays)


def _write_marks(
    path: Path,
    lengths: list[int],
    mark: Callable[[int], np.ndarray],
    advance: Callable[[float], None],
) -> int:
    """Writes what `mark` says of each tile, and returns how many points were marked."""
    batch_of = np.cumsum(lengths) // BATCH_POINTS
    batches = np.split(np.arange(len(lengths)), np.flatnonzero(np.diff(batch_of)) + 1)
    total, written, marked = sum(lengths), [0], 0
    with ArrayWriter(path, np.dtype(bool), (total,)) as target:
        for marks in HERE.map(
            lambda batch: np.concatenate([mark(index) for index in batch]),
            batches,
            lambda: advance(written[-1] / total),
            min(os.cpu_count() or 1, 4),
        ):
            target.write(written[-1], marks.data)
            written.append(written[-1] + len(marks))
            marked += int(np.count_nonzero(marks))
    return marked


def _sample(tiles: list[np.ndarray], count: int) -> list[np.ndarray]:
    """Tiles from all over the cloud, each as likely as it has points."""
    ends = np.cumsum([len(tile) for tile in tiles])
    if len(tiles) <= count and ends[-1] <= SAMPLE_POINTS:
        return tiles
    count = min(count, max(SAMPLE_POINTS * len(tiles) // ends[-1], 2))
    chosen = np.searchsorted(ends, (np.arange(count) + 0.5) / count * ends[-1])
    return [tiles[index] for index in np.unique(chosen)]


def _is_noise(points: np.ndarray) -> np.ndarray:
    return (points["classification"] == LOW_NOISE) | (points["classification"] == HIGH_NOISE)


@njit(cache=True, nogil=True)
def _count_classes(points: np.ndarray, counts: np.ndarray) -> int:
    """Adds to `counts`, and returns how many of these points are noise."""
    before = counts[LOW_NOISE] + counts[HIGH_NOISE]
    for point in points:
        counts[point.classification] += 1
    return counts[LOW_NOISE] + counts[HIGH_NOISE] - before
