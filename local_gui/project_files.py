"""The File menu's work: making and opening projects, importing and exporting."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QFileDialog

from engine.demo import default_demo_folder, make_demo
from engine.errors import LabelerError, describe
from engine.formats.readers import READERS
from engine.progress import Progress, counted
from engine.project.cloud_import import CloudImport, import_clouds
from engine.project.export import check_target, export_labels
from engine.project.label_import import LabelImport, import_labels
from engine.project.project import Project, is_project
from local_gui import dialogs
from local_gui.history import Step
from local_gui.jobs import in_project

if TYPE_CHECKING:
    from local_gui.main_window import MainWindow

RECENT_PROJECTS = 5
CSV_FILTER = "Box CSV (*.csv);;All files (*)"


def recent_projects() -> list[Path]:
    stored: Any = QSettings().value("recent", [], list)
    return [folder for folder in map(Path, stored) if is_project(folder)]


def remember_project(folder: Path) -> None:
    folders = dict.fromkeys([folder.resolve(), *recent_projects()])
    QSettings().setValue("recent", list(map(str, folders))[:RECENT_PROJECTS])


class ProjectFiles:
    def __init__(self, window: "MainWindow") -> None:
        self.window = window
        self._folder = str(Path.cwd())  # where the next file dialog starts

    def new_project(self) -> None:
        start = str(Path(self._folder) / "New project")
        name, _ = QFileDialog.getSaveFileName(self.window, "Name the new project's folder", start)
        if name:
            try:
                Project.create(Path(name)).close()
            except (LabelerError, OSError) as error:
                return self.window.report(describe(error))
            self.window.open_project(Path(name))

    def open_project(self) -> None:
        if name := QFileDialog.getExistingDirectory(self.window, "Open a project", self._folder):
            self.window.open_project(Path(name))

    def open_demo(self) -> None:
        folder = default_demo_folder()
        self._start(
            "Making the demo",
            partial(make_demo, folder),
            lambda _: self.window.open_project(folder),
        )

    def import_clouds(self) -> None:
        endings = " ".join(f"*{ending} *{ending.upper()}" for ending in READERS)
        self._import_clouds(self._choose("Import point clouds", f"Point clouds ({endings})"))

    def import_folder(self) -> None:
        if name := QFileDialog.getExistingDirectory(self.window, "Import a folder", self._folder):
            self._folder = str(Path(name).parent)
            self._import_clouds([Path(name)])

    def import_labels(self) -> None:
        paths = self._choose("Import labels", CSV_FILTER)
        if paths and (complete := dialogs.ask_if_complete(self.window)) is not None:
            work = self._in_project(lambda project, _: import_labels(project, paths, complete))
            self._start("Importing labels", work, self._labels_imported)

    def export_labels(self) -> None:
        dialog = QFileDialog(self.window, "Export labels", self._folder, CSV_FILTER)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)  # which asks before replacing
        dialog.setDefaultSuffix("csv")
        dialog.selectFile("labels.csv")
        dialog.deleteLater()
        if dialog.exec() and self.window.space:
            path = Path(dialog.selectedFiles()[0])
            try:
                count = export_labels(
                    self.window.space.project, path, check_target(path, "csv", True)
                )
            except (LabelerError, OSError) as error:
                return self.window.report(describe(error))
            self.window.say(f"Wrote {counted(count, 'label')} to {path}.")

    def _choose(self, title: str, name_filter: str) -> list[Path]:
        names, _ = QFileDialog.getOpenFileNames(self.window, title, self._folder, name_filter)
        if names:
            self._folder = str(Path(names[0]).parent)
        return list(map(Path, names))

    def _import_clouds(self, paths: Sequence[Path]) -> None:
        if paths:
            work = self._in_project(
                lambda project, progress: import_clouds(project, paths, progress)
            )
            self._start("Importing point clouds", work, self._clouds_imported)

    def _clouds_imported(self, result: CloudImport) -> None:
        self.window.reload()
        more = [f"And {counted(len(result.notes) - 1, 'more note')}."] if result.notes[1:] else []
        self.window.say(" ".join([str(result), *result.notes[:1], *more]))
        if result.failures:
            self.window.report("\n".join(["Not imported:", *result.failures]))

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
        dialogs.JobDialog(self.window, self.window.jobs, title)
        self.window.jobs.start("import", work, then)
