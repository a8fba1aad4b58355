"""The analyst's edits. Each is one undo step."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

from engine.errors import LabelerError
from engine.formats.labels.attributes import Field
from engine.geometry.box import Box
from engine.handle.reading import ClassKey, Reading
from engine.progress import counted
from engine.project import (
    check_tiles,
    class_edits,
    label_fields,
    tile_edits,
)
from engine.project.label_fields import APPROVED, SENT_BACK, with_values
from engine.project.layers import layer_from
from engine.project.records import (
    NOTE_COLUMN,
    REVIEW_COLUMN,
    Answer,
    Change,
    Edit,
    Label,
    MapLayer,
    Proposal,
    Region,
    Tile,
)
from engine.project.regions import read_regions
from engine.selection import proposals, review
from engine.selection.proposals import USUAL_CONFIDENCE


class Editing(Reading):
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
        change = [_unreviewed(label, replace(after, **self._fields(kind, doubtful)))]
        return next(iter(self._labels_after("change a box", change)), label)

    def change_all(
        self, labels: Sequence[Label], kind: ClassKey | None = None, doubtful: bool | None = None
    ) -> None:
        fields = self._fields(kind, doubtful)
        self._commit("change boxes", [_unreviewed(k, replace(k, **fields)) for k in labels])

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

    def to_review(self, count: int, order: Sequence[Tile] | None = None) -> list[Proposal]:
        """The proposals, from anywhere, that would teach most. `order` saves reading the queue."""
        return review.to_review(self.project, self.queue() if order is None else order, count)

    def pass_over(self, chosen: Sequence[Proposal]) -> None:
        """They teach nothing and aren't offered for review again, but stay in their tiles."""
        change = [Edit(None, proposal) for proposal in chosen if proposal.id is None]
        self._commit(f"pass over {counted(len(chosen), 'proposal')}", change)

    # Fields

    def fields(self, kind: ClassKey) -> list[Field]:
        """The class's own, then the columns that its labels were imported with."""
        return label_fields.fields_of(self.project, self._class(kind))

    def set_fields(
        self, kind: ClassKey, fields: Sequence[Field], renamed: Mapping[str, str] | None = None
    ) -> None:
        """One that is left out loses its values, unless its name is `renamed` to another's."""
        with self.step("change a class's fields"):
            change = label_fields.moved_values(
                self.project, self._class(kind), fields, renamed or {}
            )
            self.change_class(kind, fields=fields)
            self._commit("", change)

    def set_value(self, labels: Sequence[Label], name: str, value: object) -> None:
        """None clears it."""
        texts = {}
        for key in {label.class_id for label in labels}:
            kind, own = self._class(key), [k for k in labels if k.class_id == key]
            known = label_fields.fields_of(self.project, kind, own)
            if not (field := next((f for f in known if f.name.lower() == name.lower()), None)):
                raise LabelerError(f"The class {kind.name} has no field called {name}.")
            texts[key] = {field.name: label_fields.as_text(field, value)}
        self._commit(f"set {name}", [Edit(k, with_values(k, texts[k.class_id])) for k in labels])

    def judge(self, labels: Sequence[Label], approved: bool, note: str = "") -> None:
        """Approves a colleague's boxes, or sends them back. They stay their author's."""
        verdict = (
            f"{APPROVED if approved else SENT_BACK}{f' by {self.author}' if self.author else ''}"
        )
        values = {REVIEW_COLUMN: verdict, NOTE_COLUMN: note.strip()}
        change = [Edit(label, with_values(label, values)) for label in labels]
        self._store("review a box", [edit for edit in change if edit.before != edit.after])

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
        pool = check_tiles.candidates(self.project, self.tiles())
        change = check_tiles.draw(pool, count, Random(seed), self.project.tile_tables.check_odds())
        drawn = self._commit(f"draw {counted(len(change), 'check tile')}", change, skipping=True)
        return self.project.tiles_with_ids([edit.record.id or 0 for edit in drawn])

    # The area of interest

    def area(self) -> list[Region]:
        return self.project.work.all(Region)

    def set_area(self, source: str | Path | Sequence[Region] | None) -> None:
        """From a file of polygons. It limits the queue, the check tiles and the delivery."""
        regions = (
            read_regions(self.project, Path(source)) if isinstance(source, str | Path) else source
        )
        kept = [region for region in self.area() if region in (regions or ())]
        change = [Edit(region, None) for region in self.area() if region not in kept]
        change += [Edit(None, region) for region in regions or () if region not in kept]
        self._commit("change the area of interest", change)

    # Classes

    def add_class(self, name: str) -> int:
        """Returns its id."""
        [added] = self._commit("add a class", class_edits.new_classes(self.project, [name]))
        return added.record.id or 0

    def change_class(self, kind: ClassKey, **fields: Any) -> None:
        """`name`, `colour`, `fields`; or `has_heading`, `stands_on`, `threshold` and `las_code`,
        which can be None."""
        before = self._class(kind)
        self._commit("change a class", [Edit(before, class_edits.changed(before, **fields))])

    def merge_class(self, source: ClassKey, target: ClassKey) -> None:
        with self.step("merge two classes"):
            both = self._class(source), self._class(target)
            self._commit("", class_edits.merge_class(self.project, *both))

    def delete_class(self, kind: ClassKey) -> None:
        """With its labels."""
        self._commit("delete a class", class_edits.delete_class(self.project, self._class(kind)))

    # Layers

    def layers(self) -> list[MapLayer]:
        return self.project.work.all(MapLayer)

    def add_layers(self, paths: Sequence[str | Path]) -> None:
        """Orthophotos and vector files. They stay where they are."""
        found = dict.fromkeys(layer_from(self.project, Path(path)) for path in paths)
        known = {layer.address for layer in self.layers()}
        self._commit("add layers", [Edit(None, k) for k in found if k.address not in known])

    def show_layers(self, layers: Sequence[MapLayer], shown: bool) -> None:
        self._commit("show or hide layers", [Edit(k, replace(k, shown=shown)) for k in layers])

    def remove_layers(self, layers: Sequence[MapLayer]) -> None:
        self._commit("remove layers", [Edit(layer, None) for layer in layers])

    def _fields(self, kind: ClassKey | None, doubtful: bool | None) -> dict[str, Any]:
        fields = {"class_id": None if kind is None else self._class(kind).id, "doubtful": doubtful}
        return {name: value for name, value in fields.items() if value is not None}

    def _labels_after(self, title: str, change: Change) -> list[Label]:
        return [edit.after for edit in self._commit(title, change) if isinstance(edit.after, Label)]


def _unreviewed(before: Label, after: Label) -> Edit:
    """A verdict was on the box as it was."""
    return Edit(before, after if after == before else with_values(after, {REVIEW_COLUMN: ""}))


def _as_box(values: Sequence[float]) -> Box:
    return Box._make(map(float, values))
