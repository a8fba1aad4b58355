"""What `read_and_place` hands to an import, from tables and from a GIS's layers."""

import json
import math
import subprocess
import sys
import tracemalloc
import zipfile

import numpy as np
import pyogrio
import pytest
import shapely

from engine.errors import LabelerError
from engine.formats.labels import geopackage
from engine.formats.labels.registry import EXPORT_FORMATS, FILE_FORMATS
from engine.geometry.box import Box, footprints
from engine.geometry.overlap import overlaps
from engine.project import label_files
from engine.project.label_files import ReadOptions, holds_labels, list_layers
from engine.project.placing import read_and_place
from engine.project.project import Project
from engine.synthetic.survey import EAST, NORTH
from tests.samples import (
    CAR,
    HEADER,
    STREET_CARS,
    box_line,
    boxes_in,
    field,
    write_las,
    write_lines,
)

UTM = "EPSG:32631"
FOOTPRINT = shapely.Polygon(footprints(np.array([CAR]))[0])
STUDY_AREA = shapely.box(EAST, NORTH, EAST + 64, NORTH + 32)

pytestmark = pytest.mark.filterwarnings("ignore:'crs' was not provided")


@pytest.fixture
def mapped(cli, tmp_path):
    cli("import", tmp_path / "mapped", write_las(tmp_path / "a.laz", field(), UTM))
    return tmp_path / "mapped"


def batches_of(folder, path, **options):
    with Project(folder) as project:
        return list(read_and_place(project, [path], ReadOptions(**options)))


def placed_of(folder, path, **options):
    return [item for batch in batches_of(folder, path, **options) for item in batch.boxes]


def classes_of(folder, path, **options):
    return [item.record.class_name for item in placed_of(folder, path, **options)]


def write_layer(path, shapes, fields, crs=UTM, kind="Unknown", **options):
    """None in a field is a null."""
    nulls = [np.array([value is None for value in values]) for values in fields.values()]
    columns = [
        np.array([values[0] if v is None else v for v in values]) for values in fields.values()
    ]
    columns = [c.astype(object) if c.dtype.kind == "U" else c for c in columns]
    options |= {"crs": crs, "geometry_type": kind, "field_mask": nulls}
    pyogrio.raw.write(path, shapely.to_wkb(np.array(shapes)), columns, list(fields), **options)
    return path


def assert_is_the_car(box):
    np.testing.assert_allclose([*box[:6], box.yaw % math.pi], CAR, atol=0.02, rtol=0)


def test_the_formats_are_listed_without_loading_their_libraries():
    code = "import sys, engine.cli.main; print({'numpy', 'shapely'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("ending", [".csv", ".gpkg", ".shp"])
def test_memory_does_not_grow_with_the_file(mapped, tmp_path, monkeypatch, ending):
    monkeypatch.setattr(label_files, "BATCH", 100)
    monkeypatch.setattr(geopackage, "FEATURES_AT_ONCE", 250)

    def peak(count):
        path = tmp_path / f"n{count}{ending}"
        if ending == ".csv":
            write_lines(path, HEADER + ",n", *(f"{box_line()},{k}" for k in range(count)))
        else:
            fields = {name: [value] * count for name, value in CAR._asdict().items()}
            fields |= {"class": ["car"] * count, "n": range(count)}
            write_layer(path, [FOOTPRINT] * count, fields, kind="Polygon")
        with Project(mapped) as project:
            tracemalloc.start()
            seen = 0
            for batch in read_and_place(project, [path], ReadOptions()):
                numbers = [int(item.record.extra["n"]) for item in batch.boxes]
                assert numbers == list(range(seen, min(seen + 100, count)))
                seen += len(numbers)
            _, most = tracemalloc.get_traced_memory()
            tracemalloc.stop()
        assert seen == count
        return most

    assert 1.5 * peak(600) > peak(3000)


@pytest.mark.parametrize("ending", [".csv", ".gpkg", ".geojson"])
@pytest.mark.parametrize("flagged", [False, True])
def test_an_empty_cell_is_told_from_an_absent_column(mapped, tmp_path, ending, flagged):
    path = tmp_path / f"a{ending}"
    if ending == ".csv":
        header = HEADER + (",Note,ignore" if flagged else ",Note")
        write_lines(path, header, f"{box_line()},red", f"{box_line()},")
    else:
        fields = {"class": ["car"] * 2, "Note": ["red", None]}
        write_layer(path, [FOOTPRINT] * 2, fields | ({"ignore": [0, None]} if flagged else {}))
    records = [item.record for item in placed_of(mapped, path)]
    assert [record.extra for record in records] == [{"Note": "red"}, {"Note": ""}]
    assert [record.states_doubtful for record in records] == [flagged] * 2


