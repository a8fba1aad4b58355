"""The source clouds again, with each point's object and class."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from engine.delivery.findings import Boxes
from engine.delivery.sources import Source
from engine.errors import LabelerError
from engine.formats.clouds.cloud import BRIDGE_DECK, GROUND, HIGH_NOISE, LOW_NOISE
from engine.formats.clouds.las_writer import Marks, highest_code, rewrite
from engine.formats.table import write_table
from engine.geometry.containment import BoxIndex
from engine.journal import name_for
from engine.progress import Progress
from engine.project.project import Project
from engine.project.records import ObjectClass
from engine.survey.scene import Scene
from engine.survey.terrain import OTHER_GROUND

LEGEND = "object_classes.csv"
SLACK = 0.1  # metres around a box, since a tight one has points on its faces
GROUND_THICKNESS = 0.2
LEFT_ALONE = np.isin(np.arange(256), (GROUND, *OTHER_GROUND, BRIDGE_DECK, LOW_NOISE, HIGH_NOISE))


def check_folder(folder: Path, overwrite: bool) -> None:
    if not folder.parent.is_dir():
        raise LabelerError(f"{folder}: there is no folder {folder.parent}.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        if not (folder / LEGEND).is_file():
            raise LabelerError(f"{folder}: the points need a new or empty folder.")
        if not overwrite:
            raise LabelerError(f"{folder}: it exists. Add --force to replace it.")


def check_sources(
    sources: Sequence[Source], classes: Iterable[ObjectClass], folder: Path | None
) -> None:
    kind = max(classes, key=lambda item: item.las_code or 0, default=None)
    for source in sources:
        if folder and source.path.resolve().is_relative_to(folder.resolve()):
            raise LabelerError(f"{folder}: it holds the source {source.path.name}. Name another.")
        if kind and kind.las_code and kind.las_code > (most := highest_code(source.path)):
            raise LabelerError(
                f"{source.path}: its point format holds class codes up to {most}, "
                f"but {kind.name} has {kind.las_code}."
            )


def write_clouds(
    project: Project,
    sources: Sequence[Source],
    objects: Boxes,
    classes: Mapping[int, ObjectClass],
    staging: Path,
    progress: Progress,
) -> Path:
    """Returns a folder in `staging`. Clouds that a stopped call finished aren't written again."""
    codes = np.full(max(classes, default=0) + 1, -1)
    for key, kind in classes.items():
        codes[key] = -1 if kind.las_code is None else kind.las_code
    content = hashlib.sha256(b"".join(k.tobytes() for k in (*objects[:3], codes))).hexdigest()
    (folder := staging / name_for(content, [k.cloud.digest for k in sources])).mkdir(exist_ok=True)
    markers = {key: _Marker(scene, objects, codes) for key, scene in project.scenes().items()}
    total, done, taken = sum(k.cloud.points for k in sources), 0, set[str]()

    def advance(points: int) -> None:
        progress.advance("Writing the points", min((done + points) / total, 1))

    for cloud, path in sources:
        name = Path(Path(cloud.name).name.replace(".copc.", "."))
        if name.suffix.lower() not in (".las", ".laz"):
            name = name.with_suffix(".laz")
            progress.warn(f"{path}: written as {name}, with only the fields that are imported.")
        if name.name.lower() in taken:
            name = name.with_stem(f"{name.stem}-{cloud.id}")
        taken.add(name.name.lower())
        if not (folder / name).exists():
            marker, partial = markers[cloud.scene], staging / f"partial{name.suffix}"
            rewrite(path, partial, marker.marks, marker.scene.system.crs, advance)
            partial.replace(folder / name)
        done += cloud.points
    rows = (
        [str(key), k.name, "" if k.las_code is None else str(k.las_code)]
        for key, k in classes.items()
    )
    write_table(folder / LEGEND, ["object_class", "class", "las_code"], rows)
    return folder


class _Marker:
    def __init__(self, scene: Scene, objects: Boxes, codes: np.ndarray) -> None:
        self.scene, self._rows = scene, np.flatnonzero(objects.scenes == scene.id)
        self._class_ids, self._codes = objects.class_ids, codes
        boxes = objects.boxes[self._rows]
        # A low box, such as a pallet's, would otherwise be all ground.
        self._floors = np.minimum(GROUND_THICKNESS, boxes[:, 5] / 4)
        self._index = BoxIndex(boxes + np.multiply([0, 0, 0.5, 2, 2, 1, 0], SLACK))

    def marks(self, xyz: Sequence[np.ndarray], classification: np.ndarray) -> Marks:
        """`xyz` are in the source's coordinates."""
        x, y, z = self.scene.system.to_metres(*xyz)
        owners = self._index.holding(x, y, z)
        points = np.flatnonzero((owners >= 0) & ~LEFT_ALONE[classification])
        places = np.column_stack([x[points], y[points], z[points]])
        points = points[places[:, 2] - self.scene.ground(places) > self._floors[owners[points]]]
        rows = self._rows[owners[points]]
        return Marks(points, rows + 1, self._class_ids[rows], self._codes[self._class_ids[rows]])
