"""A cloud's CRS: found in its header, made true to the ground, and given later."""

import json
import math
import struct

import laspy
import numpy as np
import pyogrio
import pyproj
import pytest
import shapely

from engine.errors import LabelerError
from engine.formats.clouds.readers import declared_by
from engine.geometry.box import Box, footprints
from engine.project.export import Target, missing_crs_warning
from engine.project.project import Project
from engine.project.set_crs import already_imported_note, set_crs
from engine.survey.coordinates import CoordinateSystem, parse_crs
from engine.survey.projections import list_coordinate_systems
from engine.synthetic.survey import EAST, NORTH
from tests.samples import CAR, HEADER, box_line, boxes_in, field, write_las, write_lines

US_FOOT = 1200 / 3937
GROUND = pyproj.Geod(ellps="WGS84")
POINTS = field(density=1)
BESSEL = "+proj=tmerc +lon_0=10.5 +x_0=500000 +ellps=bessel"
SHIFT = " +towgs84=598.1,73.7,418.2,0.202,0.045,-2.455,6.7"


def write_with_keys(path, xyz, keys, wkt=None):
    """LAS 1.2, with GeoTIFF keys. Those whose value is a float go in the record of doubles."""
    entries, doubles = [], []
    for key, value in sorted(keys.items()):
        is_double = isinstance(value, float)
        entries += [key, 34736, 1, len(doubles)] if is_double else [key, 0, 1, value]
        doubles += [value] if is_double else []
    records = {
        34735: struct.pack(f"<{4 + len(entries)}H", 1, 1, 0, len(keys), *entries),
        34736: struct.pack(f"<{len(doubles)}d", *doubles),
        2112: wkt and wkt.encode() + b"\0",
    }
    header = laspy.LasHeader(point_format=1, version="1.2")
    header.offsets, header.scales = np.floor(xyz.min(axis=0)), [0.001] * 3
    header.vlrs += [
        laspy.VLR("LASF_Projection", k, "", data) for k, data in records.items() if data
    ]
    cloud = laspy.LasData(header)
    cloud.x, cloud.y, cloud.z = xyz.T
    cloud.write(path)
    return path


def sides_of(cli, project):
    return np.diff(np.reshape(cli.json("info", project)["bounds_m"], (2, 3)), axis=0)[0]


def corners_in(path):
    [feature] = json.loads(path.read_text())["features"]
    return np.array(feature["geometry"]["coordinates"][0][:4])


@pytest.mark.parametrize(
    ("declared", "given"),
    [
        ({3072: 26910, 4096: 6360}, None),
        ({4096: 6360}, None),
        ({3072: 26910, 4096: 6360}, "EPSG:32610"),
        ({4099: 9003}, "EPSG:26910"),
        ("EPSG:2991+6360", "EPSG:2991"),
        ("EPSG:26910+5703", "EPSG:26910+6360"),
    ],
)
def test_heights_in_feet_become_metres(cli, tmp_path, declared, given):
    write = write_las if isinstance(declared, str) else write_with_keys
    path = write(tmp_path / "a.las", POINTS / (1, 1, US_FOOT), declared)
    cli("import", tmp_path / "p", path, *(["--crs", given] if given else []))
    assert sides_of(cli, tmp_path / "p") == pytest.approx(np.ptp(POINTS, axis=0), rel=0.01)


OREGON = {3075: 8, 3078: 43.0, 3079: 45.5, 3084: -120.5, 3085: 41.75, 3086: 400_000 / 0.3048}
FLORIDA = {3075: 1, 3080: -81.0, 3081: 24 + 1 / 3, 3092: 0.999941177, 3076: 9003, 2048: 4269}
ALBERS = {3075: 11, 3078: 34.0, 3079: 40.5, 3080: -120.0, 3083: -4e6, 2056: 7019}


@pytest.mark.parametrize(
    ("keys", "wkt", "code"),
    [
        ({2048: 4269, 3074: 16010, 3076: 9001}, None, 26910),
        ({2048: 4326, 3074: 16133}, None, 32733),
        ({2050: 6152, 3076: 9002, **OREGON}, None, 2994),
        ({3082: 200_000 / US_FOOT, **FLORIDA}, None, 2236),
        ({3082: 200_000.0, **FLORIDA}, None, 2236),
        (ALBERS, None, 3310),
        ({3072: 26911}, 'PROJCS["NAD83 / UTM', 26911),
    ],
)
def test_a_crs_is_put_together_from_its_keys(tmp_path, keys, wkt, code):
    path = write_with_keys(tmp_path / "a.las", POINTS, {1024: 1, 3072: 32767} | keys, wkt)
    same = pyproj.Transformer.from_crs(declared_by(path).crs, code, always_xy=True)
    assert same.transform(4e5, 3e5) == pytest.approx((4e5, 3e5), abs=0.01)


