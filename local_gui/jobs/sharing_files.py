"""The menus' work with layers, the area of interest, colleagues' projects and model files."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from engine.formats.labels import shapes
from engine.progress import counted
from engine.project import layers
from engine.project.results import MODEL_ENDING
from engine.sharing.merge import MergeReport
from local_gui.dialogs.files import choose_files, choose_model
from local_gui.dialogs.layers import show_layers
from local_gui.dialogs.messages import JobDialog
from local_gui.jobs.model_jobs import ModelJobs
from local_gui.state.job_runner import JobKind, JobRunner, in_project


class SharingFiles:
    def __init__(self, parent: QWidget, model: ModelJobs) -> None:
        self._window, self._model, self._space = model.window, model, model.space
        self._folder = self._space.project.folder.resolve().parent
        self.jobs = JobRunner(parent)
        self.jobs.failed.connect(self._space.failed)

    def add_layers(self, paths: Sequence[Path] = ()) -> None:
        if paths := paths or self._choose(
            "Add layers", "Orthophotos and vector files", layers.ENDINGS
        ):
            self._space.commit(
                "add layers", lambda labeler: labeler.add_layers(paths), on_tile=False
            )

    def show_layers(self) -> None:
        show_layers(self._window, self._space)

    def read_area(self) -> None:
        for path in self._choose("Choose the area of interest", "Polygons", shapes.ENDINGS, False):
            self.set_area(path)

    def set_area(self, path: Path | None) -> None:
        self._space.commit("change the area", lambda labeler: labeler.set_area(path), on_tile=False)

    def hand_out(self) -> None:
        start = str(self._folder / f"{self._space.project.folder.resolve().name} part")
        name, _ = QFileDialog.getSaveFileName(self._window, "Name the colleague's project", start)

        def report(tiles: int) -> None:
            self._space.message.emit(
                f"Made {name}, with {counted(tiles, 'tile')}. Merge it when it comes back."
            )

        if name:
            work = in_project(
                self._space.project.folder, lambda k, progress: k.hand_out(name, None, progress)
            )
            JobDialog(self._window, self.jobs, "Handing out the area")
            self.jobs.start(JobKind.EXPORT, work, report)

    def merge(self) -> None:
        if name := QFileDialog.getExistingDirectory(
            self._window, "Merge a project", str(self._folder)
        ):
            work = in_project(
                self._space.project.folder, lambda k, progress: k.merge(name, progress)
            )
            JobDialog(self._window, self.jobs, "Merging")
            self.jobs.start(JobKind.MERGE, work, self._merged)

    def export_model(self) -> None:
        start, kinds = str(self._folder / f"model{MODEL_ENDING}"), f"Models (*{MODEL_ENDING})"
        name, _ = QFileDialog.getSaveFileName(self._window, "Export the model", start, kinds)
        if name:
            work = in_project(
                self._space.project.folder, lambda k, _: k.export_model(name, force=True)
            )
            JobDialog(self._window, self.jobs, "Exporting the model")
            self.jobs.start(
                JobKind.EXPORT, work, lambda _: self._space.message.emit(f"Wrote {name}.")
            )

    def import_model(self) -> None:
        if path := choose_model(self._window, self._folder):
            self._model.import_model(path)

    def _merged(self, report: MergeReport) -> None:
        self._space.labeler.remember_merge(report)
        self._space.reload()
        self._space.message.emit(str(report))
        if report.conflicts:
            self._space.conflicts_found.emit()
        if report.warnings:
            self._space.failed.emit("\n".join([str(report), *report.warnings]))

    def _choose(
        self, title: str, kind: str, endings: Sequence[str], many: bool = True
    ) -> list[Path]:
        paths = choose_files(self._window, title, kind, endings, self._folder, many)
        self._folder = paths[0].parent if paths else self._folder
        return paths
