"""Everything that the analyst sees of one tile: points, labels, passes and proposals."""

from functools import cached_property

from engine.geometry.box import Box, as_array
from engine.geometry.overlap import overlaps
from engine.project.project import Project
from engine.project.records import Label, Tile
from engine.selection.proposals import model_view, proposals_for, without_rejected
from engine.survey.scene import Patch

MARGIN = 8.0
FIRST_POINTS = 110_000


class TileContents:
    def __init__(self, project: Project, tile: Tile) -> None:
        self._project, self.tile_id = project, tile.id
        self.scene = project.scenes()[tile.scene]
        self.core = self.scene.core(tile.cell)
        self.area = self.core.grown(MARGIN)
        # A dense tile comes in even slices, so that the first is on screen at once.
        self.slices = max(self.scene.estimate_points(self.area) // FIRST_POINTS, 1)
        self.patch = self.slice(0)
        self.read_passes(tile)
        self.read_boxes(tile)

    @cached_property
    def spacing(self) -> float:
        return self.patch.spacing() / self.slices**0.5

    def slice(self, number: int) -> Patch:
        return self.scene.read(self.area, slice(number, None, self.slices))

    def read_passes(self, tile: Tile) -> None:
        with self._project.transaction(write=False):
            self.round = self._project.current_round()  # which the passes' classes go by
            self.passes, self._fresh = model_view(self._project, tile)

    def read_boxes(self, tile: Tile) -> None:
        self.labels = self._project.work.touching(Label, self.scene.id, self.area)
        self.proposals = proposals_for(self._project, tile, self._fresh)
        self.open_passes = without_rejected(
            self._project, self.passes, self.round, self.scene.id, self.area
        )

    def owns(self, box: Box) -> bool:
        return self.core.contains(box.x, box.y)

    def shows(self, box: Box) -> bool:
        """Whether the box is centred on the tile or its margin, or is large and reaches in."""
        west, south, east, north = area = self.area
        seen = Box((west + east) / 2, (south + north) / 2, 0, east - west, north - south, 1, 0)
        if area.contains(box.x, box.y):
            return True
        large = max(box.dx, box.dy) > MARGIN
        return large and overlaps(as_array([box]), as_array([seen]), from_top=True).iou.size > 0
