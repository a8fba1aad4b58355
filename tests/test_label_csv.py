import numpy as np
import pytest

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

CLEAN = f"{HEADER}\n{box_line()}\n"
AS_PEOPLE_SAVE_IT = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "capitals": CLEAN.replace(HEADER, HEADER.upper()),
    "a title and empty rows": "Survey, June\n\n" + CLEAN.replace("\n", "\n,,,,,,,\n\n"),
    "a byte order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "columns reversed": "\n".join(",".join(line.split(",")[::-1]) for line in CLEAN.split()),
}


@pytest.mark.parametrize("style", AS_PEOPLE_SAVE_IT)
def test_a_file_as_people_save_it_reads_as_a_clean_one(cli, project, tmp_path, style):
    (tmp_path / "in.csv").write_bytes(AS_PEOPLE_SAVE_IT[style].encode())
    cli("import-labels", project, tmp_path / "in.csv")
    cli("export", project, "-o", tmp_path / "out.csv")
    np.testing.assert_allclose(boxes_in(tmp_path / "out.csv"), [CAR], atol=1e-8, rtol=0)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (box_line(box=CAR._replace(dx=0)), "above 0"),
        (box_line(box=CAR._replace(dz=-1)), "above 0"),
        (box_line(box=CAR._replace(x=np.nan)), "not a plain number"),
        (box_line(box=CAR._replace(yaw=90)), "radians"),
        (box_line(""), "class is empty"),
        ("car,1,2,3", "this row has 4"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_imported(cli, project, tmp_path, line, cause):
    before = cli.json("info", project)
    path = write_lines(tmp_path / "in.csv", HEADER, box_line(), line)
    message = cli.refusal("import-labels", project, path, "--complete")
    assert "in.csv, line 3" in message
    assert cause in message
    assert cli.json("info", project) == before


def test_random_boxes_and_other_columns_round_trip(cli, project, tmp_path):
    boxes = random_boxes(np.random.default_rng(0), 40) + np.array([16, 16, 100, 0, 0, 0, 0])
    lines = [f"{box_line(box=box)},{k % 2},note {k}" for k, box in enumerate(boxes)]
    cli("import-labels", project, write_lines(tmp_path / "in.csv", f"{HEADER},ignore,Note", *lines))
    cli("export", project, "-o", tmp_path / "out.csv")
    np.testing.assert_allclose(boxes_in(tmp_path / "out.csv"), boxes, atol=1e-8, rtol=0)
    rows = read_rows(tmp_path / "out.csv")
    assert [(r["ignore"], r["Note"]) for r in rows] == [
        (str(k % 2), f"note {k}") for k in range(40)
    ]


def test_the_same_labels_twice_add_nothing(cli, project, car_csv):
    cli("import-labels", project, car_csv)
    assert "1 box already there" in cli("import-labels", project, car_csv).err
    assert cli.json("info", project)["labels"] == 1


def test_boxes_on_no_cloud_are_counted_in_a_warning(cli, project, tmp_path):
    astray = box_line(box=CAR._replace(x=5))
    path = write_lines(tmp_path / "in.csv", HEADER, box_line(), astray, astray)
    assert "2 boxes lying on no cloud" in cli("import-labels", project, path).err
    assert cli.json("info", project)["labels"] == 1


def test_complete_can_be_limited_and_undone(cli, project, tmp_path, car_csv):
    before = cli.json("info", project)
    assert "2 tiles done" in cli("import-labels", project, car_csv, "--complete").err
    cli("import-labels", project, "--undo")
    assert cli.json("info", project) == before

    cli("import", project, write_las(tmp_path / "far.laz", field() + np.array([320, 0, 0])))
    cli("import-labels", project, car_csv, "--complete", "--within", tmp_path / "field.laz")
    info = cli.json("info", project)
    assert (info["tiles"], info["tiles_done"]) == (4, 2)


def test_a_box_that_fits_two_scenes_needs_a_scene_column(cli, project, tmp_path, car_csv):
    cli("import", project, write_las(tmp_path / "later.laz", field(seed=1)), "--scene", "later")
    assert "scene column" in cli.refusal("import-labels", project, car_csv)
    named = write_lines(tmp_path / "in.csv", f"{HEADER},scene", f"{box_line()},later")
    cli("import-labels", project, named)
    cli("export", project, "-o", tmp_path / "out.csv")
    assert [row["scene"] for row in read_rows(tmp_path / "out.csv")] == ["later"]


def test_export_replaces_a_file_only_when_told_to(cli, project, car_csv):
    assert "--force" in cli.refusal("export", project, "-o", car_csv)
    assert len(read_rows(car_csv)) == 1
    cli("export", project, "-o", car_csv, "--force")
    assert read_rows(car_csv) == []
