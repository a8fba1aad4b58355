"""Everything that can be done to an open tile, with its menu and its keys."""

import math
from functools import partial
from typing import TYPE_CHECKING

from engine.detector import settings
from engine.detector.settings import BACKBONES, THOROUGH_SECONDS
from engine.project.records import Label, Proposal, TileState
from local_gui import editing
from local_gui.actions import Action
from local_gui.views.colours import Colouring, is_available

if TYPE_CHECKING:
    from local_gui.workbench import Workbench


# fmt: off
def workbench_actions(bench: "Workbench") -> list[Action]:
    space, view, jobs = bench.space, bench.view, bench.jobs

    def selected() -> bool:
        return space.selected is not None

    def on_proposal() -> bool:
        return isinstance(space.selected, Proposal)

    def has_proposals() -> bool:
        return bool(space.contents and space.contents.proposals)

    def is_open() -> bool:
        return bool(space.tile and space.tile.state is TileState.OPEN)

    def class_key(index: int) -> Action:
        return Action(f"class_{index + 1}", "", f"Class {index + 1}",
                      lambda: editing.set_class(space, list(space.classes)[index]),
                      (str(index + 1),), lambda: index < len(space.classes))

    def colouring(mode: Colouring) -> Action:
        return Action(mode.name.lower(), "View", f"Colour by {mode.value}",
                      partial(view.set_colouring, mode),
                      enabled=lambda: space.contents and is_available(mode, space.contents.patch),
                      checked=lambda: view.colouring is mode,
                      button=mode.value, starts_group=mode is Colouring.HEIGHT)

    def backbone(name: str) -> Action:
        available = settings.is_available(name)
        title = f"{name.title()} Backbone" + ("" if available else " (Needs spconv)")
        return Action(name, "Model", title,
                      partial(bench.choose_backbone, name), enabled=lambda: available,
                      checked=lambda: bench.backbone == name, starts_group=name == BACKBONES[0])

    def turn(name: str, title: str, key: str, degrees: float) -> Action:
        return Action(name, "Edit", title, partial(editing.turn, space, math.radians(degrees)),
                      (key,), selected, repeats=abs(degrees) < 90)

    return [
        Action("undo", "Edit", "Undo", space.undo, ("Ctrl+Z",), lambda: space.history.past,
               has_icon=True, repeats=True),
        Action("redo", "Edit", "Redo", space.redo, ("Ctrl+Shift+Z", "Ctrl+Y"),
               lambda: space.history.future, has_icon=True, repeats=True),
        Action("draw", "Edit", "Draw Boxes", lambda: view.set_drawing(not view.drawing), ("B",),
               checked=lambda: view.drawing, button="Draw", has_icon=True, starts_group=True),
        Action("next_box", "Edit", "Next Box", partial(editing.select_next, space, 1), ("Tab",)),
        Action("previous_box", "Edit", "Previous Box", partial(editing.select_next, space, -1),
               ("Shift+Tab",)),
        Action("escape", "Edit", "Cancel or Deselect", view.escape, ("Esc",)),
        Action("delete", "Edit", "Delete Box", partial(editing.delete, space),
               ("Delete", "Backspace"), selected, starts_group=True),
        turn("turn_left", "Turn Left", "Q", 1),
        turn("turn_right", "Turn Right", "E", -1),
        turn("flip", "Swap Front and Back", "R", 180),
        Action("doubtful", "Edit", "Doubtful", partial(editing.toggle_doubtful, space), ("D",),
               lambda: isinstance(space.selected, Label),
               lambda: isinstance(space.selected, Label) and space.selected.doubtful),
        *map(class_key, range(9)),

        Action("top_view", "View", "Top View or Tilted View", view.toggle_top_view, ("T",),
               button="Top / 3D", has_icon=True),
        Action("frame", "View", "Fit the Tile", view.frame_tile, ("F",), button="Fit",
               has_icon=True),
        Action("canopy", "View", "Hide Canopy", lambda: view.hide_canopy(not view.canopy_hidden),
               ("H",), checked=lambda: view.canopy_hidden, button="Hide canopy", has_icon=True),
        Action("passes", "View", "Show Passes", view.toggle_passes, ("P",), lambda: space.latest,
               lambda: view.shows_passes),
        *map(colouring, Colouring),

        Action("finish", "Tile", "Finish Tile and Open the Next",
               partial(editing.finish_tile, space), ("Return", "Enter"), button="Finish tile  ⏎"),
        Action("skip", "Tile", "Skip Tile", partial(editing.skip_tile, space), ("S",), is_open,
               button="Skip", has_icon=True),
        Action("reopen", "Tile", "Reopen Tile", partial(editing.reopen_tile, space),
               enabled=lambda: not is_open()),
        Action("check_tile", "Tile", "Label a Check Tile", partial(editing.open_check_tile, space),
               ("C",)),
        Action("next_tile", "Tile", "Next in the List", lambda: bench.queue.step(1), ("PgDown",),
               starts_group=True, repeats=True),
        Action("previous_tile", "Tile", "Previous in the List", lambda: bench.queue.step(-1),
               ("PgUp",), repeats=True),

        Action("retrain", "Model", "Retrain", bench.retrain, ("F5",), lambda: not jobs.kind,
               button="Retrain  F5"),
        Action("thorough", "Model", f"Train Thoroughly ({THOROUGH_SECONDS / 60:g} Minutes)",
               partial(bench.retrain, THOROUGH_SECONDS), ("Ctrl+F5",), lambda: not jobs.kind),
        Action("afresh", "Model", "Train Afresh", partial(bench.retrain, fresh=True),
               enabled=lambda: space.latest and not jobs.kind),
        Action("stop", "Model", "Stop the Round", jobs.stop, ("Shift+F5",),
               lambda: jobs.kind == "round", button="Stop"),
        Action("rounds", "Model", "Rounds…", bench.choose_round,
               enabled=lambda: space.latest and not jobs.kind),
        *map(backbone, BACKBONES),
        Action("accept", "Model", "Accept Proposal", partial(editing.accept, space), ("A",),
               on_proposal, button="Accept  A", starts_group=True),
        Action("reject", "Model", "Reject Proposal", partial(editing.reject, space), ("X",),
               on_proposal, button="Reject  X"),
        Action("accept_all", "Model", "Accept All in the Tile",
               partial(editing.answer_all, space, True), ("Shift+A",), has_proposals,
               button="Accept all"),
        Action("reject_all", "Model", "Reject All in the Tile",
               partial(editing.answer_all, space, False), ("Shift+X",), has_proposals,
               button="Reject all"),
    ]
# fmt: on
