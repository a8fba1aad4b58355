import subprocess
import sys

import numpy as np
import pyproj
import pytest

from engine import demo
from engine.project.project import Project
from engine.synthetic.survey import EAST, NORTH, simulate
from tests.samples import field, write_las


def heights_above_ground(folder):
    with Project(folder) as project:
        [scene] = project.scenes().values()
        return np.concatenate([scene.read(scene.core(cell)).heights for cell in sorted(scene.runs)])


def test_info_describes_what_was_imported(cli, project):
    info, xyz = cli.json("info", project), field()
    assert (info["points"], info["tiles"], info["rounds"]) == (len(xyz), 2, 0)
    assert info["bounds_m"] == pytest.approx([*xyz.min(axis=0), *xyz.max(axis=0)], abs=1e-3)


def test_the_tile_with_an_object_comes_first_before_there_is_a_model(cli, project):
    assert [row["x_m"] - EAST for row in cli.json("queue", project)] == [16, 48]


def test_adjoining_files_join_one_scene_and_a_repeat_adds_nothing(cli, tmp_path):
    xyz, folder = field(), tmp_path / "dossier été"
    folder.mkdir()
    write_las(folder / "west.LAZ", xyz[xyz[:, 0] < EAST + 20])
    write_las(folder / "east.las", xyz[xyz[:, 0] >= EAST + 20])
    cli("import", tmp_path / "p", folder)
    assert "already imported" in cli("import", tmp_path / "p", folder / "west.LAZ").err
    info = cli.json("info", tmp_path / "p")
    assert (info["points"], info["tiles"], len(info["scenes"])) == (len(xyz), 2, 1)


def test_a_done_tile_that_gains_points_is_open_again(cli, project, tmp_path, car_csv):
    cli("import-labels", project, car_csv, "--complete")
    cli("import", project, write_las(tmp_path / "strip.laz", field(width=30, seed=1)))
    assert [row["x_m"] - EAST for row in cli.json("queue", project)] == [16]


@pytest.mark.parametrize("ending", [".las", ".laz"])
@pytest.mark.parametrize("kept", [None, 0, 0.001, 0.6])
def test_a_missing_empty_or_truncated_file_is_named_and_changes_nothing(
    cli, project, tmp_path, ending, kept
):
    bad = tmp_path / f"bad{ending}"
    if kept is not None:
        whole = write_las(bad, field(seed=1)).read_bytes()
        bad.write_bytes(whole[: int(kept * len(whole))])
    before = cli.json("info", project), sorted((project / "points").iterdir())
    assert bad.name in cli.refusal("import", project, bad)
    assert (cli.json("info", project), sorted((project / "points").iterdir())) == before
    cli.refusal("import", tmp_path / "new", bad)
    assert not (tmp_path / "new").exists()


def test_terrain_is_found_without_a_ground_class_and_despite_strays(cli, tmp_path):
    chunks = list(simulate(3, 128, 128).cloud.chunks())
    xyz = np.vstack([np.column_stack([c.x, c.y, c.z]) for c in chunks])
    classes = np.concatenate([c.attributes["classification"] for c in chunks])
    strays = np.array([[EAST + 50, NORTH + 50, 40.0], [EAST + 70, NORTH + 20, 3000.0]])
    xyz, classes = np.vstack([xyz, strays]), np.append(classes, [1, 1])
    cli("import", tmp_path / "a", write_las(tmp_path / "a.laz", xyz, classification=classes))
    cli("import", tmp_path / "b", write_las(tmp_path / "b.laz", xyz))
    errors = np.abs(heights_above_ground(tmp_path / "a") - heights_above_ground(tmp_path / "b"))
    assert np.quantile(errors, 0.95) < 0.15
    assert errors.max() < 1.5


def test_the_demo_has_seven_uneven_classes_and_mostly_empty_tiles(cli, tmp_path):
    (tmp_path / "demo" / "project.unfinished-of-a-killed-run").mkdir(parents=True)
    cli("demo", tmp_path / "demo", "--no-window")
    info = cli.json("info", tmp_path / "demo")
    counts = info["classes"].values()
    assert len(counts) == 7
    assert 0 < min(counts) < max(counts) / 4
    assert 0 < info["tiles_done"] < info["tiles"] / 4
    boxes = simulate(demo.SEED, demo.WIDTH, demo.DEPTH).boxes
    assert len({(r.box.x // 32, r.box.y // 32) for r in boxes}) < info["tiles"] / 3


def test_the_engine_and_the_window_start_without_torch():
    code = "import sys, engine.rounds, local_gui.app; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("crs", ["EPSG:3857", "EPSG:3395", "+proj=merc +lat_ts=20 +units=ft"])
def test_a_cloud_on_a_mercator_map_keeps_its_size_on_the_ground(cli, tmp_path, crs):
    xyz = field()
    x, y = pyproj.Transformer.from_crs("EPSG:32631", crs).transform(xyz[:, 0], xyz[:, 1])
    cli(
        "import",
        tmp_path / "p",
        write_las(tmp_path / "a.laz", np.column_stack([x, y, xyz[:, 2]]), crs),
    )
    west, south, _, east, north, _ = cli.json("info", tmp_path / "p")["bounds_m"]
    # The two grids are turned a little against each other.
    assert [east - west, north - south] == pytest.approx(np.ptp(xyz[:, :2], axis=0), abs=0.2)
