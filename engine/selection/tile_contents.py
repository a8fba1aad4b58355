"""Everything that the analyst sees of one tile: points, labels, passes and proposals."""

import numpy as np

from engine.geometry.box import Box, as_array, reach
from engine.geometry.fitting import box_along, object_height
from engine.project.project import Project
from engine.project.records import Label, Proposal, Round, Tile
from engine.project.results import passes_in
from engine.selection.proposals import merged_proposals, proposals_for
from engine.uncertainty.detections import Detections

MARGIN = 8.0


class TileContents:
    def __init__(self, project: Project, tile: Tile) -> None:
        self._project, self._tile, self.tile_id = project, tile, tile.id
        self.scene = project.scenes()[tile.scene]
        self.core = self.scene.core(tile.cell)
        self.patch = self.scene.read(self.core.grown(MARGIN))
        self.labels: list[Label] = []
        self.proposals: list[Proposal] = []
        self.passes = Detections.join([], classes=1)
        self._merged: list[Proposal] = []
        self.read_passes(project.current_round())
        self.read_boxes()

    def read_passes(self, latest: Round | None) -> None:
        """A check tile is labelled without sight of the model's boxes."""
        self.passes, self._merged = Detections.join([], classes=1), []
        if latest and not self._project.tile(self.tile_id).is_check:
            self.passes = passes_in(self._project, latest, self.scene.id, self.patch.area)
            self._merged = merged_proposals(self.passes, latest)

    def read_boxes(self) -> None:
        area = self.patch.area
        near = self._project.centred_in(Label, self.scene.id, area.grown(self.scene.tile_size))
        boxes = as_array(label.box for label in near)
        touching = area.distance(boxes[:, 0], boxes[:, 1]) < reach(boxes)
        self.labels = [label for label, shown in zip(near, touching, strict=True) if shown]
        self.proposals = proposals_for(self._project, self._tile, self._merged)

    def owns(self, box: Box) -> bool:
        return self.scene.cells_of(as_array([box])) == [self._tile.cell]

    def shows(self, box: Box) -> bool:
        """Whether the box is centred on the tile or its margin."""
        return bool(self.patch.area.distance(np.array(box.x), np.array(box.y)) <= 0)

    def drawn_box(self, back: np.ndarray, front: np.ndarray, earlier: np.ndarray) -> Box:
        """The box from `back` to `front`: on the ground, and as tall as the points in it."""
        box = box_along(back, front, earlier)
        height = object_height(self.patch.heights_under(box), earlier)
        return self.scene.stand(box._replace(dz=height))

    def slid(self, before: Box, after: Box) -> Box:
        """`after`, as high above the ground as `before` was."""
        return self.scene.stand(after, clearance=before.z - self.scene.stand(before).z)
