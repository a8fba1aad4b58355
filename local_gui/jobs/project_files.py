"""The File menu's work: making and opening projects, importing and exporting."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from PySide6.QtWidgets import QFileDialog, QWidget

from engine.demo import default_demo_folder, make_demo
from engine.errors import LabelerError
from engine.formats import orthophoto
from engine.formats.clouds.cloud import Georeference
from engine.formats.clouds.readers import READERS, cloud_paths, declared_by
from engine.labeler import Labeler
from engine.progress import Progress, counted
from engine.project.cloud_import import CloudImport, import_clouds
from engine.project.label_export import export_labels
from engine.project.label_files import ENDINGS, holds_labels, list_layers
from engine.project.label_import import LabelImport
from engine.project.project import DATABASE_NAME, Project, is_project
from engine.project.terrain_upgrade import has_old_terrain
from local_gui.dialogs import messages
from local_gui.dialogs.coordinates import ask_for_crs, ask_for_scenes_crs, confirm_clouds
from local_gui.dialogs.export_target import ask_for_target
from local_gui.dialogs.files import choose_files, choose_model
from local_gui.dialogs.label_import import ask_how_to_import
from local_gui.dialogs.lists import choose_backup, show_lines
from local_gui.jobs.model_jobs import ModelJobs
from local_gui.state.job_runner import JobKind, JobRunner, Work, in_project
from local_gui.state.preferences import RECENT
from local_gui.state.workspace import Workspace

RECENT_PROJECTS = 5
BESIDE_LABELING = JobKind.LABEL_IMPORT, JobKind.TERRAIN
ASK_FOR_CRS = (
    "{} seems to be in degrees, but names no coordinate system.\n"
    "Which is it in? For WGS 84, keep EPSG:4326."
)

SEE_NOTES = "File ▸ Notes from the Import says what was made of each."
Then = Callable[[], None]


def recent_projects() -> list[Path]:
    return [folder for folder in map(Path, RECENT.get()) if is_project(folder)]


def remember_project(folder: Path) -> None:
    folders = dict.fromkeys([folder.resolve(), *recent_projects()])
    RECENT.set(list(map(str, folders))[:RECENT_PROJECTS])


def _declarations(paths: Sequence[Path], progress: Progress) -> list[Georeference]:
    """What each cloud says of its coordinates. The import reports those that can't be read."""
    clouds, found = cloud_paths(paths), []
    for number, path in enumerate(clouds):
        progress.advance("Reading the clouds' headers", number / len(clouds))
        with suppress(LabelerError, OSError):
            if path in paths or not holds_labels(path):
                found.append(declared_by(path))
    return found


class Host(Protocol):
    """What the File menu needs of the window."""

    space: Workspace | None
    model: ModelJobs | None
    files_job: JobRunner

    def open_project(self, folder: Path) -> None: ...
    def reload(self) -> None: ...
    def say(self, message: str) -> None: ...
    def report(self, message: str) -> None: ...


