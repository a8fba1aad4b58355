"""Everything on the map that is slow to draw, as one image. It is made off the window's thread."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from pyqtgraph import arrayToQPath
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen

from engine.delivery.findings import Boxes
from engine.geometry.box import footprints
from engine.project.records import Tile, TileState
from engine.survey.overview import Picture
from engine.survey.scene import Area, Scene
from local_gui.drawing.colours import BACKGROUND
from local_gui.drawing.lines import paint_lines
from local_gui.state.backdrop import Backdrop

# Each state's colour, and how much of it covers the map.
STATES = {
    "uncertain": ("#ff8c1a", 95),
    "done": ("#3d8fe0", 70),
    "check, open": ("#fff27a", 90),
    "check, done": ("#2fd6a3", 70),
    "skipped": ("#000000", 130),
}
MOST_OUTLINES = 4000
OUTLINES_BELOW = 1.6  # metres to a pixel


class TileColours(NamedTuple):
    cells: np.ndarray
    colours: np.ndarray  # RGBA

    @staticmethod
    def of(tiles: Sequence[Tile], scene: int) -> "TileColours":
        def kind(tile: Tile) -> int:
            if tile.is_check:
                return 3 if tile.is_finished else 2
            return 0 if tile.state is TileState.OPEN else 1 if tile.state is TileState.DONE else 4

        rows = [
            (*t.cell, kind(t), t.score or 0) for t in tiles if t.scene == scene and not t.outside
        ]
        table = np.array(rows, float).reshape(-1, 4)
        kinds, scores = table[:, 2].astype(int), table[:, 3] * (table[:, 2] == 0)
        colours = np.array([(*bytes.fromhex(c[1:]), alpha) for c, alpha in STATES.values()])[kinds]
        colours[kinds == 0, 3] *= 0
        colours[:, 3] += (
            STATES["uncertain"][1] * (scores / (scores.max(initial=0) or 1)) ** 2
        ).astype(int)
        order = np.argsort(colours[:, 3])
        return TileColours(table[order, :2].astype(int), colours[order].astype(np.uint8))


class MapContents(NamedTuple):
    scene: Scene
    tiles: TileColours | None = None
    labels: Boxes = Boxes.of([])
    found: Boxes = Boxes.of([])  # by the model
    colours: Mapping[int, str] = {}  # of the classes that are shown


class MapPicture(NamedTuple):
    image: QImage
    area: Area
    scene: int


def draw_map(contents: MapContents, backdrop: Backdrop, area: Area, metres: float) -> MapPicture:
    """With so many `metres` to a pixel."""
    scene = contents.scene
    width, height = (max(round(side / metres), 1) for side in np.subtract(area[2:], area[:2]))
    image = QImage(width, height, QImage.Format.Format_RGB32)
    image.fill(QColor(*BACKGROUND))
    layers = backdrop.placed(scene)

    def pixels(xy: np.ndarray) -> np.ndarray:
        return (xy - (area.west, area.north)) / (metres, -metres)

    with QPainter(image) as painter:

        def paint(picture: Picture, smooth: bool = False) -> None:
            rows, columns, _ = picture.pixels.shape
            source = QImage(picture.pixels.data, columns, rows, QImage.Format.Format_RGBA8888)
            west, south, east, north = picture.area
            (left, top), (right, bottom) = pixels(np.array([(west, north), (east, south)]))
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, smooth)
            painter.drawImage(QRectF(left, top, right - left, bottom - top), source)

        paint(backdrop.overview(scene).picture(area, metres), smooth=True)
        if layers.photos_in(area):
            rows, columns = np.indices((height, width)).reshape(2, -1) + 0.5
            xy = np.column_stack([area.west + columns * metres, area.north - rows * metres])
            paint(Picture(layers.colours_at(xy).reshape(height, width, 4), area))
        if contents.tiles:
            paint(_tile_states(contents.tiles, scene.tile_size, area, metres))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for layer in layers.references:
            xy, lines = layer.lines_in(area.grown(metres), metres / 2)
            paint_lines(painter, pixels(xy), lines, layer.number)
        seen = [
            boxes.where((boxes.scenes == scene.id) & area.grown(100).holds(*boxes.boxes[:, :2].T))
            for boxes in (contents.found, contents.labels)
        ]
        outlined = metres < OUTLINES_BELOW and sum(len(k.boxes) for k in seen) < MOST_OUTLINES
        dots = Picture(np.zeros((height, width, 4), np.uint8), area)
        for boxes, is_label in zip(seen, (False, True), strict=True):
            for key, name in contents.colours.items():
                own, colour = boxes.boxes[boxes.class_ids == key], QColor(name)
                if not outlined:
                    dots.dot(
                        own,
                        (*bytes.fromhex(name[1:]), 255 if is_label else 170),
                        1 + (metres < 8) + is_label,
                    )
                elif len(own):
                    corners = pixels(footprints(own)[:, [0, 1, 2, 3, 0]].reshape(-1, 2))
                    path = arrayToQPath(*corners.T, connect=np.tile([True] * 4 + [False], len(own)))
                    style = (
                        Qt.PenStyle.SolidLine if is_label or metres > 0.5 else Qt.PenStyle.DashLine
                    )
                    painter.strokePath(path, QPen(colour, 2 if is_label else 1, style))
        if not outlined:
            paint(dots)
    return MapPicture(image, area, scene.id)


def _tile_states(tiles: TileColours, size: float, area: Area, metres: float) -> Picture:
    """A pixel for each tile, or from afar for several, of which the boldest shows."""
    side = size * max(int(2 * metres / size), 1)
    first = np.floor(np.divide(area[:2], side)).astype(int)
    shape = np.ceil(np.divide(area[2:], side)).astype(int) - first
    squares = (tiles.cells * size // side).astype(int) - first
    seen = ((squares >= 0) & (squares < shape)).all(axis=1)
    pixels = np.zeros((shape[1], shape[0], 4), np.uint8)
    pixels[shape[1] - 1 - squares[seen, 1], squares[seen, 0]] = tiles.colours[seen]
    return Picture(pixels, Area(*(first * side), *((first + shape) * side)))
