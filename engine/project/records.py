"""What a project holds. A record's `id` is None until it is stored, and holds in one project."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import IntEnum, StrEnum
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

from engine.formats.labels.attributes import Field, fields_from
from engine.geometry.box import Box
from engine.geometry.profile import Support
from engine.survey.store import Cell

ClassIds = frozenset[int]
# The columns in which files hold a label's id, author and time.
ID_COLUMN, AUTHOR_COLUMN, TIME_COLUMN = RECORD_COLUMNS = "label_id", "label_author", "label_time"
REVIEW_COLUMN, NOTE_COLUMN = "label_review", "label_note"


def own_spelling(column: str) -> str:
    """The name under which a user's column is kept, so that it is not taken for one of ours."""
    return f"source_{column}" if column.lower() in RECORD_COLUMNS else column


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


@lru_cache(1024)
def class_ids_from(text: str) -> ClassIds:
    """Most tiles are done for the same few sets, which they then share."""
    return frozenset(json.loads(text))


class TileState(StrEnum):
    OPEN = "open"
    DONE = "done"
    SKIPPED = "skipped"


class Answer(IntEnum):
    NONE = 0
    REJECTED = 1
    ACCEPTED = 2


class Reason(IntEnum):
    """Why a tile is offered. Projects store the numbers."""

    NONE = 0
    CLASS_DOUBT = 1
    OBJECT_DOUBT = 2
    POSITION_DOUBT = 3
    FLICKER = 4
    RARE_CLASS = 5
    OBJECTS = 6
    NOTHING_FOUND = 7
    EXPLORATION = 8
    LIKELY_MATCH = 9
    MODEL_DISAGREES = 10
    CHECK_TILE = 11
    RAISED_SHAPES = 12
    NEW_CLASS = 13

    @property
    def text(self) -> str:
        return self.name.lower().replace("_", " ") if self else ""


@dataclass(frozen=True)
class ObjectClass:
    TABLE: ClassVar = "classes"
    COLUMNS: ClassVar = (
        *("name", "colour", "has_heading", "stands_on"),
        *("threshold", "las_code", "fields", "first_name", "time"),
    )

    id: int | None
    name: str
    colour: str
    # Where the analyst has set these, they overrule what the class's boxes suggest.
    has_heading: bool | None = None
    stands_on: Support | None = None
    threshold: float | None = None  # the least chance with which the model's boxes are delivered
    las_code: int | None = None  # that its points get in delivered clouds
    fields: tuple[Field, ...] = ()
    first_name: str = ""  # by which copies of the project know it, whatever it is renamed to
    time: str = ""  # of its latest change

    def to_row(self) -> tuple[Any, ...]:
        profile = self.name, self.colour, self.has_heading, self.stands_on
        details = self.threshold, self.las_code, json.dumps(self.fields), self.first_name, self.time
        return self.id, *profile, *details

    @classmethod
    def from_row(cls, row: Sequence[Any]) -> Self:
        """Backups and imports of format 2 hold only the first five columns."""
        has_heading = None if row[3] is None else bool(row[3])
        threshold, code, fields, first_name, time = row[5:] or (None, None, "[]", row[1], "")
        details = threshold, code, fields_from(fields), first_name, time
        return cls(row[0], row[1], row[2], has_heading, row[4] and Support(row[4]), *details)


@dataclass(frozen=True)
class Label:
    TABLE: ClassVar = "labels"
    COLUMNS: ClassVar = (
        *("scene", "class_id", *Box._fields),
        *("doubtful", "origin", "extra", "label_id", "author", "time"),
    )

    id: int | None
    scene: int
    class_id: int
    box: Box
    doubtful: bool = False
    origin: str = "drawn"  # or "imported", or "accepted from round N"
    extra: str = "{}"  # other columns of the file that it came from, as JSON
    label_id: str = ""  # a UUID, which it keeps through edits, files and copies of the project
    author: str = ""  # of its latest change
    time: str = ""

    def to_row(self) -> tuple[Any, ...]:
        details = self.doubtful, self.origin, self.extra, self.label_id, self.author, self.time
        return self.id, self.scene, self.class_id, *self.box, *details

    @classmethod
    def from_row(cls, row: Sequence[Any]) -> Self:
        return cls(row[0], row[1], row[2], Box._make(row[3:10]), bool(row[10]), *row[11:])


