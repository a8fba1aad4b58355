"""A small picture of one box among its points: from the top, and below that from the side."""

from collections.abc import Sequence

from PySide6.QtCore import QSize
from PySide6.QtGui import QPainter, QPixmap

from engine.geometry.box import Box
from engine.survey.scene import Scene
from local_gui.drawing.overlay import paint_outline
from local_gui.views.close_up import CloseUp, Side

TOP_SHARE = 0.58


def thumbnail(
    scene: Scene,
    boxes: Sequence[tuple[Box, str]],
    size: QSize,
    ratio: float,
    border: float = 3,
    about: Box | None = None,
) -> QPixmap:
    """Each box comes with its colour. The picture frames `about`, or else the first box."""
    close_up, top = CloseUp.of(scene, about or boxes[0][0]), round(TOP_SHARE * size.height())
    picture = QPixmap(size * ratio)
    picture.setDevicePixelRatio(ratio)
    with QPainter(picture) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for side, height in ((Side.TOP, top), (Side.SIDE, size.height() - top)):
            camera = close_up.camera(side, (size.width(), height), border * height / top)
            painter.setClipRect(0, 0, size.width(), height)
            painter.drawImage(0, 0, close_up.image(side, camera, ratio))
            for box, colour in boxes:
                paint_outline(painter, camera, box, colour)
            painter.translate(0, height)
    return picture
