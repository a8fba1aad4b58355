"""The commands that open, fill and read a project. Each imports what it needs, to start quickly."""

import json
from argparse import Namespace
from typing import TYPE_CHECKING

from engine.cli.terminal import say
from engine.errors import LabelerError
from engine.progress import counted

if TYPE_CHECKING:
    from engine.formats.clouds.cloud import Georeference
    from engine.labeler import Labeler


def open_window(arguments: Namespace) -> int:
    if arguments.project:
        open_labeler(arguments).close()  # a wrong path is reported here, not in a dialog
    return arguments.open_window(arguments.project)


def demo(arguments: Namespace) -> int:
    from engine.demo import default_demo_folder, make_demo

    folder = arguments.folder or default_demo_folder()
    make_demo(folder, arguments.progress)
    finish(arguments, f"The demo project is in {folder}.")
    return 0 if arguments.no_window else arguments.open_window(folder)


def import_clouds(arguments: Namespace) -> int:
    from engine.project import cloud_import
    from engine.project.project import DEFAULT_TILE_SIZE, Project, is_project

    crs, size = georeference(arguments), arguments.tile_size
    folder, new_size = arguments.project, DEFAULT_TILE_SIZE if size is None else size
    with Project(folder) if is_project(folder) else Project.tentative(folder, new_size) as project:
        if size not in (None, project.tile_size):
            raise LabelerError(f"{folder}: its tile size is fixed at {project.tile_size:g} m.")
        report = cloud_import.import_clouds(
            project, arguments.paths, arguments.progress, arguments.scene, crs
        )
    outcome = [report] if report.clouds or not report.failures else []
    finish(arguments, *report.notes, *outcome, *(f"error: {line}" for line in report.failures))
    return 1 if report.failures else 0


def export(arguments: Namespace) -> None:
    from engine.project.export import check_target
    from engine.project.label_export import export_labels

    target = check_target(arguments.output, arguments.format, arguments.force)
    with open_labeler(arguments) as labeler:
        count = export_labels(labeler.project, target, arguments.progress)
    finish(arguments, f"Wrote {counted(count, 'label')} to {target.path}.")


def set_crs(arguments: Namespace) -> None:
    with open_labeler(arguments) as labeler:
        say(labeler.set_crs(arguments.crs, arguments.scene))


def info(arguments: Namespace) -> None:
    with open_labeler(arguments) as labeler:
        summary = labeler.project.summary()
    if arguments.json:
        return print(json.dumps(summary))
    for key in ("classes", "tiles_done_for"):
        summary[key] = [f"{name} ({count})" for name, count in summary[key].items()]
    summary["bounds_m"] = [f"{edge:.2f}" for edge in summary["bounds_m"] or []]
    for key, value in summary.items():
        print(f"{key:<16}{', '.join(value) if isinstance(value, list) else value}")


def open_labeler(arguments: Namespace) -> "Labeler":
    from engine.labeler import Labeler

    return Labeler(arguments.project, getattr(arguments, "author", None))


def georeference(arguments: Namespace) -> "Georeference | None":
    from engine.survey.coordinates import parse_crs

    return parse_crs(arguments.crs) if arguments.crs else None


def finish(arguments: Namespace, *messages: object) -> None:
    arguments.progress.close()
    for message in messages:
        say(message)
