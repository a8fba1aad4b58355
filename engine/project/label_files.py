"""Finds the label files that the user means, tells their formats, and reads them."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from engine.errors import LabelerError
from engine.formats.clouds.readers import READERS
from engine.formats.clouds.text import NotPoints, open_text
from engine.formats.labels import box_csv, gis, kitti, labelcloud, openpcdet, sustechpoints
from engine.formats.labels.frames import word_rows
from engine.formats.labels.openlabel import read_openlabel
from engine.formats.labels.records import BoxRecord, fault_in, read_json, reading
from engine.formats.table import NUMBER
from engine.project.sidecar import SIDECAR, on_the_map, sidecar_above, with_details

LABEL_FOLDERS = ("labels", "label", "label_2", "training/label_2")
ENDINGS = (".csv", ".tsv", ".txt", ".json", ".geojson", ".gpkg", ".shp")


@dataclass(frozen=True)
class ReadOptions:
    """What the user may have to say about label files."""

    format_name: str | None = None


def _read_openlabel(path: Path) -> list[BoxRecord]:
    records, systems = read_openlabel(path)
    by_scene: dict[str, list[BoxRecord]] = {}
    for record in records:
        by_scene.setdefault(record.scene, []).append(record)
    return [
        record
        for name, members in by_scene.items()
        for record in (on_the_map(members, systems[name]) if name in systems else members)
    ]


WHOLE_READERS: dict[str, Callable[[Path], list[BoxRecord]]] = {
    "csv": box_csv.read_boxes,
    "gpkg": gis.read_layers,
    "geojson": gis.read_geojson,
    "openlabel": _read_openlabel,
}
FRAME_READERS: dict[str, Callable[[Path], list[BoxRecord]]] = {
    "kitti": lambda path: kitti.read_kitti(path, labelcloud.dialect_beside(path)),
    "labelcloud": labelcloud.read_labelcloud,
    "labelcloud-degrees": partial(labelcloud.read_labelcloud, dialect="centroid_abs"),
    "labelcloud-radians": partial(labelcloud.read_labelcloud, dialect="centroid_rel"),
    "sustechpoints": sustechpoints.read_sustechpoints,
    "openpcdet": openpcdet.read_openpcdet,
}


def read_label_files(
    paths: Iterable[Path], format_name: str | None, scenes: Collection[str]
) -> dict[Path, list[BoxRecord]]:
    """`scenes` are the names of the project's."""
    sidecars, files = cache(read_json), {}
    for path in (found for given in paths for found in _label_paths(given)):
        name = format_name or format_of(path)
        with reading(path, name):
            records = (WHOLE_READERS | FRAME_READERS)[name](path)
            for record in records:
                fault = "" if record.outline is not None else fault_in(record.box)
                if fault or not record.class_name.strip():
                    raise LabelerError(f"{path}, {record.where}: {fault or 'its class is empty.'}")
            if name in FRAME_READERS:
                records = [replace(record, frame=path.stem) for record in records]
                sidecar = sidecar_above(path)
                if sidecar and (frame := sidecars(sidecar)["frames"].get(path.stem)):
                    records = with_details(records, frame)
                    # The frames' own points may have been imported, each as a scene.
                    if frame["scene"] in scenes or path.stem not in scenes:
                        records = [
                            replace(r, scene=frame["scene"]) for r in on_the_map(records, frame)
                        ]
        files[path] = records
    return files


def holds_labels(path: Path) -> bool:
    """Whether it is more likely labels than points."""
    if path.is_dir():
        return (path / SIDECAR).is_file() or path.name in LABEL_FOLDERS
    if path.suffix.lower() not in READERS:
        return path.suffix.lower() in ENDINGS
    try:
        return path.suffix.lower() in ENDINGS and not open_text(path)
    except NotPoints:
        return True


def format_of(path: Path) -> str:
    ending = path.suffix.lower()
    if ending in gis.SIGNATURES:
        return "gpkg"
    if ending in (".json", ".geojson"):
        content = read_json(path)
        if isinstance(content, list):
            return "sustechpoints"
        keys = {"openlabel": "openlabel", "objects": "labelcloud", "type": "geojson"}
        known = [name for key, name in keys.items() if isinstance(content, dict) and key in content]
        if not known:
            raise LabelerError(f"{path}: not GeoJSON, OpenLABEL, labelCloud or SUSTechPOINTS.")
        return known[0]
    if ending == ".txt":
        rows = word_rows(path)
        numeric = [bool(NUMBER.fullmatch(word)) for word in rows[0][1]] if rows else []
        if len(numeric) in (15, 16) and all(numeric[1:]):
            return "kitti"
        # In these formats an empty file is a frame with no objects.
        if (len(numeric) == 8 and all(numeric[:7])) or (
            not rows and path.parent.name in LABEL_FOLDERS
        ):
            return "openpcdet"
    return "csv"


def _label_paths(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    folder = next((path / name for name in LABEL_FOLDERS if (path / name).is_dir()), path)
    found = [
        child
        for child in sorted(folder.iterdir())
        if child.suffix.lower() in ENDINGS
        and child.name not in (SIDECAR, labelcloud.CLASSES_FILE)
        and not child.name.startswith(".")
    ]
    if not found:
        raise LabelerError(f"{path}: the folder holds no label file ({' '.join(ENDINGS)}).")
    return found
