"""The commands that train, rank and detect. Each imports what it needs, to start quickly."""

import json
from argparse import Namespace
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

from engine.cli.data_commands import finish, georeference, open_project
from engine.cli.options import detecting_from, overridden
from engine.cli.terminal import print_rows, say
from engine.cluster import workers_at
from engine.errors import LabelerError
from engine.progress import counted
from engine.settings import Sampling, Training
from engine.uncertainty.options import METRICS, Scoring

if TYPE_CHECKING:
    from engine.project.project import Project


def train(arguments: Namespace) -> None:
    from engine.rounds import resume_scoring, run_round, usable

    with open_project(arguments) as project, workers_at(arguments.scheduler) as workers:
        if arguments.resume:
            record = resume_scoring(project, arguments.progress, workers)
        else:
            before = project.settings()
            sampling, scoring = overridden(before.sampling, arguments), _scoring(project, arguments)
            settings, notes = usable(
                overridden(replace(before, sampling=sampling, scoring=scoring), arguments)
            )
            finish(arguments, *notes)
            training = overridden(Training(), arguments)
            record = run_round(project, training, arguments.progress, workers, settings)
        finish(
            arguments, record, f"Scored {counted(project.summary()['tiles_scored'], 'open tile')}."
        )


def rounds(arguments: Namespace) -> None:
    with open_project(arguments) as project:
        if arguments.restore is not None:
            from engine.rounds import restore_round

            restore_round(project, arguments.restore, arguments.progress)
            finish(arguments, f"The model of round {arguments.restore} is in use.")
        current, records = project.current_round(), project.rounds()
    rows = []
    for record in records:
        row = {"round": record.id, "in_use": record == current, "finished": record.finished}
        row |= {"labels": record.labels, "steps": record.steps, "started_from": record.started_from}
        row |= {"seed": record.seed, "backbone": record.settings["backbone"]}
        if arguments.json:
            row |= {"device": record.device, "settings": record.training | record.settings}
            row |= {f"check_{name}": value for name, value in asdict(record.accuracy).items()}
        else:
            row["check_tiles"] = str(record.accuracy)
        rows.append(row)
    print_rows(rows, arguments.json)


def queue(arguments: Namespace) -> None:
    from engine.selection.queue import queue as ordered
    from engine.selection.queue import reason
    from engine.selection.ranking import change_scoring, rank

    with open_project(arguments) as project:
        scoring = _scoring(project, arguments)
        if arguments.keep:
            change_scoring(project, scoring)
        with project.db.transaction(write=False):
            tiles, names = project.tiles(), project.scene_names()
            if scoring != project.settings().scoring:
                scores = rank(project, scoring).scores
                tiles = [tile.scored(*scores.get(tile.id, (None, ""))) for tile in tiles]
        rows = [
            {
                "tile": tile.id,
                "score": tile.score or 0.0,
                "scored": tile.score is not None,
                "reason": reason(tile),
                "scene": names[tile.scene],
                "x_m": (tile.cell[0] + 0.5) * project.tile_size,
                "y_m": (tile.cell[1] + 0.5) * project.tile_size,
                "points": tile.points,
            }
            for tile in ordered(tiles)
        ]
    print_rows(rows, arguments.json)
    if not rows:
        say("No tile is open.")


def detect(arguments: Namespace) -> None:
    from engine import detection
    from engine.project.export import check_target
    from engine.project.results import require_model

    target = check_target(arguments.output, arguments.format, arguments.force)
    with open_project(arguments) as project, workers_at(arguments.scheduler) as workers:
        detecting, crs = (
            detecting_from(arguments, require_model(project).sampling),
            georeference(arguments),
        )
        count = detection.detect(
            project, arguments.paths, target, detecting, arguments.progress, workers, crs
        )
    finish(arguments, f"Wrote {counted(count, 'detection')} to {target.path}.")


def evaluate(arguments: Namespace) -> None:
    from engine import detection
    from engine.evaluation.report import as_tables, ground_of
    from engine.project.results import require_model

    with open_project(arguments) as project, workers_at(arguments.scheduler) as workers:
        detecting = detecting_from(arguments, require_model(project).sampling)
        result = detection.evaluate(project, detecting, arguments.progress, workers)
    finish(arguments, ground_of(result))
    if arguments.json:
        return print(json.dumps(result))
    for table in as_tables(result):
        print()
        print_rows(table, False)


def study(arguments: Namespace) -> None:
    from engine.study.replay import Design
    from engine.study.run import run_study

    Training(seed=arguments.seed, steps=arguments.steps)  # which checks them
    # The starter weights have seen the simulator, so only real ground may use them.
    design = Design(
        arguments.seed, overridden(Sampling(), arguments), starter=bool(arguments.project)
    )
    names = [name.strip().lower() for name in arguments.strategies.split(",")]
    with workers_at(arguments.scheduler) as workers:
        rows, folder = run_study(
            arguments.project,
            names,
            overridden(design, arguments),
            arguments.tiles,
            arguments.output,
            arguments.progress,
            workers,
        )
    finish(arguments, f"Wrote study.csv and curves.png in {folder}.")
    print_rows(rows, arguments.json)


def score(arguments: Namespace) -> None:
    import numpy as np

    from engine.formats.passes_csv import read_passes
    from engine.uncertainty.scores import tile_scores

    scoring, passes = (
        overridden(Scoring(METRICS[0]), arguments),
        Sampling(passes=arguments.passes).passes,
    )
    tiles, found = read_passes(arguments.file, passes)
    scores = tile_scores(
        found, len(tiles), passes, scoring, np.random.default_rng(abs(arguments.seed))
    )
    order = np.argsort(-scores, kind="stable")
    print_rows([{"tile": tiles[i], "score": float(scores[i])} for i in order], arguments.json)


def _scoring(project: "Project", arguments: Namespace) -> Scoring:
    """The project's, with the options that were given. A metric ends a search for a class."""
    scoring = overridden(project.settings().scoring, arguments)
    if wanted := getattr(arguments, "find_class", None):
        from engine.formats.table import folded

        known = {folded(item.name): key for key, item in project.classes().items()}
        record = project.current_round()
        if not record or known.get(folded(wanted)) not in record.class_ids:
            raise LabelerError(f"{project.folder}: no model has learned a class called {wanted}.")
        return replace(scoring, find=known[folded(wanted)])
    return replace(scoring, find=None) if arguments.metric else scoring
