"""Parses the command line, runs one command, and turns failures into one line."""

import argparse
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

from engine.cli import commands
from engine.cli.terminal import TerminalProgress, say
from engine.detector.settings import BACKBONES, THOROUGH_SECONDS, Training
from engine.errors import LabelerError, describe
from engine.uncertainty.options import AGGREGATES, MATCHINGS, METRICS, Scoring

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
    try:
        with TerminalProgress() as arguments.progress:
            return arguments.run(arguments) or 0
    except BrokenPipeError:
        sys.stdout = None  # or Python would complain again while flushing it on exit
        return 1
    except (LabelerError, OSError) as error:
        say(f"error: {describe(error)}")
        return 1
    except KeyboardInterrupt:
        say("Stopped.")
        return INTERRUPTED


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="local-labeler",
        description="Box objects in airborne point clouds. With no command, opens the window.",
    )
    parser.add_argument("--version", action="version", version=version("local-labeler"))
    parser.set_defaults(run=commands.open_window, project=None)
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")

    def command(name: str, run: Callable[..., Any], text: str, project: bool = True) -> Any:
        sub = subparsers.add_parser(name, help=text, description=text)
        sub.set_defaults(run=run)
        if project:
            sub.add_argument("project", type=Path, metavar="PROJECT", help="the project's folder")
        return sub.add_argument

    add = command("demo", commands.demo, "make the demo project if need be, and open it", False)
    add("folder", type=Path, nargs="?", metavar="DIR", help="default: in your application data")
    add("--no-window", action="store_true", help="only make the project")

    command("open", commands.open_window, "open the window on the queue's first tile")

    add = command("import", commands.import_clouds, "tile clouds into a project, new or not")
    add("paths", type=Path, nargs="+", metavar="CLOUD_OR_FOLDER", help="LAS or LAZ")
    add("--scene", metavar="NAME", help="put these clouds in the scene of this name")
    add("--tile-size", type=float, metavar="METRES", help="for a new project (default: 32)")
    _crs_option(add)

    add = command("import-labels", commands.import_labels, "add boxes and their classes")
    add("paths", type=Path, nargs="*", metavar="FILE", help="box CSV")
    add("--complete", action="store_true", help="every object is boxed: mark the tiles done")
    add("--within", type=Path, nargs="+", default=[], metavar="CLOUD", help="limits --complete")
    add("--hold-out", type=float, default=0.0, metavar="SHARE", help="of those, as check tiles")
    add("--undo", action="store_true", help="take back the latest import of labels")

    add = command("train", commands.train, "run one round: train, then score every open tile")
    add("--seconds", type=float, default=Training.seconds, metavar="N", help="of training (30)")
    add("--thorough", dest="seconds", action="store_const", const=THOROUGH_SECONDS, help="300 s")
    add("--fresh", action="store_true", help="don't start from the current model")
    add("--backbone", choices=BACKBONES, help="default: the current model's, or pillar")
    add("--steps", type=int, metavar="N", help="train N steps instead, so that a seed repeats")
    add("--passes", type=int, default=Scoring.passes, metavar="T", help="default: %(default)s")
    _scoring_options(add)

    add = command("rounds", commands.rounds, "list the rounds, or go back to one")
    add("--restore", type=int, metavar="N", help="use this round's model, and score with it")
    _json_option(add)

    _json_option(command("queue", commands.queue, "list the open tiles in order"))

    add = command("detect", commands.detect, "write the current model's boxes")
    add("paths", type=Path, nargs="*", metavar="CLOUD_OR_FOLDER", help="default: the project's")
    add("--min-score", type=float, default=0.1, metavar="P", help="default: %(default)s")
    _crs_option(add)
    _output_options(add)

    _output_options(command("export", commands.export, "write the labels"))
    _json_option(command("info", commands.info, "describe a project"))

    add = command("score", commands.score, "rank tiles from any detector's passes", False)
    add("file", type=Path, metavar="PASSES.csv")
    add("--passes", type=int, required=True, metavar="T", help="how many passes were run")
    _scoring_options(add)
    _json_option(add)
    return parser


def _scoring_options(add: Callable[..., object]) -> None:
    default = "default: %(default)s"
    add("--metric", choices=METRICS, default=Scoring.metric, help=default)
    add("--match-iou", type=float, default=Scoring.match_iou, metavar="V", help=default)
    add("--matching", choices=MATCHINGS, default=Scoring.matching, help=default)
    add("--aggregate", choices=AGGREGATES, default=Scoring.aggregate, help=default)
    add("--variance-weight", type=float, default=Scoring.variance_weight, metavar="W", help=default)
    add("--seed", type=int, default=Training.seed, metavar="N", help=default)


def _output_options(add: Callable[..., object]) -> None:
    add("-o", "--output", type=Path, required=True, metavar="FILE")
    add("--format", metavar="F", help="csv; default: by the file's ending")
    add("--force", action="store_true", help="replace the file if it exists")


def _crs_option(add: Callable[..., object]) -> None:
    add("--crs", help="the clouds' coordinate system, such as EPSG:2154, in place of their own")


def _json_option(add: Callable[..., object]) -> None:
    add("--json", action="store_true", help="print JSON")
