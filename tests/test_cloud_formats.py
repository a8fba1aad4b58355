import struct

import numpy as np
import pyproj
import pytest
from pypcd4 import Encoding, PointCloud

from engine.cli.terminal import TerminalProgress
from engine.project.project import Project
from engine.synthetic.survey import EAST, NORTH
from tests.conftest import SHARED
from tests.samples import CAR, HEADER, box_line, boxes_in, field, read_rows, write_las, write_lines

POINTS = np.round(np.random.default_rng(0).uniform(1, 30, (50, 4)) - (10, 10, 0, 0), 2)
POINTS[:, 3] = np.arange(50) * 3
EXPECTED = read_rows(SHARED / "data/formats/expected.csv") if SHARED.is_dir() else []
CLEAN = "".join(",".join(map(str, row)) + "\n" for row in POINTS)
NAMED = "x,y,z,intensity\n" + CLEAN
TEXTS = {
    "bare.xyz": CLEAN.replace(",", " "),
    "aligned.TXT": NAMED.replace(",", " \t "),
    "cloudcompare.asc": "//X Y Z Intensity\n" + CLEAN.replace(",", " "),
    "padded.csv": NAMED.replace(",", " , "),
    "counted.pts": "50\n" + CLEAN.replace(",", " "),
    "cloudcompare.txt": "//X,Y,Z,Scalar_Intensity\n50\n" + CLEAN,
    "units.csv": "Easting (m), Northing (m), Elevation (m), I\n" + CLEAN.replace(",", ", "),
    "french.csv": "Relevé 2024\n\n" + NAMED.replace(",", ";").replace(".", ",") + ";;;\n",
    "excel.csv": "\ufeff" + NAMED.replace("\n", "\r\n\r\n"),
    "quoted.csv": "".join(
        '"' + row.replace(",", '","').replace(".", ",") + '"\n' for row in NAMED.split()
    ),
    "reversed.csv": "".join(",".join(["a", *row.split(",")[::-1]]) + "\n" for row in NAMED.split()),
    "holes.csv": NAMED + "nan,nan,nan,0\n",
}


def stored_points(folder):
    with Project(folder) as project:
        [scene] = project.scenes().values()
        patch = scene.read(area := scene.extent(scene.runs))
    table = np.column_stack([patch.points[name] for name in ("x", "y", "z", "intensity")])
    return (table + np.array([*area[:2], 0, 0]))[table[:, 3].argsort()]


def write_ply(path, encoding, count=50):
    fields = "".join(f"property double {name}\n" for name in ("x", "y", "z", "intensity"))
    head = f"ply\nformat {encoding} 1.0\nelement vertex {count}\n{fields}end_header\n"
    order = ">" if "big" in encoding else "<"
    body = (
        CLEAN.replace(",", " ").encode()
        if encoding == "ascii"
        else POINTS.astype(f"{order}f8").tobytes()
    )
    path.write_bytes(head.encode() + body)


WRITERS = {
    **{
        name: lambda path, text=text: path.write_bytes(text.encode())
        for name, text in TEXTS.items()
    },
    **{
        f"{e.value}.pcd": lambda path, e=e: PointCloud.from_xyzi_points(POINTS).save(path, e)
        for e in [*Encoding][:3]
    },
    **{
        f"{e}.ply": lambda path, e=e: write_ply(path, e)
        for e in ("ascii", "binary_little_endian", "binary_big_endian")
    },
    "000001.bin": POINTS.astype("<f4").tofile,
    "array.npy": lambda path: np.save(path, POINTS),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_same_points(cli, tmp_path, name):
    WRITERS[name](tmp_path / name)
    cli("import", tmp_path / "p", tmp_path / name)
    np.testing.assert_allclose(stored_points(tmp_path / "p"), POINTS, atol=1e-4)


@pytest.mark.parametrize("name", [n for n in WRITERS if n not in TEXTS or n.endswith(".pts")])
def test_each_format_that_can_tell_refuses_a_truncated_file(cli, tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:-203])
    assert name in cli.refusal("import", tmp_path / "p", path)


@pytest.mark.parametrize(
    ("name", "head"),
    [
        ("a.ply", "ply\nformat ascii 1.0\nelement vertex 50\n{}end_header\n"),
        ("a.pcd", "FIELDS x y z i\nSIZE 4 4 4 4\nTYPE F F F F\nWIDTH 50\nPOINTS 50\nDATA ascii\n"),
    ],
)
def test_map_coordinates_in_text_keep_their_digits_though_declared_float32(
    cli, tmp_path, name, head
):
    head = head.format("".join(f"property float {field}\n" for field in "xyzi"))
    np.savetxt(
        tmp_path / name,
        far := np.add(POINTS, (EAST, NORTH, 0, 0)),
        "%.2f",
        header=head,
        comments="",
    )
    cli("import", tmp_path / "p", tmp_path / name)
    np.testing.assert_allclose(stored_points(tmp_path / "p"), far, rtol=0, atol=1e-4)


