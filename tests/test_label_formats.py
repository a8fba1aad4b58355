import json
import math
import os
import shutil
import subprocess
import sys

import numpy as np
import pyogrio
import pyproj
import pytest
import shapely
from pypcd4 import PointCloud

from engine.formats.labels.registry import EXPORT_FORMATS, FILE_FORMATS, FOLDER_FORMATS
from engine.geometry.box import Box, footprints, wrap
from engine.synthetic.survey import EAST, NORTH
from tests.samples import (
    CAR,
    HEADER,
    box_line,
    boxes_in,
    field,
    random_boxes,
    read_rows,
    write_las,
    write_lines,
)

BOX = Box(10, 20, 1, 4, 2, 1.5, math.pi / 6)
NAMES = ["=1+1", "<b>", "../x", "Véhicule léger", 'a,"b"']
FOOT = 1200 / 3937
SIDECAR = "local-labeler-frames.json"


def xyz(*values):
    return dict(zip("xyz", values, strict=True))


def centroid(angle):
    sides = {"length": 4, "width": 2, "height": 1.5}
    return {
        "objects": [
            {
                "name": "car",
                "centroid": xyz(10, 20, 1),
                "dimensions": sides,
                "rotations": xyz(0, 0, angle),
            }
        ]
    }


def openlabel(*turn):
    data = {
        "cuboid": [{"name": "a", "val": [10, 20, 1, *turn, 4, 2, 1.5]}, {"name": "b", "val": None}]
    }
    return {
        "openlabel": {
            "objects": {"1": {"name": "1", "type": "car"}},
            "frames": {"0": {"objects": {"1": {"object_data": data}}}},
        }
    }


def sustech(*turn):
    return [
        {
            "obj_type": "car",
            "psr": {"position": xyz(10, 20, 1), "scale": xyz(4, 2, 1.5), "rotation": xyz(*turn)},
        }
    ]


def in_a_camera(pose, lidar=None):
    """As KITTI's tracks are in OpenLABEL. The camera looks along +x, from 1 m above the origin."""
    cuboids = {
        "car": [-20, 0, 10, 0, -2.0944, 0, 4, 1.5, 2],
        "DontCare": [-1000, -1000, -1000, 0, -10, 0, -1, -1, -1],
    }
    systems = {"base": {"parent": ""}, "camera": {"parent": "base", "pose_wrt_parent": pose}}
    if lidar:
        systems["top"] = {"parent": "base", "pose_wrt_parent": lidar}
    objects = {
        str(key): {
            "type": name,
            "object_data": {"cuboid": [{"val": values, "coordinate_system": "camera"}]},
        }
        for key, (name, values) in enumerate(cuboids.items())
    }
    streams = {"top": {"type": "lidar"}}
    return {"openlabel": {"coordinate_systems": systems, "streams": streams, "objects": objects}}


BOTTOM = [(8.7679, 18.1340), (7.7679, 19.8660), (11.2321, 21.8660), (12.2321, 20.1340)]
CALIB = {"calib/frame.txt": "R0_rect: 1 0 0 0 1 0 0 0 1\nTr_velo_to_cam: 0 -1 0 0 0 0 -1 0 1 0 0 0"}
KITTI = "car 0 0 0 0 0 0 0 1.5 2 4 "
CONVENTIONS = {
    "labelCloud, degrees": {"labels/frame.json": centroid(30)},
    "labelCloud, radians": {
        "labels/frame.json": centroid(0.5236),
        "labels/_classes.json": {"format": "centroid_rel"},
    },
    "labelCloud, vertices": {
        "labels/frame.json": {
            "objects": [
                {"name": "car", "vertices": [(*c, z) for z in (0.25, 1.75) for c in BOTTOM]}
            ]
        }
    },
    "labelCloud, untransformed": {
        "labels/frame.txt": KITTI + "10 20 1 0.5236",
        "labels/_classes.json": {"format": "kitti_untransformed"},
    },
    "labelCloud, KITTI": {
        "labels/frame.txt": KITTI + "-20 -0.25 10 1.0472",
        "labels/_classes.json": {"format": "kitti"},
        **CALIB,
    },
    "KITTI": {
        "label_2/frame.txt": KITTI
        + "-20 -0.25 10 -2.0944\nDontCare -1 -1 -10 5 5 9 9 -1 -1 -1 -1000 -1000 -1000 -10",
        **CALIB,
    },
    "OpenPCDet": {"labels/frame.txt": "10 20 1 4 2 1.5 0.5236 car"},
    "SUSTechPOINTS": {"label/frame.json": sustech(0, 0, 0.5236)},
    "SUSTechPOINTS, newer": {"label/frame.json": {"objs": sustech(0, 0, 0.5236)}},
    "OpenLABEL, angles": {"a.json": openlabel(0, 0, 0.5236)},
    "OpenLABEL, a camera's matrix": {
        "a.json": in_a_camera({"matrix4x4": [0, 0, 1, 0, -1, 0, 0, 0, 0, -1, 0, 1, 0, 0, 0, 1]})
    },
    "OpenLABEL, a camera beside a lidar": {
        "a.json": in_a_camera(
            {"quaternion": [-0.5, 0.5, -0.5, 0.5], "translation": [3, 0, 3]},
            {"euler_angles": [0, 0, 0], "translation": [3, 0, 2]},
        )
    },
    "OpenLABEL, a camera's angles": {
        "a.json": in_a_camera(
            {"euler_angles": [-math.pi / 2, 0, -math.pi / 2], "translation": [0, 0, 1]}
        )
    },
    "OpenLABEL, a long quaternion": {"a.json": openlabel(0, 0, 2 * 0.258819, 2 * 0.965926)},
}