def test_two_zones_given_by_their_parts_make_two_scenes(cli, tmp_path):
    for zone in (10, 11):
        keys = {1024: 1, 2048: 4269, 3072: 32767, 3074: 16000 + zone}
        cli("import", tmp_path / "p", write_with_keys(tmp_path / f"{zone}.las", POINTS, keys))
    assert cli.json("info", tmp_path / "p")["scenes"] == ["EPSG:26910", "EPSG:26911"]


def test_a_cloud_in_feet_with_no_crs_says_so(cli, tmp_path):
    path = write_with_keys(tmp_path / "a.las", POINTS / 0.3048, {3076: 9002})
    assert str(declared_by(path)) == "no coordinate system, positions in feet"
    assert "no coordinate system; taken as feet" in cli("import", tmp_path / "p", path).err


def test_a_files_own_datum_shift_reaches_the_exports(cli, car_csv, tmp_path):
    unshifted = pyproj.CRS(BESSEL + SHIFT).source_crs
    cli("import", tmp_path / "p", write_las(tmp_path / "a.las", POINTS, BESSEL + SHIFT))
    cli("import", tmp_path / "p", write_las(tmp_path / "b.las", POINTS + 64, unshifted))
    assert len(cli.json("info", tmp_path / "p")["scenes"]) == 1
    cli("import-labels", tmp_path / "p", car_csv)
    to_degrees = pyproj.Transformer.from_crs(BESSEL + SHIFT, 4326, always_xy=True)
    for name in ("a.geojson", "a.gpkg"):
        cli("export", tmp_path / "p", "-o", tmp_path / name)
        about, _, [shape], _ = pyogrio.raw.read(tmp_path / name)
        centre = shapely.from_wkb(shape).centroid.coords[0]
        found = pyproj.Transformer.from_crs(about["crs"], 4326, always_xy=True).transform(*centre)
        assert GROUND.inv(*found, *to_degrees.transform(CAR.x, CAR.y))[2] < 0.05
        assert "1 box already there" in cli("import-labels", tmp_path / "p", tmp_path / name).err


@pytest.mark.parametrize(
    ("code", "longitude", "latitude"),
    [(6933, 10, 55), (3413, 100, 88), (3031, 0, -89.9), (5513, 15, 50), (32631, 16, 40)],
)
def test_a_map_that_stretches_or_mirrors_is_made_true(cli, tmp_path, code, longitude, latitude):
    local = f"+proj=tmerc +lon_0={longitude} +lat_0={latitude} +x_0={EAST} +y_0={NORTH}"
    to_map = pyproj.Transformer.from_crs(f"{local} +datum=WGS84", code, always_xy=True).transform
    cloud = np.column_stack(to_map(*POINTS.T))
    cli("import", tmp_path / "p", write_las(tmp_path / "a.las", cloud, f"EPSG:{code}"))
    (x, y), (ahead_x, ahead_y) = to_map(CAR.x, CAR.y), to_map(*CAR.from_local([1, 0]))
    box = CAR._replace(x=x, y=y, yaw=math.atan2(ahead_y - y, ahead_x - x))
    cli("import-labels", tmp_path / "p", write_lines(tmp_path / "a.csv", HEADER, box_line(box=box)))
    with Project(tmp_path / "p") as project:
        [scene], [label] = project.scenes().values(), project.labels()
        patch = scene.read(area := scene.extent(scene.runs))
    # Seen from the box, every point is where it is on the ground.
    seen = label.box.to_local(np.column_stack([patch.points["x"], patch.points["y"]]) + area[:2])
    np.testing.assert_allclose(
        np.sort(seen, axis=0), np.sort(CAR.to_local(POINTS[:, :2]), axis=0), atol=0.03
    )
    for name in ("out.csv", "out.geojson"):
        cli("export", tmp_path / "p", "-o", tmp_path / name)
    np.testing.assert_allclose(boxes_in(tmp_path / "out.csv"), [box], atol=1e-5, rtol=0)
    true = pyproj.Proj(f"{local} +datum=WGS84")(*footprints(np.array([CAR]))[0].T, inverse=True)
    assert GROUND.inv(*corners_in(tmp_path / "out.geojson").T, *true)[2].max() < 0.03


