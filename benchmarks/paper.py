"""Tables 1 and 2 of Moses et al.: its nine conditions, with dropout in the encoder."""

from pathlib import Path

import numpy as np

from benchmarks.common import SEEDS, show
from benchmarks.curves import of, study
from engine.settings import Sampling
from engine.study.replay import RANDOM_START, Design

CONDITIONS = (
    *("random", "least-confidence", "entropy", "matched-entropy", "mutual-information"),
    *("local-entropy", "local-mi", "local-entropy-bsas", "local-mi-bsas"),
)


def run(_: Path) -> None:
    rows = study(
        None, CONDITIONS, Design(0, Sampling("encoder-dropout"), budget="tiles"), SEEDS[:2]
    )
    rows = [row for row in rows if row["tiles"] >= int(RANDOM_START * row["pool_tiles"])]
    for name in CONDITIONS:
        runs = (of(rows, name, seed) for seed in SEEDS[:2])
        gains = np.array(
            [[run[-1][k] - run[0][k] for k in ("ap50", "occupied_tiles", "boxes")] for run in runs]
        )
        gain, tiles, boxes = gains.mean(axis=0)
        each = (
            f"per 1,000 tiles {1000 * gain / tiles:.2f}",
            f"per 1,000 boxes {1000 * gain / boxes:.2f}",
        )
        show(
            name,
            f"gain {gain:.3f} {gains[:, 0].round(2)}",
            f"occupied tiles {tiles:.0f}",
            f"boxes {boxes:.0f}",
            *each,
        )
