"""The open project and tile, as the window shows them. Views follow its signals."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from engine.errors import LabelerError, describe
from engine.project import edits
from engine.project.project import Project
from engine.project.records import Label, ObjectClass, Proposal, Round, Tile, TileMark
from engine.selection.queue import queue
from engine.selection.tile_contents import TileContents
from local_gui.history import History, Step

Item = Label | Proposal


class Workspace(QObject):
    points_changed = Signal()
    boxes_changed = Signal()  # labels, proposals, passes or the selection
    classes_changed = Signal()
    queue_changed = Signal()
    round_changed = Signal()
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
        self.selected: Item | None = None
        self._version = self._revision = 0
        self.reload()

    @property
    def tile(self) -> Tile | None:
        return self.tiles[self.contents.tile_id] if self.contents else None

    @property
    def items(self) -> list[Item]:
        return [*self.contents.proposals, *self.contents.labels] if self.contents else []

    def reload(self) -> None:
        """Reads everything again after a job or another process has written. The tile stays."""
        project = self.project
        with project.db.transaction(write=False):
            self._version = project.outside_changes()
            self.tiles = {tile.id: tile for tile in project.tiles()}
            self.queue, self.latest = queue(self.tiles.values()), project.current_round()
            self._read_classes()
            imported, self._revision = self._revision != project.revision(), project.revision()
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
        self.contents, self.selected = TileContents(self.project, self.tiles[tile_id]), None
        self.points_changed.emit()
        self.boxes_changed.emit()

    def select(self, item: Item | None) -> None:
        self.selected = item
        self.boxes_changed.emit()

    def choose_class(self, class_id: int) -> None:
        self.current_class = class_id
        self.classes_changed.emit()

    def commit(
        self,
        title: str,
        change: edits.Change | Callable[[], edits.Change],
        next_tile: int | None = None,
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
        self.history.record(Step(title, stored, here, next_tile or here))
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
            tile = self.tiles[mark.id]
            self.tiles[mark.id] = tile._replace(
                state=mark.state, newest_class=mark.newest_class, is_check=mark.is_check
            )
        if marks:
            self.queue = queue(self.tiles.values())
        if tile_id and self.contents and tile_id != self.contents.tile_id:
            self.open_tile(tile_id)
        elif marks and self.contents:
            self.contents.read_passes(self.latest)
        touched = [edit.after for edit in change if isinstance(edit.after, Label)]
        if len(touched) == 1:
            self.selected = touched[0]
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
        if self.selected not in self.items:
            self.selected = None
        self.boxes_changed.emit()
