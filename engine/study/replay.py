"""Replays the loop for one strategy, in a scratch project that a later run can pick up."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from engine.cluster import HERE, Workers
from engine.evaluation.check import mean_ap50
from engine.formats.writing import whole_file
from engine.labeler import Labeler
from engine.prediction import Predictor
from engine.progress import Progress
from engine.project.records import Tile, TileState
from engine.project.scratch import blank_copy
from engine.settings import Detecting, Sampling, Settings, Training
from engine.study.ground import Ground
from engine.uncertainty.options import STRATEGIES, Scoring

ALL_LABELS = "all-labels"
CONDITIONS = {
    **{name: Scoring(name) for name in STRATEGIES},
    **{f"{name}-bsas": Scoring(name, matching="bsas") for name in ("local-entropy", "local-mi")},
    ALL_LABELS: Scoring("random"),
}
SHARES = (0.01, 0.02, 0.035, 0.05, 0.08, 0.115, 0.15, 0.25)
RANDOM_START = 0.05
ROUND_STEPS = 1500  # about what F5 trains for

RoundResult = dict[str, Any]


@dataclass(frozen=True)
class Design:
    """What every strategy of one study shares."""

    seed: int
    sampling: Sampling
    steps: int = ROUND_STEPS
    shares: tuple[float, ...] = SHARES
    starter: bool = False

    def shares_for(self, name: str) -> list[float]:
        """Of the pool, labelled by the end of each round. The paper's conditions start at 5%."""
        start = 0 if name in ("default", "random") else RANDOM_START
        return [1.0] if name == ALL_LABELS else [share for share in self.shares if share >= start]


def replay(
    ground: Ground,
    name: str,
    design: Design,
    folder: Path,
    progress: Progress,
    workers: Workers = HERE,
) -> Iterator[RoundResult]:
    """A row for each round. Those that an earlier run finished are read from the folder."""
    log, shares = folder / "rows.json", design.shares_for(name)
    rows: list[RoundResult] = json.loads(log.read_text(encoding="utf-8")) if log.exists() else []
    yield from rows
    with Labeler(blank_copy(ground.folder, folder, ground.pool), author="") as labeler:
        for number in range(len(rows), len(shares)):
            done = _label_up_to(labeler, ground, name, design, shares[number])
            record = labeler.project.current_round()
            if ground.boxes_in(done) and (record is None or record.tiles_done < len(done)):
                # Afresh, as in the paper, so that a late round has had no more training.
                seed = 100_000 * design.seed + len(done)
                training = Training(
                    seed=seed, steps=design.steps, fresh=True, starter=design.starter
                )
                # The test ground stands in for check tiles.
                settings = Settings("pillar", design.sampling, CONDITIONS[name], draws_checks=False)
                record = labeler.train(training, settings, progress, workers)
            in_3d = from_top = 0.0
            if record:
                predictor = Predictor(labeler.project, record, progress, workers)
                in_3d, from_top = mean_ap50(
                    predictor.trial(ground.test, ground.all_labels, Detecting())
                )
            rows.append(
                {
                    "strategy": name,
                    "seed": design.seed,
                    "round": number,
                    "tiles": len(done),
                    "occupied_tiles": sum(ground.boxes_in([tile]) > 0 for tile in done),
                    "boxes": ground.boxes_in(done),
                    "ap50": in_3d,
                    "ap50_top": from_top,
                    "pool_tiles": len(ground.pool),
                }
            )
            with whole_file(log) as partial:
                partial.write_text(json.dumps(rows), encoding="utf-8")
            yield rows[-1]


def _label_up_to(
    labeler: Labeler, ground: Ground, name: str, design: Design, share: float
) -> list[Tile]:
    """Labels the head of the queue, and returns all the pool's tiles that are then done."""
    order = labeler.queue()
    if name == "random" or (name != "default" and labeler.project.current_round() is None):
        shuffled = Random(design.seed).sample([tile.id for tile in ground.pool], len(ground.pool))
        turns = {key: turn for turn, key in enumerate(shuffled)}
        order.sort(key=lambda tile: turns[tile.id])
    done = [tile for tile in labeler.tiles() if tile.state is TileState.DONE]
    added = order[: max(math.floor(share * len(ground.pool)), 1) - len(done)]
    label_tiles(labeler, ground, added)
    return done + added


def label_tiles(labeler: Labeler, ground: Ground, tiles: list[Tile]) -> None:
    """The analyst's part: draw every box of each tile, reject what is still proposed, finish."""
    with labeler.step("label tiles"):
        for tile in tiles:
            for label in ground.labels.get(tile.place, ()):
                labeler.add(tile, label.box, label.class_id, label.doubtful)
            labeler.reject(labeler.proposals(tile))
            labeler.finish(tile)
