"""One function for each command. Each imports what it needs, so that the others start quickly."""

import json
from argparse import Namespace
from dataclasses import fields
from typing import TYPE_CHECKING

from engine.cli.terminal import print_rows, say
from engine.detector.settings import Training
from engine.errors import LabelerError
from engine.progress import counted
from engine.uncertainty.options import Scoring

if TYPE_CHECKING:
    from engine.formats.cloud import Georeference
    from engine.project.project import Project


def open_window(arguments: Namespace) -> int:
    if arguments.project:
        _project(arguments).close()  # a wrong path is reported here, not in a dialog
    return arguments.open_window(arguments.project)


def demo(arguments: Namespace) -> int:
    from engine.demo import default_demo_folder, make_demo

    folder = arguments.folder or default_demo_folder()
    make_demo(folder, arguments.progress)
    _finish(arguments, f"The demo project is in {folder}.")
    return 0 if arguments.no_window else arguments.open_window(folder)


def import_clouds(arguments: Namespace) -> int:
    from engine.project import cloud_import
    from engine.project.project import DEFAULT_TILE_SIZE, Project, is_project

    crs, size = _georeference(arguments), arguments.tile_size
    folder, new_size = arguments.project, DEFAULT_TILE_SIZE if size is None else size
    with Project(folder) if is_project(folder) else Project.tentative(folder, new_size) as project:
        if size not in (None, project.tile_size):
            raise LabelerError(f"{folder}: its tile size is fixed at {project.tile_size:g} m.")
        report = cloud_import.import_clouds(
            project, arguments.paths, arguments.progress, arguments.scene, crs
        )
    outcome = [report] if report.clouds or not report.failures else []
    _finish(arguments, *report.notes, *outcome, *(f"error: {line}" for line in report.failures))
    return 1 if report.failures else 0


def import_labels(arguments: Namespace) -> None:
    from engine.project import label_import

    if arguments.undo == bool(arguments.paths):
        raise LabelerError("Give either the files to import, or --undo.")
    if (arguments.within or arguments.hold_out) and not arguments.complete:
        raise LabelerError("--within and --hold-out need --complete.")
    with _project(arguments) as project:
        if arguments.undo:
            return say(label_import.undo_label_import(project))
        report = label_import.import_labels(
            project, arguments.paths, arguments.complete, arguments.within, arguments.hold_out
        )
    _finish(arguments, *(f"warning: {line}" for line in report.warnings), report)
    if report.change and arguments.complete:
        say("To take this back, run import-labels with --undo.")


def train(arguments: Namespace) -> None:
    from engine.rounds import current_backbone, run_round

    with _project(arguments) as project:
        backbone, notes = current_backbone(project, arguments.backbone)
        training = Training(
            arguments.seconds,
            arguments.seed,
            arguments.steps,
            backbone=backbone,
            fresh=arguments.fresh,
        )
        _finish(arguments, *notes)
        record = run_round(project, training, _scoring(arguments), arguments.progress)
    _finish(arguments, record)


def rounds(arguments: Namespace) -> None:
    with _project(arguments) as project:
        if arguments.restore is not None:
            from engine.rounds import restore_round

            restore_round(project, arguments.restore, arguments.progress)
            _finish(arguments, f"The model of round {arguments.restore} is in use.")
        current, records = project.current_round(), project.rounds()
    rows = [
        {
            "round": record.id,
            "in_use": record == current,
            "finished": record.finished,
            "labels": record.labels,
            "steps": record.steps,
            "started_from": record.started_from,
            "seed": record.training["seed"],
            "backbone": record.training["backbone"],
            "check_boxes": record.accuracy.boxes,
            "check_ap50": record.accuracy.ap50,
        }
        | (
            {"device": record.device, "settings": record.training | record.scoring}
            if arguments.json
            else {}
        )
        for record in records
    ]
    print_rows(rows, arguments.json)


def queue(arguments: Namespace) -> None:
    from engine.selection.queue import queue as ordered

    with _project(arguments) as project:
        rows = project.describe_tiles(ordered(project.tiles()))
    print_rows(rows, arguments.json)
    if not rows:
        say("No tile is open.")


def detect(arguments: Namespace) -> None:
    from engine import detection
    from engine.project.export import check_target

    target = arguments.output
    format_name = check_target(target, arguments.format, arguments.force)
    with _project(arguments) as project:
        count = detection.detect(
            project,
            arguments.paths,
            target,
            format_name,
            arguments.min_score,
            arguments.progress,
            _georeference(arguments),
        )
    _finish(arguments, f"Wrote {counted(count, 'detection')} to {target}.")


def export(arguments: Namespace) -> None:
    from engine.project.export import check_target, export_labels

    format_name = check_target(arguments.output, arguments.format, arguments.force)
    with _project(arguments) as project:
        count = export_labels(project, arguments.output, format_name)
    say(f"Wrote {counted(count, 'label')} to {arguments.output}.")


def info(arguments: Namespace) -> None:
    with _project(arguments) as project:
        summary = project.summary()
    if arguments.json:
        return print(json.dumps(summary))
    summary["classes"] = [f"{name} ({count})" for name, count in summary["classes"].items()]
    summary["bounds_m"] = [f"{edge:.2f}" for edge in summary["bounds_m"] or []]
    for key, value in summary.items():
        print(f"{key:<16}{', '.join(value) if isinstance(value, list) else value}")


def score(arguments: Namespace) -> None:
    import numpy as np

    from engine.formats.passes_csv import read_passes
    from engine.uncertainty.scores import tile_scores

    scoring, rng = _scoring(arguments), np.random.default_rng(abs(arguments.seed))
    tiles, found = read_passes(arguments.file, scoring.passes)
    scores = tile_scores(found, found.frames, len(tiles), scoring, rng)
    order = np.argsort(-scores, kind="stable")
    print_rows([{"tile": tiles[i], "score": float(scores[i])} for i in order], arguments.json)


def _project(arguments: Namespace) -> "Project":
    from engine.project.project import Project

    return Project(arguments.project)


def _georeference(arguments: Namespace) -> "Georeference | None":
    from engine.survey.coordinates import parse_crs

    return parse_crs(arguments.crs) if arguments.crs else None


def _scoring(arguments: Namespace) -> Scoring:
    return Scoring(**{field.name: getattr(arguments, field.name) for field in fields(Scoring)})


def _finish(arguments: Namespace, *messages: object) -> None:
    arguments.progress.close()
    for message in messages:
        say(message)
