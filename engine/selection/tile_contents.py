"""Everything that the analyst sees of one tile: points, labels, passes and proposals."""

from functools import cached_property

import numpy as np

from engine.geometry.box import Box, as_array, reach
from engine.project.project import Project
from engine.project.records import Label, Proposal, Round, Tile
from engine.project.results import read_passes
from engine.selection.proposals import merged_proposals, proposals_for
from engine.survey.scene import Patch
from engine.uncertainty.detections import Detections

MARGIN = 8.0
FIRST_POINTS = 110_000


class TileContents:
    def __init__(self, project: Project, tile: Tile) -> None:
        self._project, self._tile, self.tile_id = project, tile, tile.id
        self.scene = project.scenes()[tile.scene]
        self.core = self.scene.core(tile.cell)
        self.area = self.core.grown(MARGIN)
        # A dense tile comes in even slices, so that the first is on screen at once.
        self.slices = max(self.scene.estimate_points(self.area) // FIRST_POINTS, 1)
        self.patch = self.slice(0)
        self.labels: list[Label] = []
        self.proposals: list[Proposal] = []
        self.passes = Detections.join([], classes=1)
        self._merged: list[Proposal] = []
        self.read_passes(project.current_round())
        self.read_boxes()

    @cached_property
    def spacing(self) -> float:
        return self.patch.spacing() / self.slices**0.5

    def slice(self, number: int) -> Patch:
        return self.scene.read(self.area, slice(number, None, self.slices))

    def read_passes(self, latest: Round | None) -> None:
        """A check tile is labelled without sight of the model's boxes."""
        self.passes, self._merged = Detections.join([], classes=1), []
        if latest and not self._project.tile(self.tile_id).is_check:
            self.passes = read_passes(self._project, latest, [self._tile])[0]
            self._merged = merged_proposals(self.passes, self.scene.id, latest)

    def read_boxes(self) -> None:
        near = self._project.centred_in(Label, self.scene.id, self.area.grown(self.scene.tile_size))
        boxes = as_array(label.box for label in near)
        touching = self.area.distance(boxes[:, 0], boxes[:, 1]) < reach(boxes)
        self.labels = [label for label, shown in zip(near, touching, strict=True) if shown]
        self.proposals = proposals_for(self._project, self._tile, self._merged)

    def owns(self, box: Box) -> bool:
        return self.scene.cells_of(np.array([box])) == [self._tile.cell]

    def shows(self, box: Box) -> bool:
        """Whether the box is centred on the tile or its margin."""
        return self.area.contains(box.x, box.y)