@pytest.mark.parametrize("name", EXPORT_FORMATS)
def test_each_box_keeps_its_own_columns_in_every_format(cli, mapped, tmp_path, name):
    # Two share a centre, and the user's columns clash with a GeoPackage's own.
    boxes = {"car": CAR, "tree": CAR._replace(dx=6), "van": CAR._replace(x=CAR.x + 30)}
    columns = {"Fid": "007", "geom": "=1", "who": "Zoë", "when": "2026-01-02T03:04:05+00:00"}
    lines = [
        f"{box_line(kind, box)},{k % 2},{kind}-1e5,{','.join(columns.values())}"
        for k, (kind, box) in enumerate(boxes.items())
    ]
    header = f"{HEADER},ignore,key,{','.join(columns)}"
    cli("import-labels", mapped, write_lines(tmp_path / "in.csv", header, *lines))
    target = tmp_path / f"out{FILE_FORMATS.get(name, '')}"
    cli("export", mapped, "-o", target, "--format", name)
    records = {item.record.class_name: item.record for item in placed_of(mapped, target)}
    for k, kind in enumerate(boxes):
        assert records[kind].extra.items() >= (columns | {"key": f"{kind}-1e5"}).items()
        assert (records[kind].doubtful, records[kind].states_doubtful) == (k % 2, True)


def test_a_box_that_was_edited_in_a_frame_keeps_its_columns(cli, mapped, tmp_path):
    labels = write_lines(tmp_path / "in.csv", f"{HEADER},key", f"{box_line()},7")
    cli("import-labels", mapped, labels)
    cli("export", mapped, "-o", tmp_path / "out", "--format", "sustechpoints")
    [path] = (tmp_path / "out/label").iterdir()
    [edited], [added] = json.loads(path.read_text()), json.loads(path.read_text())
    edited["obj_type"] = "van"
    edited["psr"]["position"]["x"] += 0.8
    added["psr"]["position"]["x"] += 5
    path.write_text(json.dumps([added, edited]))
    found = placed_of(mapped, tmp_path / "out")
    assert [(p.record.class_name, p.record.extra.get("key")) for p in found] == [
        ("car", None),
        ("van", "7"),
    ]
    assert found[1].box.x == pytest.approx(CAR.x + 0.8, abs=1e-6)


@pytest.mark.parametrize(
    "header",
    [
        "label,cx,cy,cz,length,width,height,heading",
        "Class Name,center_x,center_y,center_z,l,w,h,rz",
        "type,X (m),Y (m),Z (m),size.x,size.y,size.z,Yaw [rad]",
    ],
)
def test_a_table_may_use_the_other_usual_names(mapped, tmp_path, header):
    path = write_lines(tmp_path / "a.csv", "x y positions of cars", header, box_line())
    [(record, _, box)] = placed_of(mapped, path)
    assert (record.class_name, record.extra, box) == ("car", {}, CAR)
    assert holds_labels(path)


@pytest.mark.parametrize("last", ["yaw (deg)", "note"])
def test_boxes_with_no_yaw_in_radians_are_not_taken_for_points(cli, mapped, tmp_path, last):
    path = write_lines(tmp_path / "a.csv", HEADER.replace("yaw", last), box_line())
    assert "no header with the columns yaw" in cli.refusal("import-labels", mapped, path)