@pytest.mark.parametrize("encoding", ["ascii", "binary_big_endian"])
def test_the_vertices_of_a_ply_are_found_behind_its_faces(cli, tmp_path, encoding):
    write_ply(path := tmp_path / "a.ply", encoding)
    head, body = path.read_bytes().split(b"end_header\n")
    faces = b"element face 2\nproperty list uchar int vertex_indices\nelement vertex"
    face = b"3 0 1 2\n" if encoding == "ascii" else struct.pack(">B3i", 3, 0, 1, 2)
    path.write_bytes(head.replace(b"element vertex", faces) + b"end_header\r\n" + 2 * face + body)
    cli("import", tmp_path / "p", path)
    np.testing.assert_allclose(stored_points(tmp_path / "p"), POINTS, atol=1e-4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (NAMED + "1,2,oops,4\n", "line 52"),
        (NAMED + "#N/A,2,3,4\n", "line 52"),
        ("x,y,z\n1,,3\n4,5,6\n", "line 2"),
        ("a,b,c\n1,2,3\n", "doesn't name the columns"),
        ("1 5 6 7\n2 6 7 7\n3 8 6 7\n", "number the points"),
        ("x;y;z\n1,234;5,678;9,012\n", "decimals or thousands"),
        (f"{HEADER}\n{box_line()}\n", "holds boxes"),
        ("x,y,z\nnan,nan,nan\n", "no points"),
    ],
)
def test_text_that_is_wrong_or_ambiguous_is_refused(cli, tmp_path, text, cause):
    assert cause in cli.refusal("import", tmp_path / "p", write_lines(tmp_path / "a.csv", text))


@pytest.mark.parametrize("ending", [".las", ".laz", ".pcd", ".ply", ".npy"])
def test_a_header_that_claims_a_trillion_points_is_refused(cli, tmp_path, ending):
    path = tmp_path / f"huge{ending}"
    if ending == ".ply":
        write_ply(path, "binary_little_endian", 10**12)
    elif ending == ".pcd":
        PointCloud.from_xyzi_points(POINTS).save(path, Encoding.BINARY)
        path.write_bytes(path.read_bytes().replace(b" 50\n", b" %d\n" % 10**12))
    elif ending == ".npy":
        np.save(path, POINTS)
        path.write_bytes(
            path.read_bytes().replace(b"(50, 4), }" + b" " * 11, b"(%d, 4), }" % 10**12)
        )
    else:
        whole = bytearray(write_las(path, field()).read_bytes())
        struct.pack_into("<Q", whole, 247, 10**12)
        path.write_bytes(whole)
    assert path.name in cli.refusal("import", tmp_path / "p", path)


@pytest.mark.parametrize("encoding", [*Encoding][:3])
def test_a_pcd_whose_header_counts_no_points_is_refused(cli, tmp_path, encoding):
    PointCloud.from_xyzi_points(POINTS).save(path := tmp_path / "a.pcd", encoding)
    path.write_bytes(path.read_bytes().replace(b"POINTS 50\n", b"POINTS 0\n"))
    assert "a.pcd: the file holds no points" in cli.refusal("import", tmp_path / "p", path)


@pytest.mark.parametrize("encoding", [*Encoding][:3])
def test_a_pcd_field_that_holds_nothing_is_passed_over(cli, tmp_path, encoding):
    PointCloud.from_xyzi_points(POINTS).save(path := tmp_path / "a.pcd", encoding)
    content = path.read_bytes()
    for key, word in ((b"FIELDS", b"_"), (b"SIZE", b"1"), (b"TYPE", b"U"), (b"COUNT", b"0")):
        content = content.replace(key, key + b" " + word, 1)
    path.write_bytes(content)
    cli("import", tmp_path / "p", path)
    np.testing.assert_allclose(stored_points(tmp_path / "p"), POINTS, atol=1e-4)


def test_an_array_of_objects_is_never_unpickled(cli, tmp_path):
    np.save(tmp_path / "a.npy", np.array([[{}, {}, {}]], object))
    assert "not a plain array" in cli.refusal("import", tmp_path / "p", tmp_path / "a.npy")


