"""The File menu's work: making and opening projects, importing and exporting."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtWidgets import QFileDialog, QInputDialog

from engine.demo import default_demo_folder, make_demo
from engine.formats.clouds.cloud import Georeference
from engine.formats.clouds.readers import READERS
from engine.progress import Progress, counted
from engine.project import backups
from engine.project.cloud_import import CloudImport, import_clouds
from engine.project.label_export import export_labels
from engine.project.label_files import ENDINGS, holds_labels
from engine.project.label_import import LabelImport, import_labels
from engine.project.project import DATABASE_NAME, Project, is_project
from engine.survey.coordinates import parse_crs
from local_gui.dialogs import messages
from local_gui.dialogs.export_target import ask_for_target
from local_gui.dialogs.lists import choose_backup
from local_gui.history import Step
from local_gui.jobs import in_project
from local_gui.preferences import RECENT

if TYPE_CHECKING:
    from local_gui.main_window import MainWindow

RECENT_PROJECTS = 5
ASK_FOR_CRS = (
    "{} seems to be in degrees, but names no coordinate system.\n"
    "Which is it in? For WGS 84, keep EPSG:4326."
)


def recent_projects() -> list[Path]:
    return [folder for folder in map(Path, RECENT.get()) if is_project(folder)]


def remember_project(folder: Path) -> None:
    folders = dict.fromkeys([folder.resolve(), *recent_projects()])
    RECENT.set(list(map(str, folders))[:RECENT_PROJECTS])


class ProjectFiles:
    def __init__(self, window: "MainWindow") -> None:
        self.window = window
        self._folder = str(Path.cwd())  # where the next file dialog starts

    def new_project(self) -> None:
        start = str(Path(self._folder) / "New project")
        name, _ = QFileDialog.getSaveFileName(self.window, "Name the new project's folder", start)
        if name:
            Project.create(Path(name)).close()
            self.window.open_project(Path(name))

    def open_project(self) -> None:
        if name := QFileDialog.getExistingDirectory(self.window, "Open a project", self._folder):
            self.window.open_project(Path(name))

    def open_demo(self) -> None:
        folder = default_demo_folder()
        work = partial(make_demo, folder)
        self._start("Making the demo", work, lambda _: self.window.open_project(folder))

    def take(self, paths: Sequence[Path]) -> None:
        """What was dropped on the window: a project, or clouds and labels for one."""
        first = paths[0].parent if paths[0].name == DATABASE_NAME else paths[0]
        if is_project(first):
            return self.window.open_project(first)
        if self.window.space is None:
            self._folder = str(first.parent)
            self.new_project()
        labels = [path for path in paths if holds_labels(path)]
        if self.window.space and (clouds := [path for path in paths if path not in labels]):
            self._import_clouds(clouds, then=partial(self._import_labels, labels))
        elif self.window.space:
            self._import_labels(labels)

    def import_clouds(self) -> None:
        self._import_clouds(self._choose("Import point clouds", "Point clouds", list(READERS)))

    def import_folder(self) -> None:
        if name := QFileDialog.getExistingDirectory(self.window, "Import a folder", self._folder):
            self._folder = str(Path(name).parent)
            self._import_clouds([Path(name)])

    def import_labels(self) -> None:
        self._import_labels(self._choose("Import labels", "Labels", ENDINGS))

    def export_labels(self) -> None:
        if target := ask_for_target(self.window, "labels", self._folder):
            self._folder = str(target.path.parent)
            self._start(
                "Exporting labels",
                self._in_project(
                    lambda project, progress: export_labels(project, target, progress)
                ),
                lambda count: self.window.say(f"Wrote {counted(count, 'label')} to {target.path}."),
            )

    def export_detections(self) -> None:
        if self.window.model and (
            target := ask_for_target(self.window, "detections", self._folder)
        ):
            self.window.model.export_detections(target)

    def restore_backup(self) -> None:
        space = self.window.space
        assert space
        if not (found := backups.backups(space.project)):
            return self.window.report("There is no backup yet. One is made before each round.")
        if chosen := choose_backup(self.window, found):
            if space.commit("restore a backup", backups.restore(space.project, chosen)):
                self.window.say(f"Restored {counted(chosen.labels, 'label')}. Undo takes it back.")
            space.reload()

    def _choose(self, title: str, kind: str, endings: Sequence[str]) -> list[Path]:
        patterns = " ".join(f"*{ending} *{ending.upper()}" for ending in endings)
        names, _ = QFileDialog.getOpenFileNames(
            self.window,
            title,
            self._folder,
            f"{kind} ({patterns});;All files (*)",
            options=QFileDialog.Option.HideNameFilterDetails,
        )
        if names:
            self._folder = str(Path(names[0]).parent)
        return list(map(Path, names))

    def _import_clouds(
        self,
        paths: Sequence[Path],
        crs: Georeference | None = None,
        then: Callable[[], None] = lambda: None,
    ) -> None:
        if paths:
            work = self._in_project(
                lambda project, how: import_clouds(project, paths, how, None, crs)
            )
            self._start("Importing point clouds", work, partial(self._clouds_imported, then))

    def _clouds_imported(self, then: Callable[[], None], result: CloudImport) -> None:
        self.window.reload()
        more = [f"And {counted(len(result.notes) - 1, 'more note')}."] if result.notes[1:] else []
        self.window.say(" ".join([str(result), *result.notes[:1], *more]))
        if result.need_crs:
            question = ASK_FOR_CRS.format(counted(len(result.need_crs), "cloud"))
            name, given = QInputDialog.getText(
                self.window, "Coordinate system", question, text="EPSG:4326"
            )
            if given:
                then = partial(self._import_clouds, result.need_crs, parse_crs(name), then)
                result.failures = [
                    f for f in result.failures if not f.startswith(tuple(map(str, result.need_crs)))
                ]
        then()
        if result.failures:
            self.window.report("\n".join(["Not imported:", *result.failures]))

    def _import_labels(self, paths: Sequence[Path]) -> None:
        if paths and (complete := messages.ask_if_complete(self.window)) is not None:
            work = self._in_project(lambda project, _: import_labels(project, paths, complete))
            self._start("Importing labels", work, self._labels_imported)

    def _labels_imported(self, result: LabelImport) -> None:
        if result.change and self.window.space:
            self.window.space.history.record(Step("import labels", result.change, None, None))
        self.window.reload()
        self.window.say(str(result))
        if result.warnings:
            self.window.report("\n".join([str(result), *result.warnings]))

    def _in_project(self, work: Callable[[Project, Progress], Any]) -> Callable[[Progress], Any]:
        assert self.window.space
        return in_project(self.window.space.project.folder, work)

    def _start(
        self, title: str, work: Callable[[Progress], Any], then: Callable[[Any], None]
    ) -> None:
        messages.JobDialog(self.window, self.window.files_job, title)
        self.window.files_job.start("import", work, then)