def lay_out(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_lines(folder / name, content if isinstance(content, str) else json.dumps(content))
    return folder


def exported(cli, project):
    cli("export", project, "-o", project.parent / "check.csv", "--force")
    return project.parent / "check.csv"


@pytest.fixture
def frame(cli, tmp_path):
    """A project of one cloud in sensor coordinates."""
    np.save(tmp_path / "frame.npy", field() - (EAST, NORTH, 99.75))
    cli("import", tmp_path / "frame", tmp_path / "frame.npy")
    return tmp_path / "frame"


@pytest.mark.parametrize("name", CONVENTIONS)
def test_each_convention_reads_as_the_same_box_and_heading(cli, frame, tmp_path, name):
    cli("import-labels", frame, lay_out(tmp_path / "in", CONVENTIONS[name]))
    np.testing.assert_allclose(boxes_in(exported(cli, frame)), [BOX], atol=2e-4)


def test_each_convention_is_written_as_its_owner_writes_it(cli, frame, tmp_path):
    cli(
        "import-labels",
        frame,
        write_lines(tmp_path / "in.csv", HEADER, box_line(box=BOX)),
        "--complete",
    )

    def written(name, part):
        if not (tmp_path / name).exists():
            cli("export", frame, "-o", tmp_path / name, "--format", name)
        return (tmp_path / name / part).read_text()

    kitti = [float(word) for word in written("kitti", "label_2/frame.txt").split()[8:]]
    assert kitti == pytest.approx([1.5, 2, 4, -20, -0.25, 10, -2.0944], abs=1e-4)
    keys = [line.split(":")[0] for line in written("kitti", "calib/frame.txt").splitlines()]
    assert keys[:6] == ["P0", "P1", "P2", "P3", "R0_rect", "Tr_velo_to_cam"]
    *numbers, name = written("openpcdet", "labels/frame.txt").removesuffix("\n").split(" ")
    assert (list(map(float, numbers)), name) == (pytest.approx(BOX, abs=1e-6), "car")
    assert written("openpcdet", "ImageSets/train.txt") == "frame\n"
    [item] = json.loads(written("labelcloud", "labels/frame.json"))["objects"]
    assert item == centroid(pytest.approx(30))["objects"][0]
    [item] = json.loads(written("sustechpoints", "label/frame.json"))
    assert item["psr"] == sustech(0, 0, pytest.approx(BOX.yaw))[0]["psr"]
    cli("export", frame, "-o", tmp_path / "a.json")
    [item] = json.loads((tmp_path / "a.json").read_text())["openlabel"]["objects"].values()
    assert item["object_data"]["cuboid"][0]["val"] == pytest.approx(
        [10, 20, 1, 0, 0, 0.258819, 0.965926, 4, 2, 1.5]
    )


def test_a_dropped_tilt_is_reported_and_unknown_angle_units_are_asked_for(cli, frame, tmp_path):
    tilted = lay_out(tmp_path / "a", {"frame.json": sustech(0.05, 0, 1)})
    assert "stood 1 box upright" in cli("import-labels", frame, tilted).err
    unclear = lay_out(tmp_path / "b", {"frame.json": centroid(2)})
    assert "degrees or radians" in cli.refusal("import-labels", frame, unclear)
    cli("import-labels", frame, unclear, "--format", "labelcloud-radians")
    assert boxes_in(exported(cli, frame))[-1, 6] == pytest.approx(2)


def test_labels_for_a_frame_that_was_not_imported_land_on_no_other(cli, frame, tmp_path):
    line = "10 20 1 4 2 1.5 0.5 car"
    folder = lay_out(tmp_path / "in", {"frame.txt": line, "other.txt": line.replace("10", "30")})
    assert "1 box lying on no cloud" in cli("import-labels", frame, folder).err


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("frame.json", "{", "not JSON"),
        ("frame.json", [{"obj_type": "car"}], "'psr' is missing"),
        ("frame.json", sustech(0, 0, "a"), "not a SUSTechPOINTS"),
        ("frame.json", [sustech(0, 0, 0)[0] | {"obj_type": None}], "class is empty"),
        ("frame.txt", "10 20 1 4 0 1.5 0.5 car", "line 1: dy is 0"),
        ("frame.txt", KITTI + "1 2 3 4", "calibration"),
        ("a.gpkg", "<OGRVRTDataSource/>", "not a GeoPackage"),
        (
            "a.geojson",
            {"type": "Feature", "geometry": {"type": "Blob", "coordinates": [1, 2]}},
            "not GeoJSON",
        ),
    ],
)
def test_a_bad_file_is_named_with_its_cause(cli, frame, tmp_path, name, content, cause):
    message = cli.refusal("import-labels", frame, lay_out(tmp_path / "in", {name: content}) / name)
    assert name in message
    assert cause in message


