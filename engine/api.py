"""The stable Python interface. Importing it loads neither torch nor Qt."""

from engine.errors import LabelerError
from engine.formats.labels.attributes import Field
from engine.formats.labels.driver import ReadOptions
from engine.geometry.box import Box
from engine.labeler import Labeler
from engine.project.label_import import Completion
from engine.settings import Training
from engine.uncertainty.any_detector import match, score_tiles

__all__ = [
    "Box",
    "Completion",
    "Field",
    "Labeler",
    "LabelerError",
    "ReadOptions",
    "Training",
    "match",
    "score_tiles",
]
