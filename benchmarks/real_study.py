"""The study on real tree crowns."""

from pathlib import Path

from benchmarks.common import SEEDS, command, real_data
from benchmarks.strategies import show_curves, study


def run(scratch: Path) -> None:
    data = real_data("trees")
    command("import", scratch / "trees", data / "train", data / "test")
    command("import-labels", scratch / "trees", data / "train.csv", data / "test.csv", "--complete")
    rows = []
    for seed in SEEDS:
        options = scratch / "trees", "--steps", 300, "-o", scratch / f"seed-{seed}"
        rows += study(("default", "random", "all-labels"), [seed], *options)
    show_curves(rows, "ap50_top")
