"""The tile's view, with the locator and the close-ups over its margins."""

import numpy as np
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QWidget

from engine.survey.scene import Area
from local_gui.drawing.legend import HEIGHT
from local_gui.drawing.map_picture import MapContents, TileColours
from local_gui.editing import tiles
from local_gui.state.preferences import LOCATOR
from local_gui.state.workspace import Workspace
from local_gui.views.map_view import MapView
from local_gui.views.side_views import SideViews
from local_gui.views.tile_view import SIDE_PIXELS, TileView

LOCATOR_PIXELS, LOCATOR_TILES, INSET = 126, 7, 6
CLOSE_UP_WIDTHS = (SIDE_PIXELS - 4, 260)


class TilePage(QWidget):
    """They lie over it, since a view that changed its size at each click would move the points."""

    def __init__(self, space: Workspace) -> None:
        super().__init__()
        self.space, self.view, self.side_views = space, TileView(space), SideViews(space)
        self.locator = MapView(space, fixed=True)
        for part in (self.view, self.side_views, self.locator):
            part.setParent(self)
        self.setMinimumSize(self.view.minimumSize())
        self.locator.setToolTip("Click a tile to open it")
        self.locator.setGeometry(INSET, INSET, LOCATOR_PIXELS, LOCATOR_PIXELS)
        self.locator.setVisible(LOCATOR.get())
        self.locator.clicked.connect(self._open)
        space.points_changed.connect(self._follow)
        space.queue_changed.connect(self._follow)
        self._follow()

    def toggle_locator(self) -> None:
        LOCATOR.set(not LOCATOR.get())
        self.locator.setVisible(LOCATOR.get())

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.view.setGeometry(self.rect())
        beside_core = (self.width() - 0.78 * self.height()) / 2
        width = round(np.clip(beside_core, *CLOSE_UP_WIDTHS))
        self.side_views.setGeometry(self.width() - width, 0, width, self.height() - HEIGHT)

    def _follow(self) -> None:
        if (tile := self.space.tile) and self.space.contents:
            scene = self.space.contents.scene
            middle = (np.add(tile.cell, 0.5) * scene.tile_size).tolist()
            area = Area.around(middle[0], middle[1], LOCATOR_TILES * scene.tile_size / 2)
            ids = (self.space.project.tile_tables.id_at(scene.id, c) for c in scene.cells_in(area))
            near = [self.space.tiles[key] for key in ids if key in self.space.tiles]
            near = [own.scored(None, own.reason) for own in near]
            self.locator.show_contents(MapContents(scene, TileColours.of(near, scene.id)))
            self.locator.frame(area)

    def _open(self, place: np.ndarray) -> None:
        if contents := self.space.contents:
            tiles.open_at(self.space, contents.scene.id, contents.scene.cells_of(place[None])[0])
