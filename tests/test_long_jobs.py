"""Imports, detections and exports work in parts, and a stopped one goes on from its last part."""

import subprocess
import time

import numpy as np
import pytest

from engine import prediction
from engine.cli.terminal import TerminalProgress
from engine.errors import Cancelled
from engine.formats.clouds import las
from engine.formats.clouds.readers import STAGING_NAME
from engine.formats.labels.registry import EXPORT_FORMATS, FILE_FORMATS
from engine.geometry.box import Box
from engine.geometry.overlap import nms
from engine.project import label_export
from engine.survey import blocks, terrain, tiling
from engine.survey.blocks import RIM, Front
from engine.uncertainty.merging import Merged
from tests.conftest import COMMAND
from tests.samples import (
    CAR,
    HEADER,
    box_line,
    field,
    random_boxes,
    read_rows,
    write_las,
    write_lines,
)


class Work:
    """Counts the chunks and blocks that an import does, and can stop it at one."""

    def __init__(self, monkeypatch):
        self.done, self.stop_at = [], None
        monkeypatch.setattr(las, "CHUNK_POINTS", 5000)
        monkeypatch.setattr(terrain, "BLOCK_METRES", 32)
        for module, name in ((tiling, "_sorted_chunk"), (tiling, "_merge")):
            monkeypatch.setattr(module, name, self._counted(name, getattr(module, name)))

    def _counted(self, name, function):
        def counted(*arguments):
            if (name, self.done.count(name)) == self.stop_at:
                self.stop_at = None
                raise KeyboardInterrupt
            self.done.append(name)
            return function(*arguments)

        return counted


@pytest.fixture
def clouds(tmp_path):
    """Two files of four chunks each."""
    return [write_las(tmp_path / f"{k}.laz", field(seed=k), "EPSG:32631") for k in (1, 2)]


def stored(cli, project):
    files = {path.name: path.read_bytes() for path in (project / "points").iterdir()}
    return (
        cli.json("info", project),
        cli.json("queue", project),
        files,
        sorted(path.name for path in project.glob("[!.]*")),  # a killed one's sign lapses later
    )


@pytest.mark.parametrize("stop_at", [("_sorted_chunk", 2), ("_sorted_chunk", 7), ("_merge", 1)])
def test_a_stopped_import_reads_nothing_twice_and_ends_the_same(
    cli, tmp_path, clouds, monkeypatch, stop_at
):
    work = Work(monkeypatch)
    cli("import", tmp_path / "whole", *clouds)
    whole, work.done, work.stop_at = work.done, [], stop_at
    result = cli.attempt("import", tmp_path / "parts", *clouds)
    assert (result.status, STAGING_NAME in result.err) == (130, True)
    assert "not a LOCAL Labeler project" in cli.refusal("info", tmp_path / "parts")
    cli("import", tmp_path / "parts", *clouds)
    assert work.done == whole
    assert stored(cli, tmp_path / "parts") == stored(cli, tmp_path / "whole")


