"""Adds clouds to a project. Files are written first; one transaction then makes them count."""

import errno
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass, field
from functools import partial
from itertools import chain, count
from pathlib import Path

import numpy as np

from engine.cluster import read_ahead
from engine.errors import LabelerError, describe
from engine.formats.clouds.cloud import Chunk, Cloud, Georeference
from engine.formats.clouds.readers import STAGING_NAME, cloud_paths, open_cloud
from engine.formats.clouds.text import NotPoints
from engine.journal import Journal, Part, staging_dir
from engine.progress import SILENT, Progress, counted
from engine.project.lineage import mark_inherited
from engine.project.project import Project
from engine.project.regions import mark_outside
from engine.project.set_crs import already_imported_note
from engine.survey import surface
from engine.survey.coordinates import CoordinateSystem, NeedsCrs, coordinate_system, is_sensor_frame
from engine.survey.scene import Scene
from engine.survey.store import ArrayFolder, Cell
from engine.survey.terrain import update_terrain
from engine.survey.tiling import StoredCloud, store_cloud

DISK_FULL = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)
SAMPLE_POINTS = 1_000_000
FAR_FROM_ORIGIN = 1000.0
OTHER_TEXT = (".asc", ".csv", ".txt")  # beside clouds, these are often rasters, notes or labels


@dataclass
class CloudImport:
    clouds: int = 0
    points: int = 0
    tiles: int = 0
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    need_crs: dict[Path, str] = field(default_factory=dict)  # some of the failures, by file

    def __str__(self) -> str:
        return (
            f"Imported {counted(self.points, 'point')} from {counted(self.clouds, 'cloud')} "
            f"into {counted(self.tiles, 'tile')}."
        )


@dataclass(frozen=True)
class _Staged:
    cloud: Cloud
    scene: Scene
    stored: StoredCloud


def import_clouds(
    project: Project,
    sources: Sequence[Path | Cloud],
    progress: Progress = SILENT,
    scene_name: str | None = None,
    georeference: Georeference | None = None,
    fallback: Georeference | None = None,
) -> CloudImport:
    """Imports every cloud that can be read, and reports the others. Stopping imports none.

    `georeference` overrules the clouds' own. `fallback` is only for those that name no CRS.
    """
    with project.job(), staging_dir(project.folder / STAGING_NAME) as staging:
        project.arrays.path.mkdir(exist_ok=True)
        arrays = ArrayFolder(staging, project.arrays.path)
        try:
            importer = _Importer(project, arrays, progress, scene_name, georeference, fallback)
            return importer.run(sources)
        finally:
            arrays.array.cache_clear()
            remove_unused_files(project)