def test_a_batch_imports_what_it_can_and_names_the_rest(cli, tmp_path):
    (folder := tmp_path / "batch").mkdir()
    whole = write_las(folder / "good.laz", field()).read_bytes()
    (folder / "cut.laz").write_bytes(whole[:5000])
    (folder / "zero.pcd").touch()
    write_lines(folder / "readme.txt", "Flown in June.")
    write_lines(folder / "terrain.asc", "ncols 3", "nrows 2", "cellsize 1", "5 6 7", "6 7 8")
    write_lines(folder / "boxes.csv", HEADER, box_line())
    result = cli.attempt("import", folder / "p", folder)
    errors = [line for line in result.err.splitlines() if line.startswith("error")]
    assert result.status == 1
    assert ["cut.laz" in errors[0], "zero.pcd" in errors[1], len(errors)] == [True, True, 2]
    cli.attempt("import", folder / "p", folder)
    assert cli.json("info", folder / "p")["points"] == len(field())


@pytest.mark.parametrize("stage", ["Reading points", "Estimating terrain"])
def test_cancelling_an_import_leaves_the_project_as_it_was(
    cli, project, tmp_path, monkeypatch, stage
):
    def cancel(_, now, __):
        if now == stage:
            raise KeyboardInterrupt

    before = cli.json("info", project), sorted((project / "points").iterdir())
    monkeypatch.setattr(TerminalProgress, "advance", cancel)
    assert (
        cli.attempt("import", project, write_las(tmp_path / "b.laz", field(seed=1))).status == 130
    )
    assert (cli.json("info", project), sorted((project / "points").iterdir())) == before


def test_clouds_a_thousand_kilometres_apart_just_work(cli, tmp_path):
    both = np.vstack([field(), field() + np.array([1e6, 1e6, 0])])
    cli("import", tmp_path / "p", write_las(tmp_path / "a.laz", both))
    assert cli.json("info", tmp_path / "p")["tiles"] == 4


def test_degrees_with_no_crs_are_refused_until_one_is_given(cli, tmp_path):
    xyz = field()
    xyz[:, 0], xyz[:, 1] = pyproj.Proj("EPSG:32631")(xyz[:, 0], xyz[:, 1], inverse=True)
    path = write_las(tmp_path / "a.laz", xyz, scale=1e-8)
    assert "--crs" in cli.refusal("import", tmp_path / "p", path)
    cli("import", tmp_path / "p", path, "--crs", "EPSG:4326")
    bounds = np.reshape(cli.json("info", tmp_path / "p")["bounds_m"], (2, 3))
    assert np.diff(bounds, axis=0)[0] == pytest.approx(np.ptp(field(), axis=0), abs=0.15)


def test_feet_become_metres_inside_and_feet_again_in_an_export(cli, tmp_path):
    foot = 1200 / 3937
    cli("import", tmp_path / "p", write_las(tmp_path / "a.laz", field() / foot, "EPSG:2263"))
    cli("import", tmp_path / "p", write_las(tmp_path / "b.laz", field(), "EPSG:32631"))
    in_feet = CAR._replace(x=CAR.x / foot, y=CAR.y / foot, z=CAR.z / foot)
    cli(
        "import-labels",
        tmp_path / "p",
        write_lines(tmp_path / "in.csv", HEADER, box_line(box=in_feet)),
    )
    info = cli.json("info", tmp_path / "p")
    assert info["scenes"] == ["EPSG:2263", "EPSG:32631"]
    assert info["bounds_m"][3:] == pytest.approx([EAST + 64, NORTH + 32, CAR.top], abs=1)
    cli("export", tmp_path / "p", "-o", tmp_path / "out.csv")
    np.testing.assert_allclose(boxes_in(tmp_path / "out.csv"), [in_feet], atol=1e-6, rtol=0)


@pytest.mark.parametrize("row", EXPECTED or [None], ids=lambda row: row and row["file"])
def test_public_test_files(cli, shared, tmp_path, row):
    result = cli.attempt("import", tmp_path / "p", shared / "data/formats" / row["file"])
    if result.status:
        assert row["may_refuse"] == "1"
        assert row["file"] in result.err
    else:
        assert cli.json("info", tmp_path / "p")["points"] == int(row["points"])


@pytest.mark.parametrize(
    ("name", "metres"),
    [
        ("las/autzen_trim.laz", (359, 172, None)),
        ("las/4_6_crop.las", (61, 61, None)),
        ("las/pdal_autzen-bmx-2023.las", (None, None, 4.7)),
        ("las/pdal_mvk-thin.las", (1522, 1524, None)),
        ("derived/ign_77055_627760_epsg4326.laz", (50.5, 50.5, None)),
    ],
)
def test_public_files_in_other_units_come_out_in_metres(cli, shared, tmp_path, name, metres):
    cli("import", tmp_path / "p", shared / "data/formats" / name)
    sides = np.diff(np.reshape(cli.json("info", tmp_path / "p")["bounds_m"], (2, 3)), axis=0)[0]
    assert [s for s, m in zip(sides, metres, strict=True) if m] == pytest.approx(
        [m for m in metres if m], rel=0.01
    )
