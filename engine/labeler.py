"""The analyst's handle on a project. The window, the commands and the study all work through it."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from engine import rounds
from engine.cluster import HERE, Workers
from engine.delivery.outputs import Order, deliver
from engine.errors import LabelerError
from engine.formats.clouds.cloud import Georeference
from engine.formats.labels.driver import ReadOptions
from engine.handle.editing import Editing
from engine.progress import SILENT, Progress, PythonWarnings
from engine.project import (
    import_log,
    label_import,
)
from engine.project.export import check_target
from engine.project.history import Step
from engine.project.label_export import export_labels
from engine.project.label_import import Completion, LabelImport
from engine.project.placing import PlacedBatch, read_and_place
from engine.project.regions import read_regions
from engine.project.round_records import Round
from engine.project.set_crs import set_crs
from engine.selection import ranking
from engine.settings import Settings, Training
from engine.sharing import model_files
from engine.sharing.conflicts import Conflict, conflicts, settle
from engine.sharing.hand_out import hand_out
from engine.sharing.merge import MergeReport, merge
from engine.survey.coordinates import parse_crs


class Labeler(Editing):
    """Positions are in the project's metres. Each edit is on disk, and one undo step, on return.

    It belongs to the thread that made it; another thread opens the folder again.
    """

    # Files

    def export(self, path: str | Path, format_name: str | None = None, force: bool = False) -> int:
        """Writes the labels, and returns how many. The format goes by the ending unless named."""
        target = check_target(Path(path), format_name, force)
        return export_labels(self.project, target, PythonWarnings())

    def set_crs(self, crs: str | Georeference, scene: str | None = None) -> str:
        """Gives a scene its missing or right CRS, and says what was done. It is no undo step."""
        return set_crs(self.project, parse_crs(crs) if isinstance(crs, str) else crs, scene)

    def import_labels(
        self,
        paths: Sequence[str | Path],
        completion: Completion | None = None,
        options: ReadOptions | None = None,
        progress: Progress = SILENT,
    ) -> LabelImport:
        """Any bad row stops the whole import. With a `completion`, it marks tiles done."""
        self.upgrade_terrain(progress)
        batches = read_and_place(self.project, [*map(Path, paths)], options or ReadOptions())
        return self.import_placed(batches, completion, progress)

    def import_placed(
        self,
        batches: Iterable[PlacedBatch],
        completion: Completion | None = None,
        progress: Progress = SILENT,
    ) -> LabelImport:
        result = label_import.import_labels(
            self.project, batches, completion, self.author, progress
        )
        self.remember_import(result)
        if result.classes:
            self.rerank()  # the queue no longer asks for those classes there
        return result

    def remember_import(self, result: LabelImport) -> None:
        """Makes an import an undo step of this handle, though another thread may have run it."""
        if result.id:
            self.history.record(Step("import labels", import_id=result.id))

    def undo_import(self) -> str:
        """Takes back the project's latest import, whoever ran it."""
        return label_import.undo_label_import(self.project, self.author)

    # Colleagues

    def hand_out(
        self, folder: str | Path, area: str | Path | None = None, progress: Progress = SILENT
    ) -> int:
        """Makes a project of that area, or of the area of interest, and counts its tiles."""
        regions = read_regions(self.project, Path(area)) if area else self.area()
        self.upgrade_terrain(progress)
        return hand_out(self.project, Path(folder), regions, progress)

    def merge(self, other: str | Path, progress: Progress = SILENT) -> MergeReport:
        """Takes in the work of another copy, which isn't changed. In a conflict, ours stands."""
        report = merge(self.project, Path(other), self.author, progress)
        self.remember_merge(report)
        return report

    def remember_merge(self, report: MergeReport) -> None:
        if report.id:
            self.history.record(Step("merge", import_id=report.id))

    def undo_merge(self) -> None:
        """Takes back the project's latest merge, but for what has been changed since."""
        if (key := import_log.latest_import(self.project, merge=True)) is None:
            raise LabelerError(f"{self.project.folder}: there is no merge to undo.")
        import_log.take_back(self.project, key, self.author)

    def conflicts(self) -> list[Conflict]:
        return conflicts(self.project)

    def settle(self, conflict: Conflict, keep: str) -> None:
        """`keep` is "ours", "theirs" or "both"."""
        with self.step("settle a conflict"):
            self._store("", settle(self.project, conflict.record, keep, self.author))

    # The model

    def train(
        self,
        training: Training | None = None,
        settings: Settings | None = None,
        progress: Progress = SILENT,
        workers: Workers = HERE,
    ) -> Round:
        """One round: learns from the finished ground, then scores the open tiles."""
        self.upgrade_terrain(progress)
        return rounds.run_round(self.project, training or Training(), settings, progress, workers)

    def resume_scoring(self, progress: Progress = SILENT, workers: Workers = HERE) -> Round:
        self.upgrade_terrain(progress)
        return rounds.resume_scoring(self.project, progress, workers)

    def restore_round(
        self, number: int, progress: Progress = SILENT, workers: Workers = HERE
    ) -> Round:
        self.upgrade_terrain(progress)
        return rounds.restore_round(self.project, number, progress, workers)

    def deliver(
        self,
        path: str | Path,
        area: str | Path | None = None,
        points: str | Path | None = None,
        report: str | Path | None = None,
        sources: Sequence[str | Path] = (),
        format_name: str | None = None,
        force: bool = False,
        progress: Progress = SILENT,
        workers: Workers = HERE,
    ) -> dict[str, Any]:
        """Writes the final layer, and returns each class's figures as `deliver --json` does."""
        order = Order.checked(Path(path), format_name, points, report, sources, force)
        regions = read_regions(self.project, Path(area)) if area else self.area()
        self.upgrade_terrain(progress)
        return deliver(self.project, order, regions, progress, workers)

    def export_model(self, path: str | Path, force: bool = False) -> None:
        model_files.export_model(self.project, Path(path), force)

    def import_model(
        self, path: str | Path, progress: Progress = SILENT, workers: Workers = HERE
    ) -> Round:
        """From a model file or another project's folder. It scores the open tiles."""
        self.upgrade_terrain(progress)
        return model_files.import_model(self.project, Path(path), progress, workers)

    def store_settings(self, settings: Settings) -> None:
        """The queue follows a new scoring at the next `rerank` or round."""
        self.project.round_tables.store_settings(settings)

    def rerank(self) -> None:
        ranking.rerank(self.project)
