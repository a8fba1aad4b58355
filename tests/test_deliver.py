import sqlite3
from contextlib import closing
from html.parser import HTMLParser
from random import Random
from xml.etree import ElementTree

import laspy
import numpy as np
import pyogrio
import pytest
import shapely

from engine.api import Labeler
from engine.geometry.box import Box
from engine.geometry.containment import BoxIndex
from engine.project.check_tiles import systematic_draw
from engine.uncertainty.calibration import USUAL, calibrated
from engine.uncertainty.counting import Guide, check_odds, ratio_from
from tests.samples import (
    HEADER,
    STREET_CARS,
    box_line,
    boxes_in,
    field,
    read_rows,
    write_area,
    write_las,
    write_lines,
)


def around(*cars):
    return shapely.MultiPoint([car[:2] for car in cars]).buffer(4).envelope


def test_the_layer_has_each_object_once_and_nothing_rejected_or_on_finished_ground(
    cli, trained_street, tmp_path
):
    with Labeler(trained_street) as labeler:
        _, _, drawn, rejected, finished, _ = labeler.tiles()
        labeler.add(drawn, STREET_CARS[2], "car")
        labeler.reject(labeler.proposals(rejected))
        labeler.finish(finished)
    summary = cli.json("deliver", trained_street, "-o", tmp_path / "out.csv")["classes"]["car"]
    rows = read_rows(tmp_path / "out.csv")
    assert [row["source"] for row in rows] == ["label"] * 3 + ["model"]
    np.testing.assert_allclose(
        boxes_in(tmp_path / "out.csv")[:, :2], [STREET_CARS[k][:2] for k in (0, 1, 2, 5)], atol=0.6
    )
    assert float(rows[-1]["score"]) >= summary["threshold"]
    unknown = dict.fromkeys(("count", "low", "high", "precision", "recall"))
    assert summary == {"labelled": 3, "detected": 1, "threshold": summary["threshold"], **unknown}


def test_a_threshold_holds_for_deliver_detect_and_evaluate(cli, trained, tmp_path):
    def written(command, *options):
        cli(command, trained, "-o", tmp_path / "out.csv", "--force", *options)
        return [
            r
            for r in read_rows(tmp_path / "out.csv")
            if r["class"] == "car" and r.get("source") != "label"
        ]

    usual = written("detect")
    assert len(usual) < len(written("detect", "--min-score", 0.05))
    cut = round(float(np.median([float(row["score"]) for row in usual])), 2) - 0.005
    cli("classes", trained, "car", "--threshold", cut)
    kept = written("deliver")
    assert 0 < len(kept) < len(usual)
    assert min(float(row["score"]) for row in kept) >= cut
    assert {k["x"] for k in kept} <= {k["x"] for k in written("detect")}
    assert {k["class"]: k["threshold"] for k in cli.json("evaluate", trained)["classes"]}[
        "car"
    ] == cut
    assert "above 0 and below 1" in cli.refusal("classes", trained, "car", "--threshold", 50)


def test_an_area_limits_the_queue_the_checks_and_the_counts(cli, trained_street, tmp_path):
    area = write_area(
        tmp_path / "area.gpkg", west=around(*STREET_CARS[:2]), east=around(STREET_CARS[3])
    )
    summary = cli.json("deliver", trained_street, "-o", tmp_path / "out.csv", "--area", area)
    west, east = (summary["areas"][name]["car"] for name in ("west", "east"))
    assert west == {"labelled": 2, "detected": 0, "count": 2, "low": 2, "high": 2}
    assert (east["detected"], len(read_rows(tmp_path / "out.csv"))) == (1, 3)
    assert len(cli.json("queue", trained_street)) == 4

    assert [row["name"] for row in cli.json("area", trained_street, area)] == ["west", "east"]
    assert [row["tile"] for row in cli.json("queue", trained_street)] == [4]
    assert [row["tile"] for row in cli.json("check", trained_street, "--draw", 3)] == [4]
    cli("area", trained_street, "--clear")
    assert len(cli.json("queue", trained_street)) == 4
    far = write_area(tmp_path / "far.gpkg", sea=shapely.box(0, 0, 9, 9))
    assert "far.gpkg: none of its polygons lies on the survey" in cli.refusal(
        "area", trained_street, far
    )


