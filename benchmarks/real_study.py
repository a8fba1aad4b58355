"""The study on the real suburb, with its controls, and on the real forest."""

from dataclasses import replace
from pathlib import Path

from benchmarks.common import labelled
from benchmarks.curves import show_curves, study
from engine.settings import Sampling
from engine.study.replay import SHARES, Design

DESIGN = Design(0, Sampling(), steps=150, starter=True)
CONTROLS = ("review", "shapes+random", "shapes+local-mi")
FOREST_SHARES = (0.035, 0.08, 0.15, 0.25)  # it has under 60 tiles


def run(scratch: Path) -> None:
    suburb, forest = labelled(scratch / "suburb", "suburb"), labelled(scratch / "trees", "trees")
    rows = study(suburb, ("default", "random"), DESIGN)
    # By the fourth round every curve has levelled off.
    show_curves(rows + study(suburb, CONTROLS, replace(DESIGN, shares=SHARES[:4])), "random")
    rows = study(forest, ("default", "random"), replace(DESIGN, shares=FOREST_SHARES))
    show_curves(rows, "random", "ap50_top")
