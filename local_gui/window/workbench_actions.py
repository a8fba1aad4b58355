"""Everything that can be done in an open project, with its menu and its keys."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np

from engine.geometry.box import rotate
from engine.project.records import Label, Proposal, Region, TileState
from engine.settings import THOROUGH_SECONDS
from local_gui.common.actions import Action
from local_gui.drawing.colours import Colouring, is_available
from local_gui.editing import boxes, clicks, tiles
from local_gui.jobs.model_jobs import ModelJobs
from local_gui.jobs.sharing_files import SharingFiles
from local_gui.panels.field_panel import FieldPanel
from local_gui.panels.queue_panel import QueuePanel
from local_gui.state.job_runner import JobKind
from local_gui.state.preferences import LOCATOR
from local_gui.state.workspace import Workspace
from local_gui.views.tile_page import TilePage
from local_gui.views.tile_view import TileView
from local_gui.window.walk import Walk

NUDGE_METRES = 0.05
ARROWS = {"Left": (-1, 0), "Right": (1, 0), "Up": (0, 1), "Down": (0, -1)}


class Bench(Protocol):
    """What the actions need of the workbench."""

    space: Workspace
    model: ModelJobs
    view: TileView
    tile_page: TilePage
    queue: QueuePanel
    fields: FieldPanel
    sharing: SharingFiles
    walk: Walk
    page: str
    page_keys: Mapping[str, Callable[[], object]]

    def show_page(self, name: str) -> None: ...
    def escape(self) -> None: ...
    def draw_area(self) -> None: ...
    def go_to(self) -> None: ...
    def finish_for_some(self) -> None: ...
    def retrain(self, seconds: float | None = None, fresh: bool = False) -> None: ...


def workbench_actions(bench: Bench) -> list[Action]:
    def on_tile_page(record: Action) -> Action:
        """No key may change a tile that is out of sight. Another page may have a use for it."""

        def run() -> object:
            return bench.page_keys.get(record.id, record.run)()

        def enabled() -> object:
            return record.enabled() if bench.page == "tile" else record.id in bench.page_keys

        return replace(record, run=run, enabled=enabled)

    on_tile = [*_box_actions(bench), *_view_actions(bench), *_tile_actions(bench)]
    return [
        *_general_actions(bench),
        *map(on_tile_page, on_tile),
        *_model_actions(bench),
        *_sharing_actions(bench),
    ]


# fmt: off
def _general_actions(bench: Bench) -> list[Action]:
    space = bench.space

    def page(name: str, title: str, key: str) -> Action:
        return Action(name, "View", title,
                      lambda: bench.show_page("tile" if bench.page == name else name), (key,),
                      checked=lambda: bench.page == name, button=name.title())

    return [
        Action("undo", "Edit", "Undo", space.undo, ("Ctrl+Z",),
               lambda: space.labeler.history.past, has_icon=True, repeats=True),
        Action("redo", "Edit", "Redo", space.redo, ("Ctrl+Shift+Z", "Ctrl+Y"),
               lambda: space.labeler.history.future, has_icon=True, repeats=True),
        Action("escape", "Edit", "Cancel or Deselect", bench.escape, ("Esc",)),
        page("tile", "The Tile", "Ctrl+0"),
        page("map", "Survey Map", "M"),
        page("review", "Review Proposals", "I"),
        page("conflicts", "Conflicts", "Shift+C"),
        page("deliver", "Deliver", "F8"),
        page("table", "Table of Labels", "Ctrl+T"),
        page("gallery", "Gallery of Boxes", "L"),
        page("charts", "Charts", "K"),
        Action("go_to", "View", "Go to a Position…", bench.go_to, ("Ctrl+G",)),
    ]


def _box_actions(bench: Bench) -> list[Action]:
    space, view = bench.space, bench.view

    def one() -> bool:
        return space.selected is not None

    def on_proposal() -> bool:
        return any(isinstance(item, Proposal) for item in space.selection)

    def class_key(index: int) -> Action:
        return Action(f"class_{index + 1}", "", f"Class {index + 1}",
                      lambda: boxes.set_class(space, list(space.classes)[index]),
                      (str(index + 1),), lambda: index < len(space.classes))

    def turn(name: str, title: str, key: str, degrees: float, refit: bool = False) -> Action:
        return Action(name, "Box", title, partial(boxes.turn, space, math.radians(degrees), refit),
                      (key,), one, repeats=0 < abs(degrees) < 90)

    def nudge(key: str) -> Action:
        shift = NUDGE_METRES * np.array(ARROWS[key])
        return Action(f"nudge_{key.lower()}", "", f"Nudge {key}",
                      lambda: boxes.nudge(space, rotate(shift, view.camera.azimuth)), (key,), one,
                      repeats=True)

    def choice_key(index: int) -> Action:
        return Action(f"choice_{index + 1}", "", f"Choice {index + 1} of a Field",
                      partial(bench.fields.choose, index), (f"Ctrl+{index + 1}",), on_label)

    def on_label() -> bool:
        return any(isinstance(item, Label) for item in space.selection)

    def step(by: int) -> None:
        bench.walk.step(by) if bench.walk.label_ids else boxes.select_next(space, by)

    return [
        Action("next_box", "Edit", "Next Box", partial(step, 1), ("Tab",), starts_group=True),
        Action("previous_box", "Edit", "Previous Box", partial(step, -1), ("Shift+Tab",)),
        Action("select_all", "Edit", "Select All Boxes", lambda: space.select(space.items),
               ("Ctrl+A",)),
        Action("delete", "Edit", "Delete", partial(boxes.delete, space), ("Delete", "Backspace"),
               lambda: space.selection),

        Action("draw", "Box", "Draw Boxes", partial(view.toggle, "drawing"), ("B",),
               checked=lambda: view.drawing, button="Draw", has_icon=True),
        Action("fit", "Box", "Fit Drags to the Points", partial(view.toggle, "fitting"), ("G",),
               checked=lambda: view.fitting, button="Auto-fit", has_icon=True),
        Action("next_candidate", "Box", "Next Object at the Click", partial(clicks.step, space, 1),
               ("V",), lambda: space.candidate_number is not None),
        Action("previous_candidate", "", "Previous Object at the Click",
               partial(clicks.step, space, -1), ("Shift+V",),
               lambda: space.candidate_number is not None),
        Action("duplicate", "Box", "Duplicate Along the Row", partial(boxes.duplicate, space),
               ("Ctrl+D",), one, starts_group=True),
        turn("refit", "Refit to the Points", "W", 0, refit=True),
        turn("turn_left", "Turn Left", "Q", 1),
        turn("turn_right", "Turn Right", "E", -1),
        turn("refit_left", "Turn Left and Refit", "Shift+Q", 4, refit=True),
        turn("refit_right", "Turn Right and Refit", "Shift+E", -4, refit=True),
        turn("flip", "Swap Front and Back", "R", 180),
        Action("doubtful", "Box", "Doubtful", partial(boxes.toggle_doubtful, space), ("D",),
               lambda: space.selection,
               lambda: isinstance(space.selected, Label) and space.selected.doubtful),
        Action("accept", "Box", "Accept Proposal", partial(boxes.answer, space, True), ("A",),
               on_proposal, button="Accept  {key}", starts_group=True),
        Action("reject", "Box", "Reject Proposal", partial(boxes.answer, space, False), ("X",),
               on_proposal, button="Reject  {key}"),
        Action("accept_all", "Box", "Accept All Shown", partial(boxes.answer, space, True, True),
               ("Shift+A",), lambda: space.proposals, button="Accept all"),
        Action("reject_all", "Box", "Reject All Shown", partial(boxes.answer, space, False, True),
               ("Shift+X",), lambda: space.proposals, button="Reject all"),
        Action("approve", "Box", "Approve", partial(bench.walk.judge, True), ("Y",), on_label,
               starts_group=True),
        Action("send_back", "Box", "Send Back with a Note…", partial(bench.walk.judge, False),
               ("Shift+Y",), on_label),
        *map(nudge, ARROWS),
        *map(choice_key, range(9)),
        *map(class_key, range(9)),
    ]


def _view_actions(bench: Bench) -> list[Action]:
    space, view = bench.space, bench.view

    def colouring(mode: Colouring) -> Action:
        return Action(mode.name.lower(), "View", f"Colour by {mode.value}",
                      partial(view.set_colouring, mode), (f"Alt+{[*Colouring].index(mode) + 1}",),
                      lambda: space.contents
                      and is_available(mode, space.contents.patch, view.layers),
                      lambda: view.colouring is mode, starts_group=mode is Colouring.HEIGHT)

    return [
        Action("top_view", "View", "Top View or Tilted View", view.toggle_top_view, ("T",),
               has_icon=True, starts_group=True),
        Action("frame", "View", "Show the Whole Tile", view.frame_tile, ("F",), has_icon=True),
        Action("canopy", "View", "Hide Canopy", view.toggle_canopy, ("H",),
               checked=lambda: space.ceiling < math.inf, has_icon=True),
        Action("lower", "View", "Slice Lower", partial(view.move_ceiling, 0.8), ("[",)),
        Action("higher", "View", "Slice Higher", partial(view.move_ceiling, 1.25), ("]",)),
        Action("hide_class", "View", "Hide the Class",
               lambda: space.toggle_hidden(space.current_class or 0), ("Shift+H",),
               lambda: space.classes, lambda: space.current_class in space.hidden),
        Action("lock_class", "View", "Lock the Class",
               lambda: space.toggle_locked(space.current_class or 0), ("Shift+L",),
               lambda: space.classes, lambda: space.current_class in space.locked),
        *map(colouring, Colouring),
        Action("larger", "View", "Larger Points", partial(view.scale_points, 1.25), ("+", "="),
               starts_group=True),
        Action("smaller", "View", "Smaller Points", partial(view.scale_points, 0.8), ("-",)),
        Action("shading", "View", "Depth Shading", view.toggle_shading,
               checked=lambda: view.picture.shading),
        Action("terrain", "View", "Show the Terrain", partial(view.toggle, "shows_terrain"),
               ("N",), checked=lambda: view.shows_terrain),
        Action("ruler", "View", "Ruler", partial(view.toggle, "measuring"), ("Shift+R",),
               checked=lambda: view.measuring),
        Action("locator", "View", "Show the Locator", bench.tile_page.toggle_locator,
               checked=LOCATOR.get),
        Action("passes", "View", "Show Passes", view.toggle_passes, ("P",), lambda: space.latest,
               lambda: view.shows_passes),
        Action("spread", "View", "Show Standard Deviations", partial(view.toggle, "shows_spread"),
               ("U",), lambda: space.latest, lambda: view.shows_spread),
    ]


def _tile_actions(bench: Bench) -> list[Action]:
    space = bench.space

    def is_open() -> bool:
        return bool(space.tile and space.tile.state is TileState.OPEN)

    return [
        Action("finish", "Tile", "Finish Tile and Open the Next", partial(tiles.finish, space),
               ("Return", "Enter"), button="Finish tile  {key}"),
        Action("accept_and_finish", "Tile", "Accept All Shown and Finish",
               partial(tiles.finish, space, True), ("Space", "Shift+Return")),
        Action("finish_some", "Tile", "Finish Tile for Some Classes…", bench.finish_for_some,
               ("Ctrl+Return", "Ctrl+Enter"), lambda: space.classes),
        Action("skip", "Tile", "Skip Tile", partial(tiles.skip, space), ("S",), is_open,
               button="Skip", has_icon=True),
        Action("reopen", "Tile", "Reopen Tile", partial(tiles.reopen, space),
               enabled=lambda: not is_open() or (space.tile and space.tile.done_for)),
        Action("check_tile", "Tile", "Label a Check Tile", partial(tiles.open_check_tile, space),
               ("C",)),
        Action("next_tile", "Tile", "Next in the List", lambda: bench.queue.step(1), ("PgDown",),
               starts_group=True, repeats=True),
        Action("previous_tile", "Tile", "Previous in the List", lambda: bench.queue.step(-1),
               ("PgUp",), repeats=True),
        *(Action(name.lower(), "Tile", f"The Tile to the {name}",
                 partial(tiles.open_neighbour, space, *ARROWS[key]), (f"Ctrl+{key}",), repeats=True)
          for key, name in zip(ARROWS, ("West", "East", "North", "South"), strict=True)),
    ]


def _model_actions(bench: Bench) -> list[Action]:
    space, model, jobs = bench.space, bench.model, bench.model.jobs

    def has_idle_model() -> bool:
        return bool(space.latest and not jobs.job)

    return [
        Action("retrain", "Model", "Retrain", bench.retrain, ("F5",), lambda: model.can_retrain,
               button="Retrain  {key}"),
        Action("thorough", "Model", f"Train Thoroughly ({THOROUGH_SECONDS / 60:g} Minutes)",
               partial(bench.retrain, THOROUGH_SECONDS), ("Ctrl+F5",), lambda: model.can_retrain),
        Action("afresh", "Model", "Train Afresh", partial(bench.retrain, fresh=True),
               enabled=lambda: space.latest and model.can_retrain),
        Action("stop", "Model", "Stop the Round", jobs.stop, ("Shift+F5",),
               lambda: jobs.runs(JobKind.ROUND), button="Stop"),
        Action("resume", "Model", "Score the Remaining Tiles", model.score_the_rest,
               enabled=has_idle_model),
        Action("rounds", "Model", "Rounds…", model.go_back, enabled=has_idle_model,
               starts_group=True),
        Action("evaluate", "Model", "Evaluate…", model.evaluate, enabled=has_idle_model),
        Action("import_model", "Model", "Import a Model…", bench.sharing.import_model,
               enabled=lambda: not jobs.job),
        Action("export_model", "Model", "Export the Model…", bench.sharing.export_model,
               enabled=has_idle_model),
        Action("settings", "Model", "Settings…", model.edit_settings, ("Ctrl+,",)),
    ]


def _sharing_actions(bench: Bench) -> list[Action]:
    space, files = bench.space, bench.sharing

    def has_area() -> bool:
        return space.project.work.count(Region) > 0

    return [
        Action("add_layer", "File", "Add Orthophotos or Reference Layers…", files.add_layers,
               starts_group=True),
        Action("layers", "File", "Hide or Remove Layers…", files.show_layers,
               enabled=lambda: space.backdrop.layers),
        Action("draw_area", "Tile", "Draw an Area of Interest", bench.draw_area, starts_group=True),
        Action("area_file", "Tile", "Take the Area from a File…", files.read_area),
        Action("clear_area", "Tile", "Clear the Area", partial(files.set_area, None),
               enabled=has_area),
        Action("hand_out", "File", "Hand the Area to a Colleague…", files.hand_out,
               enabled=lambda: has_area() and not bench.model.jobs.job, starts_group=True),
        Action("merge", "File", "Merge a Colleague's Project…", files.merge),
    ]
# fmt: on
