"""Replays the loop for one strategy, in a scratch project that a later run can pick up."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Any

from engine.cluster import HERE, Workers
from engine.formats.writing import whole_file
from engine.progress import Progress
from engine.project import edits
from engine.project.edits import Edit
from engine.project.project import Project
from engine.project.records import Tile, TileState
from engine.project.scratch import blank_copy
from engine.rounds import run_round
from engine.selection.queue import queue
from engine.settings import Sampling, Settings, Training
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
    with blank_copy(ground.folder, folder, ground.pool) as project:
        label_tiles(project, ground, ground.test, check=True)
        for number in range(len(rows), len(shares)):
            done = _label_up_to(project, ground, name, design, shares[number])
            # The last round's scores would be of no use, and `random` asks for none.
            scoring = CONDITIONS[name if shares[number + 1 :] else "random"]
            record = project.current_round()
            if ground.boxes_in(done) and (record is None or record.tiles_done < len(done)):
                # Afresh, as in the paper, so that a late round has had no more training.
                seed = 100_000 * design.seed + len(done)
                training = Training(
                    seed=seed, steps=design.steps, fresh=True, starter=design.starter
                )
                settings = Settings(sampling=design.sampling, scoring=scoring)
                record = run_round(project, training, progress, workers, settings, for_study=True)
            rows.append(
                {
                    "strategy": name,
                    "seed": design.seed,
                    "round": number,
                    "tiles": len(done),
                    "occupied_tiles": sum(ground.boxes_in([tile]) > 0 for tile in done),
                    "boxes": ground.boxes_in(done),
                    "ap50": record.accuracy.ap50 if record else 0.0,
                    "ap50_top": record.accuracy.ap50_top if record else 0.0,
                    "pool_tiles": len(ground.pool),
                }
            )
            with whole_file(log) as partial:
                partial.write_text(json.dumps(rows), encoding="utf-8")
            yield rows[-1]


def _label_up_to(
    project: Project, ground: Ground, name: str, design: Design, share: float
) -> list[Tile]:
    """Labels the head of the queue, and returns all the pool's tiles that are then done."""
    tiles = project.tiles()
    order = queue(tiles)
    if name == "random" or (name != "default" and project.current_round() is None):
        shuffled = Random(design.seed).sample([tile.id for tile in ground.pool], len(ground.pool))
        turns = {key: turn for turn, key in enumerate(shuffled)}
        order.sort(key=lambda tile: turns[tile.id])
    done = [tile for tile in tiles if tile.state is TileState.DONE and not tile.is_check]
    added = order[: max(math.floor(share * len(ground.pool)), 1) - len(done)]
    label_tiles(project, ground, added)
    return done + added


def label_tiles(project: Project, ground: Ground, tiles: list[Tile], check: bool = False) -> None:
    """The analyst's part: every box of each tile, then Enter."""
    change, newest = [], project.newest_class()
    for tile in (project.tile(tile.id) for tile in tiles):
        if tile.state is not TileState.DONE:
            known = ground.labels.get(tile.place, ())
            change += [Edit(None, replace(label, id=None)) for label in known]
            change.append(edits.mark_tile(tile, TileState.DONE, newest, check))
    edits.apply(project, change)
