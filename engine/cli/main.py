"""Parses the command line, runs one command, and turns failures into one line."""

import argparse
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

from engine.cli import data_commands as data
from engine.cli import model_commands as model
from engine.cli import options, sharing_commands
from engine.cli import work_commands as work
from engine.cli.terminal import TerminalProgress, say
from engine.detector.device_choice import AUTO, choose_device
from engine.errors import LabelerError, describe
from engine.formats.labels.registry import IMPORT_FORMATS
from engine.settings import BACKBONES, THOROUGH_SECONDS, Sampling
from engine.uncertainty.options import METRICS, STRATEGIES

INTERRUPTED = 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}. See `{self.prog} --help`.\n")


def main(argv: Sequence[str], open_window: Callable[[Path | None], int]) -> int:
    """The engine knows no window, so the caller passes the function that opens one."""
    parser = _parser()
    arguments, rest = parser.parse_known_args(argv)
    # argparse leaves over the paths that follow an option, as in `detect P -o FILE CLOUD`.
    if rest and (not hasattr(arguments, "paths") or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognised arguments: {' '.join(rest)}")
    if rest:
        arguments.paths = [*arguments.paths, *map(Path, rest)]
    arguments.open_window = open_window
    choose_device(getattr(arguments, "device", AUTO))
    try:
        with TerminalProgress() as arguments.progress:
            return arguments.run(arguments) or 0
    except BrokenPipeError:
        sys.stdout = None  # or Python would complain again while flushing it on exit
        return 1
    except (LabelerError, OSError) as error:
        say(f"error: {describe(error)}")
        return 1
    except KeyboardInterrupt as stop:
        if arguments.run is model.train and arguments.progress.has_published:
            stop.add_note("The new model is in use; train --resume scores the rest.")
        say(" ".join(["Stopped.", *getattr(stop, "__notes__", [])[-1:]]))
        return INTERRUPTED


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="local-labeler",
        description="Box objects in airborne point clouds. With no command, opens the window.",
    )
    parser.add_argument("--version", action="version", version=version("local-labeler"))
    parser.set_defaults(run=data.open_window, project=None)
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")

    def command(name: str, run: Callable[..., Any], text: str, project: bool = True) -> Any:
        sub = subparsers.add_parser(name, help=text, description=text)
        sub.set_defaults(run=run)
        if project:
            sub.add_argument("project", type=Path, metavar="PROJECT", help="the project's folder")
        return sub.add_argument

    _data_commands(command)
    _work_commands(command)
    _model_commands(command)
    sharing_commands.declare(command)
    return parser


def _data_commands(command: Callable[..., options.Add]) -> None:
    add = command("demo", data.demo, "make the demo project if need be, and open it", False)
    add("folder", type=Path, nargs="?", metavar="DIR", help="default: in your application data")
    add("--no-window", action="store_true", help="only make the project")

    command("open", data.open_window, "open the window on the queue's first tile")

    add = command("import", data.import_clouds, "tile clouds into a project, new or not")
    kinds = "LAS, LAZ, COPC, PCD, PLY, KITTI .bin, .npy, XYZ, PTS, CSV or TXT"
    add("paths", type=Path, nargs="+", metavar="CLOUD_OR_FOLDER", help=kinds)
    add("--scene", metavar="NAME", help="put these clouds in the scene of this name")
    add("--tile-size", type=float, metavar="METRES", help="for a new project (default: 32)")
    options.crs(add)

    add = command("set-crs", data.set_crs, "give a scene its missing or right coordinate system")
    add("crs", metavar="CRS", help="such as EPSG:28992")
    add("--scene", metavar="NAME", help="default: the only one, or the only one that has none")

    options.output(command("export", data.export, "write the labels"))
    options.json(command("info", data.info, "describe a project"))