@pytest.mark.parametrize("name", ["xy.csv", "xyz.csv", "unsized.csv", "a.gpkg", "a.geojson"])
def test_a_point_comes_in_metres_with_no_size(cli, tmp_path, name):
    foot, path = 1200 / 3937, tmp_path / name
    in_feet = (field() - (2e5, 5e6, 0)) / foot
    cli("import", tmp_path / "p", write_las(tmp_path / "a.laz", in_feet, "EPSG:2263"))
    x, y = (CAR.x - 2e5) / foot, (CAR.y - 5e6) / foot
    tables = {
        "xy.csv": ["class,x,y,height", f"car,{x},{y},3", "car,5,5,3"],
        "xyz.csv": ["class,x,y,z", f"car,{x},{y},330", "car,5,5,"],
        "unsized.csv": [HEADER, f"car,{x},{y},,,,,", "car,5,5,,,,,"],
    }
    if name in tables:
        write_lines(path, *tables[name])
    else:
        write_layer(path, shapely.points([(x, y), (5, 5)]), {"class": ["car"] * 2}, "EPSG:2263")
    [batch] = batches_of(tmp_path / "p", path)
    z = 330 * foot if name == "xyz.csv" else math.nan
    expected = [[x * foot, y * foot, z, *[math.nan] * 4]]
    np.testing.assert_allclose([item.box for item in batch.boxes], expected, atol=1e-4, rtol=0)
    assert batch.astray == 1
    assert holds_labels(path)


@pytest.mark.parametrize("ending", [".gpkg", ".geojson"])
def test_features_with_no_usable_geometry_are_counted(mapped, tmp_path, ending):
    shapes = [None, shapely.Polygon(), FOOTPRINT.exterior, shapely.MultiPolygon([FOOTPRINT])]
    shapes[2] = shapely.LineString(shapes[2])
    path = write_layer(tmp_path / f"a{ending}", shapes, {"class": ["car"] * 4})
    [batch] = batches_of(mapped, path)
    assert (len(batch.boxes), batch.astray, batch.passed_over) == (1, 0, 3)
    assert_is_the_car(batch.boxes[0].box)


@pytest.mark.parametrize("srs_id", [0, -1])
def test_a_geopackage_with_an_undefined_crs_is_in_the_clouds(mapped, tmp_path, srs_id):
    path = tmp_path / "a.gpkg"
    write_layer(path, [FOOTPRINT], {"class": ["car"]}, None, layer_options={"SRID": srs_id})
    [item] = placed_of(mapped, path)
    assert_is_the_car(item.box)
    assert list_layers(path)[0].crs == ""


def test_whole_numbers_stay_whole_beside_a_null(mapped, tmp_path):
    fields = {"class": [1, None], "floors": [3, None]}
    found = placed_of(mapped, write_layer(tmp_path / "a.gpkg", [FOOTPRINT] * 2, fields))
    assert [(p.record.class_name, p.record.extra["floors"]) for p in found] == [
        ("1", "3"),
        ("object", ""),
    ]


def test_among_several_layers_one_must_be_named(cli, mapped, tmp_path):
    path = tmp_path / "a.gpkg"
    write_layer(path, [FOOTPRINT], {"class": ["car"]}, kind="Polygon", layer="cars")
    write_layer(path, [STUDY_AREA], {"n": [1], "area": [2.5]}, kind="Polygon", layer="study")
    assert "--layer: cars, study." in cli.refusal("import-labels", mapped, path)
    assert classes_of(mapped, path, layer="Cars") == ["car"]
    with pytest.raises(LabelerError, match="For --layer: cars, study"):
        placed_of(mapped, path, layer="vans")
    assert list_layers(path) == [
        ("cars", "polygons", 1, UTM, ["class"], "class", False),
        ("study", "polygons", 1, UTM, ["n"], None, False),
    ]


def test_our_own_layers_are_all_read_unasked(cli, mapped, tmp_path):
    far = field() + np.array([1000, 0, 0])
    cli("import", mapped, write_las(tmp_path / "b.laz", far, "EPSG:32632"))
    lines = box_line(), box_line("van", CAR._replace(x=CAR.x + 1000))
    cli("import-labels", mapped, write_lines(tmp_path / "in.csv", HEADER, *lines))
    cli("export", mapped, "-o", tmp_path / "out.gpkg")
    assert classes_of(mapped, tmp_path / "out.gpkg") == ["car", "van"]


@pytest.mark.parametrize("ending", [".csv", ".gpkg", ".geojson"])
def test_a_class_field_of_another_name_must_be_named(cli, mapped, tmp_path, ending):
    path = tmp_path / f"a{ending}"
    if ending == ".csv":
        write_lines(path, HEADER.replace("class", "Kind"), box_line(), box_line(""))
    else:
        write_layer(path, [FOOTPRINT] * 2, {"Kind": ["car", None]})
    assert "--class-field (Kind)" in cli.refusal("import-labels", mapped, path)
    assert classes_of(mapped, path, class_field="kind", class_name="van") == ["car", "van"]
    assert classes_of(mapped, path, class_name="van") == ["van", "van"]
    with pytest.raises(LabelerError, match="For --class-field: Kind"):
        placed_of(mapped, path, class_field="sort")
    [layer] = list_layers(path)
    assert layer[2:3] + layer[4:] == (2, ["Kind"], None, True)


