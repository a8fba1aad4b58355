"""What the module of a label format offers, and what it is given."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from engine.formats.delimited import lines_of
from engine.formats.labels.frames import Frame
from engine.formats.labels.records import Batches, BoxRecord, Columns, read_json


@dataclass(frozen=True)
class ReadOptions:
    """What the user may have to say about label files."""

    format_name: str | None = None
    layer: str | None = None
    class_field: str | None = None
    class_name: str | None = None  # of every box; with `class_field`, of those where it is empty


@dataclass(frozen=True)
class LabelFile:
    """A file to recognise and read. It is parsed once, however many formats look at it."""

    path: Path
    options: ReadOptions
    dialect: str = ""

    @cached_property
    def json(self) -> Any:
        return read_json(self.path)

    @cached_property
    def first_words(self) -> list[str]:
        rows = (line.replace("\x1a", "").split() for line in lines_of(self.path))
        return next(filter(None, rows), [])

    def has_key(self, key: str) -> bool:
        return isinstance(self.json, dict) and key in self.json


class Layer(NamedTuple):
    """What an import would find in a layer or a table."""

    name: str
    geometry: str  # "boxes", "polygons", "points", "lines" or "mixed"
    features: int
    crs: str  # its code or name; nothing if it has none
    class_fields: list[str]  # those that could hold the class
    class_field: str | None  # the one that is used unasked
    read_unasked: bool


class Coordinates(Enum):
    """Those in which a writer wants its boxes."""

    METRES = auto()
    SOURCE = auto()
    SOURCE_WITH_OUTLINES = auto()
    SOURCE_WITH_WGS84_OUTLINES = auto()


class Contents(NamedTuple):
    """What is known of an export before its boxes come."""

    columns: Columns
    colours: Mapping[str, str]  # by class name
    systems: Mapping[str, Mapping[str, Any]]  # the fields of each scene's coordinate system
    styled: bool = False  # for handing over: with colours and a point layer, if the format can


@dataclass(frozen=True, kw_only=True)
class Reader:
    # None stands for a feature with no geometry to make a box of.
    read: Callable[[LabelFile], Iterable[BoxRecord | None]]
    # Asked of files with the format's endings. Without it, the format takes what no other does.
    recognises: Callable[[LabelFile], bool] | None = None
    layers: Callable[[LabelFile], list[Layer]] | None = None


@dataclass(frozen=True, kw_only=True)
class FileDriver(Reader):
    write: Callable[[Path, Batches, Contents], None]
    coordinates: Coordinates


@dataclass(frozen=True, kw_only=True)
class FrameDriver(Reader):
    write_frame: Callable[[Path, Frame], None]
    finish: Callable[[Path, Contents], None] | None = None


Driver = FileDriver | FrameDriver
