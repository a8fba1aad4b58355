"""The default strategy against random and published LOCAL, on simulated surveys."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.common import SEEDS, command, show, spread
from engine.study.replay import RoundResult

STRATEGIES = ("default", "random", "local-mi", "local-entropy", "all-labels")
MORE_SEEDS = (3, 4, 5)  # for default and random alone, since three surveys are a small sample


def run(_: Path) -> None:
    rows = study(STRATEGIES, SEEDS)
    show_curves(rows, "ap50")
    rows += study(STRATEGIES[:2], MORE_SEEDS)
    for seeds in (SEEDS, MORE_SEEDS, SEEDS + MORE_SEEDS, *zip(SEEDS + MORE_SEEDS)):
        show_saving(rows, seeds)


def show_saving(rows: Sequence[RoundResult], seeds: Sequence[int]) -> None:
    """From where the default's mean curve stays at or above the end of random's."""
    ours, chance = (
        np.mean(
            [
                [[r[k] for k in ("ap50", "tiles", "boxes")] for r in of(rows, name, s)]
                for s in seeds
            ],
            axis=0,
        )
        for name in ("default", "random")
    )
    holding = np.minimum.accumulate(ours[::-1, 0])[::-1] >= chance[-1, 0]
    words = "{:.3f} with {:.0f} tiles and {:.0f} boxes".format
    reached = words(*ours[holding][0]) if holding.any() else "never"
    show(
        f"seeds {seeds}", f"random ends at {words(*chance[-1])}", f"default holds it from {reached}"
    )


def study(names: Sequence[str], seeds: Sequence[int], *options: object) -> list[RoundResult]:
    """It resumes from the user's cache folder, like any other."""
    words = "study", *options, "--strategies", ",".join(names), "--json"
    return [row for seed in seeds for row in json.loads(command(*words, "--seed", seed).out)]


def of(rows: Sequence[RoundResult], name: str, seed: int) -> list[RoundResult]:
    return [row for row in rows if (row["strategy"], row["seed"]) == (name, seed)]


def show_curves(rows: Sequence[RoundResult], measure: str) -> None:
    for name, number in dict.fromkeys((row["strategy"], row["round"]) for row in rows):
        alike = [row for row in rows if (row["strategy"], row["round"]) == (name, number)]
        counts = [
            f"{key} {spread([row[key] for row in alike], 0)}"
            for key in ("tiles", "occupied_tiles", "boxes")
        ]
        show(
            f"{name}, round {number}",
            f"{measure} {spread([row[measure] for row in alike])}",
            *counts,
        )
