"""From a position as people type it to a place on the survey."""

import re
from collections.abc import Iterable

import numpy as np

from engine.errors import LabelerError
from engine.formats.labels.features import WGS84
from engine.survey.scene import Scene


def place_for(text: str, scenes: Iterable[Scene]) -> tuple[Scene, np.ndarray]:
    """The survey's own x and y, or latitude and longitude in either order."""
    words = re.findall(r"[-−]?\d+(?:[.,]\d+)?\s*°?\s*[NSEW]?", text) if "." not in text else []
    if len(words) != 2:
        words = re.findall(r"[-−]?\d+(?:\.\d+)?\s*°?\s*[NSEW]?", text)
    if len(words) < 2:
        raise LabelerError("Type two numbers: x and y, or latitude and longitude.")
    signs = [-1 if word[0] in "-−" or word[-1] in "SW" else 1 for word in words[:2]]
    xy = np.array([[float(re.sub(r"[^\d.]", "", w.replace(",", "."))) for w in words[:2]]]) * signs
    for scene in scenes:
        readings = [(xy, ""), *([(xy[:, ::-1], WGS84), (xy, WGS84)] if scene.system.crs else [])]
        for place in (scene.system.from_crs(*reading) for reading in readings):
            if (np.abs(place) < 1e9).all() and scene.cells_of(place)[0] in scene.runs:
                return scene, place[0]
    raise LabelerError(f"{text.strip()} isn't on the survey.")
