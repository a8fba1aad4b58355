"""The default strategy with one part at a time taken out, over its first 5% of the tiles."""

from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from itertools import product, repeat
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.common import show, spread
from engine.progress import SILENT
from engine.selection import ranking, strategy
from engine.settings import Sampling
from engine.study.replay import SHARES, Design, RoundResult
from engine.study.run import run_study

SEEDS = (10, 11, 12, 13)  # not those that the strategies are compared on
ROUNDS = 4


def _alike(counts: np.ndarray) -> np.ndarray:
    return np.full(len(counts), 1 / (counts.mean() + strategy.PRIOR_LABELS))


CHANGES: dict[str, Any] = {
    "nothing": nullcontext(),
    "rarity": patch.object(strategy, "class_weights", _alike),
    "effort": patch.object(strategy, "TILE_EFFORT", 1e6),
    "cheap-alarms": patch.object(strategy, "OVERRATING", 1),
    "doubts": patch.object(strategy, "gain_of", lambda objects: objects.chances),
    "spreading": patch.object(strategy, "NEIGHBOUR_DISCOUNT", 1.0),
    "exploration": patch.object(ranking, "EXPLORED_TILES", 0),
}


def run(scratch: Path) -> None:
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        studies = pool.map(_study, product(CHANGES, SEEDS), repeat(scratch))
        for part in CHANGES:
            for rows in list(zip(*(next(studies) for _ in SEEDS), strict=True))[1:]:
                show(
                    f"without {part}, {rows[0]['tiles']} tiles",
                    f"ap50 {spread([row['ap50'] for row in rows])}",
                    f"boxes {spread([row['boxes'] for row in rows], 0)}",
                )


def _study(case: tuple[str, int], scratch: Path) -> list[RoundResult]:
    part, seed = case
    design = Design(seed, Sampling(), shares=SHARES[:ROUNDS])
    with CHANGES[part]:
        return run_study(None, ["default"], design, 1024, scratch / f"{part}-{seed}", SILENT)[0]
