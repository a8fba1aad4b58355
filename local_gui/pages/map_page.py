"""What the pages with a map share: the choice of scene, its keys, and opening a tile by a click."""

from functools import partial

import numpy as np

from engine.survey.scene import Scene
from local_gui.common.widgets import choice
from local_gui.editing import tiles
from local_gui.pages.page import Page
from local_gui.state.workspace import Workspace
from local_gui.views.map_view import MapView

PAN_PIXELS, REACH_PIXELS = 120, 8
WAYS = {"left": (1, 0), "right": (-1, 0), "up": (0, 1), "down": (0, -1)}


class MapPage(Page):
    def __init__(self, title: str, space: Workspace) -> None:
        super().__init__(title, space)
        self.scenes, self.map = choice(), MapView(space)
        self._followed: int | None = None  # the open tile's scene, when it was last looked at
        self.header.addWidget(self.scenes)
        self.keys = {
            "frame": self.map.frame_all,
            "larger": partial(self.map.zoom, 1.5),
            "smaller": partial(self.map.zoom, 1 / 1.5),
            "ruler": lambda: self.map.use_tool(ruler=self.map.ruler is None),
            **{
                f"nudge_{k}": partial(self.map.pan, PAN_PIXELS * np.array(v))
                for k, v in WAYS.items()
            },
        }
        self.scenes.activated.connect(self.refresh)
        self.map.clicked.connect(self._open)

    def escape(self) -> bool:
        had_tool = self.map.sketch is not None or self.map.ruler is not None
        self.map.use_tool()
        return had_tool

    def chosen_scene(self) -> Scene:
        """The open tile's, unless another has been chosen since."""
        assert self.space.tile
        here = self.space.tile.scene
        key, self._followed = self.scenes.currentData() if here == self._followed else here, here
        self.scenes.clear()
        for option, name in self.space.project.scene_names().items():
            self.scenes.addItem(name, option)
        self.scenes.setCurrentIndex(self.scenes.findData(key))
        self.scenes.setVisible(self.scenes.count() > 1)
        return self.space.project.scenes()[key]

    def class_colours(self) -> dict[int, str]:
        return {k: c.colour for k, c in self.space.classes.items() if k not in self.space.hidden}

    def _open(self, place: np.ndarray) -> None:
        """From afar, a lone tile is too small to hit."""
        if self.map.contents:
            scene = self.map.contents.scene
            cells = self.space.backdrop.overview(scene).cells
            gaps = np.abs((cells + 0.5) * scene.tile_size - place).max(axis=1)
            if gaps.min() < scene.tile_size / 2 + REACH_PIXELS * self.map.metres:
                tiles.open_at(self.space, scene.id, tuple(cells[gaps.argmin()].tolist()))
