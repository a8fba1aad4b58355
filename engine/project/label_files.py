"""Finds the label files that the user means, tells their formats, and reads them."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from engine.errors import LabelerError, require_choice
from engine.formats.clouds.readers import READERS
from engine.formats.clouds.text import NotPoints, open_text
from engine.formats.labels.box_csv import names_classes
from engine.formats.labels.driver import LabelFile, Layer, ReadOptions
from engine.formats.labels.labelcloud import CLASSES_FILE
from engine.formats.labels.records import BoxRecord, fault_in, read_json, reading
from engine.formats.labels.registry import (
    DIALECTS,
    ENDINGS,
    FORMATS,
    IMPORT_FORMATS,
    LABEL_FOLDERS,
    LabelFormat,
)
from engine.project.sidecar import SIDECAR, on_the_map, sidecar_above, with_details

BATCH = 5_000
# Beside other label files, these are more likely a copy of them, or something else altogether.
CONTAINERS = (".zip", ".sqlite")
SMALLEST_CLOUD_BYTES = 2**20  # of text that names a class for each point


class RecordBatch(NamedTuple):
    path: Path
    records: list[BoxRecord]
    passed_over: int


def read_label_files(
    paths: Iterable[Path], options: ReadOptions, scenes: Collection[str]
) -> Iterator[RecordBatch]:
    """At least one batch for each file. `scenes` are the names of the project's."""
    read_sidecar = lru_cache(maxsize=1)(read_json)
    for path in (found for given in paths for found in label_paths(given)):
        file, kind = _open(path, options)
        with reading(path, kind.title):
            items = iter(kind.driver.read(file))
            if kind.folders:
                records = [replace(r, frame=path.stem) for r in _checked(path, items)]
                sidecar = sidecar_above(path)
                if sidecar and (frame := read_sidecar(sidecar)["frames"].get(path.stem)):
                    records = with_details(records, frame)
                    # The frames' own points may have been imported, each as a scene.
                    if frame["scene"] in scenes or path.stem not in scenes:
                        about = {"scene": frame["scene"], "frame": "", "system": frame}
                        records = [replace(record, **about) for record in records]
                items = iter(records)
            while True:
                some = list(islice(items, BATCH))
                records = on_the_map(_checked(path, some))
                yield RecordBatch(path, records, len(some) - len(records))
                if len(some) < BATCH:
                    break


def list_layers(path: Path, format_name: str | None = None) -> list[Layer]:
    """What a file offers to choose from. Nothing for a folder, or a format with no fields."""
    if path.is_dir():
        return []
    file, kind = _open(path, ReadOptions(format_name))
    with reading(path, kind.title):
        return kind.driver.layers(file) if kind.driver.layers else []


def holds_labels(path: Path) -> bool:
    """Whether it is more likely labels than points."""
    if path.is_dir():
        return (path / SIDECAR).is_file() or path.name in LABEL_FOLDERS
    if (ending := path.suffix.lower()) not in READERS or ending not in ENDINGS:
        return ending in ENDINGS
    if path.stat().st_size < SMALLEST_CLOUD_BYTES and names_classes(path):
        return True
    try:
        open_text(path)
    except NotPoints:
        return True
    return False


def label_paths(path: Path) -> list[Path]:
    """The file itself, or the label files of a folder."""
    if not path.is_dir():
        return [path]
    # From the last, so that an editor's `labels` wins over the `label_2` that it began from.
    layouts = ([path / name for name in kind.folders] for kind in reversed(FORMATS.values()))
    folders = max((list(filter(Path.is_dir, layout)) for layout in layouts), key=len) or [path]
    found = [
        child
        for folder in folders
        for child in sorted(folder.iterdir())
        if child.suffix.lower() in ENDINGS
        and child.name not in (SIDECAR, CLASSES_FILE)
        and not child.name.startswith(".")
    ]
    if not found:
        raise LabelerError(f"{path}: the folder holds no label file ({' '.join(ENDINGS)}).")
    return [child for child in found if child.suffix.lower() not in CONTAINERS] or found


def _open(path: Path, options: ReadOptions) -> tuple[LabelFile, LabelFormat]:
    if name := options.format_name:
        require_choice("format", name, IMPORT_FORMATS)
        kind, dialect = DIALECTS.get(name) or (FORMATS[name], "")
        return LabelFile(path, options, dialect), kind
    file = LabelFile(path, options)
    kinds = [kind for kind in FORMATS.values() if path.suffix.lower() in kind.endings]
    for kind in sorted(kinds or [FORMATS["csv"]], key=lambda kind: not kind.driver.recognises):
        if not kind.driver.recognises or kind.driver.recognises(file):
            return file, kind
    raise LabelerError(f"{path}: not {' or '.join(kind.title for kind in kinds)}.")


def _checked(path: Path, items: Iterable[BoxRecord | None]) -> list[BoxRecord]:
    records = [item for item in items if item is not None]
    for record in records:
        # An outline overrules the box, and is checked when it has become one.
        fault = "" if record.outline is not None or record.is_point else fault_in(record.box)
        if fault or not record.class_name.strip():
            raise LabelerError(f"{path}, {record.where}: {fault or 'its class is empty.'}")
    return records
