"""A project folder, and everything that can be read from it. `edits` changes it."""

import shutil
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from filelock import FileLock, Timeout

from engine.errors import LabelerError
from engine.formats.clouds.readers import DATABASE_NAME, STAGING_NAME
from engine.formats.table import folded
from engine.geometry.profile import Profile
from engine.project import presence
from engine.project.project_file import FORMAT_VERSION, ProjectFile
from engine.project.records import ClassIds, Label, ObjectClass, Tile, TileState
from engine.project.round_records import Round
from engine.project.tables import schema
from engine.project.tables.clouds import CloudTables
from engine.project.tables.imports import ImportTables
from engine.project.tables.migrations import migrate
from engine.project.tables.profiles import ProfileTable
from engine.project.tables.rounds import RoundTables
from engine.project.tables.tiles import TileTables
from engine.project.tables.work import WorkTables
from engine.settings import Settings
from engine.survey.scene import Scene
from engine.survey.store import ArrayFolder

POINTS_NAME = "points"
UNFINISHED_NAME = "project.unfinished"
DEFAULT_TILE_SIZE = 32.0
TILE_SIZES = (8.0, 256.0)


def is_project(folder: Path) -> bool:
    return (folder / DATABASE_NAME).is_file()


def make_room(folder: Path) -> None:
    """Leaves an empty folder. It clears nothing but what a killed attempt at a project left."""
    held = folder.iterdir() if folder.is_dir() else [folder] if folder.exists() else []
    if any(not path.name.startswith((UNFINISHED_NAME, presence.PREFIX)) for path in held):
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
        self.arrays = ArrayFolder(points or folder / POINTS_NAME)
        self.models = folder / "models"
        self._scenes: dict[int, Scene] = {}
        self._scenes_revision: object = None
        self.db = db = ProjectFile(folder / DATABASE_NAME)
        try:
            self.clouds, self.work, self.tile_tables = (
                CloudTables(db),
                WorkTables(db),
                TileTables(db),
            )
            self.round_tables, self.import_tables = RoundTables(db), ImportTables(db)
            self.profile_table = ProfileTable(db, self.scenes)
            self.tile_size: float = self.clouds.tile_size
            migrate(db, self.profile_table)
            db.guard()
        except BaseException:
            self.close()
            raise

    @classmethod
    def create(cls, folder: Path, tile_size: float = DEFAULT_TILE_SIZE) -> Self:
        if not TILE_SIZES[0] <= tile_size <= TILE_SIZES[1]:
            raise LabelerError("The tile size must be from {:g} to {:g} m.".format(*TILE_SIZES))
        make_room(folder)
        # Under its own name only when whole, so that a kill leaves no half of a project.
        with closing(ProjectFile(folder / UNFINISHED_NAME, create=True)) as db:
            schema.create(db, tile_size, Settings().to_json())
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

    def transaction(self, write: bool = True) -> AbstractContextManager[None]:
        return self.db.transaction(write)

    @contextmanager
    def job(self) -> Iterator[None]:
        """Held by an import or a round, in any process. Labeling needs no lock."""
        self.db.verify()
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

    def scenes(self) -> dict[int, Scene]:
        with self.transaction(write=False):
            if self._scenes_revision != (revision := self.clouds.revision()):
                self._scenes, self._scenes_revision = self.clouds.load_scenes(self.arrays), revision
        return self._scenes

    def scene_names(self) -> dict[int, str]:
        return self.clouds.scene_names()

    def tiles(self) -> list[Tile]:
        return self.tile_tables.all()

    def tiles_with_ids(self, ids: Collection[int]) -> list[Tile]:
        tiles = self.tile_tables.with_ids(ids)
        if missing := set(ids) - {tile.id for tile in tiles}:
            raise LabelerError(f"{self.folder}: there is no tile {min(missing)}.")
        return tiles

    def tile(self, tile_id: int) -> Tile:
        return self.tiles_with_ids([tile_id])[0]

    def classes(self) -> dict[int, ObjectClass]:
        return {item.id or 0: item for item in self.work.all(ObjectClass)}

    def class_ids(self) -> ClassIds:
        return self.work.class_ids()

    def class_id(self, name: str) -> int:
        classes = self.classes()
        for key, item in classes.items():
            if folded(item.name) == folded(name):
                return key
        choices = ", ".join(item.name for item in classes.values()) or "none yet"
        raise LabelerError(
            f"{self.folder}: there is no class called {name}. The classes: {choices}."
        )

    def class_counts(self) -> dict[int, int]:
        """The labels of each class."""
        return self.profile_table.counts()

    def profiles(self) -> dict[int, Profile]:
        return self.profile_table.all()

    def counts_for(self, record: Round) -> np.ndarray:
        """The sure labels that each of the model's classes has now, in the model's order."""
        return np.array([self.work.sure_labels_of(key) for key in record.class_ids])

    def labels(self) -> list[Label]:
        return self.work.all(Label)

    def settings(self) -> Settings:
        stored = self.round_tables.settings()
        if stored.scoring.find is None or self.work.has_labels(stored.scoring.find):
            return stored
        return replace(stored, scoring=replace(stored.scoring, find=None))  # the class has gone

    def rounds(self) -> list[Round]:
        return self.round_tables.all()

    def current_round(self) -> Round | None:
        """The round whose model is in use: the latest, unless the analyst went back."""
        return self.round_tables.get(self.round_tables.current_id() or 0)

    def summary(self) -> dict[str, Any]:
        with self.transaction(write=False):
            tiles, clouds, counts = self.tiles(), self.clouds.all(), self.class_counts()
            scenes, classes, rounds = self.scene_names(), self.classes(), self.rounds()
        states, sets = Counter(t.state for t in tiles), Counter(t.done_for for t in tiles)
        edges = np.array([(*c.area[:2], c.zmin, *c.area[2:], c.zmax) for c in clouds])
        bounds = [*edges.min(axis=0)[:3], *edges.max(axis=0)[3:]] if clouds else None
        return {
            "points": sum(cloud.points for cloud in clouds),
            "clouds": len(clouds),
            "scenes": list(scenes.values()),
            "bounds_m": bounds,
            "tile_size_m": self.tile_size,
            "tiles": len(tiles),
            **{f"tiles_{state}": states[state] for state in TileState},
            "tiles_done_for": {
                item.name: sum(count for done_for, count in sets.items() if key in done_for)
                for key, item in classes.items()
            },
            "tiles_scored": sum(t.state is TileState.OPEN and t.score is not None for t in tiles),
            "check_tiles": sum(tile.is_check for tile in tiles),
            "labels": sum(counts.values()),
            "classes": {item.name: counts[key] for key, item in classes.items()},
            "rounds": len(rounds),
            "format_version": FORMAT_VERSION,
        }
