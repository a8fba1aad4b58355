"""Gives a footprint from a GIS its bottom and its top, from the points."""

import math

import numpy as np

from engine.geometry.box import Box, reach
from engine.geometry.fitting import object_height
from engine.survey.scene import Area, Scene


def with_heights(scene: Scene, box: Box) -> Box:
    """Fills in z, and dz, where they are NaN: it stands on the ground, as tall as its points."""
    if math.isnan(box.dz):
        patch = scene.read(Area.around(box.x, box.y, float(reach(np.array(box)))))
        box = box._replace(z=math.nan, dz=object_height(patch.heights_under(box), None))
    return scene.stand(box) if math.isnan(box.z) else box
