"""Gives a project that an earlier version made the present terrain. No label or tile changes."""

from itertools import chain

from engine.formats.clouds.readers import STAGING_NAME
from engine.journal import staging_dir
from engine.progress import SILENT, Progress
from engine.project.cloud_import import move_in, remove_unused_files
from engine.project.project import Project
from engine.survey.screening import Screening, screen_cloud
from engine.survey.store import ArrayFolder, Run
from engine.survey.surface import surface_file
from engine.survey.terrain import update_terrain

UPGRADE_STAGING_NAME = f"{STAGING_NAME}-terrain"  # a stopped import keeps its own folder


def has_old_terrain(project: Project) -> bool:
    """A project that can't be written has to make do with what it has."""
    return project.db.writable and bool(project.clouds.files_with_old_terrain())


def upgrade_terrain(project: Project, progress: Progress = SILENT) -> None:
    """Files are written first, and one transaction makes them count. A killed call resumes."""
    if not has_old_terrain(project):
        return
    with project.job(), staging_dir(project.folder / UPGRADE_STAGING_NAME) as staging:
        arrays = ArrayFolder(staging, project.arrays.path)
        try:
            _upgrade(project, arrays, progress)
        finally:
            arrays.array.cache_clear()
            remove_unused_files(project)


def _upgrade(project: Project, arrays: ArrayFolder, progress: Progress) -> None:
    old = project.clouds.files_with_old_terrain()
    scenes, screenings = project.clouds.load_scenes(arrays), dict[str, Screening]()
    runs: dict[str, list[Run]] = {}
    for scene in scenes.values():
        for run in chain.from_iterable(scene.runs.values()):
            runs.setdefault(run.file, []).append(run)

    def advance(fraction: float) -> None:
        progress.advance("Finding noise", (len(screenings) + fraction) / len(old))

    for file in old:
        screenings[file] = screen_cloud(arrays, runs[file], project.tile_size, advance)

    things = {}
    for key, scene in scenes.items():
        changed = [c for c, own in scene.runs.items() if any(r.file in screenings for r in own)]
        for cell in changed:
            scene.runs[cell] = [
                screenings[run.file].applied_to(run) if run.file in screenings else run
                for run in scene.runs[cell]
            ]
        if changed:
            things[key] = update_terrain(scene, changed, progress)
    progress.advance("Estimating terrain", 1.0)

    terrain = {scenes[key].terrain[cell].file for key in things for cell in things[key]}
    terrain |= set(map(surface_file, terrain))
    move_in(project, arrays, terrain | {item.noise_file for item in screenings.values()})
    with project.transaction():
        for key, cells in things.items():
            project.clouds.store_terrain(scenes[key], cells)
        for file, screening in screenings.items():
            project.clouds.store_screening(file, screening)
        for item in project.classes().values():
            project.profile_table.refresh(item, 0)
