"""Dialogs about coordinate systems: what clouds declare, and choosing one from the register."""

from collections.abc import Mapping, Sequence
from functools import cache

from PySide6.QtCore import QStringListModel
from PySide6.QtWidgets import QComboBox, QLineEdit, QListView, QVBoxLayout, QWidget

from engine.formats.clouds.cloud import Georeference
from engine.progress import counted
from engine.survey.coordinates import parse_crs
from engine.survey.projections import list_coordinate_systems
from local_gui.common.widgets import text
from local_gui.dialogs.lists import ask

WIDTH = 560
MOST_LINES = 6
UNKNOWN = "If you don't know it, leave this empty. You can set it later in the File menu."

_systems = cache(list_coordinate_systems)


class CrsChooser(QWidget):
    """A search over the EPSG register. A full definition, such as WKT, can be pasted too."""

    def __init__(self, suggested: str = "") -> None:
        super().__init__()
        self.search = QLineEdit(placeholderText="Search by name or code, such as utm 31n or 28992")
        self.list, self._model = QListView(uniformItemSizes=True), QStringListModel(self)
        self._codes: list[str] = []
        self.list.setModel(self._model)
        self.list.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.search)
        layout.addWidget(self.list)
        self.search.textChanged.connect(self._filter)
        self.search.setText(suggested)
        self._filter()

    def chosen(self) -> Georeference | None:
        if (index := self.list.currentIndex()).isValid():
            return parse_crs(self._codes[index.row()])
        return parse_crs(typed) if (typed := self.search.text().strip()) else None

    def _filter(self) -> None:
        typed = self.search.text().strip().casefold()
        found = [
            (c, n) for c, n in _systems() if all(w in f"{c} {n}".casefold() for w in typed.split())
        ]
        found = [item for item in found if item[0].casefold() in (typed, f"epsg:{typed}")] or found
        self._codes = [code for code, _ in found]
        self._model.setStringList([f"{name}  ({code})" for code, name in found])
        if typed and found:
            self.list.setCurrentIndex(self._model.index(0))


def confirm_clouds(
    parent: QWidget, declared: Mapping[str, int], lacking: int, others: str
) -> tuple[bool, Georeference | None]:
    """Whether to import, and the CRS for the `lacking` clouds that name none.

    `declared` counts the clouds that say each thing of their coordinates. `others` names the
    systems of the clouds that the project has already.
    """
    lines = [f"{counted(count, 'cloud')}: {what}" for what, count in declared.items()]
    lines[MOST_LINES:] = ["…"] if lines[MOST_LINES:] else []
    parts: list[QWidget] = [text("\n".join(lines), wrap=True)]
    chooser = CrsChooser() if lacking else None
    if chooser:
        known = f" The project's other clouds are in {others}." if others else ""
        question = f"Choose a coordinate system for the {counted(lacking, 'cloud')} with none"
        parts += [text(question, "heading"), chooser, text(UNKNOWN + known, "hint", wrap=True)]
    if not ask(parent, "Import point clouds", parts, "Import", WIDTH):
        return False, None
    return True, chooser.chosen() if chooser else None


def ask_for_crs(parent: QWidget, question: str, suggested: str) -> Georeference | None:
    chooser = CrsChooser(suggested)
    confirmed = ask(parent, "Coordinate system", [text(question, wrap=True), chooser], "Use", WIDTH)
    return chooser.chosen() if confirmed else None


def ask_for_scenes_crs(
    parent: QWidget, scenes: Sequence[tuple[str, str]]
) -> tuple[str, Georeference] | None:
    """`scenes` are the name and the CRS of each. Returns the chosen one's name, and its new CRS."""
    names, chooser = QComboBox(), CrsChooser()
    names.addItems([f"Scene {name}, now in {crs or 'no system'}" for name, crs in scenes])
    note = text("No point or label moves. Exports are placed by the new system.", "hint", wrap=True)
    if ask(parent, "Coordinate system", [names, chooser, note], "Set", WIDTH) and (
        crs := chooser.chosen()
    ):
        return scenes[names.currentIndex()][0], crs
    return None
