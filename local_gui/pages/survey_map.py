"""The scene from above: shaded relief, each tile's state, and how much the model wants it."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QGraphicsRectItem, QHBoxLayout, QLabel

from engine.project.records import Tile, TileState
from engine.survey.overview import Overview
from local_gui.common.theme import theme
from local_gui.common.widgets import choice, swatch, text
from local_gui.pages.page import Page
from local_gui.panels.queue_panel import state_name
from local_gui.state.workspace import Workspace

WANTED, DONE, SKIPPED, CHECK = "#ff8c1a", "#3d8fe0", "#14171c", "#f4f1a8"
KEY = {"open, by score": WANTED, "done": DONE, "check": CHECK, "skipped": SKIPPED}


class SurveyMap(Page):
    def __init__(self, space: Workspace) -> None:
        super().__init__("Survey", space)
        self.scenes, self.note = choice(), text(role="hint")
        self.header.addWidget(self.scenes)
        self.canvas = pg.PlotWidget(background=theme().base, enableMenu=False)
        self.canvas.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.canvas.setAspectLocked()
        for side in ("left", "bottom"):
            self.canvas.hideAxis(side)
        self.relief, self.states, self.frame = pg.ImageItem(), pg.ImageItem(), QGraphicsRectItem()
        self.frame.setPen(pg.mkPen("white", width=2.5))
        for item in (self.relief, self.states, self.frame):
            self.canvas.addItem(item)
        key = QHBoxLayout()
        for title, colour in KEY.items():
            key.addWidget(QLabel(pixmap=swatch(colour).pixmap(14, 14)))
            key.addWidget(text(f"{title}  ", "hint"))
        key.addWidget(self.note, 1, Qt.AlignmentFlag.AlignRight)
        self.body.addWidget(self.canvas)
        self.body.addLayout(key)
        self.overview: Overview | None = None
        self._tiles: dict[tuple[int, int], Tile] = {}
        self.scenes.activated.connect(self._show_chosen)
        self.canvas.scene().sigMouseClicked.connect(self._open)
        self.canvas.scene().sigMouseMoved.connect(self._describe)

    def refresh(self) -> None:
        assert self.space.tile
        self.scenes.clear()
        for key, name in self.space.project.scene_names().items():
            self.scenes.addItem(name, key)
        self.scenes.setCurrentIndex(self.scenes.findData(self.space.tile.scene))
        self.scenes.setVisible(self.scenes.count() > 1)
        self._show_chosen()

    def _show_chosen(self) -> None:
        scene, here = self.space.project.scenes()[self.scenes.currentData()], self.space.tile
        if self.overview is None or self.overview.scene is not scene:
            self.overview = Overview(scene)
            closed = self.overview.closes_gaps
            self.title.setText("Survey, with its gaps closed up" if closed else "Survey")
            self.relief.setImage(self.overview.relief(), levels=(0, 1.4))
            self.relief.setRect(QRectF(0, 0, *self.overview.shape))
            self.canvas.setRange(QRectF(0, 0, *self.overview.shape))
        self._tiles = {t.cell: t for t in self.space.tiles.values() if t.scene == scene.id}
        squares, colours = self.overview.squares_of(list(self._tiles)), self._colours()
        image, order = np.zeros((*self.overview.shape, 4), np.uint8), colours[:, 3].argsort()
        image[tuple(squares[order].T)] = colours[order]
        self.states.setImage(image, levels=(0, 255))
        self.frame.setVisible(bool(here and here.scene == scene.id))
        if here and here.scene == scene.id:
            [(x, y)] = self.overview.squares_of([here.cell]).tolist()
            self.frame.setRect(x, y, 1, 1)

    def _colours(self) -> np.ndarray:
        tiles = self._tiles.values()
        kinds = {TileState.OPEN: 0, TileState.DONE: 1, TileState.SKIPPED: 2}
        palette = np.array([QColor(name).getRgb() for name in (WANTED, DONE, SKIPPED, CHECK)])
        which = np.array([3 if tile.is_check else kinds[tile.state] for tile in tiles])
        scores = np.array(
            [(tile.score or 0) if self.space.latest else tile.structure for tile in tiles]
        )
        scores = scores * (which == 0)
        colours = palette[which]
        colours[:, 3] = np.where(which == 0, 230 * (scores / (scores.max() or 1)) ** 0.6, 150)
        return colours

    def _tile_at(self, position: QPointF) -> Tile | None:
        at = self.canvas.getViewBox().mapSceneToView(position)
        cell = self.overview.cell_at(at.x(), at.y()) if self.overview else None
        return self._tiles.get(cell) if cell else None

    def _describe(self, position: QPointF) -> None:
        tile = self._tile_at(position)
        self.note.setText(f"Tile {tile.id} · {state_name(tile, self.space)}" if tile else "")

    def _open(self, click: Any) -> None:
        if tile := self._tile_at(click.scenePos()):
            self.space.open_tile(tile.id)