def test_check_tiles_give_a_count_whose_interval_holds_the_truth(cli, trained_street, tmp_path):
    cars = [
        car._replace(x=car.x + 192 * k, y=car.y + 64) for k in range(5) for car in STREET_CARS[::2]
    ]
    xyz = np.vstack(
        [field(192, 32, STREET_CARS[::2], density=4) + np.array([192 * k, 64, 0]) for k in range(5)]
    )
    cli("import", trained_street, write_las(tmp_path / "more.laz", xyz))
    cli("train", trained_street, "--resume")
    drawn = cli.json("check", trained_street, "--draw", 12, "--seed", 1)
    held = [
        car
        for car in (*cars, *STREET_CARS)
        if any(w <= car.x < e and s <= car.y < n for w, s, e, n in (k["bounds"] for k in drawn))
    ]
    assert len(held) >= 9  # a uniform draw would hold about seven
    labels = write_lines(tmp_path / "checks.csv", HEADER, *(box_line(box=car) for car in held))
    cli(
        "import-labels",
        trained_street,
        labels,
        "--complete",
        "--tiles",
        *(k["tile"] for k in drawn),
    )
    car = cli.json("deliver", trained_street, "-o", tmp_path / "out.csv")["classes"]["car"]
    assert car["labelled"] <= car["low"] <= 21 <= car["high"] < 30
    assert min(car["precision"], car["recall"]) > 0.8


@pytest.mark.parametrize(("point_format", "ending"), [(1, ".las"), (7, ".laz")])
def test_points_keep_every_field_and_the_ground_stays_ground(cli, tmp_path, point_format, ending):
    xyz, rng = field(cars=STREET_CARS[:1]), np.random.default_rng(0)
    cloud = laspy.convert(
        laspy.read(write_las(tmp_path / "plain.laz", xyz)),
        point_format_id=point_format,
        file_version="1.4",
    )
    cloud.add_extra_dim(laspy.ExtraBytesParams("echo_width", "f4"))
    cloud.gps_time, cloud.echo_width = rng.random((2, len(xyz)))
    cloud.key_point = rng.random(len(xyz)) < 0.5
    cloud.header.system_identifier = "survey 7"
    cloud.evlrs = laspy.vlrs.vlrlist.VLRList([laspy.VLR("firm", 1, "notes", b"kept")])
    cloud.write(source := tmp_path / f"source{ending}")
    cli("import", tmp_path / "p", source)
    cli(
        "import-labels",
        tmp_path / "p",
        write_lines(tmp_path / "car.csv", HEADER, box_line(box=STREET_CARS[0])),
    )
    cli("classes", tmp_path / "p", "car", "--las-code", 21)
    (tmp_path / "moved").mkdir()
    source.rename(tmp_path / "moved" / "renamed.las")
    cli("deliver", tmp_path / "p", "-o", tmp_path / "out.csv", "--points", tmp_path / "points")

    written = laspy.read(tmp_path / "points" / source.name)
    on_car = STREET_CARS[0].covers(xyz[:, :2]) & (xyz[:, 2] > STREET_CARS[0].bottom + 0.3)
    assert on_car.any()
    assert (
        written.object_id == on_car * int(read_rows(tmp_path / "out.csv")[0]["object_id"])
    ).all()
    assert (
        written.object_class
        == on_car * int(read_rows(tmp_path / "points" / "object_classes.csv")[0]["object_class"])
    ).all()
    assert (written.classification == np.where(on_car, 21, cloud.classification)).all()
    for name in set(cloud.point_format.dimension_names) - {"classification"}:
        assert (np.array(written[name]) == np.array(cloud[name])).all(), name
    assert (written.header.system_identifier, written.evlrs[0].record_data) == ("survey 7", b"kept")
    assert written.header.parse_crs() == cloud.header.parse_crs()


