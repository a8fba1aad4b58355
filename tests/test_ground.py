"""Objects get the right bottom and top on surveys that are not clean, classified, open land."""

import numpy as np
import pytest

from engine.geometry.box import as_array
from engine.project.project import Project
from engine.project.terrain_upgrade import has_old_terrain, upgrade_terrain
from engine.survey.overview import Overview
from engine.synthetic.landscape import TOWN
from engine.synthetic.survey import EAST, NORTH, simulate
from tests.judging import ap50
from tests.samples import HEADER, box_line, write_las, write_lines
from tests.sites import CAR_SIZE, HOUSE_SIZE, Site, Survey


@pytest.fixture
def survey(cli, tmp_path):
    return Survey(cli, tmp_path)


@pytest.mark.parametrize(("kind", "rise"), [(8, 2), (9, -3), (10, 1), (11, 2), (17, 6), (20, 2)])
def test_an_object_stands_on_any_class_of_surface(survey, kind, rise):
    site = Site()
    strip = np.abs(site.y - 24) < 7
    site.z[strip], site.classes[strip] = 100 + rise, kind
    car = site.put(20, 24, CAR_SIZE, 100 + rise)
    assert "classified" in survey.load(site)
    survey.check(car)


def test_objects_on_and_under_a_bridge_stand_on_the_surface_beneath_them(survey):
    site = Site()
    below = site.put(12, 24, CAR_SIZE)
    site.add(np.abs(site.y - 24) < 7, 107.0, kind=17)
    above = site.put(34, 24, CAR_SIZE, 107, among=site.classes == 17)
    survey.load(site)
    survey.check(below, above)
    assert survey.heights().max() < 1.7
    scene = survey.scene()
    for box in (below, above):
        assert scene.slid(box, box._replace(x=EAST + 24)).z == pytest.approx(box.z, abs=0.1)
    assert scene.ground(as_array([below, above])) == pytest.approx([100, 107], abs=0.1)


@pytest.mark.parametrize("kind", [7, 18, "withheld"])
def test_noise_and_withheld_points_reach_nothing(survey, kind):
    site = Site()
    car, count = site.put(20, 24, CAR_SIZE), len(site.x)
    site.add(site.share(0.5), 102.0, kind=2 if kind == "withheld" else kind)
    extra = np.arange(len(site.x)) >= count
    note = survey.load(site, withheld=extra & (kind == "withheld"))
    assert f"dropped {extra.sum():,} {'withheld' if kind == 'withheld' else 'noise'} points" in note
    assert (len(survey.heights()), survey.heights().max()) == (count, pytest.approx(1.5, abs=0.15))
    survey.check(car)


def test_a_tile_of_nothing_but_noise_does_not_stop_a_round(cli, survey, tmp_path):
    site = Site(side=64, density=4)
    car = site.put(20, 24, CAR_SIZE)
    site.classes[site.x > 31] = 18
    survey.load(site)
    labels = write_lines(tmp_path / "car.csv", HEADER, box_line(box=car))
    cli("import-labels", survey.folder, labels, "--complete")
    cli("train", survey.folder, "--steps", 5)


@pytest.mark.parametrize(
    ("share", "spread", "noise", "classified"),
    [
        (0.005, 30, 0.02, False),
        (0.03, 3, 0.02, False),
        (0.1, 10, 0.15, False),
        (0.02, 10, 0.02, True),
    ],
)
def test_strays_are_dropped_and_the_ground_is_found(survey, share, spread, noise, classified):
    site = Site(relief=lambda x, y: 0.04 * x)
    car = site.put(20, 24, CAR_SIZE)
    site.scatter(share, spread)
    assert "stray points" in survey.load(site, classified=classified, noise=noise)
    survey.check(car, tolerance=0.25 + 2 * noise)
    assert np.mean(np.abs(survey.heights() - 0.7) > 2) < share / 50


