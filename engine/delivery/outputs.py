"""Writes a delivery: the layer, and the points and the report if they are wanted. All, or none."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from engine.cluster import ClusterFailed, Workers
from engine.delivery import points as clouds
from engine.delivery.findings import Boxes
from engine.delivery.report import write_report
from engine.delivery.result import Result
from engine.delivery.sources import find_sources
from engine.errors import LabelerError
from engine.formats.labels.records import BoxRecord
from engine.formats.writing import whole_file
from engine.geometry.box import Box
from engine.journal import Journal, staging_dir
from engine.progress import Progress
from engine.project.export import Target, check_target, export_boxes
from engine.project.label_export import BATCH, cells_of_label, label_columns
from engine.project.project import Project
from engine.project.records import Region

OWN_COLUMNS = {"source": str, "score": float, "object_id": int}
DOUBTFUL_CHANCE = 0.5


class Order(NamedTuple):
    layer: Target
    points: Path | None
    report: Path | None
    sources: Sequence[Path]  # more folders in which to look for the source clouds

    @staticmethod
    def checked(
        path: Path,
        format_name: str | None,
        points: str | Path | None,
        report: str | Path | None,
        sources: Sequence[str | Path],
        force: bool,
    ) -> "Order":
        """Before the work, so that a slip in a path costs nothing."""
        folder, page = (Path(given).absolute() if given else None for given in (points, report))
        layer, paths = (
            check_target(path, format_name, force),
            [p.resolve() for p in (path, folder, page) if p],
        )
        if any(
            a.is_relative_to(b) for i, a in enumerate(paths) for j, b in enumerate(paths) if i != j
        ):
            raise LabelerError(
                f"{path}: the layer, the points and the report each need their own place."
            )
        if page:
            if page.suffix.lower() not in (".html", ".htm"):
                raise LabelerError(f"{page}: the report's name must end in .html.")
            check_target(page, "csv", force)  # as for any one file
        if folder:
            clouds.check_folder(folder, force)
        return Order(layer, folder, page, [*map(Path, sources)])


def deliver(
    project: Project,
    order: Order,
    regions: Sequence[Region],
    progress: Progress,
    workers: Workers,
    earlier: Result | None = None,
) -> dict[str, Any]:
    """Returns the summary. `earlier` is as for `Result.run_model`."""
    result, path = Result(project, regions), order.layer.path
    if not (result.record or result.labels):
        raise LabelerError(f"{project.folder}: there is nothing to deliver: no label and no model.")
    sources = find_sources(project, result.tiles, order.sources, progress) if order.points else []
    clouds.check_sources(sources, result.classes.values(), order.points)
    with ExitStack() as stack:
        scratch = path.with_name(f".{path.name}.unfinished-deliver")
        folder = stack.enter_context(staging_dir(scratch, ClusterFailed))
        ground = [(tile.id, tile.points, sorted(tile.done_for)) for tile in result.tiles]
        job = result.record and result.record.model_file, project.clouds.revision(), ground
        result.run_model(
            project, progress, workers, Journal(folder, job, list(result.classes)), earlier
        )
        if not result.record:
            progress.warn(f"{project.folder}: there is no model yet, so the layer has only labels.")
        found, summary = result.delivered(), result.summary()
        if order.points:
            scratch = order.points.with_name(f".{order.points.name}.unfinished-points")
            staged = stack.enter_context(staging_dir(scratch))
            objects = Boxes.join([result.sure, found])
            written = clouds.write_clouds(
                project, sources, objects, result.classes, staged, progress
            )
        if order.report:
            page = stack.enter_context(whole_file(order.report))
            write_report(project, result, summary, page, progress)
        if order.points:
            written.rename(stack.enter_context(whole_file(order.points)))
        _write_layer(project, result, found, order.layer._replace(scratch=folder), progress)
    return summary


def _kept_as(column: str) -> str:
    """A column of the analyst's that is named like one of ours is kept beside it."""
    return f"imported_{column}" if column.lower() in OWN_COLUMNS else column


def _write_layer(
    project: Project, result: Result, found: Boxes, target: Target, progress: Progress
) -> None:
    scenes, names = project.scene_names(), {key: k.name for key, k in result.classes.items()}
    columns = OWN_COLUMNS | {_kept_as(name): kind for name, kind in label_columns(project).items()}
    numbers = np.cumsum([not label.doubtful for label in result.labels]).tolist()

    def label_record(index: int) -> BoxRecord:
        label = result.labels[index]
        cells = {_kept_as(name): text for name, text in cells_of_label(label).items()}
        score, number = (DOUBTFUL_CHANCE, "") if label.doubtful else (1.0, numbers[index])
        cells |= {"source": "label", "score": str(score), "object_id": str(number)}
        return BoxRecord(
            names[label.class_id], label.box, scenes[label.scene], label.doubtful, cells
        )

    def model_record(index: int) -> BoxRecord:
        number = len(result.sure.boxes) + index + 1
        cells = {"source": "model", "score": f"{found.scores[index]:.4f}", "object_id": str(number)}
        box, scene = Box(*found.boxes[index].tolist()), scenes[found.scenes[index]]
        return BoxRecord(names[found.class_ids[index]], box, scene, False, cells)

    def batches() -> Iterator[list[BoxRecord]]:
        label_scenes = np.array([label.scene for label in result.labels], int)
        total, done = len(label_scenes) + len(found.scenes), 0
        for key in scenes:
            for record, owners in ((label_record, label_scenes), (model_record, found.scenes)):
                rows = np.flatnonzero(owners == key).tolist()
                for start in range(0, len(rows), BATCH):
                    progress.advance("Writing the layer", done / total)
                    yield (batch := list(map(record, rows[start : start + BATCH])))
                    done += len(batch)

    colours = {kind.name: kind.colour for kind in result.classes.values()}
    whole = bool(result.record) and not result.area.regions
    export_boxes(project, batches(), columns, colours, target, progress, whole, styled=True)
