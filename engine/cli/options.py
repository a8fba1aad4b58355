"""Options that several commands share, and the settings that they stand for."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from engine.detector.device_choice import AUTO, DEVICES
from engine.errors import LabelerError
from engine.formats.labels.registry import EXPORT_FORMATS
from engine.settings import MERGINGS, SOURCES, Detecting, Sampling
from engine.uncertainty.options import AGGREGATES, MATCHINGS, Scoring

if TYPE_CHECKING:
    from engine.project.project import Project

Add = Callable[..., Any]
Chosen = TypeVar("Chosen")


def overridden(chosen: Chosen, arguments: Namespace) -> Chosen:
    """The dataclass, with each field that an option of the same name was given for."""
    given = {f.name: getattr(arguments, f.name, None) for f in fields(chosen)}  # type: ignore[arg-type]
    return replace(chosen, **{k: v for k, v in given.items() if v is not None})  # type: ignore[type-var]


def detecting_from(arguments: Namespace, trained: Sampling) -> Detecting:
    sampling = trained if arguments.source not in (None, "augmentation") else Detecting.sampling
    return overridden(Detecting(overridden(sampling, arguments)), arguments)


def scoring(add: Add, metrics: tuple[str, ...]) -> None:
    add("--metric", choices=metrics, help=f"default: {metrics[0]}")
    add("--match-iou", type=float, metavar="V", help="default: 0.5")
    add("--matching", choices=MATCHINGS, help=f"default: {MATCHINGS[0]}")
    add("--aggregate", choices=AGGREGATES, help="within a tile (default: sum)")
    add("--variance-weight", type=float, metavar="W", help="of LOCAL's first term (default: 1)")


def sampling(add: Add, default: Sampling) -> None:
    add("--source", choices=SOURCES, help=f"of the passes (default: {default.source})")
    add("--passes", type=int, metavar="T", help=f"default: {default.passes}")


def detecting(add: Add) -> None:
    sampling(add, Detecting.sampling)
    add("--merging", choices=MERGINGS, help=f"default: {Detecting.merging}")
    add(
        "--min-score",
        type=float,
        metavar="P",
        help="keep raw scores from P up, in place of the classes' thresholds",
    )
    machines(add)


def seed(add: Add) -> None:
    add("--seed", type=int, default=0, metavar="N", help="default: 0")


def author(add: Add) -> None:
    add("--author", metavar="NAME", help="default: the name in your preferences, if any")


def machines(add: Add) -> None:
    add("--device", choices=DEVICES, default=AUTO, help="default: the best that passes a trial")
    add("--scheduler", metavar="ADDRESS", help="of a Dask cluster that shares this storage")


def output(add: Add) -> None:
    add("-o", "--output", type=Path, required=True, metavar="FILE", help="or a folder, for frames")
    add("--format", metavar="F", help=f"{', '.join(EXPORT_FORMATS)}; default: by the ending")
    add("--force", action="store_true", help="replace the file, or an earlier export's folder")


def crs(add: Add) -> None:
    add("--crs", help="the clouds' coordinate system, such as EPSG:2154, in place of their own")


def json(add: Add) -> None:
    add("--json", action="store_true", help="print JSON")


def scoring_from(project: "Project", arguments: Namespace) -> Scoring:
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
