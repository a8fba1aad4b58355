"""The ground on imperfect surveys: terrain, AP50, footprints' tops and the import's speed."""

import math
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import laspy
import numpy as np

from benchmarks.accuracy import judged
from benchmarks.common import command, real_data, seconds_of, show
from engine.formats.clouds.cloud import GROUND
from engine.formats.labels.box_csv import read_boxes, write_boxes
from engine.geometry.box import Box, as_array, reach
from engine.project.cloud_import import import_clouds
from engine.project.project import Project
from engine.survey.footprints import with_heights
from engine.survey.scene import Area, Scene
from engine.synthetic.landscape import TOWN
from engine.synthetic.survey import simulate

STEPS = 400
SCATTER = 10.0  # metres, as a standard deviation
COPIES = 6  # along each side, of the block whose import is timed

Change = Callable[[laspy.LasData, Path], laspy.LasData]


def run(scratch: Path) -> None:
    for part in (terrain, footprints, detection, speed):
        (folder := scratch / part.__name__).mkdir()
        part(folder)
        shutil.rmtree(folder)


def terrain(scratch: Path) -> None:
    """Each file by itself, with its classes erased, against the terrain of its ground class."""
    for name in ("suburb", "vehicles", "trees"):
        shares = {}
        for path in sorted(real_data(name).glob("t*/*.laz")):
            cloud = laspy.read(path)
            _erased(laspy.read(path), path).write(scratch / "erased.las")
            with _scene(scratch, path) as true, _scene(scratch, scratch / "erased.las") as found:
                errors = _terrain_under(found, cloud) - _terrain_under(true, cloud)
            shares[path.stem] = float(np.mean(np.abs(errors) > 1))
        if name == "suburb":
            for block, share in shares.items():
                show(f"terrain over 1 m off, suburb {block}", f"{share:.2%}")
        else:
            figures = f"{np.mean(list(shares.values())):.2%}", f"at most {max(shares.values()):.2%}"
            show(f"terrain over 1 m off, {len(shares)} files of {name}", *figures)


def footprints(scratch: Path) -> None:
    """The share of tops within 1 m, when a box's footprint is all that is given."""
    for name in ("suburb", "vehicles", "trees"):
        errors: dict[str, list[float]] = {}
        for part in ("train", "test"):
            records = [r for r in read_boxes(real_data(name) / f"{part}.csv") if not r.doubtful]
            with _project(scratch, real_data(name) / part) as project:
                for scene in project.scenes().values():
                    boxes = scene.system.boxes_to_metres(as_array(r.box for r in records))
                    for record, box in zip(records, boxes.tolist(), strict=True):
                        _add_top_error(errors, f"{part}, {record.class_name}", scene, Box(*box))
        _show_tops(name, errors)
    survey, errors = simulate(11, 400, 400, 10, TOWN._replace(parked_rows=12, trees=250)), {}
    with Project.create(scratch / "simulated") as project:
        import_clouds(project, [survey.cloud])
        for record in survey.boxes:
            _add_top_error(errors, "vehicle", project.scenes()[1], record.box)
    _show_tops("simulated", errors)


def detection(scratch: Path, seed: int = 0) -> None:
    """Both halves of `vehicles` are changed alike, and each model trains for the same steps."""
    data, clean = real_data("vehicles"), dict[str, float]()
    changes: list[tuple[str, str, Change]] = [
        ("as published", "", lambda cloud, _: cloud),
        ("no classes, 1% scattered", "ap50_3d", partial(_scattered, share=0.01, noise=0.0)),
        (
            "no classes, 8% scattered, 0.1 m of noise",
            "ap50_3d",
            partial(_scattered, share=0.08, noise=0.1),
        ),
        ("normalised, no ground", "ap50_top", partial(_normalised, scratch=scratch)),
    ]
    for title, measure, change in changes:
        shutil.rmtree(folder := scratch / "changed", ignore_errors=True)
        for path in sorted(data.glob("t*/*.laz")):
            (folder / path.parent.name).mkdir(parents=True, exist_ok=True)
            change(laspy.read(path), path).write(folder / path.parent.name / path.name)
        labels = data / "train.csv"
        if measure == "ap50_top":
            labels = _normalised_labels(scratch, data)
        command("import", project := folder / "project", folder / "train")
        command("import-labels", project, labels, "--complete")
        command("train", project, "--steps", STEPS, "--seed", seed)
        scores = _scores(project, folder / "test", data)
        if not measure:
            clean = scores
            project.rename(scratch / "clean")
            show(
                f"vehicles {title}", *(f"{key} {clean[key]:.3f}" for key in ("ap50_3d", "ap50_top"))
            )
            continue
        unadapted = _scores(scratch / "clean", folder / "test", data)
        kept = [
            f"{s[measure]:.3f} ({s[measure] / clean[measure]:.0%})" for s in (scores, unadapted)
        ]
        show(f"{title}, {measure}", kept[0], f"by the clean model {kept[1]}")


