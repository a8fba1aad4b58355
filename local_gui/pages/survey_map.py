"""The scene from above, with its boxes, each tile's state, and the area of interest."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import shapely
from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QHBoxLayout, QLabel, QSizePolicy, QWidget

from engine.delivery import findings
from engine.delivery.findings import Boxes
from engine.project.project import Project
from engine.project.records import Region, Tile
from engine.project.regions import tidied
from local_gui.common.widgets import check_box, menu_button, swatch, text
from local_gui.drawing.map_picture import STATES, MapContents, TileColours
from local_gui.pages.map_page import MapPage
from local_gui.panels.queue_panel import state_name
from local_gui.state.background import Background
from local_gui.state.preferences import TILE_STATES
from local_gui.state.workspace import Workspace

SKETCHING = "Click each corner of the area, and double-click the last. Esc gives up."


def _read(folder: Path, tiles: Sequence[Tile], least: float | None) -> tuple[Boxes, Boxes | None]:
    """The labels, and with a `least` confidence the proposals."""
    with Project(folder) as project, project.transaction(write=False):
        labels = findings.sure_labels(project)
        return labels, None if least is None else findings.proposed(project, tiles, labels, least)


class SurveyMap(MapPage):
    def __init__(self, space: Workspace, actions: Mapping[str, QAction]) -> None:
        super().__init__("Survey", space)
        self.states, self.note, self.key = check_box("Tiles"), text(role="hint"), QWidget()
        self.states.setToolTip("Tint each tile by its state, and by how much the model wants it")
        self.states.setChecked(TILE_STATES.get())
        self.states.clicked.connect(self._toggle_states)
        self.header.addWidget(self.states)
        self.header.addWidget(menu_button("Layers", [actions[k] for k in ("add_layer", "layers")]))
        area = "draw_area", "area_file", "clear_area", "hand_out"
        self.header.addWidget(menu_button("Area", [actions[name] for name in area]))
        self.keys["finish"] = self.map.close_sketch
        key, foot = QHBoxLayout(self.key), QHBoxLayout()
        key.setContentsMargins(0, 0, 0, 0)
        for title, (colour, _) in STATES.items():
            key.addWidget(QLabel(pixmap=swatch(colour).pixmap(14, 14)))
            key.addWidget(text(f"{title} ", "hint"))
        self.note.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.note.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        foot.addWidget(self.key)
        foot.addWidget(self.note, 1)
        self.body.addWidget(self.map, 1)
        self.body.addLayout(foot)
        self._labels = self._found = Boxes.of([])
        self._tiles: TileColours | None = None
        self.reader = Background(self)
        self.reader.done.connect(self._show_boxes)
        self.map.pointed.connect(self._describe)
        self.map.sketched.connect(self._add_region)

    def refresh(self) -> None:
        tiles = list(self.space.tiles.values())
        self._tiles = TileColours.of(tiles, self.chosen_scene().id)
        self._show()
        # The labels first, since a large survey's proposals take seconds.
        for least in (None, self.space.confidence):
            self.reader.run(partial(_read, self.space.project.folder, tiles, least))

    def draw_area(self) -> None:
        self.map.use_tool(sketch=True)
        self.space.message.emit(SKETCHING)

    def _show_boxes(self, read: tuple[Boxes, Boxes | None]) -> None:
        self._labels, self._found = read[0], read[1] or self._found
        self._show()

    def _show(self) -> None:
        scene = self.space.project.scenes()[self.scenes.currentData()]
        tiles = self._tiles if self.states.isChecked() else None
        contents = MapContents(scene, tiles, self._labels, self._found, self.class_colours())
        self.key.setVisible(self.states.isChecked())
        self.map.show_contents(contents, self.space.labeler.area())

    def _toggle_states(self) -> None:
        TILE_STATES.set(self.states.isChecked())
        self._show()

    def _describe(self, place: np.ndarray | None) -> None:
        if place is None or not self.map.contents:
            return self.note.setText("")
        scene = self.map.contents.scene
        key = self.space.project.tile_tables.id_at(scene.id, scene.cells_of(place[None])[0])
        tile, position = self.space.tiles.get(key or 0), ""
        if tile:
            position = scene.system.describe(np.append(place, scene.ground(place[None])))
        self.pointed.emit(position)
        self.note.setText(f"Tile {tile.id} · {state_name(tile, self.space)}" if tile else "")

    def _add_region(self, corners: np.ndarray) -> None:
        assert self.map.contents
        regions, shape = self.space.labeler.area(), tidied(shapely.Polygon(corners))
        if shape.area > 0:
            regions.append(
                Region(None, self.map.contents.scene.id, f"area {len(regions) + 1}", shape.wkt)
            )
            self.space.commit(
                "draw an area", lambda labeler: labeler.set_area(regions), on_tile=False
            )
            self.space.message.emit(
                "The queue, the check tiles and the delivery now keep to the area."
            )
