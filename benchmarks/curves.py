"""Running studies, and reading their curves."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.common import SEEDS, show, spread
from engine.progress import SILENT
from engine.study.replay import Design, RoundResult
from engine.study.run import run_study

HELD_SHARE = 0.95


def study(
    source: Path | None,
    names: Sequence[str],
    design: Design,
    seeds: Sequence[int] = SEEDS,
    tiles: int = 1024,
) -> list[RoundResult]:
    """It resumes from the user's cache folder, like any other."""
    studies = (
        run_study(source, names, replace(design, seed=k), tiles, None, SILENT) for k in seeds
    )
    return [row for rows, _ in studies for row in rows]


def of(rows: Sequence[RoundResult], name: str, seed: int) -> list[RoundResult]:
    return [row for row in rows if (row["strategy"], row["seed"]) == (name, seed)]


def show_curves(rows: Sequence[RoundResult], baseline: str, measure: str = "ap50") -> None:
    """Each mean curve, and the work from which it holds 95% of the baseline's last figure."""
    curves: dict[str, list[tuple[float, float]]] = {}
    for name, number in dict.fromkeys((row["strategy"], row["round"]) for row in rows):
        alike = [row for row in rows if (row["strategy"], row["round"]) == (name, number)]
        work, tiles, boxes, value = (
            np.mean([row[k] for row in alike]) for k in ("work", "tiles", "boxes", measure)
        )
        curves.setdefault(name, []).append((float(work), float(value)))
        counts = f"{work:.0f} s, {tiles:.0f} tiles, {boxes:.0f} boxes"
        show(f"{name}, round {number}", spread([row[measure] for row in alike]), counts)
    goal = HELD_SHARE * curves[baseline][-1][1]
    for name, curve in curves.items():
        work, values = np.transpose([(0, 0), *curve])
        last_below = int(np.flatnonzero(values < goal)[-1])
        span = slice(last_below, last_below + 2)
        held = (
            f"{np.interp(goal, values[span], work[span]):.0f} s"
            if last_below < len(curve)
            else "never"
        )
        show(f"{name} holds {goal:.3f} from", held)
