"""What a project holds. A record's `id` is None until it is stored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

from engine.geometry.box import Box
from engine.progress import counted
from engine.project.database import Database
from engine.settings import Sampling
from engine.survey.store import Cell


class TileState(StrEnum):
    OPEN = "open"
    DONE = "done"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class ObjectClass:
    TABLE: ClassVar = "classes"
    COLUMNS: ClassVar = ("name", "colour")

    id: int | None
    name: str
    colour: str

    def to_row(self) -> tuple[Any, ...]:
        return self.id, self.name, self.colour

    @classmethod
    def from_row(cls, row: Sequence[Any]) -> Self:
        return cls(*row)


@dataclass(frozen=True)
class Label:
    TABLE: ClassVar = "labels"
    COLUMNS: ClassVar = ("scene", "class_id", *Box._fields, "doubtful", "origin", "extra")

    id: int | None
    scene: int
    class_id: int
    box: Box
    doubtful: bool = False
    origin: str = "drawn"  # or "imported", or "accepted from round N"
    extra: str = "{}"  # other columns of the file that it came from, as JSON

    def to_row(self) -> tuple[Any, ...]:
        return self.id, self.scene, self.class_id, *self.box, self.doubtful, self.origin, self.extra

    @classmethod
    def from_row(cls, row: Sequence[Any]) -> Self:
        return cls(row[0], row[1], row[2], Box(*row[3:10]), bool(row[10]), row[11], row[12])


@dataclass(frozen=True)
class Proposal:
    """A model's box. It is stored only once answered, or left unanswered in a finished tile."""

    TABLE: ClassVar = "proposals"
    COLUMNS: ClassVar = ("scene", "class_id", *Box._fields, "score", "round", "answered")

    id: int | None
    scene: int
    class_id: int
    box: Box
    score: float
    round: int
    answered: bool = False
    deviations: tuple[float, ...] = field(default=(), compare=False)  # over the passes; not stored

    def to_row(self) -> tuple[Any, ...]:
        return self.id, self.scene, self.class_id, *self.box, self.score, self.round, self.answered

    @classmethod
    def from_row(cls, row: Sequence[Any]) -> Self:
        return cls(row[0], row[1], row[2], Box(*row[3:10]), row[10], row[11], bool(row[12]))


@dataclass(frozen=True)
class TileMark:
    """The part of a tile that the analyst sets. A done tile speaks of classes up to the newest."""

    TABLE: ClassVar = "tiles"
    COLUMNS: ClassVar = ("state", "newest_class", "is_check")

    id: int
    state: TileState
    newest_class: int
    is_check: bool

    def to_row(self) -> tuple[Any, ...]:
        return self.id, self.state.value, self.newest_class, self.is_check

    @classmethod
    def from_row(cls, row: Sequence[Any]) -> Self:
        return cls(row[0], TileState(row[1]), row[2], bool(row[3]))

    def reopened(self) -> "TileMark":
        return TileMark(self.id, TileState.OPEN, 0, self.is_check)


Record = ObjectClass | Label | Proposal | TileMark
R = TypeVar("R", bound=Record)


def select(db: Database, kind: type[R], where: str = "1", *values: object) -> list[R]:
    sql = f"{_select_from(kind)} WHERE {where} ORDER BY id"
    build: Any = kind.from_row
    return [build(row) for row in db.rows(sql, *values)]


def stream(db: Database, kind: type[R], order: str) -> Iterator[R]:
    build: Any = kind.from_row
    return map(build, db.stream(f"{_select_from(kind)} ORDER BY {order}"))


def _select_from(kind: type[R]) -> str:
    return f"SELECT id, {', '.join(kind.COLUMNS)} FROM {kind.TABLE}"


class Tile(NamedTuple):
    id: int
    scene: int
    cell: Cell
    state: TileState
    newest_class: int
    is_check: bool  # kept out of training, to measure accuracy
    points: int
    structure: int  # square metres that are roofed at an object's height
    relief: float  # the mean height of those
    score: float | None  # None until a round has scored it
    reason: str

    @property
    def place(self) -> tuple[int, Cell]:
        return self.scene, self.cell

    def scored(self, score: float | None, reason: str) -> "Tile":
        return self._replace(score=score, reason=reason)

    @property
    def mark(self) -> TileMark:
        return TileMark(self.id, self.state, self.newest_class, self.is_check)


@dataclass(frozen=True)
class Accuracy:
    """On the done check tiles. With too few boxes there is no interval, and with none no AP."""

    tiles: int
    boxes: int = 0
    ap50: float | None = None  # by 3D IoU
    ap50_top: float | None = None
    low: float | None = None
    high: float | None = None
    levelled: bool = False  # more labels have stopped paying

    def __str__(self) -> str:
        boxes = counted(self.boxes, "box", "boxes")
        if self.low is None:
            return f"too few to tell ({boxes})" if self.tiles else "none finished"
        figure = f"AP50 {self.ap50:.2f} ({self.low:.2f}–{self.high:.2f}) on {boxes}"
        return figure + "; more labeling has stopped paying" * self.levelled


@dataclass(frozen=True)
class Round:
    id: int
    model_file: str
    finished: str
    class_ids: list[int]  # in the order of the model's outputs
    labels: int
    tiles_done: int
    steps: int
    started_from: str
    device: str
    accuracy: Accuracy
    training: dict[str, Any]
    settings: dict[str, Any]
    losses: list[tuple[float, float]]  # seconds, loss

    @property
    def seed(self) -> int:
        return self.training["seed"]

    @property
    def sampling(self) -> Sampling:
        return Sampling(**self.settings["sampling"])

    def __str__(self) -> str:
        return (
            f"Round {self.id} learned from {counted(self.labels, 'label')} in "
            f"{counted(self.tiles_done, 'tile')}. Check tiles: {self.accuracy}."
        )