@pytest.mark.parametrize("name", ["a.zip", "a.sqlite"])
def test_a_zipped_shapefile_and_spatialite_are_read(mapped, tmp_path, name):
    path, fields = tmp_path / name, {"class": ["car"]}
    if name == "a.sqlite":
        write_layer(path, [FOOTPRINT], fields, driver="SQLite")
    else:
        write_layer(tmp_path / "cars.shp", [FOOTPRINT], fields, kind="Polygon")
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("__MACOSX/layers/._cars.shp", "junk")
            for part in tmp_path.glob("cars.*"):
                archive.write(part, f"layers/{part.name}")
    [item] = placed_of(mapped, path)
    assert_is_the_car(item.box)


@pytest.mark.parametrize(("member", "cause"), [("a.vrt", "no shapefile"), ("a.shp", "not a Geo")])
def test_a_zip_cannot_point_to_another_source(cli, mapped, tmp_path, member, cause):
    source = write_layer(tmp_path / "a.gpkg", [FOOTPRINT], {"class": ["car"]})
    layer = f'<OGRVRTLayer name="a"><SrcDataSource>{source}</SrcDataSource></OGRVRTLayer>'
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(member, f"<OGRVRTDataSource>{layer}</OGRVRTDataSource>")
    assert cause in cli.refusal("import-labels", mapped, tmp_path / "a.zip")


@pytest.mark.parametrize("length", [150, 300])
def test_a_long_box_is_whole_in_one_frame_and_in_no_other(cli, tmp_path, length):
    ship = Box(EAST + 170, NORTH + 40, 104, length, 20, 8, 0.1)
    car = CAR._replace(x=EAST + 110, y=NORTH + 60)
    points = field(352, 96, [ship, car], density=1)
    cli("import", tmp_path / "p", write_las(tmp_path / "a.laz", points))
    labels = write_lines(tmp_path / "a.csv", HEADER, box_line("ship", ship), box_line(box=car))
    cli("import-labels", tmp_path / "p", labels, "--complete")
    cli("export", tmp_path / "p", "-o", tmp_path / "out", "--format", "kitti")
    heights = [np.fromfile(p, "<f4")[2::4] for p in (tmp_path / "out/velodyne").iterdir()]
    assert len(heights) == 33
    for box in (ship, car):
        counts = [np.sum(np.abs(z - box.dz) < 0.5) for z in heights]
        assert [count for count in counts if count] == [np.sum(points[:, 2] == box.top)]


def test_the_command_names_the_options_that_it_needs_and_takes_them(cli, mapped, tmp_path):
    path = tmp_path / "town.gpkg"
    write_layer(path, [STUDY_AREA], {"name": ["area"]}, layer="area")
    write_layer(path, [FOOTPRINT, None], {"use": ["car", "van"]}, layer="things")
    assert "--layer" in cli.refusal("import-labels", mapped, path)
    assert "--class-field" in cli.refusal("import-labels", mapped, path, "--layer", "things")
    said = cli("import-labels", mapped, path, "--layer", "things", "--class-field", "use").err
    assert "passed over 1 feature" in said
    cli("import-labels", mapped, path, "--layer", "things", "--class", "taxi")
    assert cli.json("info", mapped)["classes"] == {"car": 1, "taxi": 1}


def test_each_point_gets_the_box_that_a_click_would_and_only_once(cli, street, tmp_path):
    spots = [(box.x + 0.3, box.y) for box in STREET_CARS] + [(CAR.x, CAR.y - 12)]
    path = write_lines(tmp_path / "a.csv", "class,x,y,note", *(f"car,{x},{y},n" for x, y in spots))
    assert "nothing to box at 1 point" in cli("import-labels", street, path).err
    assert "6 boxes already there" in cli("import-labels", street, path).err
    cli("export", street, "-o", tmp_path / "out.csv")
    pairs = overlaps(boxes_in(tmp_path / "out.csv"), np.array(STREET_CARS))
    assert (len(pairs.iou), pairs.iou.min() > 0.6) == (6, True)
