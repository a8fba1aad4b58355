"""The widget that shows the open tile, and picks the drag that the mouse means."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import compress

import numpy as np
from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QResizeEvent, QWheelEvent

from engine.geometry.box import Box, as_array
from engine.geometry.fitting import CANOPY_HEIGHT
from engine.project.layers import PlacedLayers
from engine.project.records import Label, Proposal
from engine.survey.scene import Area
from engine.uncertainty.detections import Detections
from local_gui.drawing import overlay
from local_gui.drawing.camera import TOP
from local_gui.drawing.colours import Colouring, is_available
from local_gui.drawing.handles import Grip
from local_gui.drawing.legend import paint_legend
from local_gui.drawing.lines import paint_lines, paint_mark, paint_ruler
from local_gui.drawing.overlay import Drawn
from local_gui.drawing.terrain import TerrainLines
from local_gui.editing import clicks
from local_gui.state.background import Background
from local_gui.state.workspace import Item, Workspace
from local_gui.tools.drags import (
    Drag,
    Draw,
    Measure,
    Orbit,
    Pan,
    Reshape,
    ReshapeOrDraw,
    SelectMore,
)
from local_gui.views.box_view import BoxView, pixel_of
from local_gui.views.point_picture import PointPicture

SELECTED_IN_CROWD = "#00ffff"
TILT = math.radians(40)
FRAMED_MARGIN, SIDE_PIXELS = 5.0, 156
POINT_SCALES = (0.3, 4.0)
CEILINGS = (0.5, 100.0)


class TileView(BoxView):
    changed = Signal()  # a mode or a display setting
    pointed = Signal(str)  # the map coordinates under the cursor

    def __init__(self, space: Workspace) -> None:
        super().__init__(space)
        self.drawing, self.fitting, self.shows_spread = False, True, False
        self.shows_terrain, self.measuring, self._turned = False, False, 0
        self.ruler: list[np.ndarray] = []  # its two ends, or one place that is marked
        self._lines: list[tuple[np.ndarray, np.ndarray, int]] = []  # of the reference layers
        self.layer_reader = Background(self)
        self.layer_reader.done.connect(self._layers_read)
        space.layers_changed.connect(self._show_layers)
        self._terrain: TerrainLines | None = None  # of this tile, once it has been shown
        self.hidden_passes: set[int] = set()
        self.spotlit: Detections | None = None  # the passes' boxes of the object being inspected
        self.wanted_colouring = self.colouring = Colouring.HEIGHT
        self.picture = PointPicture(self, self.camera)
        self._outline, self._framed, self._canopy_height = np.zeros((0, 3)), True, CANOPY_HEIGHT
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMinimumSize(360, 320)
        self.picture.completed.connect(self.update)
        space.points_changed.connect(self._show_tile)
        space.boxes_changed.connect(self._follow_selection)
        self._show_tile()

    def release(self) -> None:
        self.setUpdatesEnabled(False)
        self.picture.close()

    def toggle(self, mode: str) -> None:
        setattr(self, mode, not getattr(self, mode))
        if mode == "drawing":
            self.measuring = False
        if not self.measuring:
            self.ruler.clear()
        shape = (
            Qt.CursorShape.CrossCursor
            if self.drawing or self.measuring
            else Qt.CursorShape.ArrowCursor
        )
        self.resting_cursor = shape
        self.setCursor(shape)
        self._announce()

    def set_colouring(self, colouring: Colouring) -> None:
        self.wanted_colouring = colouring
        self._load_points()

    def toggle_canopy(self) -> None:
        self.space.ceiling = self._canopy_height if self.space.ceiling == math.inf else math.inf
        self._load_points()

    def move_ceiling(self, factor: float) -> None:
        self._canopy_height = float(np.clip(self._canopy_height * factor, *CEILINGS))
        self.space.ceiling = self._canopy_height
        self._load_points()

    def scale_points(self, factor: float) -> None:
        self.picture.point_scale = float(np.clip(self.picture.point_scale * factor, *POINT_SCALES))
        self._redraw()

    def toggle_shading(self) -> None:
        self.picture.shading = not self.picture.shading
        self._redraw()

    def show_pass(self, number: int, shown: bool) -> None:
        (self.hidden_passes.discard if shown else self.hidden_passes.add)(number)
        self._announce()

    @property
    def shows_passes(self) -> bool:
        return bool(self._all_passes() - self.hidden_passes)

    def toggle_passes(self) -> None:
        self.hidden_passes = self._all_passes() if self.shows_passes else set()
        self._announce()

    def toggle_top_view(self) -> None:
        on_top = self.camera.elevation == TOP and self.camera.azimuth == 0
        self.camera.elevation, self.camera.azimuth = (TILT, 0.35) if on_top else (TOP, 0.0)
        self._redraw()

    def frame_tile(self) -> None:
        assert self.space.contents
        self.camera.frame(self.space.contents.core.grown(FRAMED_MARGIN), self._level)
        # The locator and the close-ups lie over the margins, and should leave the core free.
        core, scale = self.space.contents.scene.tile_size, self.camera.scale
        self.camera.scale = float(
            np.clip((self.width() - 2 * SIDE_PIXELS) / core, 0.75 * scale, scale)
        )
        self._framed, self.spotlit = True, None
        self._redraw()

    def mark(self, place: np.ndarray) -> None:
        """Until another tile is opened."""
        self.ruler[:] = [place]
        self.update()

    def fly_to(self, box: Box, spotlit: Detections | None = None) -> None:
        self.camera.frame(Area.around(box.x, box.y, 1.5 * max(box.dx, box.dy)), box.z)
        self._framed, self.spotlit = False, spotlit
        self._redraw()

    def paintEvent(self, event: QPaintEvent) -> None:
        assert self.space.contents
        image, passes = self.picture.image(self.devicePixelRatioF()), self._shown_passes()
        with QPainter(self) as painter:
            painter.drawImage(0, 0, image)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            overlay.paint_core(painter, self.camera, self._outline)
            if self.shows_terrain:
                contents = self.space.contents
                self._terrain = self._terrain or TerrainLines.of(contents.scene, contents.area)
                self._terrain.paint(painter, self.camera)
            for xyz, lines, number in self._lines:
                paint_lines(painter, self.camera.project(xyz), lines, number)
            if not self.spotlit:
                overlay.paint_passes(painter, self.camera, passes, self.hidden_passes)
            self._paint_boxes(painter)
            if self.spotlit:
                overlay.paint_passes(painter, self.camera, self.spotlit, self.hidden_passes)
            if self.drag:
                self.drag.paint(painter)
            if len(self.ruler) == 2:
                paint_ruler(painter, self.camera.project(self.ruler), np.array(self.ruler))
            elif self.ruler:
                paint_mark(painter, self.camera.project(self.ruler[0]))
            paint_legend(painter, self.camera, self.colouring, self.space.ceiling)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.camera.size = self.width(), self.height()
        self.frame_tile() if self._framed else self._redraw()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if (
            event.modifiers() & Qt.KeyboardModifier.ControlModifier
            and self.space.candidate_number is not None
        ):
            # A touchpad sends many small turns for one notch of a wheel.
            self._turned += event.angleDelta().y()
            notches = int(self._turned / 120)
            self._turned -= 120 * notches
            return clicks.step(self.space, -notches)
        self.camera.zoom(pixel_of(event), 1.2 ** (event.angleDelta().y() / 120))
        self.camera_moved()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        if self.space.contents and not self.drag:
            scene = self.space.contents.scene
            self.pointed.emit(scene.system.describe(self.camera.on_ground(pixel_of(event), scene)))

    def leaveEvent(self, event: QEvent) -> None:
        self.pointed.emit("")

    def start_drag(self, event: QMouseEvent, pixel: np.ndarray) -> Drag:
        keys, start = event.modifiers(), (self.space, self.camera, pixel)
        if event.button() != Qt.MouseButton.LeftButton:
            return Pan(*start)
        if self.measuring:
            return Measure(*start, self.ruler)
        if keys & Qt.KeyboardModifier.ControlModifier:
            return Draw(*start, self.fitting != bool(keys & Qt.KeyboardModifier.ShiftModifier))
        if keys & Qt.KeyboardModifier.ShiftModifier:
            return SelectMore(*start)
        reshape = super().start_drag(event, pixel)
        if not self.drawing:
            return reshape or Orbit(*start)
        if isinstance(reshape, Reshape) and reshape.item and reshape.handle.grip is Grip.BODY:
            return ReshapeOrDraw(self.space, self.camera, reshape.item, reshape.handle)
        return reshape or Draw(*start, self.fitting)

    def is_on(self, box: Box, pixel: np.ndarray) -> bool:
        """While drawing, a box seen at a slant must not shield the object behind it."""
        if self.drawing:
            return bool(box.covers(self.camera.on_level(pixel, box.z + box.dz / 5)[:2]))
        return super().is_on(box, pixel)

    def camera_moved(self) -> None:
        self._framed = False
        self.picture.outdate(moving=True)
        self.update()

    @property
    def _level(self) -> float:
        return float(self._outline[:, 2].mean())

    def _all_passes(self) -> set[int]:
        return set(range(self.space.latest.sampling.passes if self.space.latest else 0))

    def _shown_passes(self) -> Detections:
        contents, left_out = self.space.contents, self.space.hidden | self.space.locked
        assert contents
        if not (left_out and contents.round):
            return contents.open_passes
        class_ids = np.array(contents.round.class_ids)[contents.open_passes.classes]
        return contents.open_passes[~np.isin(class_ids, list(left_out))]

    def _paint_boxes(self, painter: QPainter) -> None:
        space, items, drawn = self.space, self.space.items, []
        self._paint_crowd(painter, space.locked_labels)
        shown = overlay.in_view(self.camera, as_array(item.box for item in items))
        items = list(compress(items, shown))
        if len(items) > overlay.CROWD:
            self._paint_crowd(painter, items, space.selection)
            items = []
        chosen = space.selection if len(space.selection) <= overlay.CROWD else []
        in_front = set(chosen)
        for item in [*(item for item in items if item not in in_front), *chosen]:
            alone, kind = item == space.selected, space.classes[item.class_id]
            box, words = space.preview if alone and space.preview else item.box, []
            if alone or (isinstance(item, Proposal) and len(space.classes) > 1):
                words.append(kind.name)
            if isinstance(item, Proposal):
                words.append(f"{item.score:.0%}")
                if self.shows_spread and item.deviations:
                    overlay.paint_spread(painter, self.camera, box, item.deviations, kind.colour)
            drawn.append(Drawn(box, kind.colour, " ".join(words), _line(item), item in in_front))
        overlay.paint_boxes(painter, self.camera, drawn)
        if space.selected:
            overlay.paint_handles(painter, self.camera, drawn[-1].box)

    def _paint_crowd(
        self, painter: QPainter, items: Sequence[Item], selected: Sequence[Item] = ()
    ) -> None:
        groups = defaultdict[tuple[str, Qt.PenStyle], list[Box]](list)
        for item in items:
            groups[self.space.classes[item.class_id].colour, _line(item)].append(item.box)
        for item in selected:
            groups[SELECTED_IN_CROWD, Qt.PenStyle.SolidLine].append(item.box)
        for (colour, style), boxes in groups.items():
            overlay.paint_crowd(painter, self.camera, as_array(boxes), QColor(colour), style)

    def _show_tile(self) -> None:
        assert self.space.contents
        self._outline, self._terrain = overlay.core_outline(self.space.contents), None
        self.ruler.clear()
        self._show_layers()
        self.frame_tile()

    @property
    def layers(self) -> PlacedLayers | None:
        """None until their files have been read."""
        return self.space.backdrop.ready(self.space.contents.scene) if self.space.contents else None

    def _show_layers(self) -> None:
        assert self.space.contents
        scene, area, self._lines = self.space.contents.scene, self.space.contents.area, []
        if self.space.backdrop.layers and not self.layers:
            self.layer_reader.run(partial(self.space.backdrop.placed, scene))
        for layer in self.layers.references if self.layers else ():
            xy, lines = layer.lines_in(area, 2.0, drape=True)
            self._lines.append((np.column_stack([xy, scene.ground(xy)]), lines, layer.number))
        self._load_points()

    def _layers_read(self, layers: PlacedLayers) -> None:
        if layers.problems:
            self.space.message.emit(f"A layer is left out. {layers.problems[0]}")
        self._show_layers()

    def _follow_selection(self) -> None:
        if (item := self.space.selected) and not (self.drag or self._framed):
            x, y = self.camera.project(item.box[:3])
            if not self.rect().contains(round(x), round(y)):
                self.camera.focus, self.spotlit = np.array(item.box[:3]), None
                self._redraw()

    def _load_points(self) -> None:
        assert self.space.contents
        available = is_available(self.wanted_colouring, self.space.contents.patch, self.layers)
        self.colouring = self.wanted_colouring if available else Colouring.HEIGHT
        self.picture.load(
            self.space.contents, self.colouring, self.space.ceiling, self._level, self.layers
        )
        self._announce()

    def _redraw(self) -> None:
        self.picture.outdate()
        self.update()

    def _announce(self) -> None:
        self.update()
        self.changed.emit()


def _line(item: Item) -> Qt.PenStyle:
    if isinstance(item, Label):
        return Qt.PenStyle.DotLine if item.doubtful else Qt.PenStyle.SolidLine
    return Qt.PenStyle.DashLine