class PastLabel(NamedTuple):
    """A label as it was until someone changed or deleted it."""

    label: Label
    deleted: bool
    ended_by: str
    ended_at: str


@dataclass(frozen=True)
class Proposal:
    """A model's box. It is stored only once answered, or left unanswered in a finished tile."""

    TABLE: ClassVar = "proposals"
    COLUMNS: ClassVar = (
        *("scene", "class_id", *Box._fields),
        *("score", "round", "answer", "author", "time"),
    )

    id: int | None
    scene: int
    class_id: int
    box: Box
    score: float
    round: int
    answer: Answer = Answer.NONE
    author: str = ""
    time: str = ""
    deviations: tuple[float, ...] = field(default=(), compare=False)  # over the passes; not stored

    def to_row(self) -> tuple[Any, ...]:
        details = self.score, self.round, self.answer.value, self.author, self.time
        return self.id, self.scene, self.class_id, *self.box, *details

    @classmethod
    def from_row(cls, row: Sequence[Any]) -> Self:
        box = Box._make(row[3:10])
        return cls(row[0], row[1], row[2], box, row[10], row[11], Answer(row[12]), *row[13:])


@dataclass(frozen=True)
class TileMark:
    """What the analyst has said of a tile. A tile with no mark is open."""

    TABLE: ClassVar = "tile_marks"
    COLUMNS: ClassVar = ("state", "done_for", "points", "author", "time")

    id: int  # the tile's
    state: TileState
    done_for: ClassIds  # every object of these classes is boxed
    points: int  # that the tile had. Once it has more, which nobody has seen, the mark lapses
    author: str = ""
    time: str = ""

    def to_row(self) -> tuple[Any, ...]:
        done_for = json.dumps(sorted(self.done_for), separators=(",", ":"))
        return self.id, self.state.value, done_for, self.points, self.author, self.time

    @classmethod
    def from_row(cls, row: Sequence[Any]) -> Self:
        return cls(row[0], TileState(row[1]), class_ids_from(row[2]), *row[3:])


@dataclass(frozen=True)
class CheckTile:
    """A tile that was drawn at random and is kept out of training, to measure accuracy."""

    TABLE: ClassVar = "check_tiles"
    COLUMNS: ClassVar = ("chance", "pool", "author", "time")

    id: int  # the tile's
    chance: float | None  # that its draw would take it; format 1 didn't record that
    pool: int | None  # how many tiles that draw chose from
    author: str = ""
    time: str = ""

    def to_row(self) -> tuple[Any, ...]:
        return self.id, self.chance, self.pool, self.author, self.time

    @classmethod
    def from_row(cls, row: Sequence[Any]) -> Self:
        return cls(*row)


@dataclass(frozen=True)
class Plain:
    """A record whose fields are stored as they are."""

    TABLE: ClassVar[str]
    COLUMNS: ClassVar[tuple[str, ...]]

    id: int | None

    def to_row(self) -> tuple[Any, ...]:
        return (*vars(self).values(),)

    @classmethod
    def from_row(cls, row: Sequence[Any]) -> Self:
        return cls(*row)


@dataclass(frozen=True)
class Region(Plain):
    """One polygon of the area of interest, such as a district or a stand."""

    TABLE: ClassVar = "regions"
    COLUMNS: ClassVar = ("scene", "name", "outline")

    scene: int
    name: str
    outline: str  # as WKT, in the scene's metres


