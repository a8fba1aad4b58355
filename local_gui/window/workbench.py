"""The page for labeling: queue and model on the left, the tile, and boxes on the right."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtWidgets import (
    QInputDialog,
    QSizePolicy,
    QSplitter,
    QStackedWidget,
    QToolBar,
    QVBoxLayout,
    QWidget,
)

from engine.fitting.warm_up import warm_up
from engine.project.records import ClassIds, Label, Proposal, TileState
from engine.survey.going_to import place_for
from local_gui.common.actions import Actions
from local_gui.common.widgets import NumberField, button, menu_button, text
from local_gui.dialogs.classes import choose_classes
from local_gui.drawing.colours import Colouring
from local_gui.editing import tiles
from local_gui.jobs.delivery_jobs import DeliveryJobs
from local_gui.jobs.model_jobs import ModelJobs
from local_gui.jobs.sharing_files import SharingFiles
from local_gui.pages.charts import Charts
from local_gui.pages.conflicts import Conflicts
from local_gui.pages.deliver import Deliver
from local_gui.pages.gallery import Gallery
from local_gui.pages.label_table import LabelTable
from local_gui.pages.page import Page
from local_gui.pages.review import Review
from local_gui.pages.survey_map import SurveyMap
from local_gui.panels.box_panel import BoxPanel
from local_gui.panels.class_panel import ClassPanel
from local_gui.panels.field_panel import FieldPanel
from local_gui.panels.inspector import Inspector
from local_gui.panels.proposal_panel import ProposalPanel
from local_gui.panels.queue_panel import QueuePanel, state_name
from local_gui.panels.training_panel import TrainingPanel
from local_gui.state.background import Background
from local_gui.state.preferences import layout_of
from local_gui.state.workspace import Workspace
from local_gui.views.tile_page import TilePage
from local_gui.window.walk import Walk
from local_gui.window.workbench_actions import workbench_actions

TOOLBAR = (
    ("tile", "map", "review", "conflicts", "deliver"),
    ("draw", "fit"),
    ("undo", "redo"),
    ("top_view", "frame", "canopy"),
)
MORE_PAGES = ("table", "gallery", "charts")
WITHOUT_TEXT = ("undo", "redo", "top_view", "frame", "canopy")
PAGES: dict[str, Callable[["Workbench"], Page]] = {
    "map": lambda bench: SurveyMap(bench.space, bench.commands),
    "review": lambda bench: Review(bench.space, bench.commands),
    "conflicts": lambda bench: Conflicts(bench.space, bench.commands),
    "deliver": lambda bench: Deliver(bench.space, bench.delivery),
    "table": lambda bench: LabelTable(bench.space),
    "gallery": lambda bench: Gallery(bench.space),
    "charts": lambda bench: Charts(bench.space),
}
SIDE_WIDTH = 280


class Workbench(QWidget):
    space: Workspace
    model: ModelJobs
    commands: Actions
    delivery: DeliveryJobs
    pointed = Signal(str)  # the map coordinates under the cursor

    def __init__(self, space: Workspace, model: ModelJobs) -> None:
        super().__init__()
        self.space, self.model, self.page = space, model, "tile"
        self.page_keys: Mapping[str, Callable[[], object]] = {}
        self._finished_for: ClassIds = frozenset()  # as last chosen
        self.tile_page, self.fields = TilePage(space), FieldPanel(space)
        self.view, self.side_views = self.tile_page.view, self.tile_page.side_views
        self.delivery, self.sharing = DeliveryJobs(model, self), SharingFiles(self, model)
        self.walk = Walk(self, space, self.show_label)
        self.commands = Actions(self, workbench_actions(self))
        self.queue = QueuePanel(space, model)
        self.training = TrainingPanel(space, model, self.commands)
        self.classes = ClassPanel(space)
        self.box = BoxPanel(space, self.commands)
        self.proposals = ProposalPanel(space, self.commands)
        self.inspector = Inspector(space, self.view)
        self.tile_title, self.hint = text(role="heading"), text(role="hint")
        self.hint.setContentsMargins(10, 4, 10, 4)
        self.hint.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.colour_button = menu_button("", (self.commands[k.name.lower()] for k in Colouring))

        self._splitters: dict[str, QSplitter] = {}
        self.pages: dict[str, QWidget] = {"tile": _column({self.tile_page: 1, self.hint: 0})}
        self._stack = QStackedWidget()
        self._stack.addWidget(self.pages["tile"])
        left = _column({self.queue: 1, self.training: 0})
        self._right = right = _column(
            {self.classes: 1, self.box: 0, self.fields: 0, self.proposals: 0, self.inspector: 1}
        )
        columns = self._split(
            "columns", {left: SIDE_WIDTH, self._stack: 800, right: SIDE_WIDTH}, self._stack
        )
        _column({self._toolbar(): 0, columns: 1}, self)

        for field in self.findChildren(NumberField):
            field.left.connect(self.view.setFocus)
        self.fields.left.connect(self.view.setFocus)
        self.view.pointed.connect(self.pointed)
        space.checks_done.connect(partial(self.show_page, "deliver"))
        space.conflicts_found.connect(partial(self.show_page, "conflicts"))
        changes = space.boxes_changed, space.classes_changed, space.queue_changed, self.view.changed
        for signal in (*changes, model.jobs.started, model.jobs.ended):
            signal.connect(self._refresh)
        space.points_changed.connect(self._show_tile_page)
        self.setFocusProxy(self.view)
        warm_up(space.contents.scene if space.contents else None)
        self._refresh()

    def release(self) -> None:
        self._right.show()
        for name, splitter in self._splitters.items():
            layout_of(name).set(splitter.saveState())
        self.delivery.close()
        self.sharing.jobs.abandon()
        for background in self.findChildren(Background):
            background.close()
        self.view.release()

    def show_page(self, name: str) -> None:
        if name not in self.pages:
            self.pages[name] = page = PAGES[name](self)
            page.label_chosen.connect(self.show_label)
            page.pointed.connect(self.pointed)
            if isinstance(page, LabelTable):
                page.walk_chosen.connect(self.walk.start)
            self._stack.addWidget(self.pages[name])
        self.page, shown = name, self.pages[name]
        for tool in self._tile_tools:
            tool.setVisible(name == "tile")
        self.page_keys = shown.keys if isinstance(shown, Page) else {}
        self._right.setVisible(not (isinstance(shown, Page) and shown.wide))
        self._stack.setFocus()  # or the page that goes would hand it to a number field
        self._stack.setCurrentWidget(self.pages[name])
        if name == "tile":
            self.view.setFocus()
        self._refresh()

    def show_label(self, label: Label | Proposal) -> None:
        scene = self.space.project.scenes()[label.scene]
        place = label.scene, scene.nearest_cell(np.array(label.box))
        self.space.open_tile(next(t.id for t in self.space.tiles.values() if t.place == place))
        if label.class_id in self.space.hidden:
            self.space.toggle_hidden(label.class_id)
        self.space.select([self.space.counterpart(label)])
        self.view.fly_to(label.box)

    def retrain(self, seconds: float | None = None, fresh: bool = False) -> None:
        self.view.setFocus()  # takes in a number that was still being typed
        self.model.retrain(seconds, fresh)

    def finish_for_some(self) -> None:
        ticked = self._finished_for or frozenset([self.space.current_class or 0])
        if chosen := choose_classes(self, self.space.classes, ticked):
            self._finished_for = chosen
            tiles.finish(self.space, classes=chosen)

    def draw_area(self) -> None:
        self.show_page("map")
        if isinstance(page := self.pages["map"], SurveyMap):
            page.draw_area()

    def go_to(self) -> None:
        question = "The survey's own x and y, or latitude and longitude:"
        typed, confirmed = QInputDialog.getText(self, "Go to", question)
        if confirmed:
            scenes = sorted(
                self.space.project.scenes().values(),
                key=lambda k: k.id != (self.space.tile and self.space.tile.scene),
            )
            scene, place = place_for(typed, scenes)
            tiles.open_at(self.space, scene.id, scene.cells_of(place[None])[0])
            self.view.mark(np.append(place, scene.ground(place[None])))

    def escape(self) -> None:
        """Backs out of one thing: a page, a drag, drawing, or the selection."""
        if isinstance(page := self.pages[self.page], Page):
            if not page.escape():
                self.show_page("tile")
        elif self.view.measuring:
            self.view.toggle("measuring")
        elif not any(view.cancel_drag() for view in (self.view, *self.side_views.views.values())):
            self.view.spotlit = None
            self.walk.stop()
            self.view.toggle("drawing") if self.view.drawing else self.space.select([])

    def _show_tile_page(self) -> None:
        if self.page != "tile":
            self.show_page("tile")

    def _split(self, name: str, widths: dict[QWidget, int], stretched: QWidget) -> QSplitter:
        splitter = self._splitters[name] = QSplitter(handleWidth=1)
        for index, widget in enumerate(widths):
            splitter.addWidget(widget)
            splitter.setStretchFactor(index, widget is stretched)
            splitter.setCollapsible(index, False)
        if not splitter.restoreState(layout_of(name).get()):
            splitter.setSizes(list(widths.values()))
        return splitter

    def _toolbar(self) -> QToolBar:
        bar = QToolBar(iconSize=QSize(18, 18))
        bar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        for group in TOOLBAR:
            bar.addActions([self.commands[name] for name in group])
            if group is TOOLBAR[0]:
                bar.addWidget(menu_button("More", (self.commands[name] for name in MORE_PAGES)))
            if group is not TOOLBAR[-1]:
                bar.addSeparator()
        for name in WITHOUT_TEXT:
            self.commands[name].setPriority(self.commands[name].Priority.LowPriority)
        self._tile_tools = [bar.addWidget(self.colour_button)]
        self.tile_title.setMinimumWidth(1)  # long names are cut, and don't push the buttons out
        self.tile_title.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.tile_title.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.tile_title.setContentsMargins(10, 0, 10, 0)
        bar.addWidget(self.tile_title)
        skip = button(self.commands["skip"], "tool")
        skip.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        skip.setToolButtonStyle(bar.toolButtonStyle())
        finish = button(self.commands["finish"], "primary")
        finish.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self._tile_tools += [bar.addWidget(skip), bar.addWidget(finish)]
        return bar

    def _refresh(self) -> None:
        self.commands.refresh()
        self.commands["conflicts"].setVisible(
            bool(self.space.conflicts) or self.page == "conflicts"
        )
        if tile := self.space.tile:
            parts = [f"Tile {tile.id}", state_name(tile, self.space)]
            names = tiles.class_names(self.space, tile.done_for)
            if names and tile.state is not TileState.DONE:
                parts.append(f"done for {names}")
            self.tile_title.setText(" · ".join(parts))
        self.colour_button.setText(f"Colour: {self.view.colouring.value} ▾")
        self.hint.setText(self._advice().format_map(self.commands.first_keys()))

    def _advice(self) -> str:
        if self.view.measuring:
            return "Drag from one point to another for their distance and height. {escape} stops."
        if self.walk.label_ids:
            return (
                f"Box {self.walk.place + 1:,} of {len(self.walk.label_ids):,}. Fix it if need be. "
                "{approve} approves, {send_back} sends back, {next_box} passes, {escape} stops."
            )
        if isinstance(self.space.selected, Proposal):
            return "{accept} accepts, {reject} rejects, 1–9 accept as that class. Drag to correct."
        if (number := self.space.candidate_number) is not None:
            count = len(self.space.candidates)
            return (
                f"Object {number + 1} of {count} at that click. {{next_candidate}} takes the next."
            )
        if self.view.drawing and self.view.fitting:
            return "Click an object to box it, or drag from its back to its front. {escape} stops."
        if self.view.drawing:
            return (
                "Drag along an object, from back to front. Right-drag pans. {escape} stops drawing."
            )
        if self.space.selected:
            return "Drag the box, a square or the circle. Double-click a square to snap it."
        if self.space.selection:
            return "1–9 give these boxes a class, and {delete} deletes them."
        if self.space.tile and self.space.tile.is_check:
            if self.space.tile.id in (route := self.space.check_route):
                place = f"Check tile {route.index(self.space.tile.id) + 1} of {len(route)}."
                return f"{place} Box every object in the bright square, then press {{finish}}."
            return "A check tile measures accuracy: the model's boxes are hidden. Box every object."
        if self.space.proposals:
            return (
                "{next_box} steps through proposals. {accept_and_finish} accepts all, and finishes."
            )
        return "Press {draw}, click each object in the bright square, then press {finish}."


def _column(stretches: dict[QWidget, int], parent: QWidget | None = None) -> QWidget:
    column = parent or QWidget()
    layout = QVBoxLayout(column)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(0)
    for widget, stretch in stretches.items():
        layout.addWidget(widget, stretch)
    return column
