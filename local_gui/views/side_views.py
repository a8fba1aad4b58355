"""The selected box from the top, the side and the front, each with handles."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QVBoxLayout, QWidget

from local_gui.drawing import overlay
from local_gui.drawing.colours import BACKGROUND, FAINT_INK
from local_gui.drawing.terrain import paint_section
from local_gui.state.workspace import Workspace
from local_gui.views.box_view import BoxView
from local_gui.views.close_up import CloseUp, Side

BORDER_PIXELS = 20


class SideView(BoxView):
    def __init__(self, space: Workspace, side: Side) -> None:
        super().__init__(space)
        self.side = side
        self._close_up: CloseUp | None = None
        self._image: QImage | None = None
        self.setMinimumSize(150, 100)

    def show_box(self, close_up: CloseUp | None) -> None:
        self._close_up, self._image = close_up, None
        if close_up:
            self.camera = close_up.camera(self.side, (self.width(), self.height()), BORDER_PIXELS)
        self.update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.show_box(self._close_up)

    def paintEvent(self, event: QPaintEvent) -> None:
        item, text_area = self.space.selected, self.rect().adjusted(8, 6, -8, -6)
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(*BACKGROUND))
            note = ""
            if item and self._close_up:
                if self._image is None:
                    self._image = self._close_up.image(
                        self.side, self.camera, self.devicePixelRatioF()
                    )
                painter.drawImage(0, 0, self._image)
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                box, colour = (
                    self.space.preview or item.box,
                    self.space.classes[item.class_id].colour,
                )
                if self.side is not Side.TOP and self.space.contents:
                    paint_section(painter, self.camera, self.space.contents.scene, box)
                overlay.paint_outline(painter, self.camera, box, colour)
                overlay.paint_handles(painter, self.camera, box)
                sides = (f"{box[3 + axis]:.2f}" for axis in range(3) if axis != self.side.value[2])
                note = " × ".join(sides) + " m"
            painter.fillRect(0, 0, self.width(), self.fontMetrics().height() + 10, overlay.SHADOW)
            painter.setPen(FAINT_INK)
            painter.drawText(text_area, Qt.AlignmentFlag.AlignTop, self.side.name.title())
            painter.drawText(
                text_area, Qt.AlignmentFlag.AlignTop | Qt.AlignmentFlag.AlignRight, note
            )


class SideViews(QWidget):
    def __init__(self, space: Workspace) -> None:
        super().__init__()
        self.space, self.views = space, {side: SideView(space, side) for side in Side}
        self._shown: object = None
        self.hide()
        self.setAutoFillBackground(True)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(1, 0, 0, 1)
        layout.setSpacing(1)
        for view in self.views.values():
            layout.addWidget(view)
        space.boxes_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        item, contents = self.space.selected, self.space.contents
        if (wanted := item and (item.box, contents)) != self._shown:
            self._shown = wanted
            close_up = CloseUp.of(contents.scene, item.box) if item and contents else None
            self.setVisible(close_up is not None)
            for view in self.views.values():
                view.show_box(close_up)
