"""A point in a file is a click, so the command line can try the click on any kind of object."""

import subprocess
import sys

import numpy as np
import pytest

from engine.fitting import code
from engine.fitting.view import View
from engine.geometry.box import Box, as_array
from engine.geometry.overlap import iou_with
from engine.labeler import Labeler
from engine.project.cloud_import import import_clouds
from engine.project.fitters import fitter_for
from engine.project.project import Project
from engine.synthetic.districts import District
from engine.synthetic.sampling import from_the_air
from tests.samples import CAR, STREET_CARS, boxes_in, random_boxes, read_rows, write_lines
from tests.sites import CAR_SIZE, Site, Survey


def clicked(cli, project, spots, names=None):
    """With no `names`, each is the first box of its class."""
    names = names or [f"kind {number}" for number in range(len(spots))]
    lines = (f"{name},{x},{y}" for name, (x, y) in zip(names, spots, strict=True))
    cli("import-labels", project, write_lines(project.with_name("spots.csv"), "class,x,y", *lines))
    cli("export", project, "-o", out := project.with_name("out.csv"), "--force")
    return boxes_in(out)


@pytest.mark.parametrize(
    ("theme", "density", "names", "share"),
    [
        ("suburb", 2, ["house"], 0.85),
        ("suburb", 8, ["tree"], 0.7),
        ("terraces", 12, ["terraced house"], 0.75),
        ("farmland", 30, ["pole", "lamp"], 0.55),
        ("works", 15, ["unit", "plant"], 0.75),
        ("harbour", 10, ["boat", "container"], 0.8),
        ("airfield", 6, ["aircraft"], 0.8),
        ("farmland", 12, ["pylon"], 0.6),
    ],
)
def test_a_first_click_boxes_any_kind_of_object(cli, tmp_path, theme, density, names, share):
    rng = np.random.default_rng(1)
    scan = from_the_air(District(theme, 128, rng), density, rng)
    with Project.create(tmp_path / "p") as project:
        import_clouds(project, [scan.cloud("site")])
    truth = [k.box for k in scan.records(dict.fromkeys(names, "")) if not k.doubtful][:20]
    spots = [box.from_local(rng.uniform(-0.15, 0.15, 2) * box[3:5]) for box in truth]
    found = clicked(cli, tmp_path / "p", spots)
    assert len(truth) >= 3
    assert np.mean([iou_with(box, found).max() >= 0.5 for box in truth]) >= share


@pytest.mark.parametrize(
    ("host", "guest", "density"),
    [((50, 30, 5), CAR_SIZE, 10), ((30, 20, 10), (3, 2, 1.2), 10), ((150, 90, 24), (5, 3, 2), 2)],
)
def test_a_box_stands_on_its_roof_and_the_building_on_the_ground(
    cli, tmp_path, host, guest, density
):
    site, survey = Site(side := 1.3 * host[0], density), Survey(cli, tmp_path)
    building = site.put(side / 2, side / 2, host)
    thing = site.put(side / 2 + 0.2 * host[0], side / 2 + 0.1 * host[0], guest, bottom=building.top)
    survey.load(site)
    found = clicked(cli, survey.folder, [building[:2], thing[:2]])
    for box, other in zip((building, thing), map(Box._make, found), strict=True):
        assert iou_with(box, as_array([other])) > 0.6
        assert (other.bottom, other.top) == pytest.approx((box.bottom, box.top), abs=0.2)


def test_every_file_of_awkward_ground_is_boxed_by_a_click(cli, shared, tmp_path):
    for row in read_rows(shared / "faults/ground/expected.csv"):
        box, project = Box(*(float(row[name]) for name in Box._fields)), tmp_path / row["file"]
        cli("import", project, shared / "faults/ground" / row["file"])
        [found] = map(Box._make, clicked(cli, project, [box[:2]]))
        expected = pytest.approx((box.bottom, box.top), abs=float(row["tolerance"]))
        assert (found.bottom, found.top) == expected, row["file"]


