"""The open project and tile, as the window shows them. Views follow its signals."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from engine.errors import Displaced, LabelerError, describe
from engine.fitting.box_fitter import BoxFitter
from engine.geometry.box import Box
from engine.labeler import Labeler
from engine.project.fitters import fitter_for
from engine.project.history import Gesture, Step
from engine.project.records import (
    CheckTile,
    Label,
    MergeConflict,
    ObjectClass,
    Plain,
    Proposal,
    Region,
    Tile,
    TileMark,
    TileState,
)
from engine.project.round_records import Round
from engine.selection.proposals import unanswered
from engine.selection.queue import queue
from engine.selection.tile_contents import TileContents
from local_gui.state.backdrop import Backdrop
from local_gui.state.preferences import CONFIDENCE

Item = Label | Proposal
WATCH_MILLISECONDS = 1000


class Workspace(QObject):
    points_changed = Signal()
    boxes_changed = Signal()  # labels, proposals, passes or the selection
    preview_changed = Signal()
    classes_changed = Signal()
    queue_changed = Signal()
    round_changed = Signal()
    tile_finished = Signal()
    layers_changed = Signal()
    conflicts_found = Signal()
    checks_done = Signal()  # the last tile of `check_route` is behind
    message = Signal(str)
    failed = Signal(str)
    displaced = Signal(str)  # the project was moved or replaced, and must be opened again

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.labeler = Labeler(folder)
        self.project = self.labeler.project  # to read; all changes go through the labeler
        self.tiles: dict[int, Tile] = {}
        self.queue: list[Tile] = []
        self.classes: dict[int, ObjectClass] = {}
        self.current_class: int | None = None
        self.latest: Round | None = None
        self.contents: TileContents | None = None
        self.selection: list[Item] = []
        self.preview: Box | None = None  # stands in for the selected box while it is dragged
        self.candidates: list[Box] = []  # what the last click could have meant
        self.hidden: set[int] = set()  # classes
        self.locked: set[int] = set()  # classes that are shown, but can't be picked or changed
        self.backdrop = Backdrop()
        self.check_route: list[int] = []  # tiles that Enter leads through, ahead of the queue
        self.conflicts = 0  # that merges have left
        self.confidence = CONFIDENCE.get()
        self.ceiling = math.inf  # points higher above the ground are hidden
        self._version, self._revision = 0, object()
        self._answering = False  # the analyst has begun on the open tile's proposals
        try:
            self.reload()
        except BaseException:
            self.labeler.close()
            raise
        self._watch = QTimer(self, interval=WATCH_MILLISECONDS)
        self._watch.timeout.connect(self._settle)
        self._watch.start()

    def close(self) -> None:
        self._watch.stop()
        self.labeler.close()

    @property
    def tile(self) -> Tile | None:
        return self.tiles[self.contents.tile_id] if self.contents else None

    @property
    def selected(self) -> Item | None:
        """The selected box, if there is just one."""
        return self.selection[0] if len(self.selection) == 1 else None

    @property
    def proposals(self) -> list[Proposal]:
        """Those that are shown, and can be answered."""
        offered = self.contents.proposals if self.contents else []
        return [k for k in offered if k.score >= self.confidence and self._is_open(k)]

    @property
    def items(self) -> list[Item]:
        """The boxes that can be picked."""
        return (
            [*self.proposals, *filter(self._is_open, self.contents.labels)] if self.contents else []
        )

    @property
    def locked_labels(self) -> list[Label]:
        shown = self.locked - self.hidden
        return [k for k in self.contents.labels if k.class_id in shown] if self.contents else []

    @property
    def candidate_number(self) -> int | None:
        """Which of several candidates the selected box is, until it is changed in another way."""
        item = self.selected
        if item and len(self.candidates) > 1 and item.box in self.candidates:
            return self.candidates.index(item.box)
        return None

    def counterpart(self, item: Item) -> Item | None:
        """The open tile's own box of an object that another page has shown."""
        if isinstance(item, Proposal) and item.score < self.confidence:
            self.confidence = 0.95 * item.score  # for now only, so the preference stays
        if isinstance(item, Label):
            return item
        return next((k for k in self.items if not unanswered([item], [k])), None)

    def fitter(self, changing: Item | None = None) -> BoxFitter:
        """For a new box of the current class, or for the one that is `changing`."""
        contents, class_id = self.contents, changing.class_id if changing else self.current_class
        assert contents
        taken = [(k.box, k.class_id) for k in contents.labels if k != changing]
        fitter = fitter_for(self.project, contents.scene.id, class_id, taken, contents.proposals)
        return fitter._replace(ceiling=self.ceiling)

    def reload(self) -> None:
        """Reads everything again after a job or another process has written. The tile stays."""
        project = self.project
        with project.transaction(write=False):
            self._version, self.latest = project.db.outside_changes(), project.current_round()
            self._read_tiles()
            self._read_classes()
            self._read_others()
            imported = self._revision != project.clouds.revision()
            self._revision = project.clouds.revision()
            if self.contents and self.tile and not imported:
                if not self._holds_proposals():
                    self.contents.read_passes(self.tile)
                self._read_boxes()
            elif self.tiles:
                self.open_tile((self.tile or next(iter(self.queue or self.tiles.values()))).id)
        self.queue_changed.emit()
        self.round_changed.emit()

    def reload_if_stale(self) -> None:
        if self._attempt(self.project.db.verify) and self._is_stale():
            self.reload()

    def open_tile(self, tile_id: int) -> None:
        project = self.project
        with project.transaction(write=False):
            # Another process may have changed what the tile's boxes and points go by.
            if self._is_stale() and (
                project.current_round() != self.latest
                or project.clouds.revision() != self._revision
                or project.classes() != self.classes
                or project.tile(tile_id) != self.tiles[tile_id]
            ):
                self.reload()
            self.contents = TileContents(project, self.tiles[tile_id])
        self.selection, self.preview, self._answering = [], None, False
        self.points_changed.emit()
        self.boxes_changed.emit()

    def select(self, items: Iterable[Item | None]) -> None:
        self.selection = [item for item in dict.fromkeys(items) if item and self._is_open(item)]
        self.boxes_changed.emit()

    def show_preview(self, box: Box | None) -> None:
        self.preview = box
        self.preview_changed.emit()

    def choose_class(self, class_id: int) -> None:
        self.current_class = class_id
        self.classes_changed.emit()

    def toggle_hidden(self, class_id: int) -> None:
        self.hidden ^= {class_id}
        self._classes_toggled()

    def toggle_locked(self, class_id: int) -> None:
        self.locked ^= {class_id}
        self._classes_toggled()

    def can_add_to(self, class_id: int | None) -> bool:
        """A hidden class is shown again, or its new box would seem to vanish."""
        if class_id in self.locked:
            self.message.emit(f"The class {self.classes[class_id].name} is locked.")
            return False
        if class_id in self.hidden:
            self.toggle_hidden(class_id)
        return True

    def set_confidence(self, confidence: float) -> None:
        self.confidence = confidence
        CONFIDENCE.set(confidence)
        self._keep_selection()

    def commit(
        self,
        title: str,
        work: Callable[[Labeler], object],
        next_tile: int | None = None,
        gesture: Gesture | None = None,
        on_tile: bool = True,
    ) -> bool:
        """Stores what `work` does as one undo step, then shows it. False if it was refused."""
        here, steps = self.contents.tile_id if self.contents and on_tile else None, list[Step]()

        def store() -> None:
            with self.labeler.step(title, gesture) as step:
                step.tile_before, step.tile_after = here, next_tile or here
                work(self.labeler)
            steps.append(step)

        if stored := self._attempt(store):
            self._answering = on_tile and bool(self.proposals)
            self._show(steps[0], next_tile)
        return stored

    def run(self, work: Callable[[Labeler], object]) -> bool:
        """For a change that may touch anything, and is its own undo step or none."""
        if done := self._attempt(lambda: work(self.labeler)):
            self.reload()
        return done

    def undo(self) -> None:
        step = self.labeler.history.past[-1]
        self._travel(self.labeler.undo, "Undid", step, step.tile_before)

    def redo(self) -> None:
        step = self.labeler.history.future[-1]
        self._travel(self.labeler.redo, "Redid", step, step.tile_after)

    def _travel(self, move: Callable[[], object], verb: str, step: Step, tile: int | None) -> None:
        if self._attempt(move):
            self.reload() if step.import_id else self._show(step, tile)
            rest = "" if step.is_whole else ", except for what was changed elsewhere meanwhile"
            self.message.emit(f"{verb}: {step.title}{rest}.")

    def _holds_proposals(self) -> bool:
        """A new model's proposals wait until those that are being answered are done with."""
        picked = any(isinstance(item, Proposal) for item in self.selection)
        shown = self.tile and not self.tile.is_check and self.proposals
        return bool(shown and (picked or self._answering))

    def _is_open(self, item: Item) -> bool:
        return item.class_id not in self.hidden and item.class_id not in self.locked

    def _classes_toggled(self) -> None:
        self.classes_changed.emit()
        self._keep_selection()

    def _attempt(self, work: Callable[[], object]) -> bool:
        try:
            work()
        except Displaced as error:
            self._give_up(error)
            return False
        except LabelerError as error:
            self.failed.emit(f"Nothing was changed. {describe(error)}")
            self.reload()
            return False
        return True

    def _settle(self) -> None:
        try:
            self.project.db.settle()
        except Displaced as error:
            self._give_up(error)
        except (LabelerError, OSError):
            pass  # the next edit reports it, where this would every second

    def _give_up(self, error: Displaced) -> None:
        self._watch.stop()
        self.displaced.emit(describe(error))

    def _is_stale(self) -> bool:
        return self._version != self.project.db.outside_changes()

    def _show(self, step: Step, tile_id: int | None) -> None:
        before, records = self.classes, [edit.record for edit in step.change]
        self._read_classes()
        marked = {record.id for record in records if isinstance(record, TileMark | CheckTile)}
        if any(isinstance(record, Plain) for record in records):
            self._read_others()
        moved = any(isinstance(record, Region) for record in records)
        if self.classes.keys() != before.keys() or moved:
            self._read_tiles()  # a tile that is done for every class opens again for a new one
        elif marked:
            self._read_marked(marked)
        if tile_id and self.contents and tile_id != self.contents.tile_id:
            self.open_tile(tile_id)
        elif marked and self.contents and self.tile:
            self.contents.read_passes(self.tile)
        touched = [record.id for record in records if isinstance(record, Label)]
        # A change to some of several selected boxes leaves them all selected.
        chosen = {item.id for item in self.selection if isinstance(item, Label)}
        alone = len(touched) in (1, len(self.selection))
        self._read_boxes(
            chosen if touched and chosen >= {*touched} else {*touched} if alone else None
        )
        if (
            self.contents
            and self.tile
            and self.contents.round != self.latest
            and not self.proposals
        ):
            self.contents.read_passes(self.tile)
            self._read_boxes()
        if marked or moved or self.classes != before:
            self.queue_changed.emit()

    def _read_others(self) -> None:
        self.conflicts = self.project.work.count(MergeConflict)
        if self.backdrop.use(self.labeler.layers()):
            self.layers_changed.emit()

    def _read_tiles(self) -> None:
        self.tiles = {tile.id: tile for tile in self.project.tiles()}
        self._order()

    def _read_marked(self, ids: set[int]) -> None:
        fresh = self.project.tiles_with_ids(ids)
        self.tiles.update((tile.id, tile) for tile in fresh)
        # With no model, each finished tile changes what is worth seeing next.
        if not self.latest or any(tile.state is TileState.OPEN for tile in fresh):
            self._order()
        else:
            self.queue = [tile for tile in self.queue if tile.id not in ids]

    def _order(self) -> None:
        self.queue = queue(self.tiles.values(), self.project.profiles().values())

    def _read_classes(self) -> None:
        self.classes = self.project.classes()
        self.hidden &= self.classes.keys()
        self.locked &= self.classes.keys()
        if self.current_class not in self.classes:
            self.current_class = next(iter(self.classes), None)
        self.classes_changed.emit()

    def _read_boxes(self, to_select: set[int | None] | None = None) -> None:
        """`to_select` holds the ids of labels."""
        if self.contents and self.tile:
            with self.project.transaction(write=False):
                if self._is_stale() and self.project.classes() != self.classes:
                    self._read_classes()  # an import may be adding labels of a new class
                self.contents.read_boxes(self.tile)
            if to_select:
                self.selection = [k for k in self.contents.labels if k.id in to_select]
        self._keep_selection()

    def _keep_selection(self) -> None:
        chosen = set(self.selection)
        present = {item for item in self.items if item in chosen} if chosen else chosen
        self.select(item for item in self.selection if item in present)