def survey(cli, folder, units):
    """A project in these units, and a function from UTM metres to them."""
    to_degrees = pyproj.Proj("EPSG:32631")
    to_web = pyproj.Transformer.from_crs("EPSG:32631", "EPSG:3857")
    crs, scale, convert = {
        "metres": ("EPSG:32631", 1e-3, lambda points: points),
        "feet": ("EPSG:2263", 1e-3, lambda points: (points - (2e5, 5e6, 0)) / FOOT),
        "mercator": (
            "EPSG:3857",
            1e-3,
            lambda p: np.column_stack([*to_web.transform(p[:, 0], p[:, 1]), p[:, 2]]),
        ),
        "degrees": (
            "EPSG:4326",
            1e-8,
            lambda p: np.column_stack([*to_degrees(p[:, 0], p[:, 1], inverse=True), p[:, 2]]),
        ),
    }[units]
    cli("import", folder / "p", write_las(folder / "a.laz", convert(field()), crs, scale))
    return folder / "p", convert


@pytest.mark.parametrize("units", ["metres", "feet", "degrees", "mercator"])
@pytest.mark.parametrize("name", EXPORT_FORMATS)
def test_ten_round_trips_keep_boxes_headings_names_and_flags(cli, tmp_path, name, units):
    project, convert = survey(cli, tmp_path, units)
    boxes = random_boxes(np.random.default_rng(1), 10, 14) + np.array([32, 16, 100, 0, 0, 0, 0])
    boxes[:, :3] = convert(boxes[:, :3])
    quoted = ['"' + name.replace('"', '""') + '"' for name in NAMES]
    lines = [
        f"{box_line(quoted[k % 5], box)},{int(k % 3 == 0)},n{k}" for k, box in enumerate(boxes)
    ]
    cli("import-labels", project, write_lines(tmp_path / "in.csv", f"{HEADER},ignore,note", *lines))
    before = read_rows(exported(cli, project))

    target = tmp_path / f"out{FILE_FORMATS.get(name, '')}"
    for _ in range(10 if units == "metres" else 2):
        cli("export", project, "-o", target, "--format", name, "--force")
        assert "10 boxes already there" in cli("import-labels", project, target).err
        cli("import-labels", project, "--undo")
        cli("import-labels", project, target)

    after = read_rows(exported(cli, project))
    order = np.argsort([row["note"] for row in after])
    assert [[after[k][key] for key in ("class", "ignore")] for k in order] == [
        [r["class"], r["ignore"]] for r in before
    ]
    assert before[0]["class"] == "'=1+1"
    errors = boxes_in(tmp_path / "check.csv")[order] - boxes
    errors[:, 6] = wrap(errors[:, 6])
    errors[:, :2] *= 1e4 if units == "degrees" else 1
    assert np.abs(errors).max() < 2e-5
    assert {path.name for path in tmp_path.iterdir()} == {
        "p",
        "a.laz",
        "in.csv",
        "check.csv",
        target.name,
    }


