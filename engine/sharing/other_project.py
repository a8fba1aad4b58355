"""Another project's work, read without touching it, and put in our scenes, tiles and classes."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from engine.errors import LabelerError
from engine.project import import_log
from engine.project.project import DATABASE_NAME, POINTS_NAME, Project, is_project
from engine.project.records import Label, MergedPast

ATTEMPTS = 5


@contextmanager
def copy_of(folder: Path) -> Iterator[Project]:
    """Opening the project itself would write to it, if only to migrate it or to make its log."""
    if not is_project(folder):
        cause = "not a LOCAL Labeler project" if folder.exists() else "no such project"
        raise LabelerError(f"{folder}: {cause}.")
    files = [folder / DATABASE_NAME, folder / f"{DATABASE_NAME}-wal"]

    def state() -> list[tuple[int, int]]:
        return [(k.stat().st_size, k.stat().st_mtime_ns) for k in files if k.is_file()]

    for _ in range(ATTEMPTS):
        with TemporaryDirectory() as scratch:
            before = state()
            for file in files:
                with suppress(FileNotFoundError):
                    shutil.copyfile(file, Path(scratch, file.name))
            if state() == before:
                try:
                    other = Project(Path(scratch), folder / POINTS_NAME)
                except LabelerError as error:
                    raise LabelerError(str(error).replace(scratch, str(folder))) from error
                with other:
                    import_log.recover(other, "")
                    yield other
                return
    raise LabelerError(f"{folder}: it keeps changing. Close it, or wait for its job to end.")


def same_scenes(ours: Project, theirs: Project, name: Path) -> dict[int, int]:
    """From the id of each of their scenes that we have too, to ours."""
    if ours.tile_size != theirs.tile_size:
        sizes = f"{theirs.tile_size:g} m, and ours are {ours.tile_size:g} m"
        raise LabelerError(f"{name}: its tiles are {sizes}. Import its exported labels instead.")
    digests = {cloud.digest: cloud.scene for cloud in ours.clouds.all()}
    found = {k.scene: digests[k.digest] for k in theirs.clouds.all() if k.digest in digests}
    for their_key, key in found.items():
        a, b = ours.scenes()[key].system, theirs.scenes()[their_key].system
        if replace(a, crs="") != replace(b, crs=""):
            raise LabelerError(f"{name}: it holds our clouds in other units or on another map.")
    if not found:
        raise LabelerError(f"{name}: it has no cloud in common with this project.")
    return found


class Translation:
    def __init__(self, scenes: Mapping[int, int], classes: Mapping[int, int]) -> None:
        self.scenes, self.classes = scenes, classes

    def label(self, label: Label, key: int | None = None) -> Label:
        scene, class_id = self.scenes.get(label.scene, 0), self.classes.get(label.class_id, 0)
        details = (
            label.doubtful,
            label.origin,
            label.extra,
            label.label_id,
            label.author,
            label.time,
        )
        return Label(key, scene, class_id, label.box, *details)

    def past(self, past: MergedPast) -> MergedPast:
        row = json.loads(past.form)
        row[:3] = None, self.scenes.get(row[1], 0), self.classes.get(row[2], 0)
        details = past.deleted, past.ended_by, past.ended_at
        return MergedPast(None, past.event, past.label_id, json.dumps(row), *details)