class ProjectFiles:
    def __init__(self, window: QWidget, host: Host) -> None:
        self.window, self.host = window, host
        self.notes: list[str] = []  # what the last import made of each cloud
        self._starting_model: tuple[Workspace | None, Path] | None = None
        self._folder = str(Path.cwd())  # where the next file dialog starts

    def new_project(self) -> None:
        start = str(Path(self._folder) / "New project")
        name, _ = QFileDialog.getSaveFileName(self.window, "Name the new project's folder", start)
        if name:
            Project.create(Path(name)).close()
            self.host.open_project(Path(name))

    def new_from_model(self) -> None:
        """The model is taken in as soon as there are points for it to score."""
        if model := choose_model(self.window, self._folder):
            before = self.host.space
            self.new_project()
            if self.host.space is not before:
                self._starting_model = self.host.space, model
                self.import_clouds()

    def open_project(self) -> None:
        if name := QFileDialog.getExistingDirectory(self.window, "Open a project", self._folder):
            self.host.open_project(Path(name))

    def open_demo(self) -> None:
        folder = default_demo_folder()
        work = partial(make_demo, folder)
        self._start(JobKind.DEMO, "Making the demo", work, lambda _: self.host.open_project(folder))

    def take(self, paths: Sequence[Path]) -> None:
        """What was dropped on the window: a project, or clouds and labels for one."""
        first = paths[0].parent if paths[0].name == DATABASE_NAME else paths[0]
        if is_project(first):
            return self.host.open_project(first)
        if self.host.space is None:
            self._folder = str(first.parent)
            self.new_project()
        photos = [path for path in paths if path.suffix.lower() in orthophoto.ENDINGS]
        if photos and self.host.space and self.host.space.tiles:
            self.host.space.commit("add layers", lambda k: k.add_layers(photos), on_tile=False)
            paths = [path for path in paths if path not in photos]
        labels = [path for path in paths if holds_labels(path)]
        if self.host.space and (clouds := [path for path in paths if path not in labels]):
            self._import_clouds(clouds, then=partial(self._import_labels, labels))
        elif self.host.space:
            self._import_labels(labels)

    def import_clouds(self) -> None:
        self._import_clouds(self._choose("Import point clouds", "Point clouds", list(READERS)))

    def import_folder(self) -> None:
        if name := QFileDialog.getExistingDirectory(self.window, "Import a folder", self._folder):
            self._folder = str(Path(name).parent)
            self._import_clouds([Path(name)])

    def import_labels(self) -> None:
        self._import_labels(self._choose("Import labels", "Labels", ENDINGS))

    def upgrade_terrain(self) -> None:
        """If an earlier version made the project. Labeling goes on meanwhile."""
        if self.host.space and has_old_terrain(self.host.space.project):
            work = self._in_project(Labeler.upgrade_terrain)
            self._start(JobKind.TERRAIN, "Updating the terrain", work, lambda _: self.host.reload())

    def show_notes(self) -> None:
        show_lines(self.window, "Notes from the import", self.notes)

    def set_crs(self) -> None:
        space = self.host.space
        assert space
        scenes = sorted(space.project.scenes().values(), key=lambda scene: bool(scene.system.crs))
        names = [(scene.name, scene.system.crs and scene.system.name) for scene in scenes]
        if answer := ask_for_scenes_crs(self.window, names):
            space.run(lambda labeler: self.host.say(labeler.set_crs(answer[1], answer[0])))

    def export_labels(self) -> None:
        if target := ask_for_target(self.window, "labels", self._folder):
            self._folder = str(target.path.parent)
            self._start(
                JobKind.EXPORT,
                "Exporting labels",
                self._in_project(
                    lambda opened, progress: export_labels(opened.project, target, progress)
                ),
                lambda count: self.host.say(f"Wrote {counted(count, 'label')} to {target.path}."),
            )

    def export_detections(self) -> None:
        if self.host.model and (target := ask_for_target(self.window, "detections", self._folder)):
            self.host.model.export_detections(target)

    def restore_backup(self) -> None:
        space = self.host.space
        assert space
        if not (found := space.labeler.backups()):
            return self.host.report("There is no backup yet. One is made before each round.")
        chosen = choose_backup(self.window, found)
        if chosen and space.run(lambda labeler: labeler.restore_backup(chosen)):
            self.host.say(f"Restored {counted(chosen.labels, 'label')}. Undo takes it back.")

    def _choose(self, title: str, kind: str, endings: Sequence[str]) -> list[Path]:
        paths = choose_files(self.window, title, kind, endings, self._folder)
        self._folder = str(paths[0].parent) if paths else self._folder
        return paths

    def _import_clouds(self, paths: Sequence[Path], then: Then = lambda: None) -> None:
        if paths:
            work, confirm = partial(_declarations, paths), partial(self._confirm, paths, then)
            self._start(JobKind.CLOUD_HEADERS, "Reading the clouds' headers", work, confirm)

    def _confirm(self, paths: Sequence[Path], then: Then, found: list[Georeference]) -> None:
        assert self.host.space
        scenes = self.host.space.project.scenes().values()
        others = ", ".join(dict.fromkeys(s.system.name for s in scenes if s.system.crs))
        lacking, confirmed, crs = sum(not item.crs_name for item in found), True, None
        if found:
            confirmed, crs = confirm_clouds(self.window, Counter(map(str, found)), lacking, others)
        if confirmed:
            self._run_import(paths, crs, then)

    def _run_import(self, paths: Sequence[Path], crs: Georeference | None, then: Then) -> None:
        work = self._in_project(
            lambda opened, progress: import_clouds(opened.project, paths, progress, fallback=crs)
        )
        report = partial(self._clouds_imported, then)
        self._start(JobKind.CLOUD_IMPORT, "Importing point clouds", work, report)

    def _clouds_imported(self, then: Then, result: CloudImport) -> None:
        self.host.reload()
        self.notes = notes = result.notes
        if self._starting_model and self.host.model and result.clouds:
            (space, model), self._starting_model = self._starting_model, None
            if space is self.host.space:
                self.host.model.import_model(model)
        self.host.say(" ".join([str(result), *([SEE_NOTES] if notes[1:] else notes)]))
        failures, question = (
            result.failures,
            ASK_FOR_CRS.format(counted(len(result.need_crs), "cloud")),
        )
        if result.need_crs and (crs := ask_for_crs(self.window, question, "EPSG:4326")):
            failures = [line for line in failures if line not in result.need_crs.values()]
            then = partial(self._run_import, list(result.need_crs), crs, then)
        then()
        if failures:
            self.host.report("\n".join(["Not imported:", *failures]))

    def _import_labels(self, paths: Sequence[Path]) -> None:
        if paths and (answer := ask_how_to_import(self.window, paths, list_layers(paths[0]))):
            options, completion = answer
            work = self._in_project(
                lambda opened, progress: opened.import_labels(paths, completion, options, progress)
            )
            self._start(JobKind.LABEL_IMPORT, "Importing labels", work, self._labels_imported)

    def _labels_imported(self, result: LabelImport) -> None:
        assert self.host.space
        self.host.space.labeler.remember_import(result)
        self.host.reload()
        self.host.say(str(result))
        if result.warnings:
            self.host.report("\n".join([str(result), *result.warnings]))

    def _in_project(self, work: Callable[[Labeler, Progress], Any]) -> Work:
        assert self.host.space
        return in_project(self.host.space.project.folder, work)

    def _start(self, kind: JobKind, title: str, work: Work, then: Callable[[Any], None]) -> None:
        messages.JobDialog(self.window, self.host.files_job, title, kind not in BESIDE_LABELING)
        self.host.files_job.start(kind, work, then)