def _work_commands(command: Callable[..., options.Add]) -> None:
    add = command("import-labels", work.import_labels, "add or update boxes and their classes")
    add("paths", type=Path, nargs="*", metavar="FILE", help="or a folder of label files")
    add("--format", type=str.lower, choices=IMPORT_FORMATS, help="default: by the content")
    add("--layer", metavar="NAME", help="the layer to read, of several")
    add("--class-field", metavar="NAME", help="the field or column that holds the class")
    add("--class", dest="class_name", metavar="NAME", help="one class for every box")
    add("--complete", action="store_true", help="every object is boxed: mark the tiles done")
    add("--tiles", type=int, nargs="+", metavar="ID", help="only these tiles are complete")
    add("--within", type=Path, nargs="+", metavar="CLOUD", help="only these clouds are")
    add("--classes", nargs="+", metavar="NAME", help="only these classes are")
    add("--hold-out", type=float, default=0.0, metavar="SHARE", help="of those, as check tiles")
    add("--undo", action="store_true", help="take back the latest import of labels")
    options.author(add)

    add = command("queue", work.queue, "list the open tiles in order")
    options.scoring(add, STRATEGIES)
    add("--find", dest="find_class", metavar="CLASS", help="by the chance of holding one")
    add("--keep", action="store_true", help="make this order the project's")
    options.json(add)

    add = command("check", work.check, "list the check tiles, or draw more")
    add("--draw", type=int, metavar="N", help="draw this many, and list those")
    add("--seed", type=int, metavar="N", help="default: another draw each time")
    options.author(add)
    options.json(add)

    add = command("classes", work.classes, "list the classes and their profiles, or change one")
    add("name", nargs="?", metavar="NAME", help="the class to change")
    add("--add", action="store_true", help="add it")
    add("--rename", metavar="NAME")
    add("--merge-into", metavar="NAME", help="give its labels to that class, and remove it")
    add("--heading", choices=work.HEADINGS, help="whether its boxes turn (default: auto)")
    add("--stands-on", choices=("ground", "structure", work.AUTO), help="default: auto")
    add("--threshold", metavar="P", help="the least chance that is delivered (default: auto)")
    add("--las-code", metavar="N", help="that its points get in delivered clouds (default: none)")
    options.json(add)

    add = command("area", work.area, "list the area of interest's polygons, or set them")
    add("file", type=Path, nargs="?", metavar="FILE", help="a vector file of polygons")
    add("--clear", action="store_true", help="work on the whole survey again")
    options.json(add)

    add = command("backups", work.backups, "list the backups of the labels, or restore one")
    add("--restore", type=int, metavar="N", help="put the labels back as they were in this one")
    options.json(add)


def _model_commands(command: Callable[..., options.Add]) -> None:
    add = command("train", model.train, "run one round: train, then score every open tile")
    add("--seconds", type=float, metavar="N", help="of training (default: 8 to 120, by the labels)")
    add("--thorough", dest="seconds", action="store_const", const=THOROUGH_SECONDS, help="300 s")
    add("--steps", type=int, metavar="N", help="train N steps instead, so that a seed repeats")
    add("--fresh", action="store_true", help="don't start from the current model")
    add("--no-starter", dest="starter", action="store_false", help="nor from the starter weights")
    add("--resume", action="store_true", help="don't train: score the tiles that have no score")
    add("--backbone", choices=BACKBONES, help=f"default: {BACKBONES[0]}")
    add(
        "--check-tiles",
        dest="draws_checks",
        action=argparse.BooleanOptionalAction,
        help="draw one tile in ten to measure accuracy (default: yes)",
    )
    options.seed(add)
    options.sampling(add, Sampling())
    options.scoring(add, STRATEGIES)
    options.machines(add)

    add = command("rounds", model.rounds, "list the rounds, or go back to one")
    add("--restore", type=int, metavar="N", help="use this round's model, and score with it")
    options.json(add)

    add = command("detect", model.detect, "write the current model's boxes")
    add("paths", type=Path, nargs="*", metavar="CLOUD_OR_FOLDER", help="default: the project's")
    options.output(add)
    options.crs(add)
    options.detecting(add)

    add = command("deliver", model.deliver, "write the final layer, and count each class")
    options.output(add)
    add("--area", type=Path, metavar="FILE", help="of polygons; default: the project's, if any")
    add("--points", type=Path, metavar="DIR", help="write the source clouds with their objects")
    add("--sources", type=Path, nargs="+", default=[], metavar="DIR", help="where those are now")
    add("--report", type=Path, metavar="FILE.html", help="write a page for the client")
    options.machines(add)
    options.json(add)

    add = command("evaluate", model.evaluate, "measure the current model: AP and PDQ")
    options.detecting(add)
    options.json(add)

    add = command("study", model.study, "compare strategies by replaying the loop", False)
    add("project", type=Path, nargs="?", metavar="PROJECT", help="labelled; default: simulated")
    add("--strategies", default="default,random", metavar="A,B", help="default: %(default)s")
    add("--tiles", type=int, default=1024, metavar="N", help="to simulate (default: %(default)s)")
    add("--survey", choices=("sparse", "town"), help="the kind to simulate (default: sparse)")
    add("--budget", choices=("work", "tiles"), help="what rounds are equal in (default: work)")
    add("--steps", type=int, metavar="N", help="of training in each round (default: 600)")
    add("-o", "--output", type=Path, metavar="DIR", help="default: in your cache folder")
    options.seed(add)
    options.sampling(add, Sampling())
    options.machines(add)
    options.json(add)

    add = command("score", model.score, "rank tiles from any detector's passes", False)
    add("file", type=Path, metavar="PASSES.csv")
    add("--passes", type=int, required=True, metavar="T", help="how many passes were run")
    options.scoring(add, METRICS)
    options.seed(add)
    options.json(add)
