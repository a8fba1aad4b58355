"""Loads and compiles what a click needs beforehand, so that the first one doesn't stall."""

from contextlib import suppress
from threading import Thread

import numpy as np

from engine.errors import LabelerError
from engine.fitting.network import predict
from engine.fitting.view import View, picture
from engine.geometry.overlap import iou_with
from engine.survey.scene import Scene


def warm_up(scene: Scene | None = None) -> None:
    """In the background."""
    Thread(target=_run, args=[scene], name="warm-up").start()


def _run(scene: Scene | None) -> None:
    boxes = np.ones((1, 7))
    predict([picture(np.zeros((2, 3), np.float32), View(0, 0, 2), boxes, None)])
    iou_with(boxes[0], boxes)
    if scene and scene.runs:
        core = scene.core(next(iter(scene.runs)))
        # Damaged points are reported when they are opened.
        with suppress(LabelerError):
            for density in (np.inf, 0.01):  # all of a tile's points, and a few
                scene.heights_from(np.array(core[:2]), core, density=density)