def test_a_clean_wood_keeps_its_twigs_and_its_thin_floor(survey):
    site = Site(density=8)
    leaves = site.share(0.95)
    site.z[leaves] += site.rng.uniform(6, 20, leaves.sum())
    note = survey.load(site, classified=False, return_number=np.where(leaves, 1, 2))
    assert "dropped" not in note
    assert survey.terrain_of(site) == pytest.approx(100, abs=0.3)


@pytest.mark.parametrize(
    "relief",
    [
        lambda x, y: 9.0 * ((x + 0.3 * y) // 42),
        lambda x, y: 1.5 * (x // 20),
        lambda x, y: 6.0 * (np.maximum(np.abs(x - 50), np.abs(y - 50)) // 20),
        lambda x, y: 30 * np.exp(-((x - 94) ** 2 + (y - 50) ** 2) / 1500),
    ],
    ids=["benches", "terraces", "pit", "hill"],
)
def test_high_ground_is_not_taken_for_a_roof(survey, relief):
    site = Site(side=100, density=5, relief=relief)
    car = site.put(94, 50, CAR_SIZE)
    assert "estimated" in survey.load(site, classified=False)
    survey.check(car, tolerance=0.4)


@pytest.mark.parametrize(
    ("x", "y", "size"),
    [(150, 150, (220, 130, 5)), (270, 270, (150, 120, 8)), (150, 20, (200, 110, 12))],
)
def test_a_large_roof_is_not_ground_even_where_the_survey_cuts_it(survey, x, y, size):
    site = Site(side=300, density=0.7)
    hall = site.put(x, y, size, yaw=0.1)
    site.put(x, y, (40, 30, 3), hall.top)
    survey.load(site, classified=False)
    assert survey.terrain_of(site) == pytest.approx(100, abs=0.3)


def test_the_rounded_walls_of_a_matched_image_cloud_are_not_ground(survey):
    site = Site(side=64)
    for x, y in ((16, 16), (32, 18), (20, 44), (46, 40)):
        inside = 6 - np.maximum(np.abs(site.x - x), np.abs(site.y - y))
        site.z += 7 / (1 + np.exp(-1.5 * inside))
    survey.load(site, classified=False, noise=0.05)
    assert survey.terrain_of(site) == pytest.approx(100, abs=1)  # an alley is 0.7 m high


@pytest.mark.parametrize("cut", [-1, 0.2, 1.0])
def test_a_normalised_cloud_is_recognised_with_or_without_its_ground(survey, cut):
    site = Site(side=64, level=0.0)
    objects = site.put(20, 24, CAR_SIZE), site.put(45, 45, HOUSE_SIZE)
    hedge = np.abs(site.y - 5) < 1
    site.z[hedge] = site.rng.uniform(0.5, 2, hedge.sum())
    site.keep(site.z > cut)
    assert "normalised" in survey.load(site, classified=False)
    survey.check(*objects)


@pytest.mark.parametrize(("level", "slope"), [(1.0, 0), (2.5, 0.01), (0.0, 0.08), (0.5, 0.4)])
def test_land_near_sea_level_is_not_taken_as_normalised(survey, level, slope):
    site = Site(side=64, density=5, relief=lambda x, y: slope * x, level=level)
    house = site.put(30, 30, HOUSE_SIZE)
    assert "estimated" in survey.load(site, classified=False)
    survey.check(house)


def test_a_footprint_gets_the_highest_roof_and_not_the_tree_over_it(survey):
    site = Site(side=64)
    house, car = site.put(16, 16, HOUSE_SIZE, yaw=0), site.put(45, 16, CAR_SIZE)
    site.z[site.under(house)] -= 0.8 * np.abs(site.y[site.under(house)] - 16)
    site.z[site.under(house) & (site.x > 16)] = 103  # an extension
    tree = site.box(16, 48, (7, 7, 12))
    for crown in (tree, site.box(10, 12, (7, 7, 16)), site.box(45, 16, (9, 9, 11))):
        chosen = site.under(crown) & site.share(0.8)
        site.add(chosen, crown.top - site.rng.uniform(0, 5, chosen.sum()))
    survey.load(site)
    survey.check(house, car, tree)


def test_points_left_at_the_origin_are_dropped_unless_the_cloud_lies_there(cli, tmp_path):
    site = Site(side=20)
    local = np.column_stack([site.x, site.y, site.z - 100])
    for name, xyz in (("map", np.add(local, (EAST, NORTH, 100))), ("local", local)):
        np.save(tmp_path / f"{name}.npy", np.vstack([np.zeros((9, 3)), xyz]))
        note = cli("import", tmp_path / name, tmp_path / f"{name}.npy").err
        info = cli.json("info", tmp_path / name)
        assert ("dropped 9 points at 0, 0, 0" in note) == (name == "map")
        assert (info["tiles"], info["points"]) == (1, len(xyz) + (0 if name == "map" else 9))


def make_old(folder):
    """As an earlier version left it: noise not set apart, and one layer of sunken terrain."""
    with Project(folder) as project:
        project.db.rows("UPDATE clouds SET noise_file = '', terrain_version = 0")
        path = project.arrays.path / project.db.value("SELECT terrain_file FROM tiles")
        np.save(project.arrays.path / "0123456789abcdef.npy", np.load(path)[:, 0] - 7)
        project.db.rows("UPDATE tiles SET terrain_file = '0123456789abcdef.npy'")
        project.remove_unused(project.arrays.path, ".npy", project.clouds.files())


@pytest.mark.parametrize("stopped", [False, True])
def test_an_old_project_gets_the_present_terrain_and_keeps_its_work(
    cli, survey, tmp_path, monkeypatch, stopped
):
    site = Site()
    car = site.put(20, 24, CAR_SIZE)
    site.scatter(0.02, 10)
    site.add(site.share(0.1), 102.0, kind=18)
    site.classes[site.classes == 2] = 1
    survey.load(site)
    cli(
        "import-labels",
        survey.folder,
        write_lines(tmp_path / "car.csv", HEADER, box_line(box=car)),
        "--complete",
    )
    present = survey.heights()
    make_old(survey.folder)

    def work(project):
        return project.labels(), [(tile.state, tile.points) for tile in project.tiles()]

    with Project(survey.folder) as project:
        before, old = work(project), survey.heights()
        assert has_old_terrain(project)
        assert (overview := Overview(project.scenes()[1])).picture(overview.extent, 1).pixels.any()
        if stopped:
            with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
                patch.setattr(project.clouds, "store_screening", interrupt)
                upgrade_terrain(project)
            assert np.array_equal(survey.heights(), old)
        upgrade_terrain(project)
        assert (has_old_terrain(project), work(project)) == (False, before)
        assert project.scenes()[1].stand(car).z == pytest.approx(car.z, abs=0.1)
        assert {path.name for path in project.arrays.path.iterdir()} == project.clouds.files()
    assert np.array_equal(survey.heights(), present)


def interrupt(*_):
    raise KeyboardInterrupt


def test_the_loop_works_on_a_simulated_sar_cloud(cli, tmp_path):
    for name, seed, side in (("seen", 1, 128), ("unseen", 2, 96)):
        simulated = simulate(seed, side, side, 14, TOWN, sar=True)
        chunks = list(simulated.cloud.chunks())
        assert not any(chunk.attributes for chunk in chunks)
        write_las(
            tmp_path / f"{name}.las", np.vstack([np.column_stack([c.x, c.y, c.z]) for c in chunks])
        )
        write_lines(
            tmp_path / f"{name}.csv", HEADER, *(box_line("vehicle", r.box) for r in simulated.boxes)
        )
    note = cli("import", tmp_path / "p", tmp_path / "seen.las").err
    assert "estimated" in note and "stray points" in note
    cli("import-labels", tmp_path / "p", tmp_path / "seen.csv", "--complete")
    cli("train", tmp_path / "p", "--steps", 100)
    cli("detect", tmp_path / "p", tmp_path / "unseen.las", "-o", tmp_path / "found.csv")
    assert ap50(tmp_path / "unseen.csv", tmp_path / "found.csv") > 0.7