def test_terrain_that_was_finished_is_not_estimated_again(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(terrain, "BLOCK_METRES", 32)
    cloud = write_las(tmp_path / "long.laz", field(width=320))
    cli("import", tmp_path / "whole", cloud)

    def stop(_, stage, fraction):
        if stage == "Estimating terrain" and fraction >= 0.6:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(TerminalProgress, "advance", stop)
        assert cli.attempt("import", tmp_path / "parts", cloud).status == 130
    estimate, calls = terrain._block_terrain, []
    monkeypatch.setattr(terrain, "_block_terrain", lambda *a: calls.append(a) or estimate(*a))
    cli("import", tmp_path / "parts", cloud)
    assert len(calls) == 4
    assert stored(cli, tmp_path / "parts") == stored(cli, tmp_path / "whole")


@pytest.mark.parametrize("seed", range(6))
def test_what_a_power_cut_spoilt_is_done_again(cli, tmp_path, clouds, monkeypatch, seed):
    work, rng = Work(monkeypatch), np.random.default_rng(seed)
    cli("import", tmp_path / "whole", *clouds)
    work.done, work.stop_at = [], ("_sorted_chunk", 7)
    cli.attempt("import", tmp_path / "parts", *clouds)
    for journal in sorted((tmp_path / "parts" / STAGING_NAME).glob("*.journal")):
        data = journal.read_bytes()
        at = rng.integers(len(data) + 1)
        journal.write_bytes(data[:at] + (bytes(64) + data[at + 64 :]) * (seed % 2))
    cli("import", tmp_path / "parts", *clouds)
    assert stored(cli, tmp_path / "parts") == stored(cli, tmp_path / "whole")


@pytest.mark.parametrize("options", [("--tile-size", 16), ("--crs", "EPSG:2263"), ()])
def test_work_for_other_options_or_contents_is_not_taken_up(
    cli, tmp_path, clouds, monkeypatch, options
):
    Work(monkeypatch).stop_at = "_sorted_chunk", 7
    assert cli.attempt("import", tmp_path / "parts", *clouds).status == 130
    if not options:
        write_las(clouds[0], field(seed=3), "EPSG:32631")
    for name in ("parts", "whole"):
        cli("import", tmp_path / name, *clouds, *options)
    assert stored(cli, tmp_path / "parts") == stored(cli, tmp_path / "whole")


def test_a_killed_import_is_taken_up(cli, tmp_path):
    cloud = write_las(tmp_path / "big.las", field(640, 512))
    with subprocess.Popen([COMMAND, "import", tmp_path / "parts", cloud]) as process:
        staging = tmp_path / "parts" / STAGING_NAME
        while process.poll() is None and len(list(staging.glob("*.journal"))) < 3:
            time.sleep(0.005)
        process.kill()
    for name in ("parts", "whole"):
        cli("import", tmp_path / name, cloud)
    assert stored(cli, tmp_path / "parts") == stored(cli, tmp_path / "whole")


def test_a_killed_detection_leaves_nothing_once_it_is_run_again(cli, trained, tmp_path):
    words = "detect", trained, "-o", tmp_path / "found.csv", "--passes"
    with subprocess.Popen([COMMAND, *words, "100"]) as process:
        while process.poll() is None and not list(tmp_path.glob(".*/*.journal")):
            time.sleep(0.01)
        process.kill()
    assert not (tmp_path / "found.csv").exists()
    cli(*words, 1)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["found.csv", "trained"]


def test_cancelling_in_the_window_keeps_nothing(cli, project, clouds, monkeypatch):
    def cancel(_, stage, __):
        if stage == "Estimating terrain":
            raise Cancelled

    before = stored(cli, project)
    monkeypatch.setattr(TerminalProgress, "advance", cancel)
    with pytest.raises(Cancelled):
        cli("import", project, *clouds)
    assert stored(cli, project) == before


def test_a_stopped_detection_resumes_to_the_same_result(cli, trained, tmp_path, monkeypatch):
    from engine.detector import inference

    cli("detect", trained, "-o", tmp_path / "whole.csv")
    merged_boxes, scenes = inference.merged_boxes, []

    def stopping_in(name):
        def work(*arguments):
            scenes.append(arguments[-1].scene.name)
            if arguments[-1].scene.name == name:
                raise KeyboardInterrupt
            return merged_boxes(*arguments)

        return work

    monkeypatch.setattr(inference, "merged_boxes", stopping_in("unseen"))
    assert cli.attempt("detect", trained, "-o", tmp_path / "parts.csv").status == 130
    assert not (tmp_path / "parts.csv").exists()
    scenes.clear()
    monkeypatch.setattr(inference, "merged_boxes", stopping_in(None))
    cli("detect", trained, "-o", tmp_path / "parts.csv")
    assert set(scenes) == {"unseen"}
    assert (tmp_path / "parts.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()
    assert not list(tmp_path.glob(".*"))


def test_a_stopped_detection_in_other_clouds_does_not_read_them_again(
    cli, trained, town, tmp_path, monkeypatch
):
    def stop(_, stage, fraction):
        if stage == "Detecting" and fraction > 0.3:
            raise KeyboardInterrupt

    monkeypatch.setattr(blocks, "BLOCK_CELLS", 128)
    words = "detect", trained, town / "unseen.laz", "--passes", 1, "-o"
    cli(*words, tmp_path / "whole.csv")
    with monkeypatch.context() as patch:
        patch.setattr(TerminalProgress, "advance", stop)
        assert cli.attempt(*words, tmp_path / "parts.csv").status == 130
    work = Work(monkeypatch)
    monkeypatch.setattr(prediction, "BOXES_AT_ONCE", 1)
    cli(*words, tmp_path / "parts.csv")
    assert not work.done
    whole, parts = ((tmp_path / f"{n}.csv").read_text().splitlines() for n in ("whole", "parts"))
    assert len(whole) > 10
    assert sorted(parts) == sorted(whole)
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("seed", range(5))
def test_blocks_joined_in_turn_leave_no_rivals_and_hold_few_boxes_back(monkeypatch, seed):
    monkeypatch.setattr(prediction, "BOXES_AT_ONCE", 1)
    rng, side, parts = np.random.default_rng(seed), 100, []
    objects = random_boxes(rng, 3000, 2.5 * side)
    objects = objects[nms(objects, rng.random(len(objects)), 0)]
    objects[:, :2] -= objects[:, :2].min(axis=0)
    for scene, column, row in np.ndindex(2, 5, 5):
        boxes = objects + rng.normal(0, 0.02, objects.shape)
        offsets = boxes[:, :2] - np.multiply((column, row), side)
        boxes = boxes[((offsets > -RIM) & (offsets < side + RIM)).all(axis=1)]
        n, front = len(boxes), Front(scene, column, row, side)
        rest = np.zeros((n, 7, 7)), np.ones((n, 2)), rng.random(n), np.ones(n), np.full(n, scene)
        parts.append((Merged(boxes, *rest), front))
    batches = list(prediction.join_in_turn(parts, 1))
    at_once = Merged.join([found for found, _ in parts], 1)
    assert sorted(np.concatenate([found.scores for found in batches])) == sorted(at_once.scores)
    assert max(map(len, batches)) < len(at_once) / 20


@pytest.mark.parametrize("name", EXPORT_FORMATS)
def test_an_export_in_many_batches_holds_every_label(cli, tmp_path, monkeypatch, name):
    cloud = write_las(tmp_path / "a.laz", field(), "EPSG:32631")
    cars = [Box(CAR.x + 6 * k, *CAR[1:]) for k in range(7)]
    # Only the last batch shows that `score` isn't a number, and that there is a `note`.
    lines = [f"{box_line(box=car)},0.5," for car in cars[:-1]] + [
        f"{box_line(box=cars[-1])},high,x"
    ]
    labels = write_lines(tmp_path / "cars.csv", f"{HEADER},score,note", *lines)
    monkeypatch.setattr(label_export, "BATCH", 2)
    between = tmp_path / f"between{FILE_FORMATS.get(name, '')}"
    for project, source, target in (("p", labels, between), ("q", between, tmp_path / "out.csv")):
        cli("import", tmp_path / project, cloud)
        cli("import-labels", tmp_path / project, source)
        cli(
            "export",
            tmp_path / project,
            "-o",
            target,
            "--format",
            name if project == "p" else "csv",
        )
    rows = sorted(read_rows(tmp_path / "out.csv"), key=lambda row: float(row["x"]))
    assert [float(row["x"]) for row in rows] == pytest.approx([car.x for car in cars], abs=0.01)
    assert [(row["score"], row["note"]) for row in rows] == [("0.5", "")] * 6 + [("high", "x")]
