"""Counts from 30 check tiles, over many redrawn samples: coverage, bias and width."""

from collections.abc import Iterator
from pathlib import Path
from random import Random

import numpy as np

from benchmarks.common import labelled, show
from engine.delivery.counts import ClassCount
from engine.evaluation.check import MIN_BOXES, MIN_OCCUPIED_TILES
from engine.evaluation.thresholds import operating_points
from engine.evaluation.trial import Trial
from engine.labeler import Labeler
from engine.prediction import Predictor
from engine.progress import SILENT
from engine.project.check_tiles import systematic_draw
from engine.project.project import Project
from engine.project.records import Tile, TileState
from engine.project.scratch import blank_copy
from engine.settings import Detecting, Settings, Training
from engine.study.analyst import Analyst, Work
from engine.study.ground import Ground, simulated_ground

CHECKS, SAMPLES, FEWEST = 30, 200, 50
ROUNDS = (10, 20)  # tiles labelled before each


def run(scratch: Path) -> None:
    grounds = {
        "suburb": lambda: Project(labelled(scratch / "suburb", "suburb")),
        "sparse": lambda: simulated_ground(scratch / "sparse", 0, 1024, SILENT),
        "town": lambda: simulated_ground(scratch / "town", 0, 400, SILENT, "town"),
    }
    ratios: list[tuple[float, float]] = []
    for name, make in grounds.items():
        with make() as known:
            ratios += _measure(name, known, scratch / f"{name}-work")
    same, plain = np.exp(np.log(ratios).mean(axis=0))
    show("tiles for one width, against a uniform draw", f"{same:.2f}", f"with no model {plain:.2f}")


def _measure(name: str, known: Project, folder: Path) -> Iterator[tuple[float, float]]:
    ground = Ground(known, name != "suburb", 0)
    pool = known.tiles() if name == "suburb" else ground.pool
    with Labeler(blank_copy(known.folder, folder, pool), author="") as labeler:
        for count in ROUNDS:
            for _ in range(count):
                Analyst(labeler, ground, Work()).label(labeler.queue()[0])
            record = labeler.train(Training(steps=200), Settings(draws_checks=False))
        left = {tile.id for tile in labeler.tiles() if tile.state is TileState.OPEN}
        tiles, classes = [tile for tile in pool if tile.id in left], labeler.classes()
        whole = Predictor(labeler.project, record, SILENT).trial(
            tiles, ground.all_labels, Detecting()
        )
        odds = labeler.project.tile_tables.check_odds()[[tile.id for tile in tiles]]
    whole = whole._replace(taught_scores=record.taught_scores)
    boxes = np.bincount(whole.truth_tiles[~whole.truth.doubtful], minlength=len(tiles))
    needed = (_tiles_for_accuracy(boxes, k) for k in (odds, 0 * odds))
    show(
        f"{name}: check tiles until there is an accuracy",
        "{:.0f}, and uniformly {:.0f}".format(*needed),
    )
    for key, kind in classes.items():
        own = (whole.truth.classes == whole.index_of(key)) & ~whole.truth.doubtful
        if np.count_nonzero(own) < FEWEST:
            continue
        truth = np.bincount(whole.truth_tiles[own], minlength=len(tiles))
        ours, uniform = (
            np.array(list(_samples(whole, tiles, k, key, truth))) for k in (odds, 0 * odds)
        )
        count, low, high, precision, recall = ours.T
        # Without the model, the usual estimate from a uniform draw has this variance.
        plain = truth.var(ddof=1) * len(truth) ** 2 / CHECKS / truth.sum() ** 2
        widths = [np.mean(k[:, 2] - k[:, 1]) for k in (ours, uniform)]
        ratios = (widths[0] / widths[1]) ** 2, widths[0] ** 2 / (3.29**2 * plain)
        show(
            f"{name}: {truth.sum()} of {kind.name}, told {len(ours) / SAMPLES:.0%}",
            f"held {np.mean((low <= 1) & (high >= 1)):.0%}",
            f"bias {count.mean() - 1:+.1%}",
            f"of precision {np.nanmean(precision):+.1%} and recall {np.nanmean(recall):+.1%}",
            f"width {widths[0]:.0%}",
            "tiles {:.2f}, {:.2f}".format(*ratios),
        )
        yield ratios


def _tiles_for_accuracy(boxes: np.ndarray, odds: np.ndarray) -> float:
    """The median over draws."""
    draws = np.array([boxes[systematic_draw(odds, 100, Random(k))[0]] for k in range(SAMPLES)])
    enough = (draws.cumsum(axis=1) >= MIN_BOXES) & (
        (draws > 0).cumsum(axis=1) >= MIN_OCCUPIED_TILES
    )
    return float(np.median(np.count_nonzero(~enough, axis=1) + 1))


def _samples(
    whole: Trial, tiles: list[Tile], odds: np.ndarray, key: int, truth: np.ndarray
) -> Iterator[tuple[float, ...]]:
    """The count and its interval as shares of the truth, and the errors of precision and recall."""
    points = np.array([tile.points for tile in tiles])
    sizes, own = (
        (points / np.median(points)).clip(max=1),
        whole.found.classes == whole.index_of(key),
    )
    scores, owners = whole.found.scores[own], whole.found_tiles[own]
    exact = operating_points(whole, [key])[key]
    for seed in range(SAMPLES):
        rows, chances = systematic_draw(odds, CHECKS, Random(seed))
        trial, undone = _on_tiles(whole, rows, 1 / chances[rows]), np.ones(len(tiles), bool)
        undone[rows] = False
        left, checks = undone[owners], [tiles[k] for k in rows]
        counter = ClassCount(key, scores[left], undone, sizes, trial, checks, sizes[rows])
        if estimate := counter.unlabelled(scores[left], owners[left], sizes):
            point = operating_points(trial, [key])[key]
            same = float(exact.calibration.chances(point.calibration.score_for(point.best)))
            found, true = (
                np.array(k, float)
                for k in (point.precision_and_recall(point.best), exact.precision_and_recall(same))
            )
            yield *((np.array(estimate) + truth[rows].sum()) / truth.sum()), *(found - true)


def _on_tiles(whole: Trial, rows: list[int], weights: np.ndarray) -> Trial:
    places = np.full(len(whole.weights) + 1, -1)
    places[rows] = range(len(rows))
    truth_tiles, found_tiles = places[whole.truth_tiles], places[whole.found_tiles]
    return whole._replace(
        truth=whole.truth._replace(doubtful=whole.truth.doubtful | (truth_tiles < 0)),
        found=whole.found[found_tiles >= 0],
        truth_tiles=truth_tiles,
        found_tiles=found_tiles[found_tiles >= 0],
        weights=weights,
    )
