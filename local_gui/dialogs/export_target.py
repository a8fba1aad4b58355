"""Asks where to export, and in which format."""

from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from engine.formats.labels.names import FILE_FORMATS, FOLDER_FORMATS
from engine.project.export import Target, check_target

FILTERS = {
    "Box CSV (*.csv)": "csv",
    "GeoPackage (*.gpkg)": "gpkg",
    "GeoJSON (*.geojson)": "geojson",
    "OpenLABEL (*.json)": "openlabel",
    "KITTI, a new folder (*)": "kitti",
    "labelCloud, a new folder (*)": "labelcloud",
    "SUSTechPOINTS, a new folder (*)": "sustechpoints",
    "OpenPCDet, a new folder (*)": "openpcdet",
}


def ask_for_target(parent: QWidget, what: str, folder: str) -> Target | None:
    dialog = QFileDialog(parent, f"Export {what}", folder, ";;".join(FILTERS))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)  # which asks before replacing
    dialog.setDefaultSuffix("csv")
    dialog.filterSelected.connect(
        lambda f: dialog.setDefaultSuffix(FILE_FORMATS.get(FILTERS[f], ""))
    )
    dialog.selectFile(what)
    accepted = dialog.exec()
    dialog.deleteLater()
    if not accepted:
        return None
    path, name = Path(dialog.selectedFiles()[0]), FILTERS[dialog.selectedNameFilter()]
    by_ending = name not in FOLDER_FORMATS and path.suffix.lower() in FILE_FORMATS.values()
    return check_target(path, None if by_ending else name, overwrite=name not in FOLDER_FORMATS)
