"""Every label format. Light to import, so that the command line can list them."""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from engine.formats.labels.driver import Driver


class LabelFormat(NamedTuple):
    name: str
    title: str
    module: str  # in this package; it defines DRIVER
    endings: tuple[str, ...]  # that are read; the first is written
    folders: tuple[str, ...] = ()  # only in a format of frames: where the label files are
    dialects: tuple[str, ...] = ()  # that the user may have to name

    @property
    def driver(self) -> "Driver":
        return import_module(f"{__package__}.{self.module}").DRIVER


FORMATS = {
    line.name: line
    for line in (
        LabelFormat("csv", "Box CSV", "box_csv", (".csv", ".tsv", ".txt")),
        LabelFormat("gpkg", "GeoPackage", "geopackage", (".gpkg", ".shp", ".sqlite", ".zip")),
        LabelFormat("geojson", "GeoJSON", "geojson", (".geojson", ".json")),
        LabelFormat("openlabel", "OpenLABEL", "openlabel", (".json",)),
        LabelFormat("kitti", "KITTI", "kitti", (".txt",), ("label_2", "training/label_2")),
        LabelFormat(
            "labelcloud",
            "labelCloud",
            "labelcloud",
            (".json",),
            ("labels",),
            ("degrees", "radians"),
        ),
        LabelFormat("sustechpoints", "SUSTechPOINTS", "sustechpoints", (".json",), ("label",)),
        LabelFormat("openpcdet", "OpenPCDet", "openpcdet", (".txt",), ("labels", "doubtful")),
    )
}

FILE_FORMATS = {name: line.endings[0] for name, line in FORMATS.items() if not line.folders}
FOLDER_FORMATS = tuple(name for name, line in FORMATS.items() if line.folders)
EXPORT_FORMATS = tuple(FORMATS)
DIALECTS = {f"{name}-{d}": (line, d) for name, line in FORMATS.items() for d in line.dialects}
IMPORT_FORMATS = (*FORMATS, *DIALECTS)
ENDINGS = tuple(dict.fromkeys(ending for line in FORMATS.values() for ending in line.endings))
LABEL_FOLDERS = tuple(dict.fromkeys(name for line in FORMATS.values() for name in line.folders))
