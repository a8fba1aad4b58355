"""The default strategy with one part at a time taken out, on the suburb's training part."""

from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from itertools import product, repeat
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.common import labelled, show, spread
from engine.progress import SILENT
from engine.selection import strategy
from engine.settings import Sampling
from engine.study.replay import Design, RoundResult
from engine.study.run import run_study

SEEDS = (10, 11, 12)  # not those that the strategies are compared on
SHARES = (0.015, 0.05)


def _alike(counts: np.ndarray) -> np.ndarray:
    return np.full(len(counts), 1 / (counts.mean() + strategy.PRIOR_LABELS))


CHANGES: dict[str, Any] = {
    "nothing": nullcontext(),
    "rarity": patch.object(strategy, "class_weights", _alike),
    "effort": patch.object(strategy, "BOX_SECONDS", 0),
    "doubts": patch.object(strategy, "SURE_GAIN", 1e3),
}


def run(scratch: Path) -> None:
    labelled(scratch / "suburb", "suburb", ["train"])
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        studies = pool.map(_study, product(CHANGES, SEEDS), repeat(scratch))
        for part in CHANGES:
            rows = [next(studies)[-1] for _ in SEEDS]
            figures = (
                f"{k} {spread([row[k] for row in rows], 3 * (k == 'ap50'))}"
                for k in ("ap50", "work", "boxes")
            )
            show(f"without {part}", *figures)


def _study(case: tuple[str, int], scratch: Path) -> list[RoundResult]:
    part, seed = case
    design, folder = Design(seed, Sampling(), 100, SHARES, True), scratch / f"{part}-{seed}"
    with CHANGES[part]:
        return run_study(scratch / "suburb", ["default"], design, 1024, folder, SILENT)[0]
