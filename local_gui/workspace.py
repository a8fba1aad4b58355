"""The open project and tile, as the window shows them. Views follow its signals."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from engine.errors import LabelerError, describe
from engine.geometry.box import Box, as_array
from engine.project import edits
from engine.project.project import Project
from engine.project.records import Label, ObjectClass, Proposal, Round, Tile, TileMark, TileState
from engine.selection.queue import queue
from engine.selection.tile_contents import TileContents
from engine.survey.box_fitter import BoxFitter
from local_gui.history import History, Step
from local_gui.preferences import CONFIDENCE

Item = Label | Proposal


class Workspace(QObject):
    points_changed = Signal()
    boxes_changed = Signal()  # labels, proposals, passes or the selection
    preview_changed = Signal()
    classes_changed = Signal()
    queue_changed = Signal()
    round_changed = Signal()
    tile_finished = Signal()
    message = Signal(str)
    failed = Signal(str)

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.project = Project(folder)
        self.history = History(self.project)
        self.tiles: dict[int, Tile] = {}
        self.queue: list[Tile] = []
        self.classes: dict[int, ObjectClass] = {}
        self.current_class: int | None = None
        self.latest: Round | None = None
        self.contents: TileContents | None = None
        self.selection: list[Item] = []
        self.preview: Box | None = None  # stands in for the selected box while it is dragged
        self.confidence = CONFIDENCE.get()
        self.ceiling = math.inf  # points higher above the ground are hidden
        self._version = self._revision = 0
        try:
            self.reload()
        except BaseException:
            self.project.close()
            raise

    @property
    def tile(self) -> Tile | None:
        return self.tiles[self.contents.tile_id] if self.contents else None

    @property
    def selected(self) -> Item | None:
        """The selected box, if there is just one."""
        return self.selection[0] if len(self.selection) == 1 else None

    @property
    def proposals(self) -> list[Proposal]:
        """Those that are shown."""
        offered = self.contents.proposals if self.contents else []
        return [proposal for proposal in offered if proposal.score >= self.confidence]

    @property
    def items(self) -> list[Item]:
        return [*self.proposals, *self.contents.labels] if self.contents else []

    def fitter(self, changing: Item | None = None) -> BoxFitter:
        assert self.contents
        earlier = as_array(k.box for k in self.project.recent_labels(self.current_class or 0))
        taken = as_array(k.box for k in self.contents.labels if k != changing)
        return BoxFitter(self.contents.scene, earlier, taken, self.ceiling)

    def reload(self) -> None:
        """Reads everything again after a job or another process has written. The tile stays."""
        project = self.project
        with project.db.transaction(write=False):
            self._version = project.outside_changes()
            self.tiles = {tile.id: tile for tile in project.tiles()}
            self.queue, self.latest = queue(self.tiles.values()), project.current_round()
            self._read_classes()
            imported, self._revision = (
                self._revision != project.clouds.revision(),
                project.clouds.revision(),
            )
            if self.contents and not imported:
                self.contents.read_passes(self.latest)
                self._read_boxes()
            elif self.tiles:
                self.open_tile((self.tile or next(iter(self.queue or self.tiles.values()))).id)
        self.queue_changed.emit()
        self.round_changed.emit()

    def reload_if_stale(self) -> None:
        if self._version != self.project.outside_changes():
            self.reload()

    def open_tile(self, tile_id: int) -> None:
        self.contents = TileContents(self.project, self.tiles[tile_id])
        self.selection, self.preview = [], None
        self.points_changed.emit()
        self.boxes_changed.emit()

    def select(self, items: Iterable[Item | None]) -> None:
        self.selection = [item for item in dict.fromkeys(items) if item]
        self.boxes_changed.emit()

    def show_preview(self, box: Box | None) -> None:
        self.preview = box
        self.preview_changed.emit()

    def choose_class(self, class_id: int) -> None:
        self.current_class = class_id
        self.classes_changed.emit()

    def set_confidence(self, confidence: float) -> None:
        self.confidence = confidence
        CONFIDENCE.set(confidence)
        self.select(item for item in self.selection if item in self.items)

    def commit(
        self,
        title: str,
        change: edits.Change | Callable[[], edits.Change],
        next_tile: int | None = None,
        repeats: bool = False,
    ) -> edits.Change:
        """Stores one undo step, then shows it. Returns nothing if it could not be stored.

        A function in place of the edits applies its own, for a step whose parts need each other.
        """
        here = self.contents.tile_id if self.contents else None
        try:
            with self.project.db.transaction():
                stored = change() if callable(change) else edits.apply(self.project, change)
        except LabelerError as error:
            self._refuse(error)
            return []
        if stored:
            self.history.record(Step(title, stored, here, next_tile or here), repeats)
        self._show(stored, next_tile)
        return stored

    def undo(self) -> None:
        self._travel(self.history.undo, "Undid", lambda step: step.tile_before)

    def redo(self) -> None:
        self._travel(self.history.redo, "Redid", lambda step: step.tile_after)

    def _travel(
        self, move: Callable[[], Step], verb: str, destination: Callable[[Step], int | None]
    ) -> None:
        try:
            step = move()
        except LabelerError as error:
            return self._refuse(error)
        self._show(step.change, destination(step))
        self.message.emit(f"{verb}: {step.title}.")

    def _refuse(self, error: LabelerError) -> None:
        self.failed.emit(f"Nothing was changed. {describe(error)}")
        self.reload()

    def _show(self, change: edits.Change, tile_id: int | None) -> None:
        self._read_classes()
        marks = [edit.after for edit in change if isinstance(edit.after, TileMark)]
        for mark in marks:
            self.tiles[mark.id] = self.tiles[mark.id]._replace(
                state=mark.state, newest_class=mark.newest_class, is_check=mark.is_check
            )
        if any(mark.state is TileState.OPEN for mark in marks):
            self.queue = queue(self.tiles.values())
        elif closed := {mark.id for mark in marks}:
            self.queue = [tile for tile in self.queue if tile.id not in closed]
        if tile_id and self.contents and tile_id != self.contents.tile_id:
            self.open_tile(tile_id)
        elif marks and self.contents:
            self.contents.read_passes(self.latest)
        touched = [edit.after for edit in change if isinstance(edit.after, Label)]
        if len(touched) == 1 or len(touched) == len(self.selection):
            self.selection = list(touched)
        self._read_boxes()
        if marks or any(isinstance(edit.before or edit.after, ObjectClass) for edit in change):
            self.queue_changed.emit()

    def _read_classes(self) -> None:
        self.classes = self.project.classes()
        if self.current_class not in self.classes:
            self.current_class = next(iter(self.classes), None)
        self.classes_changed.emit()

    def _read_boxes(self) -> None:
        if self.contents:
            self.contents.read_boxes()
        present = set(self.items)
        self.select(item for item in self.selection if item in present)
