"""Replays the loop for one condition, in a scratch project that a later run can pick up."""

import json
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from engine.cluster import HERE, Workers
from engine.evaluation.check import mean_ap50
from engine.formats.writing import whole_file
from engine.labeler import Labeler
from engine.prediction import Predictor
from engine.progress import Progress
from engine.project.records import Tile, TileState
from engine.project.scratch import blank_copy
from engine.selection.review import PAGE
from engine.settings import Detecting, Sampling, Settings, Training
from engine.study.analyst import Analyst, Work
from engine.study.ground import Ground
from engine.uncertainty.options import STRATEGIES, Scoring

SHARES = (0.01, 0.02, 0.035, 0.05, 0.08, 0.115, 0.15, 0.25)
RANDOM_START = 0.05  # as in the paper
ROUND_STEPS = 600
REVIEW_SHARE = 0.6  # of each round's work, once there is a model
ALL_LABELS = "all-labels"


class Condition(NamedTuple):
    scoring: Scoring  # once there is a model
    picks_first: bool = False  # before that, by the things on the tiles; otherwise at random
    reviews: bool = False


_SCORINGS = {
    **{name: Scoring(name) for name in STRATEGIES if name != "default"},
    **{f"{name}-bsas": Scoring(name, matching="bsas") for name in ("local-entropy", "local-mi")},
}
CONDITIONS = {
    "default": Condition(Scoring(), picks_first=True),
    "review": Condition(Scoring(), picks_first=True, reviews=True),
    "random+default": Condition(Scoring()),
    **{name: Condition(scoring) for name, scoring in _SCORINGS.items()},
    **{f"shapes+{name}": Condition(scoring, True) for name, scoring in _SCORINGS.items()},
    ALL_LABELS: Condition(Scoring("random")),
}

RoundResult = dict[str, Any]


@dataclass(frozen=True)
class Design:
    """What every condition of one study shares."""

    seed: int
    sampling: Sampling
    steps: int = ROUND_STEPS
    shares: tuple[float, ...] = SHARES
    starter: bool = False
    budget: str = "work"  # or "tiles": what the shares are of
    survey: str = "sparse"  # or "town", if it is simulated

    def shares_for(self, name: str) -> list[float]:
        """Of the pool, spent by the end of each round. The paper's conditions start at 5%."""
        start = RANDOM_START if name in _SCORINGS and name != "random" else 0
        return [math.inf] if name == ALL_LABELS else [k for k in self.shares if k >= start]


def replay(
    ground: Ground,
    name: str,
    design: Design,
    folder: Path,
    progress: Progress,
    workers: Workers = HERE,
) -> Iterator[RoundResult]:
    """A row for each round. Those that an earlier run finished are read from the folder."""
    log, shares, condition = folder / "rows.json", design.shares_for(name), CONDITIONS[name]
    rows: list[RoundResult] = json.loads(log.read_text(encoding="utf-8")) if log.exists() else []

    def keep() -> None:
        with whole_file(log) as partial:
            partial.write_text(json.dumps(rows), encoding="utf-8")

    with Labeler(blank_copy(ground.folder, folder, ground.pool), author="") as labeler:
        if rows and rows[-1]["tiles"] > sum(tile.is_finished for tile in labeler.tiles()):
            rows.pop()  # a kill came between keeping the row and committing its work
        for number, share in enumerate(shares):
            if number == len(rows):
                row = {"strategy": name, "seed": design.seed, "round": number}
                with labeler.step("a round's work"):
                    before = rows[-1] if rows else {}
                    rows.append(
                        row | _work_up_to(labeler, ground, condition, design, share, before)
                    )
                    keep()
            if "ap50" not in rows[number]:
                rows[number] |= _learn(
                    labeler, ground, condition, design, number, progress, workers
                )
                keep()
            yield rows[number]


def _work_up_to(
    labeler: Labeler,
    ground: Ground,
    condition: Condition,
    design: Design,
    share: float,
    before: RoundResult,
) -> RoundResult:
    work = Work(*(before.get(key, 0) for key in ("tiles", "drawn", "answers")))
    analyst, has_model = Analyst(labeler, ground, work), labeler.project.current_round() is not None
    whole = Work(len(ground.pool), sum(len(ground.labels.get(t.place, ())) for t in ground.pool))

    def spent() -> float:
        by_tiles = design.budget == "tiles"
        return (work.tiles + 0.999) / whole.tiles if by_tiles else work.seconds / whole.seconds

    if condition.reviews and has_model:
        until = spent() + REVIEW_SHARE * (share - spent())
        while spent() < until and (page := labeler.to_review(PAGE)):
            for proposal in page:
                if spent() < until:
                    analyst.review(proposal)
    for tile in _tiles_in_turn(labeler, ground, condition, design.seed):
        if spent() >= share and work.tiles:
            break
        analyst.label(tile)
    done = [tile for tile in labeler.tiles() if tile.state is TileState.DONE]
    counts = asdict(work) | {"drawn": work.boxes, "work": work.seconds, "pool_tiles": whole.tiles}
    return counts | {
        "boxes": sum(not label.doubtful for label in labeler.labels()),
        "occupied_tiles": sum(ground.boxes_in([tile]) > 0 for tile in done),
    }


def _tiles_in_turn(
    labeler: Labeler, ground: Ground, condition: Condition, seed: int
) -> Iterator[Tile]:
    has_model = labeler.project.current_round() is not None
    if not has_model and condition.picks_first:
        while order := labeler.queue():  # as in the window, it follows each finished tile
            yield order[0]
    elif has_model and condition.scoring.metric != "random":
        yield from labeler.queue()
    else:
        waiting = {tile.id: tile for tile in labeler.queue()}
        shuffled = Random(seed).sample([tile.id for tile in ground.pool], len(ground.pool))
        yield from (waiting[key] for key in shuffled if key in waiting)


def _learn(
    labeler: Labeler,
    ground: Ground,
    condition: Condition,
    design: Design,
    number: int,
    progress: Progress,
    workers: Workers,
) -> RoundResult:
    if all(label.doubtful for label in labeler.labels()):
        return {"ap50": 0.0, "ap50_top": 0.0}
    # Afresh, as in the paper, so that a late round has had no more training.
    seed = 100_000 * design.seed + number
    training = Training(seed=seed, steps=design.steps, fresh=True, starter=design.starter)
    record = labeler.project.current_round()
    if record is None or record.seed != seed:
        # The test ground stands in for check tiles.
        settings = Settings("pillar", design.sampling, condition.scoring, draws_checks=False)
        record = labeler.train(training, settings, progress, workers)
    predictor = Predictor(labeler.project, record, progress, workers)
    in_3d, from_top = mean_ap50(predictor.trial(ground.test, ground.all_labels, Detecting()))
    return {"ap50": in_3d, "ap50_top": from_top}
