"""The analyst's handle on a project. The window, the commands and the study all work through it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any, Self

import numpy as np

from engine import rounds
from engine.author import stored_author, tidy_author
from engine.cluster import HERE, Workers
from engine.errors import LabelerError
from engine.fitting.box_fitter import MOST_CANDIDATES
from engine.formats.clouds.cloud import Georeference
from engine.formats.labels.driver import ReadOptions
from engine.geometry.box import Box
from engine.geometry.profile import Profile
from engine.progress import SILENT, Progress, PythonWarnings, counted
from engine.project import backups, class_edits, edits, import_log, label_import, tile_edits
from engine.project.backups import Backup
from engine.project.export import check_target
from engine.project.fitters import fitter_for, labels_around
from engine.project.history import Gesture, History, Step
from engine.project.label_export import export_labels
from engine.project.label_import import Completion, LabelImport
from engine.project.placing import PlacedBatch, read_and_place
from engine.project.project import Project
from engine.project.records import (
    Answer,
    Change,
    Edit,
    Label,
    ObjectClass,
    PastLabel,
    Proposal,
    Tile,
)
from engine.project.round_records import Round
from engine.project.set_crs import set_crs
from engine.project.terrain_upgrade import upgrade_terrain
from engine.selection import proposals, ranking
from engine.selection.proposals import USUAL_CONFIDENCE
from engine.selection.queue import queue
from engine.settings import Settings, Training
from engine.survey.bounds import source_bounds
from engine.survey.coordinates import parse_crs
from engine.survey.scene import Area
from engine.uncertainty.options import Scoring

ClassKey = str | int  # a class's name or its id


class Labeler:
    """Positions are in the project's metres. Each edit is on disk, and one undo step, on return.

    It belongs to the thread that made it; another thread opens the folder again.
    """

    def __init__(self, project: str | Path | Project, author: str | None = None) -> None:
        """With no `author`, work is signed with the name in the user's preferences."""
        self.author = stored_author() if author is None else tidy_author(author)
        self.project = project if isinstance(project, Project) else Project(Path(project))
        self.history = History(self.project)
        self._step: Step | None = None
        import_log.recover(self.project, self.author)

    def close(self) -> None:
        self.project.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Looking

    def tiles(self) -> list[Tile]:
        return self.project.tiles()

    def queue(self, scoring: Scoring | None = None) -> list[Tile]:
        """The open tiles in order: the project's own, or that of another `scoring`."""
        project = self.project
        with project.transaction(write=False):
            tiles, record = project.tiles(), project.current_round()
            if record and scoring and scoring != project.settings().scoring:
                tiles = ranking.rank(project, record, scoring, tiles).applied_to(tiles)
            return queue(tiles, project.profiles().values())

    def core(self, tile: Tile) -> Area:
        """The ground whose boxes the tile owns."""
        return self.project.scenes()[tile.scene].core(tile.cell)

    def bounds(self, tiles: Sequence[Tile]) -> list[list[float]]:
        """West, south, east and north of each tile's core, in its source's own coordinates."""
        result, cells = np.zeros((len(tiles), 4)), np.reshape([t.cell for t in tiles], (-1, 2))
        owners = np.array([tile.scene for tile in tiles])
        for key, scene in self.project.scenes().items():
            result[owners == key] = source_bounds(scene, cells[owners == key])
        return result.tolist()

    def classes(self) -> dict[int, ObjectClass]:
        return self.project.classes()

    def profile(self, kind: ClassKey) -> Profile:
        return self.project.profiles()[self._class(kind).id or 0]

    def labels(self, tile: Tile | None = None) -> list[Label]:
        """All of them, or those that the tile owns."""
        if tile is None:
            return self.project.labels()
        near = self.project.work.touching(Label, tile.scene, core := self.core(tile))
        return [label for label in near if core.contains(label.box.x, label.box.y)]

    def labels_of(self, kind: ClassKey) -> list[Label]:
        return self.project.work.of_class(Label, self._class(kind).id)

    def past_of(self, label_id: str) -> list[PastLabel]:
        """The label's earlier forms, oldest first, each with who changed or deleted it."""
        return self.project.work.past_of(label_id)

    def proposals(self, tile: Tile, min_score: float = USUAL_CONFIDENCE) -> list[Proposal]:
        """The model's boxes in the tile that have no answer yet. A check tile has none."""
        with self.project.transaction(write=False):
            tile = self.project.tile(tile.id)
            fresh = proposals.model_view(self.project, tile)[1]
            offered = proposals.proposals_for(self.project, tile, fresh)
        return [proposal for proposal in offered if proposal.score >= min_score]

    def fit(self, tile: Tile, x: float, y: float, kind: ClassKey | None = None) -> Box | None:
        """The box that a click there would give. None if nothing unboxed stands there."""
        return next(iter(self.candidates(tile, x, y, kind, most=1)), None)

    def candidates(
        self,
        tile: Tile,
        x: float,
        y: float,
        kind: ClassKey | None = None,
        most: int = MOST_CANDIDATES,
    ) -> list[Box]:
        """What a click there could mean, the likeliest first."""
        self.upgrade_terrain()
        class_id = None if kind is None else self._class(kind).id
        taken = [(k.box, k.class_id) for k in labels_around(self.project, tile.scene, x, y)]
        fitter = fitter_for(self.project, tile.scene, class_id, taken, self.proposals(tile, 0))
        return fitter.click((x, y), most).boxes

    # Boxes

    def add(
        self, tile: Tile, box: Sequence[float], kind: ClassKey, doubtful: bool = False
    ) -> Label:
        label = Label(None, tile.scene, self._class(kind).id or 0, _as_box(box), doubtful)
        return self._labels_after("draw a box", [Edit(None, label)])[0]

    def change(
        self,
        label: Label,
        box: Sequence[float] | None = None,
        kind: ClassKey | None = None,
        doubtful: bool | None = None,
    ) -> Label:
        after = label if box is None else replace(label, box=_as_box(box))
        change = [Edit(label, replace(after, **self._fields(kind, doubtful)))]
        return next(iter(self._labels_after("change a box", change)), label)

    def change_all(
        self, labels: Sequence[Label], kind: ClassKey | None = None, doubtful: bool | None = None
    ) -> None:
        fields = self._fields(kind, doubtful)
        self._commit("change boxes", [Edit(k, replace(k, **fields)) for k in labels])

    def delete(self, labels: Sequence[Label]) -> None:
        title = f"delete {counted(len(labels), 'box', 'boxes')}"
        self._commit(title, [Edit(label, None) for label in labels])

    def accept(
        self,
        chosen: Sequence[Proposal],
        kind: ClassKey | None = None,
        box: Sequence[float] | None = None,
        doubtful: bool = False,
    ) -> list[Label]:
        """Makes labels of them, with the class or the box corrected if given."""
        class_id = None if kind is None else self._class(kind).id
        corrected = None if box is None else _as_box(box)
        change = [e for p in chosen for e in proposals.accept(p, class_id, corrected, doubtful)]
        return self._labels_after(f"accept {counted(len(chosen), 'proposal')}", change)

    def reject(self, chosen: Sequence[Proposal]) -> None:
        """No object of their class is proposed there again."""
        change = [proposals.answer(proposal, Answer.REJECTED) for proposal in chosen]
        self._commit(f"reject {counted(len(chosen), 'proposal')}", change)

    # Tiles

    def finish(
        self,
        tile: Tile,
        classes: Iterable[ClassKey] | None = None,
        offered: Sequence[Proposal] | None = None,
        shown_from: float = USUAL_CONFIDENCE,
    ) -> list[Proposal]:
        """Says that every object of these classes, or of all, is boxed.

        Returns the unanswered proposals, which become neither labels nor background. A front end
        passes those that it `offered`, since a round may have replaced them meanwhile.
        """
        ids = None if classes is None else frozenset(self._class(k).id or 0 for k in classes)
        with self.step(f"finish tile {tile.id}"):
            offered = self.proposals(tile, 0) if offered is None else offered
            change, waiting = proposals.finish(self.project, tile, ids, offered, shown_from)
            self._commit("", change)
        return waiting

    def skip(self, tile: Tile) -> None:
        self._commit(f"skip tile {tile.id}", tile_edits.skip_tiles(self.project, [tile]))

    def reopen(self, tile: Tile) -> None:
        """For every class."""
        self._commit(f"reopen tile {tile.id}", tile_edits.reopen_tile(self.project, tile))

    def draw_check_tiles(self, count: int, seed: int | None = None) -> list[Tile]:
        """Returns those drawn: fewer, if too few open tiles are new to every model."""
        if count < 0:
            raise LabelerError("The number of check tiles to draw must not be negative.")
        candidates = tile_edits.check_candidates(self.project, self.tiles())
        change = tile_edits.draw_check_tiles(candidates, count, Random(seed))
        drawn = self._commit(f"draw {counted(len(change), 'check tile')}", change, skipping=True)
        return self.project.tiles_with_ids([edit.record.id or 0 for edit in drawn])

    # Classes

    def add_class(self, name: str) -> int:
        """Returns its id."""
        [added] = self._commit("add a class", class_edits.new_classes(self.project, [name]))
        return added.record.id or 0

    def change_class(self, kind: ClassKey, **fields: Any) -> None:
        """Any of `name`, `colour`, `has_heading` and `stands_on`. The last two can be None."""
        before = self._class(kind)
        self._commit("change a class", [Edit(before, class_edits.changed(before, **fields))])

    def merge_class(self, source: ClassKey, target: ClassKey) -> None:
        with self.step("merge two classes"):
            both = self._class(source), self._class(target)
            self._commit("", class_edits.merge_class(self.project, *both))

    def delete_class(self, kind: ClassKey) -> None:
        """With its labels."""
        self._commit("delete a class", class_edits.delete_class(self.project, self._class(kind)))

    # Going back

    @contextmanager
    def step(self, title: str, gesture: Gesture | None = None) -> Iterator[Step]:
        """The edits made within are stored together or not at all, and are one undo step."""
        if self._step:
            yield self._step
            return
        self._step = step = Step(title, gesture=gesture)
        try:
            with self.project.transaction():
                yield step
        finally:
            self._step = None
        if step.change:
            self.history.record(step)

    def undo(self) -> Step | None:
        """Takes back this handle's latest step, if it has one, and returns it."""
        return self.history.undo(self.author) if self.history.past else None

    def redo(self) -> Step | None:
        return self.history.redo(self.author) if self.history.future else None

    def backups(self) -> list[Backup]:
        return backups.backups(self.project)

    def restore_backup(self, backup: Backup) -> None:
        """What it replaces is backed up too."""
        with backups.before_restore(self.project):
            # Unsigned, so that each record comes back with its own author.
            self._store("restore a backup", backups.restoring(self.project, backup))

    # Files

    def export(self, path: str | Path, format_name: str | None = None, force: bool = False) -> int:
        """Writes the labels, and returns how many. The format goes by the ending unless named."""
        target = check_target(Path(path), format_name, force)
        return export_labels(self.project, target, PythonWarnings())

    def upgrade_terrain(self, progress: Progress = SILENT) -> None:
        """For a project that an earlier version made. Whatever needs the terrain calls this."""
        upgrade_terrain(self.project, progress)

    def set_crs(self, crs: str | Georeference, scene: str | None = None) -> str:
        """Gives a scene its missing or right CRS, and says what was done. It is no undo step."""
        return set_crs(self.project, parse_crs(crs) if isinstance(crs, str) else crs, scene)

    def import_labels(
        self,
        paths: Sequence[str | Path],
        completion: Completion | None = None,
        options: ReadOptions | None = None,
        progress: Progress = SILENT,
    ) -> LabelImport:
        """Any bad row stops the whole import. With a `completion`, it marks tiles done."""
        self.upgrade_terrain(progress)
        batches = read_and_place(self.project, [*map(Path, paths)], options or ReadOptions())
        return self.import_placed(batches, completion, progress)

    def import_placed(
        self,
        batches: Iterable[PlacedBatch],
        completion: Completion | None = None,
        progress: Progress = SILENT,
    ) -> LabelImport:
        result = label_import.import_labels(
            self.project, batches, completion, self.author, progress
        )
        self.remember_import(result)
        if result.classes:
            self.rerank()  # the queue no longer asks for those classes there
        return result

    def remember_import(self, result: LabelImport) -> None:
        """Makes an import an undo step of this handle, though another thread may have run it."""
        if result.id:
            self.history.record(Step("import labels", import_id=result.id))

    def undo_import(self) -> str:
        """Takes back the project's latest import, whoever ran it."""
        return label_import.undo_label_import(self.project, self.author)

    # The model

    def train(
        self,
        training: Training | None = None,
        settings: Settings | None = None,
        progress: Progress = SILENT,
        workers: Workers = HERE,
    ) -> Round:
        """One round: learns from the finished ground, then scores the open tiles."""
        self.upgrade_terrain(progress)
        return rounds.run_round(self.project, training or Training(), settings, progress, workers)

    def resume_scoring(self, progress: Progress = SILENT, workers: Workers = HERE) -> Round:
        self.upgrade_terrain(progress)
        return rounds.resume_scoring(self.project, progress, workers)

    def restore_round(
        self, number: int, progress: Progress = SILENT, workers: Workers = HERE
    ) -> Round:
        self.upgrade_terrain(progress)
        return rounds.restore_round(self.project, number, progress, workers)

    def store_settings(self, settings: Settings) -> None:
        """The queue follows a new scoring at the next `rerank` or round."""
        self.project.round_tables.store_settings(settings)

    def rerank(self) -> None:
        ranking.rerank(self.project)

    def _class(self, kind: ClassKey) -> ObjectClass:
        key = self.project.class_id(kind) if isinstance(kind, str) else kind
        if (found := self.project.work.get(ObjectClass, key)) is None:
            raise edits.Conflict("That class has been removed.")
        return found

    def _fields(self, kind: ClassKey | None, doubtful: bool | None) -> dict[str, Any]:
        fields = {"class_id": None if kind is None else self._class(kind).id, "doubtful": doubtful}
        return {name: value for name, value in fields.items() if value is not None}

    def _commit(self, title: str, change: Change, skipping: bool = False) -> list[Edit]:
        return self._store(title, edits.signed(change, self.author), skipping)

    def _store(self, title: str, change: Change, skipping: bool = False) -> list[Edit]:
        with self.step(title) as step:
            applied = edits.apply(self.project, change, self.author, skipping)
            step.change += applied
        return applied

    def _labels_after(self, title: str, change: Change) -> list[Label]:
        return [edit.after for edit in self._commit(title, change) if isinstance(edit.after, Label)]


def _as_box(values: Sequence[float]) -> Box:
    return Box._make(map(float, values))