def test_a_scene_that_was_stored_stretched_keeps_its_coordinates():
    stored, boxes = CoordinateSystem("EPSG:6933"), np.array([Box(9e5, 6e6, 0, 4, 2, 1, 0.5)])
    np.testing.assert_array_equal(stored.boxes_to_source(boxes), boxes)
    assert stored.admits(CoordinateSystem("EPSG:6933", meridian=9.33))


def test_a_crs_given_later_moves_no_label(cli, project, car_csv, tmp_path):
    cli("import-labels", project, car_csv)
    target, utm = Target(tmp_path / "a.gpkg", "gpkg"), parse_crs("EPSG:32631")
    with Project(project) as opened:
        [scene], labels = opened.scenes().values(), opened.labels()
        assert "the scene no-crs" in missing_crs_warning([scene], target)
        assert "set-crs" in already_imported_note(scene, "a.laz", utm)
        assert "far outside" in set_crs(opened, parse_crs("EPSG:28992"), None)
        assert set_crs(opened, utm, "EPSG:28992") == "The scene EPSG:28992 is now in EPSG:32631."
        assert missing_crs_warning(opened.scenes().values(), target) == ""
        assert already_imported_note(opened.scenes()[1], "a.laz", utm) == "a.laz: already imported."
        assert opened.labels() == labels
    cli("import", project, write_las(tmp_path / "b.las", POINTS + 64, "EPSG:32631"))
    assert cli.json("info", project)["scenes"] == ["EPSG:32631"]
    cli("export", project, "-o", tmp_path / "a.geojson")
    true = pyproj.Proj("EPSG:32631")(*footprints(np.array([CAR]))[0].T, inverse=True)
    np.testing.assert_allclose(corners_in(tmp_path / "a.geojson").T, true, atol=1e-8, rtol=0)


@pytest.mark.parametrize(
    ("crs", "cause"),
    [
        ("EPSG:2263", "positions were imported as metres"),
        ("EPSG:32631+6360", "heights were imported as metres"),
        ("EPSG:3857", "would not be true"),
        ("EPSG:5513", "would not be true"),
        ("EPSG:4326", "can't be in WGS 84"),
    ],
)
def test_a_crs_that_would_make_the_stored_points_wrong_is_refused(cli, project, crs, cause):
    with Project(project) as opened, pytest.raises(LabelerError, match=cause):
        set_crs(opened, parse_crs(crs), None)
    assert cli.json("info", project)["scenes"] == ["no-crs"]


def test_a_scene_in_degrees_can_change_its_datum_and_one_of_several_must_be_named(cli, tmp_path):
    xyz = np.column_stack([*pyproj.Proj(32631)(*POINTS.T[:2], inverse=True), POINTS[:, 2]])
    cli("import", tmp_path / "p", write_las(tmp_path / "a.las", xyz, "EPSG:4326", 1e-8))
    cli("import", tmp_path / "p", write_las(tmp_path / "b.las", POINTS, "EPSG:32631"))
    with Project(tmp_path / "p") as opened:
        with pytest.raises(LabelerError, match="--scene: EPSG:4326, EPSG:32631"):
            set_crs(opened, parse_crs("EPSG:4258"), None)
        with pytest.raises(LabelerError, match="would not be true"):
            set_crs(opened, parse_crs("EPSG:32631"), "EPSG:4326")
        set_crs(opened, parse_crs("EPSG:4258"), "EPSG:4326")
    assert cli.json("info", tmp_path / "p")["scenes"] == ["EPSG:4258", "EPSG:32631"]


def test_coordinate_systems_can_be_found_by_name():
    assert dict(list_coordinate_systems())["EPSG:28992"] == "Amersfoort / RD New"


def test_no_crs_is_ignored_or_lost_in_silence(cli, project, car_csv, tmp_path):
    cli("import-labels", project, car_csv)
    assert "set-crs" in cli("export", project, "-o", tmp_path / "a.gpkg").err
    assert "set-crs" in cli("import", project, tmp_path / "field.laz", "--crs", "EPSG:32631").err
    assert "set-crs" in cli.refusal(
        "detect", project, "-o", tmp_path / "a.csv", "--crs", "EPSG:32631"
    )
    with Project(project) as elsewhere:
        elsewhere.scenes()
        cli("set-crs", project, "EPSG:32631")
        assert elsewhere.scenes()[1].system.crs == "EPSG:32631"
    assert "warning" not in cli("export", project, "-o", tmp_path / "a.geojson").err