@dataclass(frozen=True)
class MapLayer(Plain):
    """An orthophoto or a vector file, which stays where it is."""

    TABLE: ClassVar = "layers"
    COLUMNS: ClassVar = ("address", "is_photo", "shown")

    address: str  # file:
    is_photo: bool
    shown: bool = True


@dataclass(frozen=True)
class MergedPast(Plain):
    """An earlier form of a label that a merge brought, or that settling a conflict set aside."""

    TABLE: ClassVar = "merged_past"
    COLUMNS: ClassVar = ("event", "label_id", "form", "deleted", "ended_by", "ended_at")

    event: str  # names the change that ended this form, in every copy of the project
    label_id: str
    form: str  # the label's row, as JSON
    deleted: bool
    ended_by: str
    ended_at: str

    @property
    def label(self) -> Label:
        return Label.from_row(json.loads(self.form))


@dataclass(frozen=True)
class MergeConflict(Plain):
    """Their side of a conflict, held until it is settled."""

    TABLE: ClassVar = "conflicts"
    COLUMNS: ClassVar = ("our_id", "their_id", "form", "past", "source")

    our_id: str  # the two labels' ids, which differ if one object was boxed twice
    their_id: str
    form: str  # their label's row as JSON; null if they deleted it
    past: str  # the rows of its `MergedPast`, as JSON
    source: str  # the other project's name

    @property
    def theirs(self) -> Label | None:
        return (row := json.loads(self.form)) and Label.from_row(row)

    @property
    def their_past(self) -> list[MergedPast]:
        return [MergedPast(*row) for row in json.loads(self.past)]


@dataclass(frozen=True)
class Removal(Plain):
    """When a class was deleted or a tile reopened, so that a merge doesn't undo that."""

    TABLE: ClassVar = "removals"
    COLUMNS: ClassVar = ("tile", "first_name", "time")

    tile: int  # 0 for a class
    first_name: str
    time: str


@dataclass(frozen=True)
class TrainedElsewhere(Plain):
    """The tile with this id has taught a colleague's model, so it is no check tile here."""

    TABLE: ClassVar = "trained_elsewhere"
    COLUMNS: ClassVar = ("source",)

    source: str


Record = ObjectClass | Label | Proposal | TileMark | CheckTile | Plain
# What a backup holds. Each kind refers only to those before it.
KINDS: tuple[type[Record], ...] = ObjectClass, Label, Proposal, TileMark, CheckTile
ALL_KINDS = (*KINDS, *Plain.__subclasses__())
R = TypeVar("R", bound=Record)
Boxed = TypeVar("Boxed", Label, Proposal)


class Edit(NamedTuple):
    """Nothing before means that a record is added; nothing after, that it is deleted."""

    before: Record | None
    after: Record | None

    @property
    def record(self) -> Record:
        record = self.after or self.before
        assert record
        return record


Change = Sequence[Edit]


class Tile(NamedTuple):
    """A tile as it stands now, given its mark, its points and the project's classes."""

    id: int
    scene: int
    cell: Cell
    state: TileState
    done_for: ClassIds  # an open tile may be done for some classes
    is_check: bool
    trained: bool  # some model has learned from it, so it can never be a check tile
    points: int
    outside: bool  # it doesn't touch the area of interest
    things: bytes  # how many of each kind stand on it; see `engine.survey.surface`
    score: float | None  # None until a round has scored it
    reason: Reason

    @property
    def place(self) -> tuple[int, Cell]:
        return self.scene, self.cell

    @property
    def is_finished(self) -> bool:
        """For all classes or for some."""
        return self.state is TileState.DONE or bool(self.done_for)

    def asks_for(self, class_id: int) -> bool:
        """An open tile asks for the classes left to do. A done one asks for all, to be checked."""
        return self.state is not TileState.OPEN or class_id not in self.done_for

    def scored(self, score: float | None, reason: Reason) -> "Tile":
        return Tile(*self[:-2], score, reason)
