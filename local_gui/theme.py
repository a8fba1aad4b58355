"""Colours, the style sheet and icons."""

from importlib.resources import files
from string import Template

from PySide6.QtCore import QDir
from PySide6.QtGui import QColor, QIcon, QPalette
from PySide6.QtWidgets import QApplication

WINDOW, BASE, RAISED, BORDER = "#1e232b", "#161a20", "#2b323d", "#39424f"
TEXT, MUTED, DISABLED, ACCENT, SELECTED = "#e3e8ef", "#98a3b3", "#5d6775", "#4fb3d9", "#28506a"


def apply_theme(app: QApplication) -> None:
    QDir.setSearchPaths("icons", [str(files("resources") / "icons")])
    app.setStyle("Fusion")
    role, palette = QPalette.ColorRole, QPalette(QColor(RAISED), QColor(WINDOW))
    palette.setColor(role.Base, BASE)
    palette.setColor(role.AlternateBase, WINDOW)
    palette.setColor(role.Highlight, SELECTED)
    palette.setColor(role.PlaceholderText, MUTED)
    for ink in (role.Text, role.WindowText, role.ButtonText, role.HighlightedText):
        palette.setColor(ink, TEXT)
        palette.setColor(QPalette.ColorGroup.Disabled, ink, DISABLED)
    app.setPalette(palette)
    sheet = Template((files("resources") / "theme.qss").read_text(encoding="utf-8"))
    colours = {"base": BASE, "raised": RAISED, "border": BORDER, "text": TEXT, "muted": MUTED}
    app.setStyleSheet(
        sheet.substitute(colours, disabled=DISABLED, accent=ACCENT, selected=SELECTED)
    )
    app.setWindowIcon(icon("app"))


def icon(name: str) -> QIcon:
    return QIcon(f"icons:{name}.svg")
