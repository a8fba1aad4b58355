"""Asks where to export, and in which format."""

from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from engine.formats.labels.registry import FILE_FORMATS, FORMATS, LabelFormat
from engine.project.export import Target, check_target


def ask_for_target(parent: QWidget, what: str, folder: str) -> Target | None:
    kinds = list(FORMATS.values())
    dialog = QFileDialog(parent, f"Export {what}", folder)
    dialog.setNameFilters([_filter(kind) for kind in kinds])

    def chosen() -> LabelFormat:
        """Qt gives the chosen filter only as its text, so its place in the list is looked up."""
        filters, selected = dialog.nameFilters(), dialog.selectedNameFilter()
        return kinds[filters.index(selected) if selected in filters else 0]

    def follow_filter() -> None:
        dialog.setDefaultSuffix(FILE_FORMATS.get(chosen().name, ""))

    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)  # which asks before replacing
    dialog.filterSelected.connect(follow_filter)
    follow_filter()
    dialog.selectFile(what)
    accepted = dialog.exec()
    dialog.deleteLater()
    if not accepted:
        return None
    path, kind = Path(dialog.selectedFiles()[0]), chosen()
    by_ending = not kind.folders and path.suffix.lower() in FILE_FORMATS.values()
    return check_target(path, None if by_ending else kind.name, overwrite=not kind.folders)


def _filter(kind: LabelFormat) -> str:
    if kind.folders:
        return f"{kind.title}, a new folder (*)"
    return f"{kind.title} (*{FILE_FORMATS[kind.name]})"