def test_a_crown_is_boxed_along_the_axes(cli, tmp_path):
    site, survey = Site(), Survey(cli, tmp_path)
    gaps = np.hypot(site.x - 24, site.y - 24)
    leaves = (gaps < 4) & site.share(0.8)
    depths = site.rng.exponential(0.7, leaves.sum())
    site.add(leaves, 107 + np.sqrt(16 - gaps[leaves] ** 2) - depths)
    survey.load(site)
    crown = site.box(24, 24, (8, 8, 11), yaw=0)
    [found] = clicked(cli, survey.folder, [crown.from_local((0.7, -0.5))])
    assert (iou_with(crown, found[None]) > 0.7, found[6]) == (True, 0)


@pytest.mark.parametrize("size", [(1.5, 0.6, 0.5), (11, 7, 5)])
def test_one_bad_box_does_not_set_the_size_of_the_next(street, size):
    with Labeler(street) as labeler:
        tiles = labeler.tiles()
        labeler.add(tiles[0], [*CAR[:2], 100 + size[2] / 2, *size, 0], labeler.add_class("car"))
        fitted = labeler.fit(tiles[3], *STREET_CARS[3][:2], "car")
    assert iou_with(fitted, as_array(STREET_CARS)).max() > 0.6


def test_the_classs_earlier_boxes_choose_between_a_row_and_its_houses(cli, tmp_path):
    """Nothing in the points says where one house of this terrace ends."""
    site, survey = Site(64), Survey(cli, tmp_path)
    site.put(32, 32, (36, 10, 8), yaw=0)
    houses = [site.box(17 + 6 * k, 32, (6, 10, 8), yaw=0) for k in range(6)]
    survey.load(site)
    with Labeler(survey.folder) as labeler:
        tile, kind = labeler.tiles()[0], labeler.add_class("house")
        assert labeler.fit(tile, *houses[3][:2], kind).dx > 30
        for house in houses[:3]:
            labeler.add(tile, house, kind)
        assert iou_with(labeler.fit(tile, *houses[3][:2], kind), as_array(houses))[3] > 0.6


def test_the_detector_has_a_say_in_a_click_but_not_in_a_check_tile(trained_street):
    with Labeler(trained_street) as labeler:
        labeler.draw_check_tiles(1, seed=0)
        unaided = fitter_for(labeler.project, 1, labeler.project.class_id("car"), [])
        for tile in labeler.queue():
            car = STREET_CARS[tile.id - 1]
            found = labeler.fit(tile, car.x, car.y, "car")
            assert iou_with(car, as_array([found])) > 0.6
            assert (found == unaided.click(car[:2]).boxes[0]) == tile.is_check


def test_a_click_loads_no_torch(project):
    lines = [
        "import sys; from engine.api import Labeler",
        f"labeler = Labeler({str(project)!r})",
        f"assert labeler.fit(labeler.tiles()[0], {CAR.x}, {CAR.y}) and 'torch' not in sys.modules",
    ]
    assert subprocess.run([sys.executable, "-c", "\n".join(lines)], check=False).returncode == 0


def test_a_box_comes_back_from_its_code_in_any_view():
    rng = np.random.default_rng(0)
    for box in random_boxes(rng, 100):
        box[3:6] = box[3:6].clip(min=0.3)
        box[2] = box[5] / 2 + (lift := rng.choice((0, 7.5)))
        side = box[3:5].max() * rng.uniform(1.3, 5)
        view = View(*rng.normal(box[:2]), side, rng.uniform(-4, 4), rng.choice((-1, 1)))
        codes = code.encode(view.inward(box[None]), 6.0)
        codes[:, code.RAISED] = lift - 1
        assert iou_with(box, view.outward(code.decode(codes, 6.0))) == pytest.approx(1, abs=1e-6)


def test_the_network_gives_the_same_in_training_as_in_use():
    import torch

    from engine.fitting.network import predict
    from engine.fitting.view import picture
    from scripts.train_click import Network

    points = np.random.default_rng(0).uniform((-4, -4, 0), (4, 4, 2), (500, 3)).astype(np.float32)
    seen, network = picture(points, View(0, 0, 8), as_array([]), None), Network()
    network.resume()
    in_torch = network(torch.from_numpy(seen.image[None]), torch.from_numpy(seen.context[None]))
    np.testing.assert_allclose(predict([seen]), in_torch.detach(), atol=1e-3)
