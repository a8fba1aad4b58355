"""A click boxes the likeliest thing there, and a key steps through the others."""

import numpy as np

from engine.project.history import Gesture
from local_gui.editing import boxes
from local_gui.state.workspace import Workspace


def box_object(space: Workspace, spot: np.ndarray) -> None:
    assert space.contents
    found, boxed = space.fitter().click(spot)
    if boxed is None:
        space.candidates = found
        return boxes.draw(space, next(iter(found), None))
    label = space.contents.labels[boxed]
    space.select([label])
    state = "" if space.selection else " Its class is hidden or locked."
    space.message.emit(f"That is boxed already, as {space.classes[label.class_id].name}.{state}")


def step(space: Workspace, by: int) -> None:
    """To another of the things that the last click could have meant."""
    if (item := space.selected) and (number := space.candidate_number) is not None:
        box = space.candidates[(number + by) % len(space.candidates)]
        boxes.reshape(space, item, box, "choose another object", Gesture.CHOOSE)
