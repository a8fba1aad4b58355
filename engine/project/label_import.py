"""Adds and updates labels from files, as one change that can be undone."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from random import Random
from tempfile import TemporaryFile
from typing import IO

from engine.errors import LabelerError
from engine.formats.clouds.readers import cloud_paths, open_cloud
from engine.formats.table import folded
from engine.geometry.box import Box
from engine.progress import Progress, counted
from engine.project import check_tiles, class_edits, edits, import_log, tile_edits
from engine.project.import_log import EDITS_AT_ONCE, ImportLog
from engine.project.label_matching import Incoming, Matcher, id_in
from engine.project.placing import PlacedBatch
from engine.project.point_fits import PointFitter
from engine.project.project import Project
from engine.project.records import ClassIds, Label, Tile, TileMark

ASTRAY = (
    "left out {} lying on no cloud. Check the coordinates, or import those clouds and then "
    "the labels again."
)
TILTED = "stood {} upright, dropping roll and pitch."
PASSED_OVER = "passed over {} with no geometry."


@dataclass(frozen=True)
class Completion:
    """Where, and for which classes, the files box every object. By default, all of them."""

    tiles: Sequence[int] | None = None
    within: Sequence[Path] | None = None  # only the tiles of these clouds
    classes: Sequence[str] | None = None
    classes_of_files: bool = False  # in place of `classes`, those that the files hold
    hold_out: float = 0.0  # the share of the tiles that become check tiles

    def __post_init__(self) -> None:
        if not 0 <= self.hold_out < 1:
            raise LabelerError("The share to hold out must be at least 0 and below 1.")


@dataclass
class LabelImport:
    id: int | None = None  # by which it is undone; None if it changed nothing
    added: int = 0
    updated: int = 0
    tiles: int | None = None  # marked done
    classes: list[str] = field(default_factory=list)  # if they were done for some only
    covers_all: bool = False  # those are all that the project has so far
    warnings: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        parts = [f"Imported {counted(self.added, 'label')}"]
        if self.updated:
            parts.append(f"updated {self.updated:,}")
        if self.tiles is not None:
            some = f" for {', '.join(self.classes)}" if self.classes else ""
            parts.append(f"marked {counted(self.tiles, 'tile')} done{some}")
        later = " They open again for any class that you add." if self.covers_all else ""
        return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]])) + "." + later


def import_labels(
    project: Project,
    batches: Iterable[PlacedBatch],
    completion: Completion | None,
    author: str,
    progress: Progress,
) -> LabelImport:
    """Reads everything before it stores anything, so a bad row costs nothing."""
    if not project.scenes():
        raise LabelerError(f"{project.folder}: import point clouds before their labels.")
    tiles, result = _chosen_tiles(project, completion) if completion else [], LabelImport()
    with (
        import_log.logged_import(project, author) as log,
        TemporaryFile("w+", encoding="utf-8", dir=project.folder) as file,
    ):
        spool = _Spool(file, batches, progress)
        class_ids = _add_classes(project, spool.class_names, log)
        done_for = _chosen_classes(project, completion, frozenset(class_ids.values()))
        matcher = Matcher(project, author, class_ids, spool.label_ids)
        points = PointFitter(project, class_ids)
        for rows in chain.from_iterable(map(points.with_boxes, spool.again())):
            for edit in log.apply(matcher.edits_for(rows)):
                result.added += edit.before is None
                result.updated += edit.before is not None
        if completion:
            _finish(project, tiles, done_for, completion.hold_out, author, log)
            result.covers_all = done_for == project.class_ids()
            result.tiles = log.tally[TileMark]
            result.classes = [
                k.name for key, k in project.classes().items() if key in (done_for or ())
            ]
    result.id, result.warnings = log.id if log.tally else None, spool.warnings()
    if points.found_nothing:
        result.warnings.append(f"found nothing to box at {counted(points.found_nothing, 'point')}.")
    if matcher.repeats:
        result.warnings.append(f"{counted(matcher.repeats, 'box', 'boxes')} already there.")
    return result


def undo_label_import(project: Project, author: str) -> str:
    """Takes back the latest import, except for what the analyst has changed since."""
    if (key := import_log.latest_import(project)) is None:
        raise LabelerError(f"{project.folder}: there is no label import to undo.")
    tally = import_log.take_back(project, key, author)
    return f"Took back {counted(tally[Label], 'label')} and {counted(tally[TileMark], 'tile')}."


class _Spool:
    """The files' rows, on disk, so that their number doesn't decide the memory used."""

    def __init__(self, file: IO[str], batches: Iterable[PlacedBatch], progress: Progress) -> None:
        self._file, self._progress, self._lines = file, progress, 0
        self._counts = {text: Counter[Path]() for text in (ASTRAY, TILTED, PASSED_OVER)}
        self.class_names: dict[str, str] = {}  # each spelling, and where it first stands
        self.label_ids: set[int] = set()
        for batch in batches:
            progress.advance("Reading labels", 0.0)
            self._write(batch)

    def again(self) -> Iterator[list[Incoming]]:
        self._file.seek(0)
        for number, line in enumerate(self._file):
            self._progress.advance("Storing labels", number / self._lines)
            rows = json.loads(line)
            yield [Incoming(scene, name, Box(*box), *rest) for scene, name, box, *rest in rows]

    def warnings(self) -> list[str]:
        warnings = []
        for text, counts in self._counts.items():
            if paths := list(+counts):
                others = f" and {counted(len(paths) - 1, 'other file')}" if paths[1:] else ""
                noun = ("feature", "") if text is PASSED_OVER else ("box", "boxes")
                warnings.append(
                    f"{paths[0]}{others}: {text.format(counted(counts.total(), *noun))}"
                )
        return warnings

    def _write(self, batch: PlacedBatch) -> None:
        rows = []
        for record, scene, box in batch.boxes:
            if record.class_name not in self.class_names:
                self.class_names[record.class_name] = f"{batch.path}, {record.where}"
            if label_id := id_in(record.extra):
                self.label_ids.add(label_id.int)
            doubtful = record.doubtful if record.doubtful or record.states_doubtful else None
            rows.append(Incoming(scene, record.class_name, box, doubtful, dict(record.extra)))
        for start in range(0, len(rows), EDITS_AT_ONCE):
            print(json.dumps(rows[start : start + EDITS_AT_ONCE]), file=self._file)
            self._lines += 1
        self._counts[ASTRAY][batch.path] += batch.astray
        self._counts[PASSED_OVER][batch.path] += batch.passed_over
        self._counts[TILTED][batch.path] += sum(placed.record.tilted for placed in batch.boxes)


def _add_classes(project: Project, names: dict[str, str], log: ImportLog) -> dict[str, int]:
    """Returns the class of each spelling."""
    known = {folded(item.name): key for key, item in project.classes().items()}
    for name, where in names.items():
        if folded(name) not in known:
            try:
                [added] = log.apply(class_edits.new_classes(project, [name]))
            except LabelerError as error:
                raise LabelerError(f"{where}: {error}") from error
            known[folded(name)] = added.record.id or 0
    return {name: known[folded(name)] for name in names}


def _chosen_classes(
    project: Project, completion: Completion | None, of_files: ClassIds
) -> ClassIds | None:
    if completion and completion.classes_of_files:
        return of_files
    if completion and completion.classes is not None:
        return frozenset(map(project.class_id, completion.classes))
    return None


def _finish(
    project: Project,
    tiles: Sequence[Tile],
    classes: ClassIds | None,
    hold_out: float,
    author: str,
    log: ImportLog,
) -> None:
    # Check tiles first, or a round that starts meanwhile could learn from them.
    pool = check_tiles.candidates(project, tiles) if hold_out else []
    change = check_tiles.draw(pool, math.ceil(hold_out * len(pool)), Random(0))
    change += tile_edits.finish_tiles(project, tiles, classes)
    # Where the analyst marks a tile meanwhile, theirs stands.
    log.apply(edits.signed(change, author), skipping=True)


def _chosen_tiles(project: Project, completion: Completion) -> list[Tile]:
    tiles = (
        project.tiles() if completion.tiles is None else project.tiles_with_ids(completion.tiles)
    )
    if not completion.within:
        return tiles
    # Where another cloud has points too, its objects would pass as background.
    chosen = {_cloud_id(project, path) for path in cloud_paths(completion.within)}
    shared = {tile for tile, cloud in project.clouds.tiles_and_clouds() if cloud not in chosen}
    return [tile for tile in tiles if tile.id not in shared]


def _cloud_id(project: Project, path: Path) -> int:
    if path.exists():
        digest = open_cloud(path).digest
        found = [cloud.id for cloud in project.clouds.all() if cloud.digest == digest]
    else:
        found = [cloud.id for cloud in project.clouds.all() if cloud.name == path.name]
    if len(found) != 1:
        raise LabelerError(f"{path}: not {'just one' if found else 'one'} of the project's clouds.")
    return found[0]