@pytest.mark.parametrize("units", ["metres", "feet", "degrees", "mercator"])
@pytest.mark.parametrize("ending", [".gpkg", ".geojson"])
def test_a_gis_sees_the_footprint_where_the_points_are(cli, tmp_path, ending, units):
    project, convert = survey(cli, tmp_path, units)
    box = Box(*convert(np.array([CAR[:3]]))[0], *CAR[3:])
    cli("import-labels", project, write_lines(tmp_path / "in.csv", HEADER, box_line(box=box)))
    cli("export", project, "-o", tmp_path / f"out{ending}")
    about, _, [shape], _ = pyogrio.raw.read(tmp_path / f"out{ending}")
    own = cli.json("info", project)["scenes"][0]
    assert about["crs"] == (own if ending == ".gpkg" else "EPSG:4326")
    assert {"class", *Box._fields, "ignore"} <= set(about["fields"])
    to_own = pyproj.Transformer.from_crs(about["crs"], own, always_xy=True)
    corners = np.column_stack(
        to_own.transform(*shapely.get_coordinates(shapely.from_wkb(shape))[:4].T)
    )
    expected = convert(np.pad(footprints(np.array([CAR]))[0], ((0, 0), (0, 1))))[:, :2]
    np.testing.assert_allclose(corners, expected, atol=2e-7 if units == "degrees" else 0.01, rtol=0)


@pytest.mark.parametrize(
    "fields", [{"type": "car"}, {"class": "car", **CAR._replace(x=CAR.x - 5)._asdict()}]
)
def test_a_drawn_or_moved_polygon_becomes_a_box_with_heights_from_the_points(cli, tmp_path, fields):
    project, _ = survey(cli, tmp_path, "metres")
    ring = np.column_stack(
        pyproj.Proj("EPSG:32631")(*footprints(np.array([CAR]))[0].T, inverse=True)
    )
    feature = {
        "type": "Feature",
        "properties": fields,
        "geometry": shapely.Polygon(ring).__geo_interface__,
    }
    cli(
        "import-labels",
        project,
        lay_out(
            tmp_path / "in", {"a.geojson": {"type": "FeatureCollection", "features": [feature]}}
        ),
    )
    [box] = boxes_in(exported(cli, project))
    np.testing.assert_allclose([*box[:6], box[6] % math.pi], CAR, atol=0.02, rtol=0)


def test_geojson_is_refused_for_clouds_with_no_crs(cli, project, car_csv, tmp_path):
    cli("import-labels", project, car_csv)
    assert "no coordinate system" in cli.refusal("export", project, "-o", tmp_path / "a.geojson")
    assert not (tmp_path / "a.geojson").exists()


def test_a_frame_holds_each_of_its_objects_whole_in_local_coordinates(cli, tmp_path):
    astride = CAR._replace(x=EAST + 31.5)
    cli("import", tmp_path / "p", write_las(tmp_path / "a.laz", field(cars=[astride])))
    cli(
        "import-labels",
        tmp_path / "p",
        write_lines(tmp_path / "a.csv", HEADER, box_line(box=astride)),
        "--complete",
    )
    cli("export", tmp_path / "p", "-o", tmp_path / "out", "--format", "kitti")
    own, other = (
        np.fromfile(p, "<f4").reshape(-1, 4) for p in sorted((tmp_path / "out/velodyne").iterdir())
    )
    assert (np.sum(own[:, 2] > 1), np.sum(other[:, 2] > 1)) == (
        np.sum(field(cars=[astride])[:, 2] > 101),
        0,
    )
    assert np.abs(own).max() < 20
    frames = json.loads((tmp_path / "out" / SIDECAR).read_text())["frames"]
    assert frames["000001"]["origin_m"] == pytest.approx([EAST + 16, NORTH + 16, 100])


def test_sustechpoints_gets_ids_and_intensities_that_it_can_use(cli, tmp_path):
    points = field()
    cloud = write_las(tmp_path / "a.laz", points, intensity=np.arange(len(points)))
    cli("import", tmp_path / "p", cloud)
    lines = box_line(), box_line(box=CAR._replace(x=CAR.x + 32))
    cli("import-labels", tmp_path / "p", write_lines(tmp_path / "a.csv", HEADER, *lines))
    cli("export", tmp_path / "p", "-o", tmp_path / "out", "--format", "sustechpoints")
    frames = [json.loads(path.read_text()) for path in sorted((tmp_path / "out/label").iterdir())]
    assert [item["obj_id"] for [item] in frames] == ["1", "2"]
    assert PointCloud.from_path(tmp_path / "out/lidar/000001.pcd").numpy()[:, 3].max() == 255