def speed(scratch: Path) -> None:
    """One real block, repeated. The import's time includes starting the program."""
    block = real_data("suburb") / "train" / "block_2_0.laz"
    command("import", scratch / "warm", _repeated(_erased(laspy.read(block), block), scratch, 1))
    for title, cloud in (
        ("with", laspy.read(block)),
        ("without", _erased(laspy.read(block), block)),
    ):
        path = _repeated(cloud, scratch, COPIES)
        bare = min(seconds_of(partial(_read, path)) for _ in range(2))
        usage = command("import", scratch / title, path)
        show(
            f"import {COPIES**2 * len(cloud):,} points {title} a ground class",
            f"{usage.seconds:.1f} s",
            f"{usage.seconds / bare:.1f} bare reads",
            f"{usage.megabytes:.0f} MB",
        )
        shutil.rmtree(scratch / title)


@contextmanager
def _project(scratch: Path, source: Path) -> Iterator[Project]:
    with TemporaryDirectory(dir=scratch) as folder, Project.create(Path(folder)) as project:
        import_clouds(project, [source])
        yield project


@contextmanager
def _scene(scratch: Path, path: Path) -> Iterator[Scene]:
    with _project(scratch, path) as project:
        yield project.scenes()[1]


def _terrain_under(scene: Scene, cloud: laspy.LasData) -> np.ndarray:
    return scene.ground(np.column_stack(scene.system.to_metres(*cloud.xyz.T)))


def _erased(cloud: laspy.LasData, _: Path) -> laspy.LasData:
    cloud.classification[:] = 0
    return cloud


def _scattered(cloud: laspy.LasData, path: Path, share: float, noise: float) -> laspy.LasData:
    rng = np.random.default_rng(len(cloud))
    xyz = cloud.xyz + rng.normal(0, noise, (len(cloud), 3))
    chosen = rng.random(len(cloud)) < share
    xyz[chosen, 2] += rng.normal(0, SCATTER, np.count_nonzero(chosen))
    cloud.x, cloud.y, cloud.z = xyz.T
    return _erased(cloud, path)


def _normalised(cloud: laspy.LasData, path: Path, scratch: Path) -> laspy.LasData:
    with _scene(scratch, path) as scene:
        cloud.z = np.asarray(cloud.z) - _terrain_under(scene, cloud)
    cloud.points = cloud.points[np.asarray(cloud.classification) != GROUND]
    return _erased(cloud, path)


def _normalised_labels(scratch: Path, data: Path) -> Path:
    with _scene(scratch, data / "train") as scene:
        records = [
            replace(r, box=r.box._replace(z=r.box.z - float(scene.ground(as_array([r.box]))[0])))
            for r in read_boxes(data / "train.csv")
        ]
    write_boxes(scratch / "normalised.csv", [records], {})
    return scratch / "normalised.csv"


def _scores(project: Path, clouds: Path, data: Path) -> dict[str, float]:
    command("detect", project, clouds, "-o", found := clouds.parent / "found.csv", "--force")
    return judged(data, found)["vehicle"]


def _add_top_error(errors: dict[str, list[float]], name: str, scene: Scene, box: Box) -> None:
    heights = scene.read(Area.around(box.x, box.y, float(reach(np.array(box))))).heights_under(box)
    if len(heights):  # or else the box is another scene's
        if name.endswith("vehicle") and np.mean(heights > box.dz + 1) > 0.1:
            name += " under a tree"
        found = with_heights(scene, box._replace(z=math.nan, dz=math.nan))
        errors.setdefault(name, []).append(found.top - box.top)


def _show_tops(survey: str, errors: dict[str, list[float]]) -> None:
    for name, values in sorted(errors.items()):
        share = np.mean(np.abs(values) <= 1)
        show(f"top within 1 m, {survey} {name}", f"{share:.0%} of {len(values)}")


def _repeated(cloud: laspy.LasData, scratch: Path, copies: int) -> Path:
    """Every other copy is mirrored, so that the terrain has no steps."""
    x, y = cloud.X - cloud.X.min(), cloud.Y - cloud.Y.min()
    west, south, width, depth = cloud.X.min(), cloud.Y.min(), x.max() + 1, y.max() + 1
    with laspy.open(scratch / "repeated.laz", "w", header=cloud.header) as writer:
        for i, j in np.ndindex(copies, copies):
            cloud.X = west + i * width + (x.max() - x if i % 2 else x)
            cloud.Y = south + j * depth + (y.max() - y if j % 2 else y)
            writer.write_points(cloud.points)
    return scratch / "repeated.laz"


def _read(path: Path) -> None:
    with laspy.open(path) as reader:
        for _ in reader.chunk_iterator(1_000_000):
            pass
