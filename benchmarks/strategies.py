"""The default against the same first pick and then random, on a simulated sparse survey."""

from pathlib import Path

from benchmarks.curves import show_curves, study
from engine.settings import Sampling
from engine.study.replay import Design


def run(_: Path) -> None:
    rows = study(None, ("default", "shapes+random"), Design(0, Sampling(), steps=400))
    show_curves(rows, "shapes+random")