def test_doubtful_boxes_cost_another_tools_loader_no_sure_one(cli, tmp_path):
    unsure, alone = CAR._replace(y=CAR.y - 10, dz=2.5, z=101.25), CAR._replace(x=CAR.x + 32)
    cli("import", tmp_path / "p", write_las(tmp_path / "a.laz", field(cars=[CAR, unsure, alone])))
    lines = f"{box_line(box=unsure)},1", f"{box_line()},0", f"{box_line(box=alone)},1"
    labels = write_lines(tmp_path / "a.csv", f"{HEADER},ignore", *lines)
    cli("import-labels", tmp_path / "p", labels, "--complete")
    for name in ("kitti", "openpcdet"):
        cli("export", tmp_path / "p", "-o", tmp_path / name, "--format", name)
    rows = (tmp_path / "kitti/label_2/000001.txt").read_text().splitlines()
    assert [row.split()[0] for row in rows] == ["car", "DontCare"]
    out = tmp_path / "openpcdet"
    assert "".join(path.read_text() for path in (out / "ImageSets").iterdir()) == "000001\n"
    assert (out / "labels/000001.txt").read_text().split()[7:] == ["car"]
    assert np.load(out / "points/000001.npy")[:, 2].max() == pytest.approx(CAR.dz, abs=0.02)


def test_a_folder_is_replaced_only_if_it_is_an_export_and_a_failure_leaves_the_old_one(
    cli, project, car_csv, tmp_path, monkeypatch
):
    cli("import-labels", project, car_csv)
    assert "new or empty folder" in cli.refusal(
        "export", project, "-o", tmp_path, "--format", "kitti", "--force"
    )
    words = "export", project, "-o", tmp_path / "out", "--format", "openpcdet"
    cli(*words)
    before = sorted(tmp_path.rglob("*"))
    assert "--force" in cli.refusal(*words)
    monkeypatch.setattr(np, "save", lambda *_: os.write(-1, b""))
    assert "can't be written" in cli.refusal(*words, "--force")
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("name", ["gpkg", "openlabel", *FOLDER_FORMATS])
def test_detections_keep_their_scores_and_uncertainty(cli, trained, town, tmp_path, name):
    for target, chosen in (("a.csv", "csv"), (f"out{FILE_FORMATS.get(name, '')}", name)):
        cli(
            "detect",
            trained,
            town / "unseen.laz",
            "-o",
            tmp_path / target,
            "--format",
            chosen,
            "--min-score",
            0.3,
        )
    cli("import", tmp_path / "p", town / "unseen.laz")
    cli("import-labels", tmp_path / "p", tmp_path / target)
    tables = (read_rows(path) for path in (tmp_path / "a.csv", exported(cli, tmp_path / "p")))
    expected, found = (
        sorted((float(r["score"]), float(r["sd_x"])) for r in rows) for rows in tables
    )
    assert found == expected != []


READ_BY_LABELCLOUD = """
import json, pathlib
from labelCloud.control.label_manager import LabelManager
manager = LabelManager(path_to_label_folder=pathlib.Path("labels"))
boxes = manager.import_labels(pathlib.Path("pointclouds/000001.pcd"))
print(json.dumps([[box.classname, box.get_vertices().tolist()] for box in boxes]))
"""


def test_labelcloud_itself_reads_our_export(cli, project, car_csv, tmp_path):
    python = os.environ.get("LABELCLOUD_PYTHON", sys.executable)
    if (
        not shutil.which(python)
        or subprocess.run([python, "-c", "import labelCloud"], capture_output=True).returncode
    ):
        pytest.skip("needs labelCloud, here or in the Python that LABELCLOUD_PYTHON names")
    cli("import-labels", project, car_csv)
    cli("export", project, "-o", tmp_path / "out", "--format", "labelcloud")
    printed = subprocess.check_output([python, "-c", READ_BY_LABELCLOUD], cwd=tmp_path / "out")
    [(name, vertices)] = json.loads(printed.splitlines()[-1])
    assert name == "car"
    expected = [(x - 16, y - 16, z) for z in (0, 1.5) for x, y in BOTTOM]
    np.testing.assert_allclose(vertices, expected, atol=1e-3)
