"""The default strategy against random and published LOCAL, on three simulated surveys."""

import json
from collections.abc import Sequence
from pathlib import Path

from benchmarks.common import SEEDS, command, show, spread
from engine.study.replay import Row
from engine.study.run import draw_curves

STRATEGIES = ("default", "random", "local-mi", "local-entropy", "all-labels")
CURVES = Path(__file__).parents[1] / "docs" / "images" / "study.png"


def run(_: Path) -> None:
    rows = study(STRATEGIES, SEEDS)
    show_curves(rows, "ap50")
    for seed in SEEDS:
        ours, chance = (of(rows, name, seed) for name in ("default", "random"))
        goal = chance[-1]
        stays = next(
            (r for k, r in enumerate(ours) if min(x["ap50"] for x in ours[k:]) >= goal["ap50"]),
            None,
        )
        reached = f"{stays['tiles']} tiles and {stays['boxes']} boxes" if stays else "never"
        show(
            f"seed {seed}: random's AP50 at {goal['tiles']} tiles and {goal['boxes']} boxes",
            f"default holds it from {reached}",
        )
    draw_curves([row for row in rows if row["strategy"] != "local-entropy"], CURVES)


def study(names: Sequence[str], seeds: Sequence[int], *options: object) -> list[Row]:
    """It resumes from the user's cache folder, like any other."""
    words = "study", *options, "--strategies", ",".join(names), "--json"
    return [row for seed in seeds for row in json.loads(command(*words, "--seed", seed).out)]


def of(rows: Sequence[Row], name: str, seed: int) -> list[Row]:
    return [row for row in rows if (row["strategy"], row["seed"]) == (name, seed)]


def show_curves(rows: Sequence[Row], measure: str) -> None:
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
