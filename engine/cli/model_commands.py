"""The commands that train, rank and detect. Each imports what it needs, to start quickly."""

import json
from argparse import Namespace
from dataclasses import asdict, replace

from engine.cli.data_commands import finish, georeference, open_labeler
from engine.cli.options import detecting_from, overridden, scoring_from
from engine.cli.terminal import print_rows
from engine.cluster import workers_at
from engine.errors import LabelerError
from engine.progress import counted
from engine.settings import Sampling, Training
from engine.uncertainty.options import METRICS, Scoring


def train(arguments: Namespace) -> None:
    from engine.rounds import usable

    with open_labeler(arguments) as labeler, workers_at(arguments.scheduler) as workers:
        project = labeler.project
        if arguments.resume:
            record = labeler.resume_scoring(arguments.progress, workers)
        else:
            before = project.settings()
            sampling, scoring = (
                overridden(before.sampling, arguments),
                scoring_from(project, arguments),
            )
            settings, notes = usable(
                overridden(replace(before, sampling=sampling, scoring=scoring), arguments)
            )
            finish(arguments, *notes)
            training = overridden(Training(), arguments)
            record = labeler.train(training, settings, arguments.progress, workers)
        finish(
            arguments, record, f"Scored {counted(project.summary()['tiles_scored'], 'open tile')}."
        )


def rounds(arguments: Namespace) -> None:
    from engine.project.results import has_model
    from engine.project.round_records import Trend

    with open_labeler(arguments) as labeler:
        if arguments.restore is not None:
            labeler.restore_round(arguments.restore, arguments.progress)
            finish(arguments, f"The model of round {arguments.restore} is in use.")
        current, records = labeler.project.current_round(), labeler.project.rounds()
        kept = {record.id: has_model(labeler.project, record) for record in records}
    rows = []
    for record in records:
        row = {"round": record.id, "in_use": record == current, "finished": record.finished}
        row |= {"labels": record.labels, "steps": record.steps, "started_from": record.started_from}
        row |= {"seed": record.seed, "backbone": record.settings["backbone"]}
        if arguments.json:
            row |= {"early": record.early, "model_kept": kept[record.id]}
            row |= {"device": record.device, "settings": record.training | record.settings}
            row |= {f"check_{name}": value for name, value in asdict(record.accuracy).items()}
            row["check_levelled"] = record.accuracy.trend is Trend.LEVELLED
        else:
            row["check_tiles"] = str(record.accuracy)
        rows.append(row)
    print_rows(rows, arguments.json)


def detect(arguments: Namespace) -> None:
    from engine import detection
    from engine.project.export import check_target
    from engine.project.results import require_model

    if arguments.crs and not arguments.paths:
        raise LabelerError("--crs is for named clouds. For the project's own, use set-crs.")
    target = check_target(arguments.output, arguments.format, arguments.force)
    with open_labeler(arguments) as labeler, workers_at(arguments.scheduler) as workers:
        project = labeler.project
        detecting, crs = (
            detecting_from(arguments, require_model(project).sampling),
            georeference(arguments),
        )
        count = detection.detect(
            project,
            arguments.paths,
            target,
            detecting,
            arguments.progress,
            workers,
            crs,
            raw=arguments.min_score is not None,
        )
    finish(arguments, f"Wrote {counted(count, 'detection')} to {target.path}.")


def deliver(arguments: Namespace) -> None:
    names = "area", "points", "report", "sources", "force", "progress"
    given = {name: getattr(arguments, name) for name in names}
    with open_labeler(arguments) as labeler, workers_at(arguments.scheduler) as workers:
        summary = labeler.deliver(
            arguments.output, format_name=arguments.format, workers=workers, **given
        )
    classes = summary["classes"]
    boxes = counted(sum(k["labelled"] + k["detected"] for k in classes.values()), "object")
    finish(arguments, f"Wrote {boxes} to {arguments.output}.")
    if unknown := [name for name, row in classes.items() if row["count"] is None]:
        finish(
            arguments,
            f"Too few check tiles are finished to count {', '.join(unknown)}. "
            "Draw more with check --draw, and label them.",
        )
    if arguments.json:
        return print(json.dumps(summary))
    print_rows([{"class": name, **row} for name, row in classes.items()], False)
    if len(areas := summary.get("areas", {})) > 1:
        print()
        print_rows(
            [{"area": a, "class": c, **row} for a in areas for c, row in areas[a].items()], False
        )


def evaluate(arguments: Namespace) -> None:
    from engine import detection
    from engine.evaluation.report import as_tables, ground_of
    from engine.project.results import require_model

    with open_labeler(arguments) as labeler, workers_at(arguments.scheduler) as workers:
        project = labeler.project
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