def test_a_delivery_that_cannot_be_whole_writes_nothing(cli, tmp_path, car_csv, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a" / "b").mkdir(parents=True)
    cloud = laspy.convert(
        laspy.read(write_las(tmp_path / "a/b/field.las", field())), point_format_id=1
    )
    cloud.write(source := tmp_path / "a/b/field.las")
    cli("import", "p", source)
    cli("import-labels", "p", car_csv)
    (out := tmp_path / "out").mkdir()
    words = (
        "deliver",
        "p",
        "-o",
        out / "o.gpkg",
        "--points",
        out / "points",
        "--report",
        out / "r.html",
    )
    cli("classes", "p", "car", "--las-code", 64)
    assert "codes up to 31" in cli.refusal(*words)
    source.write_bytes(source.read_bytes()[:-1] + b"x")
    assert "can't be found, or changed since the import: field.las" in cli.refusal(*words)
    assert list(out.iterdir()) == []


def test_a_cloud_that_is_not_las_is_delivered_as_laz(cli, tmp_path, car_csv):
    np.save(tmp_path / "field.npy", xyz := field())
    cli("import", tmp_path / "p", tmp_path / "field.npy")
    cli("import-labels", tmp_path / "p", car_csv)
    assert (
        "written as field.laz"
        in cli(
            "deliver", tmp_path / "p", "-o", tmp_path / "o.csv", "--points", tmp_path / "points"
        ).err
    )
    written = laspy.read(tmp_path / "points" / "field.laz")
    np.testing.assert_allclose(written.xyz, xyz, atol=0.001)
    assert set(written.object_id) == {0, 1}


def test_the_report_and_the_style_keep_a_class_name_as_text(cli, trained_street, tmp_path):
    name = '<script>"$x" & y</script>'
    cli("classes", trained_street, "car", "--rename", name)
    cli("deliver", trained_street, "-o", tmp_path / "out.gpkg", "--report", tmp_path / "r.html")

    class Page(HTMLParser):
        tags, words, links = [], [], []

        def handle_starttag(self, tag, attributes):
            self.tags.append(tag)
            self.links += [value for key, value in attributes if key in ("href", "src")]

        def handle_data(self, data):
            self.words.append(data)

    (page := Page()).feed((tmp_path / "r.html").read_text(encoding="utf-8"))
    assert "script" not in page.tags
    assert name in page.words
    assert page.links
    assert all(link.startswith("data:image/png") for link in page.links)

    layers = dict(pyogrio.list_layers(tmp_path / "out.gpkg").tolist())
    assert layers == {"boxes": "Polygon", "centres": "Point", "layer_styles": None}
    with closing(sqlite3.connect(tmp_path / "out.gpkg")) as db:
        styles = db.execute("SELECT styleQML FROM layer_styles WHERE useAsDefault").fetchall()
    assert [ElementTree.fromstring(k).find(".//category").get("value") for (k,) in styles] == [
        name
    ] * 2
    cli("import-labels", trained_street, tmp_path / "out.gpkg")
    assert cli.json("info", trained_street)["labels"] == 6
    cli("deliver", trained_street, "-o", tmp_path / "again.csv")
    assert {row["source"] for row in read_rows(tmp_path / "again.csv")} == {"label"}


def test_a_stopped_delivery_goes_on_and_a_cluster_gives_the_same(
    cli, trained, tmp_path, monkeypatch, cluster
):
    cli("deliver", trained, "-o", tmp_path / "whole.csv", "--scheduler", cluster.scheduler_address)

    def stop(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("engine.delivery.outputs.export_boxes", stop)
        assert cli.attempt("deliver", trained, "-o", tmp_path / "out.csv").status == 130
    assert not (tmp_path / "out.csv").exists()
    monkeypatch.setattr("engine.detector.inference._passes", stop)
    cli("deliver", trained, "-o", tmp_path / "out.csv")
    assert read_rows(tmp_path / "out.csv") == read_rows(tmp_path / "whole.csv")


def test_each_tile_is_drawn_as_often_as_its_recorded_chance():
    odds, rng, times = np.array([0, 0.01, 1, 1, 2, 3, 50, 4, 0.5, 6]), Random(0), np.zeros(10)
    for _ in range(3000):
        rows, chances = systematic_draw(odds, 4, rng)
        assert len(set(rows)) == 4
        times[rows] += 1
    np.testing.assert_allclose(times / 3000, chances, atol=0.025)
    assert chances.min() > 0


def test_a_count_is_unbiased_and_its_interval_holds_though_the_model_overrates_and_misses():
    rng = np.random.default_rng(0)
    finds = rng.poisson(4 * (rng.random(1500) < 0.15))
    truth = rng.binomial(finds, 0.6) + (rng.random(1500) < 0.01)
    guide = Guide(0.85 * finds, 0.13 * finds)
    odds, guide = check_odds(*(k[:, None] for k in guide), np.zeros(1)), guide.with_misses(0.02)
    estimates = []
    for seed in range(400):
        rows, chances = systematic_draw(odds, 30, Random(seed))
        ratio = ratio_from(truth[rows], Guide(*(k[rows] for k in guide)), 1 / chances[rows])
        estimates.append(
            np.add(ratio.estimate(*(np.delete(k, rows).sum() for k in guide)), truth[rows].sum())
        )
    count, low, high = np.transpose(estimates) / truth.sum()
    assert abs(count.mean() - 1) < 0.03
    assert 0.85 <= np.mean((low <= 1) & (high >= 1)) <= 0.99


def test_calibration_follows_many_boxes_and_keeps_to_the_usual_with_none():
    rng = np.random.default_rng(0)
    scores = rng.uniform(0.05, 0.95, 4000)
    fitted = calibrated(scores, rng.random(4000) < scores)
    np.testing.assert_allclose(fitted.chances([0.2, 0.5, 0.9]), [0.2, 0.5, 0.9], atol=0.03)
    assert calibrated(np.zeros(0), np.zeros(0)) == USUAL


def test_a_point_goes_to_the_smallest_box_around_it():
    rng = np.random.default_rng(0)
    boxes = rng.uniform([-40, -40, 0, 1, 1, 1, -3], [40, 40, 3, 30, 9, 5, 3], (40, 7))
    xyz, expected = rng.uniform([-50, -50, -1], [50, 50, 5], (5000, 3)), np.full(5000, -1)
    for index in np.argsort(-boxes[:, 3:6].prod(axis=1)):
        box = Box(*boxes[index])
        expected[box.covers(xyz[:, :2]) & (np.abs(xyz[:, 2] - box.z) <= box.dz / 2)] = index
    assert (BoxIndex(boxes).holding(*xyz.T.copy()) == expected).all()
