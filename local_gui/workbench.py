"""The page for labeling: toolbar, queue and model on the left, the tile, and boxes on the right."""

from collections.abc import Callable

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QSizePolicy, QSplitter, QToolBar, QVBoxLayout, QWidget

from engine.detector.settings import Training
from engine.progress import Progress
from engine.project.project import Project
from engine.project.records import Proposal
from engine.rounds import current_backbone, restore_round, run_round
from engine.uncertainty.options import Scoring
from local_gui.actions import Actions
from local_gui.jobs import JobRunner, in_project
from local_gui.panels.box_panel import BoxPanel
from local_gui.panels.class_panel import ClassPanel
from local_gui.panels.proposal_panel import PassPanel, ProposalPanel
from local_gui.panels.queue_panel import QueuePanel, state_name
from local_gui.panels.rounds_dialog import RoundsDialog
from local_gui.panels.training_panel import TrainingPanel
from local_gui.panels.widgets import NumberField, button, text
from local_gui.views.tile_view import TileView
from local_gui.workbench_actions import workbench_actions
from local_gui.workspace import Workspace

TOOLBAR = (
    ("draw",),
    ("undo", "redo"),
    ("top_view", "frame", "canopy"),
    ("height", "intensity", "rgb"),
)
SIDE_WIDTH = 280


class Workbench(QWidget):
    def __init__(self, space: Workspace, jobs: JobRunner) -> None:
        super().__init__()
        self.space, self.jobs = space, jobs
        self.backbone, _ = current_backbone(space.project)
        self.view = TileView(space)
        self.commands = Actions(self, workbench_actions(self))
        self.queue = QueuePanel(space)
        self.training = TrainingPanel(space, jobs, self.commands)
        self.classes = ClassPanel(space)
        self.box = BoxPanel(space, self.commands)
        self.proposals = ProposalPanel(space, self.commands)
        self.passes = PassPanel(space, self.view)
        self.tile_title, self.hint = text(role="heading"), text(role="hint")
        self.hint.setContentsMargins(10, 4, 10, 4)
        self.hint.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

        splitter = QSplitter(handleWidth=1, childrenCollapsible=False)
        splitter.addWidget(_column(self.queue, self.training))
        splitter.addWidget(_column(self.view, self.hint))
        splitter.addWidget(_column(self.classes, self.box, self.proposals, self.passes))
        splitter.setStretchFactor(1, 1)
        splitter.setSizes([SIDE_WIDTH, 800, SIDE_WIDTH])
        _stack(self, splitter).insertWidget(0, self._toolbar())

        for field in self.findChildren(NumberField):
            field.left.connect(self.view.setFocus)
        for signal in (space.boxes_changed, space.queue_changed, self.view.changed):
            signal.connect(self._refresh)
        jobs.started.connect(self._refresh)
        jobs.ended.connect(self._refresh)
        self.setFocusProxy(self.view)
        self._refresh()

    def retrain(self, seconds: float | None = None, fresh: bool = False) -> None:
        self.view.setFocus()  # takes in a number that was still being typed
        project, latest = self.space.project, self.space.latest
        backbone, notes = current_backbone(project, self.backbone)
        seconds, seed = seconds or self.training.seconds.value(), len(project.rounds())
        training = Training(seconds, seed, backbone=backbone, fresh=fresh)
        scoring = Scoring(**latest.scoring) if latest else Scoring()
        self.space.message.emit(" ".join(notes))
        self._start(lambda opened, progress: str(run_round(opened, training, scoring, progress)))
        self.training.expect(seconds)

    def choose_backbone(self, name: str) -> None:
        self.backbone = name
        self._refresh()

    def choose_round(self) -> None:
        assert self.space.latest
        dialog = RoundsDialog(self, self.space.project.rounds(), self.space.latest.id)
        if dialog.exec():
            number = dialog.chosen.id

            def work(project: Project, progress: Progress) -> str:
                return (
                    f"The model of round {restore_round(project, number, progress).id} is in use."
                )

            self._start(work)
        dialog.deleteLater()

    def _start(self, work: Callable[[Project, Progress], str]) -> None:
        self.jobs.start("round", in_project(self.space.project.folder, work), self._round_ended)

    def _round_ended(self, report: str) -> None:
        self.space.reload()
        self.space.message.emit(f"{report} The queue is in its new order.")

    def _toolbar(self) -> QToolBar:
        bar = QToolBar(iconSize=QSize(18, 18))
        bar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        for group in TOOLBAR:
            if group is not TOOLBAR[0]:
                bar.addSeparator()
            bar.addActions([self.commands[name] for name in group])
        self.tile_title.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.tile_title.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.tile_title.setContentsMargins(10, 0, 10, 0)
        bar.addWidget(self.tile_title)
        bar.addAction(self.commands["skip"])
        finish = button(self.commands["finish"], "primary")
        finish.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        bar.addWidget(finish)
        return bar

    def _refresh(self) -> None:
        self.commands.refresh()
        if tile := self.space.tile:
            score = [] if tile.score is None else [f"score {tile.score:.3f}"]
            self.tile_title.setText(
                " · ".join([f"Tile {tile.id}", state_name(tile, self.space), *score])
            )
        self.hint.setText(self._advice())

    def _advice(self) -> str:
        if isinstance(self.space.selected, Proposal):
            return "A accepts, X rejects, 1–9 accept as that class. Drag the box to correct it."
        if self.view.drawing:
            return "Drag along an object, from back to front. Right-drag pans. Esc stops drawing."
        if self.space.selected:
            return "Drag the box to move it, a square to resize it, the circle to turn it."
        if self.space.tile and self.space.tile.is_check:
            return "A check tile measures accuracy: the model's boxes are hidden. Box every object."
        if self.space.contents and self.space.contents.proposals:
            return "Tab goes through the proposals. B draws a box. Enter finishes the tile."
        return "Press B and box every object in the bright square, then press Enter."


def _column(*widgets: QWidget) -> QWidget:
    column = QWidget()
    _stack(column, *widgets)
    return column


def _stack(parent: QWidget, *widgets: QWidget) -> QVBoxLayout:
    """The first widget takes the spare height."""
    layout = QVBoxLayout(parent)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(0)
    for widget in widgets:
        layout.addWidget(widget, stretch=int(widget is widgets[0]))
    return layout
