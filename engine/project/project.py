"""A project folder, and everything that can be read from it. `edits` changes it."""

import json
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
from filelock import FileLock, Timeout

from engine.errors import LabelerError
from engine.formats.clouds.readers import DATABASE_NAME, STAGING_NAME
from engine.project.database import FORMAT_VERSION, Database
from engine.project.records import (
    Accuracy,
    Label,
    ObjectClass,
    Proposal,
    R,
    Round,
    Tile,
    TileState,
    select,
)
from engine.project.tables.clouds import CloudTables
from engine.settings import Settings
from engine.survey.scene import Area, Scene
from engine.survey.store import ArrayFolder

POINTS_NAME = "points"
UNFINISHED_NAME = "project.unfinished"
DEFAULT_TILE_SIZE = 32.0
TILE_SIZES = (8.0, 256.0)

Boxed = TypeVar("Boxed", Label, Proposal)


def is_project(folder: Path) -> bool:
    return (folder / DATABASE_NAME).is_file()


def make_room(folder: Path) -> None:
    """Leaves an empty folder. It clears nothing but what a killed attempt at a project left."""
    held = folder.iterdir() if folder.is_dir() else [folder] if folder.exists() else []
    if any(not path.name.startswith(UNFINISHED_NAME) for path in held):
        raise LabelerError(f"{folder}: a new project needs a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    _empty(folder)


def _empty(folder: Path) -> None:
    """But for a stopped import's work, which the next one takes up."""
    for path in set(folder.iterdir()) - {folder / STAGING_NAME}:
        shutil.rmtree(path) if path.is_dir() else path.unlink()


class Project:
    """Belongs to the thread that opened it; another thread opens the folder again."""

    def __init__(self, folder: Path, points: Path | None = None) -> None:
        """`points` is for a scratch copy that reads the points of another project."""
        if not is_project(folder):
            cause = "not a LOCAL Labeler project" if folder.exists() else "no such project"
            raise LabelerError(f"{folder}: {cause}.")
        # Through a link, someone else's project could have us write anywhere.
        if link := next((path for path in folder.iterdir() if path.is_symlink()), None):
            raise LabelerError(f"{link}: a project may hold no links. Put the thing itself there.")
        self.folder = folder
        self.db = Database.of_project(folder / DATABASE_NAME)
        self.tile_size: float = self.db.value("SELECT tile_size FROM project")
        self.clouds = CloudTables(self.db, self.tile_size)
        self.arrays = ArrayFolder(points or folder / POINTS_NAME)
        self.models = folder / "models"
        self._scenes: dict[int, Scene] = {}
        self._scenes_revision = 0

    @classmethod
    def create(cls, folder: Path, tile_size: float = DEFAULT_TILE_SIZE) -> Self:
        if not TILE_SIZES[0] <= tile_size <= TILE_SIZES[1]:
            raise LabelerError("The tile size must be from {:g} to {:g} m.".format(*TILE_SIZES))
        make_room(folder)
        # Under its own name only when whole, so that a kill leaves no half of a project.
        with closing(Database.of_project(folder / UNFINISHED_NAME, create=True)) as database:
            insert = "INSERT INTO project VALUES (?, NULL, ?, '[]')"
            database.rows(insert, tile_size, Settings().to_json())
        (folder / UNFINISHED_NAME).rename(folder / DATABASE_NAME)
        return cls(folder)

    @classmethod
    @contextmanager
    def tentative(cls, folder: Path, tile_size: float = DEFAULT_TILE_SIZE) -> Iterator[Self]:
        """A new project, of which nothing is left unless the block gives it a cloud."""
        existed = folder.exists()
        project = cls.create(folder, tile_size)
        try:
            yield project
        finally:
            empty = not project.clouds.revision()
            project.close()
            if empty:
                _empty(folder)
                if not existed and not any(folder.iterdir()):
                    folder.rmdir()

    def close(self) -> None:
        self.arrays.array.cache_clear()
        self.db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def job(self) -> Iterator[None]:
        """Held by an import or a round, in any process. Labeling needs no lock."""
        try:
            held = FileLock(self.folder / "job.lock").acquire(timeout=0)
        except Timeout as error:
            message = f"{self.folder}: an import or a round is already running in this project."
            raise LabelerError(message) from error
        try:
            with held:
                yield
        except OSError as error:
            error.filename = error.filename or self.folder  # a failed write names no file
            raise

    def remove_unused(self, folder: Path, ending: str, used: set[str]) -> None:
        """Deletes the files of our own naming that the database doesn't refer to."""
        for path in folder.glob("[0-9a-f]" * 16 + ending):
            # Windows refuses while another window has the file mapped; a later job clears it.
            if path.name not in used:
                with suppress(OSError):
                    path.unlink()

    def outside_changes(self) -> int:
        """Differs from its last value if another thread or process has written since."""
        return self.db.value("PRAGMA data_version")

    def scenes(self) -> dict[int, Scene]:
        with self.db.transaction(write=False):
            if self._scenes_revision != self.clouds.revision():
                self._scenes, self._scenes_revision = (
                    self.clouds.load_scenes(self.arrays),
                    self.clouds.revision(),
                )
        return self._scenes

    def scene_names(self) -> dict[int, str]:
        return self.clouds.scene_names()

    def tiles(self) -> list[Tile]:
        return self._tiles("")

    def tile(self, tile_id: int) -> Tile:
        return self._tiles("WHERE id = ?", tile_id)[0]

    def classes(self) -> dict[int, ObjectClass]:
        return {item.id or 0: item for item in self.select(ObjectClass)}

    def newest_class(self) -> int:
        return self.db.value("SELECT coalesce(max(id), 0) FROM classes")

    def class_counts(self) -> dict[int, int]:
        return dict(self.db.rows("SELECT class_id, count(*) FROM labels GROUP BY class_id"))

    def counts_for(self, record: Round) -> np.ndarray:
        """The labels that each of the model's classes has now, in the model's order."""
        counts = self.class_counts()
        return np.array([counts.get(key, 0) for key in record.class_ids])

    def labels(self) -> list[Label]:
        return self.select(Label)

    def recent_labels(self, class_id: int, limit: int = 200) -> list[Label]:
        newest = "id IN (SELECT id FROM labels WHERE class_id = ? ORDER BY id DESC LIMIT ?)"
        return self.select(Label, newest, class_id, limit)

    def centred_in(self, kind: type[Boxed], scene: int, area: Area) -> list[Boxed]:
        return self.select(
            kind, "scene = ? AND x >= ? AND y >= ? AND x < ? AND y < ?", scene, *area
        )

    def select(self, kind: type[R], where: str = "1", *values: object) -> list[R]:
        return select(self.db, kind, where, *values)

    def settings(self) -> Settings:
        stored = Settings.from_json(self.db.value("SELECT settings FROM project"))
        if stored.scoring.find is None or self.recent_labels(stored.scoring.find, 1):
            return stored
        return replace(stored, scoring=replace(stored.scoring, find=None))  # the class has gone

    def rounds(self) -> list[Round]:
        return self._rounds("")

    def round(self, number: int) -> Round | None:
        return next(iter(self._rounds("WHERE id = ?", number)), None)

    def current_round(self) -> Round | None:
        """The round whose model is in use: the latest, unless the analyst went back."""
        return next(iter(self._rounds("WHERE id = (SELECT current_round FROM project)")), None)

    def summary(self) -> dict[str, Any]:
        with self.db.transaction(write=False):
            states = dict(self.db.rows("SELECT state, count(*) FROM tiles GROUP BY state"))
            [(clouds, points, *bounds)] = self.db.rows(
                "SELECT count(*), coalesce(sum(points), 0), min(xmin), min(ymin), min(zmin),"
                " max(xmax), max(ymax), max(zmax) FROM clouds"
            )
            counts = self.class_counts()
            return {
                "points": points,
                "clouds": clouds,
                "scenes": list(self.scene_names().values()),
                "bounds_m": bounds if clouds else None,
                "tile_size_m": self.tile_size,
                "tiles": sum(states.values()),
                **{f"tiles_{state}": states.get(state, 0) for state in TileState},
                "tiles_scored": self.db.value(
                    "SELECT count(score) FROM tiles WHERE state = 'open'"
                ),
                "check_tiles": self.db.value("SELECT count(*) FROM tiles WHERE is_check"),
                "labels": sum(counts.values()),
                "classes": {item.name: counts.get(key, 0) for key, item in self.classes().items()},
                "rounds": self.db.value("SELECT count(*) FROM rounds"),
                "format_version": FORMAT_VERSION,
            }

    def _rounds(self, where: str, *values: object) -> list[Round]:
        rounds = []
        for key, file, text in self.db.rows(f"SELECT * FROM rounds {where} ORDER BY id", *values):
            fields = json.loads(text)
            rounds.append(Round(key, file, **fields | {"accuracy": Accuracy(**fields["accuracy"])}))
        return rounds

    def _tiles(self, where: str, *values: object) -> list[Tile]:
        columns = (
            "id, scene, col, row, state, newest_class, is_check, points, structure, relief, score,"
            " reason"
        )
        states = {state.value: state for state in TileState}
        return [
            Tile(key, scene, (column, row), states[state], newest, bool(check), *rest)
            for key, scene, column, row, state, newest, check, *rest in self.db.rows(
                f"SELECT {columns} FROM tiles {where} ORDER BY id", *values
            )
        ]
