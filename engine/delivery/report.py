"""One self-contained page for the client. All that it quotes is escaped."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from html import escape
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
import shapely

from engine.delivery import figures
from engine.delivery.findings import Boxes
from engine.delivery.result import Result
from engine.evaluation.average_precision import MATCH_IOU, judge
from engine.geometry.box import Box
from engine.geometry.overlap import overlaps
from engine.progress import Progress, counted
from engine.project.project import Project
from engine.project.records import ObjectClass
from engine.survey.overview import Overview

UNKNOWN = "too few checks"
DOUBTFUL = (
    "The analyst also marked {} as doubtful. These are flagged in the layer and aren't counted. "
    "The model boxes some things like them, so its number can be well above the estimate."
)
MOST_MAPS, MOST_CLASSES_SHOWN, FINDS, ERRORS = 6, 12, 4, 2


def write_report(
    project: Project, result: Result, summary: Mapping[str, Any], path: Path, progress: Progress
) -> None:
    progress.advance("Writing the report", 0.0)
    scenes, kinds = project.scenes(), list(result.classes.values())
    overviews = {key: Overview(scenes[key]) for key in dict.fromkeys(t.scene for t in result.tiles)}
    objects, rows = Boxes.join([result.sure, result.delivered()]), summary["classes"]
    done = sum(tile.is_finished and not tile.is_check for tile in result.tiles)
    doubtful = len(result.labels) - len(result.sure.boxes)
    about = (
        f"{counted(len(result.tiles), 'tile')} of {project.tile_size:g} m, of which the analyst "
        f"finished {done:,} to teach the model and {len(result.checks):,} to check it. "
        f"Made on {date.today()} with LOCAL Labeler {version('local-labeler')}."
    )
    areas = [
        (f"{escape(name)}: {_name(kind)}", *_counts(own[kind.name]))
        for name, own in summary.get("areas", {}).items()
        for kind in kinds
    ]
    headers = (
        "By the analyst",
        "By the model",
        "In the layer",
        "Estimated true count",
        "90% interval",
    )
    page = Template((files("resources") / "report.html").read_text(encoding="utf-8")).substitute(
        title=escape(project.folder.resolve().name),
        about=about,
        doubtful=DOUBTFUL.format(counted(doubtful, "box", "boxes")) if doubtful else "",
        counts=_table(("Class", *headers), ((_name(k), *_counts(rows[k.name])) for k in kinds)),
        areas="<h3>By area</h3>" + _table(("Area", *headers), areas)
        if len(areas) > len(kinds)
        else "",
        maps="".join(_maps(result, objects, overviews)),
        quality=_table(
            ("Class", "Threshold", "Precision", "Recall"),
            ((_name(k), *_quality(rows[k.name])) for k in kinds),
        ),
        sizes=_table(
            ("Class", "Length", "Width", "Height"),
            ((_name(k), *_sizes(objects.boxes[objects.class_ids == k.id])) for k in kinds),
        ),
        examples="".join(_examples(result, k, overviews) for k in kinds[:MOST_CLASSES_SHOWN]),
    )
    path.write_text(page, encoding="utf-8")


def _name(kind: ObjectClass) -> str:
    return f'<i style="background:{escape(kind.colour)}"></i>{escape(kind.name)}'


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    body = "".join("<tr><td>" + "<td>".join(row) for row in rows)
    return f"<table><tr><th>{'<th>'.join(headers)}{body}</table>"


def _counts(row: Mapping[str, Any]) -> list[str]:
    given = [
        f"{n:,}" for n in (row["labelled"], row["detected"], row["labelled"] + row["detected"])
    ]
    if row["count"] is None:
        return [*given, UNKNOWN, "–"]
    interval = "exact" if row["low"] == row["high"] else f"{row['low']:,} to {row['high']:,}"
    return [*given, f"<b>{row['count']:,}</b>", interval]


def _quality(row: Mapping[str, Any]) -> list[str]:
    if row["threshold"] is None:
        return ["not learned", "–", "–"]
    values = (row[key] for key in ("threshold", "precision", "recall"))
    return [UNKNOWN if value is None else f"{value:.0%}" for value in values]


def _sizes(boxes: np.ndarray) -> list[str]:
    if not len(boxes):
        return ["–"] * 3
    sides = boxes[:, 3:5].max(axis=1), boxes[:, 3:5].min(axis=1), boxes[:, 5]
    return ["{:.1f} ({:.1f}–{:.1f})".format(*np.quantile(k, (0.5, 0.1, 0.9))) for k in sides]


def _maps(result: Result, objects: Boxes, overviews: Mapping[int, Overview]) -> Iterator[str]:
    key_line = " &nbsp; ".join(map(_name, result.classes.values()))
    for key, overview in [*overviews.items()][:MOST_MAPS]:
        area = overview.scene.extent(tile.cell for tile in result.tiles if tile.scene == key)
        here = objects.where(objects.scenes == key)
        drawn = [
            (here.boxes[here.class_ids == k], c.colour, False) for k, c in result.classes.items()
        ]
        regions = [shapely.from_wkt(k.outline) for k in result.area.regions if k.scene == key]
        figure, name = figures.survey_map(overview, area, drawn, regions), overview.scene.name
        caption = f"{key_line} &nbsp; ({escape(name)})"
        yield f"<figure>{figure}<figcaption>{caption}</figcaption></figure>"
    if more := len(overviews) - len([*overviews][:MOST_MAPS]):
        yield f'<p class="note">The layer covers {counted(more, "more scene")}.</p>'


def _examples(result: Result, kind: ObjectClass, overviews: Mapping[int, Overview]) -> str:
    trial, point = result.trial, result.points[kind.id or 0]
    index = trial.index_of(kind.id)
    chances, verdicts = (
        point.calibration.chances(trial.found.scores),
        judge(trial.truth, trial.found),
    )
    kept = (trial.found.classes == index) & (chances >= point.threshold(kind))
    true = np.flatnonzero((trial.truth.classes == index) & ~trial.truth.doubtful)
    groups = trial.found.groups[kept], trial.truth.groups[true]
    pairs = overlaps(trial.found.boxes[kept], trial.truth.boxes[true], groups=groups)
    missed = np.delete(true, pairs.b[pairs.iou >= MATCH_IOU])
    both = [
        (trial.truth.boxes[true], "#ffffff", False),
        (trial.found.boxes[kept], kind.colour, True),
    ]

    def card(scene: int, box: np.ndarray, drawn: list[figures.Drawn], caption: str) -> str:
        figure = figures.example(overviews[scene], Box(*box), drawn)
        return f"<figure>{figure}<figcaption>{caption}</figcaption></figure>"

    found = result.delivered()
    found = found.where(found.class_ids == kind.id)
    typical = np.linspace(0, len(found.boxes), FINDS + 2)[1:-1].astype(int)[: len(found.boxes)]
    cards = [
        card(
            found.scenes[k],
            found.boxes[k],
            [(found.boxes[[k]], kind.colour, True)],
            f"Found, {found.scores[k]:.0%}",
        )
        for k in np.unique(typical)
    ]
    cards += [
        card(trial.found.groups[k], trial.found.boxes[k], both, "Wrong, or badly boxed")
        for k in np.flatnonzero(kept & verdicts.judged & ~verdicts.hit)[:ERRORS]
    ]
    cards += [
        card(trial.truth.groups[k], trial.truth.boxes[k], both, "Missed") for k in missed[:ERRORS]
    ]
    return f'<h3>{_name(kind)}</h3><div class="examples">{"".join(cards)}</div>' if cards else ""
