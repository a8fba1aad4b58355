"""The dark and the light colours, the style sheet and icons."""

from functools import cache
from importlib.resources import files
from string import Template
from typing import NamedTuple

from PySide6.QtCore import QDir
from PySide6.QtGui import QColor, QIcon, QPainter, QPalette
from PySide6.QtWidgets import QApplication

from local_gui.state.preferences import LIGHT_THEME

ICON_PIXELS = 72


class Theme(NamedTuple):
    name: str
    window: str
    base: str
    raised: str
    border: str
    text: str
    muted: str
    disabled: str
    accent: str
    selected: str


# fmt: off
DARK = Theme("dark", "#1e232b", "#161a20", "#2b323d", "#39424f",
             "#e3e8ef", "#98a3b3", "#5d6775", "#4fb3d9", "#28506a")
LIGHT = Theme("light", "#f1f3f6", "#ffffff", "#e4e8ee", "#c5ccd6",
              "#1b2129", "#556070", "#a2abb8", "#146c94", "#bfe0f0")
# fmt: on


def theme() -> Theme:
    return LIGHT if LIGHT_THEME.get() else DARK


def apply_theme(app: QApplication) -> None:
    colours, role = theme(), QPalette.ColorRole
    QDir.setSearchPaths("icons", [str(files("resources") / "icons")])
    app.setStyleSheet("")  # which would hold on to the last palette
    app.setStyle("Fusion")
    palette = QPalette(QColor(colours.raised), QColor(colours.window))
    palette.setColor(role.Base, colours.base)
    palette.setColor(role.AlternateBase, colours.window)
    palette.setColor(role.Highlight, colours.selected)
    palette.setColor(role.PlaceholderText, colours.muted)
    palette.setColor(role.Link, colours.accent)
    for ink in (role.Text, role.WindowText, role.ButtonText, role.HighlightedText):
        palette.setColor(ink, colours.text)
        palette.setColor(QPalette.ColorGroup.Disabled, ink, colours.disabled)
    app.setPalette(palette)
    sheet = Template((files("resources") / "theme.qss").read_text(encoding="utf-8"))
    app.setStyleSheet(sheet.substitute(colours._asdict()))
    app.setWindowIcon(QIcon("icons:app.svg"))


def icon(name: str, faint: bool = False) -> QIcon:
    """In the colour of the theme's text."""
    return _icon(name, theme().muted if faint else theme().text, theme().disabled)


@cache
def _icon(name: str, normal: str, disabled: str) -> QIcon:
    result = QIcon()
    for mode, ink in (
        (QIcon.Mode.Normal, normal),
        (QIcon.Mode.Selected, normal),
        (QIcon.Mode.Disabled, disabled),
    ):
        pixmap = QIcon(f"icons:{name}.svg").pixmap(ICON_PIXELS, ICON_PIXELS)
        with QPainter(pixmap) as painter:
            painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_SourceIn)
            painter.fillRect(pixmap.rect(), QColor(ink))
        result.addPixmap(pixmap, mode)
    return result