class _Importer:
    def __init__(
        self,
        project: Project,
        arrays: ArrayFolder,
        progress: Progress,
        scene_name: str | None,
        georeference: Georeference | None,
        fallback: Georeference | None,
    ) -> None:
        self.project, self.arrays, self.progress = project, arrays, progress
        self.scene_name, self.georeference, self.fallback = scene_name, georeference, fallback
        self.scenes = project.clouds.load_scenes(arrays)
        self.digests = {cloud.digest: cloud.scene for cloud in project.clouds.all()}
        self.staged: list[_Staged] = []
        self.report = CloudImport()

    def run(self, sources: Sequence[Path | Cloud]) -> CloudImport:
        listed: list[Path | Cloud] = []
        for source in sources:
            listed += cloud_paths([source]) if isinstance(source, Path) else [source]
        for index, source in enumerate(listed):
            try:
                cloud = open_cloud(source) if isinstance(source, Path) else source
                if cloud.digest in self.digests:
                    scene, given = self.scenes[self.digests[cloud.digest]], self.georeference
                    self.report.notes.append(already_imported_note(scene, cloud.name, given))
                else:
                    self._stage(cloud, partial(self._advance, index, len(listed)))
            except (LabelerError, OSError) as error:
                if getattr(error, "errno", None) in DISK_FULL:
                    raise
                if isinstance(error, NeedsCrs) and isinstance(source, Path):
                    self.report.need_crs[source] = describe(error)
                in_folder = source not in sources and Path(str(source)).suffix.lower() in OTHER_TEXT
                if isinstance(error, NotPoints) and in_folder:
                    self.report.notes.append(f"Passed over {describe(error)}")
                else:
                    self.report.failures.append(describe(error))

        changed: dict[int, set[Cell]] = {}
        for item in self.staged:
            changed.setdefault(item.scene.id, set()).update(item.stored.runs)
        things = {
            key: update_terrain(self.scenes[key], cells, self.progress)
            for key, cells in changed.items()
        }
        self.progress.advance("Estimating terrain", 1.0)
        self._move_in(things)
        with self.project.db.transaction():
            for key, cells in things.items():
                self.project.clouds.store_terrain(self.scenes[key], cells)
            for item in self.staged:
                source = Path(item.cloud.name)
                self.project.clouds.add_cloud(item.scene.id, source, item.cloud.digest, item.stored)
            mark_outside(self.project)
            mark_inherited(self.project)
        self.report.clouds, self.report.tiles = len(self.staged), sum(map(len, changed.values()))
        self.report.points = sum(item.stored.points for item in self.staged)
        return self.report

    def _advance(self, index: int, clouds: int, fraction: float) -> None:
        self.progress.advance("Reading points", (index + fraction) / clouds)

    def _stage(self, cloud: Cloud, advance: Callable[[float], None]) -> None:
        first, later = list[Chunk](), read_ahead(cloud.chunks())

        def locate() -> Part:
            sample = _sample(cloud, later, first)
            system = coordinate_system(cloud.name, georeference, sample)
            place = is_sensor_frame(system, sample), _is_far_from_origin(sample)
            return np.array(json.dumps(astuple(system))), np.array(place)

        def chunks_after(done: int) -> Iterator[Chunk]:
            return read_ahead(cloud.chunks_after(done)) if done else chain(first, later)

        given = self.georeference or (None if cloud.georeference.crs_name else self.fallback)
        georeference = cloud.georeference.overruled_by(given)
        fields, place = Journal(self.arrays.path, "place", cloud.digest, georeference).once(locate)
        system, (sensor_frame, far) = CoordinateSystem(*json.loads(fields.item())), place.tolist()
        scene = self._scene_for(cloud, system, sensor_frame)
        stored = store_cloud(cloud, chunks_after, scene, far, advance)
        for cell, run in stored.runs.items():
            scene.runs.setdefault(cell, []).append(run)
        self.scenes[scene.id] = scene
        self.digests[cloud.digest] = scene.id
        self.staged.append(_Staged(cloud, scene, stored))
        if not scene.system.crs:
            unit = Georeference.unit_name(scene.system.xy_unit)
            self.report.notes.append(f"{cloud.name}: no coordinate system; taken as {unit}.")
        self.report.notes.append(f"{cloud.name}: {_summary(stored)}")

    def _scene_for(self, cloud: Cloud, system: CoordinateSystem, sensor_frame: bool) -> Scene:
        shared = self.scene_name is None and not sensor_frame
        for scene in self.scenes.values():
            if shared and scene.shared and scene.system.admits(system):
                return scene
            if scene.name == self.scene_name:
                if system != CoordinateSystem() and not scene.system.admits(system):
                    raise LabelerError(
                        f"{cloud.name}: its coordinate system or units ({system.name}) differ "
                        f"from those of the scene {scene.name}. Use --crs if they are the same."
                    )
                return scene
        stem = self.scene_name or (system.name if shared else Path(cloud.name).stem)
        taken = {scene.name for scene in self.scenes.values()}
        name = next(n for n in chain([stem], (f"{stem}-{i}" for i in count(2))) if n not in taken)
        key = max(self.scenes, default=0) + 1
        return Scene(key, name, system, shared, self.project.tile_size, self.arrays)

    def _move_in(self, things: dict[int, dict[Cell, bytes]]) -> None:
        names = {self.scenes[k].terrain[c].file for k, cells in things.items() for c in cells}
        names |= set(map(surface.surface_file, names))
        for item in self.staged:
            names |= {item.stored.file, item.stored.screening.noise_file}
        move_in(self.project, self.arrays, names)


def _sample(cloud: Cloud, chunks: Iterator[Chunk], taken: list[Chunk]) -> Chunk:
    """The first positions, to judge the coordinates by. Their chunks are put in `taken`."""
    parts: list[Chunk] = []
    for chunk in chunks:
        taken.append(chunk.finite())
        parts.append(taken[-1].off_origin())
        if sum(len(part.x) for part in parts) >= SAMPLE_POINTS:
            break
    if not any(len(part.x) for part in parts):
        parts = taken
    if not any(len(part.x) for part in parts):
        other = " but withheld ones" if any(part.withheld for part in parts) else ""
        raise LabelerError(f"{cloud.name}: the file holds no points{other}.")
    x, y, z = (np.concatenate([getattr(part, axis) for part in parts]) for axis in "xyz")
    return Chunk(x, y, z, {})


def _is_far_from_origin(sample: Chunk) -> bool:
    """Whether 0, 0, 0 is further from the points than they are from each other."""
    axes = sample.x, sample.y, sample.z
    gap = max(max(axis.min(), -axis.max()) for axis in axes)
    return bool(gap > min(max(np.ptp(axis) for axis in axes[:2]), FAR_FROM_ORIGIN))


def _summary(stored: StoredCloud) -> str:
    """What was made of a cloud."""
    screening, terrain = stored.screening, "no ground class, so the terrain is estimated"
    if screening.has_ground:
        terrain = "classified, so the terrain is its ground class"
    elif screening.normalised:
        terrain = "normalised, so z is taken as the height above the ground"
    dropped = [
        counted(number, noun) + where
        for number, noun, where in (
            (stored.withheld, "withheld point", ""),
            (stored.at_origin, "point", " at 0, 0, 0"),
            (screening.noise, "noise point", ""),
            (screening.strays, "stray point", ""),
        )
        if number
    ]
    return f"{terrain}; dropped {'; '.join(dropped)}." if dropped else f"{terrain}."


def move_in(project: Project, staging: ArrayFolder, names: set[str]) -> None:
    staging.array.cache_clear()  # Windows can't move a mapped file
    for name in names - {""}:
        (staging.path / name).replace(project.arrays.path / name)


def remove_unused_files(project: Project) -> None:
    """Clears terrain that has been replaced, and files whose transaction failed."""
    for ending in (".npy", surface.ENDING):
        project.remove_unused(project.arrays.path, ending, project.clouds.files())
